// Package restore writes the files that the daemon sends from an archive.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// Receive serves [protocol.Restore].
func Receive(ctx context.Context, _ rpc.None, pipe rpc.Pipe) (notices []string, err error) {
	w := protocol.NewStream(pipe)
	p, err := protocol.ReadMessage[protocol.RestoreRequest](w)
	if err != nil {
		return nil, fmt.Errorf("receive the list of files to restore: %w", err)
	}
	for i, to := range p.Destinations {
		u := unpacker{Stream: w, Destination: to, tree: p.Trees[i], treeIndex: i}
		fill := func(dir string) (err error) {
			if x := u.tree.Indexes; to.IsCheckout() && len(x) > 0 && x[0].Worktree == "." && clone.TakeSpare(ctx, to.Spare, dir) {
				if u.spare, err = readSpare(dir, x[0].Format); err != nil {
					return err
				}
			}
			if u.root, err = os.OpenRoot(dir); err != nil {
				return err
			}
			defer u.root.Close()
			return u.run(ctx, p.Personal)
		}
		if err := createDestination(ctx, to, fill); err != nil {
			return nil, fmt.Errorf("restore %s: %w", to.Dir, err)
		}
		if len(u.dropped) > 0 {
			notices = append(notices, "Not carried onto a bare target, since they could run commands there: "+phrase.List(u.dropped))
		}
	}
	return notices, nil
}

// createDestination makes the destination's directory, and has fill write its files.
func createDestination(ctx context.Context, to protocol.Destination, fill func(dir string) error) error {
	if !to.IsCheckout() {
		if err := os.MkdirAll(to.Dir, 0o700); err != nil {
			return err
		}
		return fill(to.Dir)
	}
	if to.Clone {
		if err := clone.MakeDir(filepath.Dir(to.Dir)); err != nil {
			return err
		}
	}
	if err := disk.BuildDir(to.Dir, fill); err != nil {
		return err
	}
	if to.Repair && disk.Exists(filepath.Join(to.Dir, ".git", "worktrees")) {
		_ = git.In(to.Dir).Run(ctx, "worktree", "repair") // it fails for a worktree that has been deleted
	}
	return nil
}

// An unpacker writes one tree. It creates symbolic links last, so that no file is written
// through one.
type unpacker struct {
	protocol.Stream
	protocol.Destination
	tree      archive.Tree
	treeIndex int
	root      *os.Root
	spare     map[archive.Path]git.IndexEntry // what the directory holds already, or nil
	dropped   []string
}

func (u *unpacker) run(ctx context.Context, personal gitconfig.Settings) error {
	if err := u.tree.Validate(); err != nil {
		return err
	}
	// The index comes first, since it says which of a spare's files can stay.
	if err := u.receiveRepository(ctx); err != nil {
		return err
	}
	var top *pendingCheckout
	if u.spare != nil {
		var err error
		if top, err = u.readIndex(u.tree.Indexes[0]); err != nil {
			return err
		}
		if err := u.reuseSpare(top); err != nil {
			return err
		}
	}
	wanted, err := u.layOut(func(e archive.Entry) bool { return !inGit(e) })
	if err == nil {
		err = u.receive(ctx, wanted)
	}
	if err != nil {
		return err
	}
	for i, x := range u.tree.Indexes {
		c, err := top, error(nil)
		if i > 0 || top == nil {
			c, err = u.readIndex(x)
		}
		if err == nil {
			err = u.checkOut(ctx, c)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range u.tree.Entries {
		if e.Kind == archive.Symlink {
			if err := errors.Join(u.removeExisting(e), u.root.Symlink(string(e.Target), string(e.Path))); err != nil {
				return err
			}
		}
	}
	if err := u.adaptRepositories(ctx, personal); err != nil {
		return err
	}
	if u.Moved && u.IsCheckout() {
		ignored := slices.DeleteFunc(slices.Clone(u.tree.Entries), func(e archive.Entry) bool { return !e.Ignored || inGit(e) })
		if err := clone.KeepIgnored(ctx, u.root, ignored); err != nil {
			return err
		}
	}
	if u.Session != "" {
		if err := clone.WriteMarker(u.root, u.Session); err != nil {
			return err
		}
	}
	info, err := u.root.Stat(".")
	if err != nil {
		return err
	}
	inherited := info.Mode() & fs.ModeSetgid // new files must get the group of their new parent directory
	for _, e := range slices.Backward(u.tree.Entries) {
		if e.Kind == archive.Dir && !u.View {
			if err := u.root.Chmod(string(e.Path), e.DirMode()|inherited); err != nil && !errors.Is(err, fs.ErrNotExist) { // disarm may have removed it
				return err
			}
		}
	}
	return nil
}

// removeExisting removes an old file at e's path. A checkout is always new, and has none.
func (u *unpacker) removeExisting(e archive.Entry) error {
	if u.IsCheckout() {
		return nil
	}
	if err := u.root.Remove(string(e.Path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
