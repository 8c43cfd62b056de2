package git

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// FetchTimeout is how long we wait for a remote before we use what was fetched last.
const FetchTimeout = 15 * time.Second

func (g Runner) FetchWithTimeout(ctx context.Context, remote string, refspecs ...string) error {
	return g.fetchWithin(ctx, FetchTimeout, append([]string{"--", remote}, refspecs...)...)
}

// FetchAndPrune is FetchWithTimeout for all that is tracked of a remote. It removes the branches that are gone there.
func (g Runner) FetchAndPrune(ctx context.Context, remote string) error {
	return g.fetchWithin(ctx, FetchTimeout, "--prune", "--no-prune-tags", "--", remote)
}

func (g Runner) fetchWithin(ctx context.Context, longest time.Duration, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, longest, fmt.Errorf("no answer in %s", longest))
	defer cancel()
	return g.fetch(ctx, args...)
}

func (g Runner) fetch(ctx context.Context, args ...string) error {
	return g.Run(ctx, append([]string{"fetch", "--quiet", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules"}, args...)...)
}

// RemoteHead returns the branch that a remote's HEAD is on, or "".
func (g Runner) RemoteHead(ctx context.Context, remote string) string {
	ctx, cancel := context.WithTimeout(ctx, FetchTimeout)
	defer cancel()
	out, _ := g.Output(ctx, "ls-remote", "--symref", "--", remote, "HEAD")
	line, _, _ := strings.Cut(out, "\t")
	if branch, found := strings.CutPrefix(line, "ref: refs/heads/"); found {
		return branch
	}
	return ""
}

// ParsePullRequest returns the number in a base such as "#7".
func ParsePullRequest(base string) (number string, ok bool) {
	number, ok = strings.CutPrefix(base, "#")
	_, err := strconv.ParseUint(number, 10, 32)
	return number, ok && err == nil
}

func PullRequestRef(number string) string { return "refs/pull/" + number + "/head" }

// FetchPullRequest fetches a pull request from GitHub, Gitea or GitLab into [PullRequestRef].
func (g Runner) FetchPullRequest(ctx context.Context, remote, number string) error {
	rpc.Progress(ctx, "Fetching pull request #"+number)
	err := g.fetch(ctx, "--", remote, "+"+PullRequestRef(number)+":"+PullRequestRef(number))
	if err != nil && g.fetch(ctx, "--", remote, "+refs/merge-requests/"+number+"/head:"+PullRequestRef(number)) != nil {
		return fmt.Errorf("could not fetch pull request #%s: check its number (%w)", number, err)
	}
	return nil
}

// ErrNoSuchBranch means that a remote answered, and lacks a branch.
var ErrNoSuchBranch = errors.New("the remote has no such branch")

// FetchBranch updates the ref that tracks one branch of a remote.
func (g Runner) FetchBranch(ctx context.Context, remote, branch string) error {
	err := g.fetchWithin(ctx, 2*time.Minute, "--", remote, "+refs/heads/"+branch+":refs/remotes/"+remote+"/"+branch)
	if err != nil && strings.Contains(err.Error(), "couldn't find remote ref") {
		return ErrNoSuchBranch
	}
	return err
}
