package clone

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// chooseStart chooses the commit that a clone of source starts from, and the branch that has it.
func (c *builder) chooseStart(ctx context.Context, source wire.Project, req wire.CloneRequest) error {
	base, remote := req.Base, source.StartRemote()
	if number, ok := git.ParsePullRequest(base); ok {
		if remote == "" {
			return fmt.Errorf("%s has no remote to fetch pull request %s from: add one with `git remote add origin URL`", source.Top, base)
		}
		if err := c.git.FetchPullRequest(ctx, remote, number); err != nil {
			return err
		}
		c.commit = c.git.ResolveCommit(ctx, git.PullRequestRef(number))
		return nil
	}
	isLocal := slices.Contains(source.Branches, base)
	if c.remote != "" && (!isLocal || req.Branch.Exact) {
		c.fetch(ctx, c.remote)
	}
	if isLocal {
		if c.onto, c.commit = base, c.from.ResolveCommit(ctx, "refs/heads/"+base); c.git.ResolveCommit(ctx, c.upstream(base)) != "" {
			c.ontoRemote = c.remote
		}
		return nil
	}
	if source.Upstream != "" {
		c.fetch(ctx, source.Upstream)
	}
	for _, remote := range slices.Compact([]string{remote, c.remote}) {
		branch := strings.TrimPrefix(base, remote+"/")
		if base == "" && remote != "" {
			branch = cmp.Or(c.defaultBranch(ctx, source, remote), source.Branch)
		}
		if remote == "" || !git.IsBranchName(branch) {
			continue
		}
		if id := c.git.ResolveCommit(ctx, "refs/remotes/"+remote+"/"+branch); id != "" {
			c.onto, c.ontoRemote, c.commit = branch, remote, id
			return nil
		}
	}
	if base == "" {
		c.onto, c.commit = source.Branch, source.Head
		return nil
	}
	if c.commit = cmp.Or(c.from.ResolveCommit(ctx, base), c.git.ResolveCommit(ctx, base)); c.commit == "" {
		return noSuchBase(base, source.Top)
	}
	return nil
}

func noSuchBase(base, where string) error {
	return fmt.Errorf("%q is no branch, tag, commit or #pull-request of %s: check the spelling, or leave out --base", base, where)
}

func (c *builder) upstream(branch string) string { return "refs/remotes/" + c.remote + "/" + branch }

// fetch updates a remote's branches, and removes those that it has deleted or renamed. If that fails, it adds a notice.
func (c *builder) fetch(ctx context.Context, remote string) {
	rpc.Progress(ctx, "Fetching "+remote)
	if err := c.git.FetchAndPrune(ctx, remote); err != nil {
		c.notices = append(c.notices, StaleNotice(remote, err))
	}
}

// StaleNotice tells the user that a fetch failed.
func StaleNotice(remote string, err error) string {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Sprintf("Could not fetch %s, so the checkout starts from what was fetched last (%s)", remote, phrase.Printable(reason))
}

// defaultBranch returns the remote's default branch, or "". It asks the remote only if the one
// that source knows is gone, and the fetch has not failed.
func (c *builder) defaultBranch(ctx context.Context, source wire.Project, remote string) string {
	prefix := "refs/remotes/" + remote + "/"
	if len(c.notices) > 0 || source.Default != "" && c.git.ResolveCommit(ctx, prefix+source.Default) != "" {
		return source.Default
	}
	branch := c.git.RemoteHead(ctx, remote)
	if source.Default != "" && c.git.ResolveCommit(ctx, prefix+branch) != "" {
		_ = c.git.Run(ctx, "symbolic-ref", prefix+"HEAD", prefix+branch) // the session works without it
		c.notices = append(c.notices, fmt.Sprintf("%s no longer has %s, so the checkout starts from its default branch %s: run `git fetch %[1]s && git remote set-head %[1]s --auto` in yours",
			remote, source.Default, phrase.Printable(branch)))
	}
	return branch
}
