package host

import (
	"context"
	"fmt"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/containers"
	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// makeSpareVolume fills the volume in a container that has no network, no attachment and no build cache.
func (h *host) makeSpareVolume(ctx context.Context, req wire.SpareVolumeRequest) (none rpc.None, err error) {
	start := req.Start
	e, ok := h.containers[start.Place.Engine].(*containers.Engine)
	if !ok {
		return none, fmt.Errorf("%s has no containers", start.Place.Engine)
	}
	mirrors, pack := project.MirrorDir(h.dirs.Cache, start.Project), h.outputsCache().ReadyPack(req.Recipe)
	if pack == "" && !project.HasManyFiles(ctx, mirrors, req.Clone.Bundle) {
		return none, nil
	}
	spec := engine.Spec{
		Image: start.Spec.Image, Network: engine.NoNetwork,
		Caches: []engine.Cache{{Source: mirrors, Destination: wire.Mirrors}},
		Spare:  engine.Spare{Project: start.Project, Key: start.SpareKey},
	}
	if spec.Worker, err = h.worker(start.Worker); err != nil {
		return none, err
	}
	return none, e.Spares().Make(ctx, spec, func(session string) (bytes int64, err error) {
		link, err := e.Connect(ctx, session)
		if err != nil {
			return 0, err
		}
		defer link.Close()
		fill := func(pack string) (err error) {
			bytes, err = protocol.FillSpare.Call(ctx, link.Dial, protocol.FillSpareRequest{Clone: req.Clone, Pack: pack})
			return err
		}
		if pack == "" {
			err = fill("")
		} else {
			err = e.Lend(session, pack, fill)
		}
		return bytes, err
	})
}
