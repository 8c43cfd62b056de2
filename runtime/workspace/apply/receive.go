package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/lfs"
)

// Receive adds the session's objects to the repository. No ref names them yet.
func (c *Checkout) Receive(ctx context.Context, w protocol.Stream) (s protocol.ExportHeader, err error) {
	if s, err = protocol.ReadMessage[protocol.ExportHeader](w); err != nil {
		return s, fmt.Errorf("the session did not send its commits (%w), so nothing has changed: see that it runs, and try again", err)
	}
	s.Head = cmp.Or(s.Head, s.Tip)
	if slices.ContainsFunc(append([]string{s.Tip, s.Head, cmp.Or(s.Tree, s.Tip)}, s.Bases...), func(id string) bool { return !git.IsObjectID(id) }) {
		return s, errors.New("the session's worker named no commit")
	}
	if err = lfs.Receive(ctx, w.Reader, c.Git, s.LFS); err == nil {
		err = c.Git.ReceivePack(ctx, w.Reader, "--strict")
		if err != nil && disk.Exists(filepath.Join(c.gitDir, "shallow")) {
			err = fmt.Errorf("%s is shallow, and may lack history that they need: run `git fetch --unshallow` there (%w)", c.Git.Dir, err)
		}
	}
	if err != nil {
		return s, fmt.Errorf("the session's commits were not taken, so nothing has changed: %w", err)
	}
	return s, nil
}
