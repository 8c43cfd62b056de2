// Package volume works on the whole of a container's workspace: it fills one ahead of need, and empties one.
package volume

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/prepare"
)

// FillSpare serves [protocol.FillSpare].
func FillSpare(ctx context.Context, req protocol.FillSpareRequest) (int64, error) {
	spare := req.Clone.Spare
	if !disk.HasRoomToSpare(filepath.Dir(spare)) {
		return 0, nil
	}
	// An image without Git gets it only when a session starts, so its spare has no checkout.
	if err := clone.SparesFromMirrors(ctx, req.Clone); err != nil && !errors.Is(err, git.ErrNotInstalled) {
		return 0, err
	}
	if req.Pack != "" {
		if err := prepare.UnpackAhead(ctx, req.Pack, spare); err != nil {
			return 0, err
		}
	}
	// After a power cut, a file that was never written can still have the right size and time.
	if err := syncFilesystem(filepath.Dir(spare)); err != nil {
		return 0, err
	}
	return disk.Measure(ctx, []string{spare})
}

// RemoveSpare serves [protocol.RemoveSpare].
func RemoveSpare(_ context.Context, workspace string) (rpc.None, error) {
	return rpc.None{}, disk.RemoveAll(filepath.Join(workspace, protocol.SpareName))
}

// Empty serves [protocol.EmptyVolume]. It first moves the files to where no archive looks, so that
// if it is cut short, `mj recover` finds no checkout and not half of one.
func Empty(ctx context.Context, workspace string) (none rpc.None, err error) {
	children, err := os.ReadDir(workspace)
	removed := filepath.Join(workspace, protocol.SpareName, "removed")
	if err := errors.Join(err, os.MkdirAll(removed, 0o700)); err != nil {
		return none, err
	}
	for _, child := range children {
		_ = os.Rename(filepath.Join(workspace, child.Name()), filepath.Join(removed, child.Name())) // what stays goes with the container
	}
	return RemoveSpare(ctx, workspace)
}
