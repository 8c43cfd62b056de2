package rebase

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/base"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// DescribeBranch serves [protocol.DescribeBranch].
func DescribeBranch(ctx context.Context, c protocol.Checkout) (s protocol.BranchState, err error) {
	const mostCommits = 200
	g := git.In(c.Dir)
	var refs []git.Ref
	var reading errgroup.Group
	reading.Go(func() (err error) {
		refs, err = g.Refs(ctx, base.RefPrefix, "refs/remotes")
		return err
	})
	reading.Go(func() (err error) {
		s.Head, s.Branch, err = readHead(ctx, g)
		return err
	})
	s.Base = base.Of(ctx, c)
	if err := reading.Wait(); err != nil {
		return s, fmt.Errorf("read the branch of %s: %w", c.Dir, err)
	}
	s.Has = []string{s.Base}
	for _, r := range refs {
		s.Pushed = s.Pushed || strings.HasPrefix(r.Name, "refs/remotes/") && git.RemoteBranch(r.Name) == s.Branch
		if len(s.Has) < mostCommits && !slices.Contains(s.Has, r.ID) {
			s.Has = append(s.Has, r.ID)
		}
	}
	return s, nil
}

func readHead(ctx context.Context, g git.Runner) (commit, branch string, err error) {
	out, err := g.Output(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	lines := append(strings.Fields(out), "", "")
	return lines[0], strings.Join(git.WithPrefix(lines[1:2], "refs/heads/"), ""), err
}

// checkReady refuses a checkout in which somebody has begun something that a sync would disturb.
func checkReady(ctx context.Context, g git.Runner, was protocol.BranchState) error {
	if operation := git.UnfinishedOperation(g.Dir); operation != "" {
		return fmt.Errorf("it is in the middle of a %s: have the agent finish or abort that first", operation)
	}
	head, branch, err := readHead(ctx, g)
	switch {
	case err != nil:
		return err
	case branch == "":
		return errors.New("it is on no branch: have the agent switch to one first")
	case head != was.Head || branch != was.Branch:
		return errors.New("its branch has just changed: try again")
	}
	return nil
}

// waitForIndex waits a moment for Git's lock on the index, which editors and prompts take often and
// briefly. Under a lock that stays, a sync could neither be made nor taken back.
func waitForIndex(top string) error {
	lock := filepath.Join(top, ".git", "index.lock")
	for deadline := time.Now().Add(time.Second); disk.Exists(lock); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("its index is locked, so nothing has changed: wait for the other Git command, or delete %s if there is none", lock)
		}
	}
	return nil
}
