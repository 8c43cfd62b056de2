// Package apply brings commits from another repository into a checkout, and moves its branch and files
// to them, whole or not at all. It serves landings in the user's checkout, and merges of a child's work in its parent's.
package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

// A Checkout is a working tree that is to be changed.
type Checkout struct {
	Git   git.Runner // runs at its top
	Known []string   // the commit that Find was asked about, if the repository has it

	gitDir   string // shared by the repository's worktrees
	ownDir   string // has this worktree's index and HEAD
	lockFile *os.File
}

// Find returns the checkout that holds dir.
func Find(ctx context.Context, dir, commit string) (*Checkout, error) {
	dir, err := clone.CanonicalDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w with --into DIR", err)
	}
	// If the commit is missing, this fails but still prints the paths.
	out, err := git.Runner{Dir: dir}.Output(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir", "--quiet", "--verify", commit+"^{commit}")
	lines := strings.Split(out, "\n")
	switch {
	case len(lines) >= 3:
		return &Checkout{Git: git.Runner{Dir: lines[0]}, gitDir: lines[1], ownDir: lines[2], Known: lines[3:]}, nil
	case ctx.Err() != nil, errors.Is(err, git.ErrNotInstalled):
		return nil, err
	}
	return nil, fmt.Errorf("%s is not a Git checkout: name one with --into DIR", dir)
}

// Lock waits until no other landing, of any daemon, is using the repository. It then finishes or
// undoes one that was interrupted, and returns what the user should know about that.
func (c *Checkout) Lock(ctx context.Context) (notices []string, unlock func(), err error) {
	// This is not a flock.Flock, which does not give out its file for Git to inherit.
	if c.lockFile, err = os.OpenFile(filepath.Join(c.gitDir, "mj-landing-lock"), os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return nil, nil, fmt.Errorf("%s can't be locked, so nothing has changed: %w", c.Git.Dir, err)
	}
	fd := int(c.lockFile.Fd())
	unlock = func() {
		_ = syscall.Flock(fd, syscall.LOCK_UN) // closing is not enough if a filter left a process behind
		c.lockFile.Close()
	}
	err = retry(ctx, syscall.EWOULDBLOCK, "waiting for another landing", func() error { return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) })
	if err == nil {
		notices, err = journal{c}.settleInterrupted(context.WithoutCancel(ctx))
	} else {
		err = fmt.Errorf("wait for other landings in %s: %w", c.Git.Dir, err)
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return notices, unlock, nil
}

// retry calls try for as long as it fails with busy, or until ctx ends.
func retry(ctx context.Context, busy error, progress string, try func() error) error {
	for first := true; ; first = false {
		err := try()
		if !errors.Is(err, busy) {
			return err
		}
		if first {
			rpc.Progress(ctx, progress)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Writer returns the runner for the commands that change the checkout. They keep the lock if this
// process is killed. They run no hooks, which may be tracked files that the agent has just written.
func (c *Checkout) Writer() git.Runner {
	g := c.Git.WithEnv(gitconfig.Settings{{Key: "core.hookspath", Value: os.DevNull}}.Env()...)
	g.Inherited = []*os.File{c.lockFile}
	return g
}

// Settle finishes or undoes an update that a killed process left in the checkout whose top is dir.
func Settle(ctx context.Context, dir string) error {
	if !disk.Exists(filepath.Join(dir, ".git", JournalDir)) {
		return nil
	}
	c, err := Find(ctx, dir, "")
	if err != nil {
		return err
	}
	_, unlock, err := c.Lock(ctx)
	if err == nil {
		unlock()
	}
	return err
}
