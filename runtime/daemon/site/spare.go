package site

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// spareKey returns a hash of all that a spare volume's files depend on but the commit, or "" if
// the site can't have a spare. The hash has a secret key, since the target's variables may be secrets.
func (h hosted) spareKey(c Contents) string {
	if !h.at.Spec.UsesVolume(h.at.Place.Engine) || len(c.Bundle.Repositories) == 0 {
		return ""
	}
	text := fmt.Sprintf("spare %q %q %q %q", h.project, h.at.ImageID, c.Bundle.Personal, slices.Sorted(slices.Values(c.Env)))
	for _, setup := range c.Git {
		text += fmt.Sprintf(" %q %q", setup.Settings, setup.Files)
	}
	return hex.EncodeToString(h.GatewayKey.Derive(text)[:12])
}

// PrepareNext deletes what this container left of its spare, and makes a spare volume for the next.
func (c container) PrepareNext(ctx context.Context, contents Contents, awaitResult func() string) error {
	key := c.spareKey(contents)
	if key == "" {
		return nil
	}
	_, _ = protocol.RemoveSpare.Call(ctx, c.Worker(), engine.WorkspaceDir) // otherwise it goes with the container
	req := wire.SpareVolumeRequest{Recipe: awaitResult(), Clone: c.cloneRequest(contents)}
	return c.withWorker(ctx, func(sum string) error {
		req.Start = wire.StartRequest{Place: c.at.Place, Spec: c.at.Spec, Worker: sum, Project: c.project, SpareKey: key}
		_, err := wire.MakeSpareVolume.Call(ctx, c.host(), req)
		return err
	})
}
