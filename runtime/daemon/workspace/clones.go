package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

// Clones returns the checkouts that we made for this session.
func (w Workspace) Clones() (dirs []string) {
	for _, c := range w.Checkouts {
		if w.owns(c.Dir) {
			dirs = append(dirs, c.Dir)
		}
	}
	return dirs
}

// owns reports whether dir is this session's clone. A session can also work directly in
// another session's clone, which it does not own.
func (w Workspace) owns(dir string) bool { return !w.Zone.Container && filepath.Base(dir) == w.Session }

// CheckVacant fails if the path of a clone is in use, as when a disk that was missing at the
// stop is back. Call it before any step that is undone by a teardown, which would delete those
// files.
func (w Workspace) CheckVacant(ctx context.Context) error { return w.onClones(ctx, wire.CheckVacant) }

// PutBack moves the clones that Seal set aside back to their paths. It may be repeated.
func (w Workspace) PutBack(ctx context.Context) error {
	if err := w.onClones(ctx, wire.PutBack); err != nil {
		return fmt.Errorf("put the checkout back in its place: %w", err)
	}
	return nil
}

// Sweep deletes the discarded clones of every session of the project. It is slow, so run it in
// the background.
func (w Workspace) Sweep(ctx context.Context) error { return w.onClones(ctx, wire.Sweep) }

func (w Workspace) onClones(ctx context.Context, call rpc.Method[[]string, rpc.None]) (err error) {
	if dirs := w.Clones(); len(dirs) > 0 {
		_, err = call.Call(ctx, w.Dial, dirs)
	}
	return err
}

// SweepAll deletes the discarded clones of the given projects, and says why any can't be
// deleted.
func SweepAll(ctx context.Context, host rpc.Dialer, projects []wire.Clones) error {
	var dirs []string
	for _, p := range projects {
		if p.Dir != "" {
			dirs = append(dirs, p.Of("000000000000"))
		}
	}
	_, err := wire.Sweep.Call(ctx, host, slices.Compact(slices.Sorted(slices.Values(dirs))))
	return err
}

// SendIncluded copies the named files from the checkout at top to a worker's checkout at dir.
// It overwrites nothing.
func SendIncluded(ctx context.Context, worker rpc.Dialer, top string, names []string, dir string) error {
	_, err := protocol.CopyIncluded.Call(ctx, worker, dir, func(s *rpc.Stream) error {
		if err := clone.WriteIncluded(s, top, names); err != nil {
			return err
		}
		return s.CloseWrite()
	})
	if err != nil {
		return fmt.Errorf("send the files that .worktreeinclude names in %s: %w", top, err)
	}
	return nil
}

// localRestoreKeys are the settings that a restored checkout copies from its project on the
// same machine. Filters are not copied, since they often run a script in the checkout.
var localRestoreKeys = strings.Fields(`remote.*.url remote.*.pushurl remote.*.fetch remote.*.proxy url.*.* core.sshcommand credential.helper lfs.url`)

// SettingsForLocalRestore returns RestoreOptions.Personal for a checkout on p's machine.
func SettingsForLocalRestore(p wire.Project) gitconfig.Settings {
	return slices.Concat(p.Local.Only(localRestoreKeys), p.Personal)
}
