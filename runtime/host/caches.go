package host

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/containers"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// volumeTimeout leaves Docker time to measure or delete a large cache.
const volumeTimeout = 2 * time.Minute

// docker returns the one engine that keeps build caches itself, if it runs.
func (h *host) docker(ctx context.Context) (driver.CacheKeeper, bool) {
	if !h.runs(ctx, engine.Docker) {
		return nil, false
	}
	return h.containers[engine.Docker].(*containers.Engine).CacheKeeper()
}

func (h *host) volumes(ctx context.Context, _ rpc.None) (all []api.Footprint, err error) {
	ctx, cancel := context.WithTimeout(ctx, volumeTimeout)
	defer cancel()
	for _, e := range h.containers {
		if e, ok := e.(*containers.Engine); ok {
			all = append(all, e.Spares().List()...)
		}
	}
	keeper, ok := h.docker(ctx)
	if !ok {
		return all, nil
	}
	sizes, err := keeper.Caches(ctx, h.owner)
	for dir, size := range sizes {
		all = append(all, api.Footprint{Kind: "cache", Name: "docker/" + filepath.Base(dir), Bytes: size})
	}
	return all, err
}

func (h *host) collectVolumes(ctx context.Context, wanted wire.CollectRequest) (_ rpc.None, err error) {
	ctx, cancel := context.WithTimeout(ctx, volumeTimeout)
	defer cancel()
	for kind, e := range h.containers {
		if e, ok := e.(*containers.Engine); ok && e.Spares().WereMade() && h.runs(ctx, kind) {
			err = errors.Join(err, e.Spares().Collect(ctx, wanted.Projects, project.SpareLifetime))
		}
	}
	if keeper, ok := h.docker(ctx); ok {
		err = errors.Join(err, keeper.CollectCaches(ctx, h.owner))
	}
	return rpc.None{}, err
}

func (h *host) runs(ctx context.Context, kind engine.Kind) bool {
	report, err := h.probeEngine(ctx, kind)
	return err == nil && report.Available
}
