package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// begin chooses the branch and commit of a clone beside source.
func (c *cloning) begin(ctx context.Context, source Project, base string) error {
	if number, ok := pullRequest(base); ok {
		if c.remote == "" {
			return fmt.Errorf("%s has no remote to fetch pull request %s from: add one with `git remote add origin URL`", source.Top, base)
		}
		if err := c.git.fetchPull(ctx, c.remote, number); err != nil {
			return err
		}
		c.branch, c.commit = "pr-"+number, c.git.commit(ctx, pullRef(number))
		return nil
	}
	if base != "" {
		if id := c.from.commit(ctx, "refs/heads/"+base); id != "" && isBranchName(base) {
			c.branch, c.commit = base, id
			return c.track(c.git.commit(ctx, c.upstream(base)) != "")
		}
	}
	if c.remote != "" {
		c.fetch(ctx)
		branch := strings.TrimPrefix(base, c.remote+"/")
		if base == "" {
			branch = cmp.Or(source.Default, c.askDefault(ctx, source), source.Branch)
		}
		if id := c.git.commit(ctx, c.upstream(branch)); id != "" && isBranchName(branch) {
			c.branch, c.commit = branch, id
			return c.track(true)
		}
	}
	if base == "" {
		c.branch, c.commit = cmp.Or(source.Branch, "mj/"+c.session), source.Head
		return nil
	}
	if c.branch, c.commit = "mj/"+c.session, cmp.Or(c.from.commit(ctx, base), c.git.commit(ctx, base)); c.commit == "" {
		return noSuchBase(base, source.Top)
	}
	return nil
}

func noSuchBase(base, where string) error {
	return fmt.Errorf("%q is no branch, tag, commit or #pull-request of %s: check the spelling, or leave out --base", base, where)
}

// isBranchName tells a name that Git resolved from an expression such as main~2.
func isBranchName(name string) bool {
	return name != "HEAD" && !strings.ContainsAny(name, "~^:") && !strings.Contains(name, "@{")
}

func (c *cloning) upstream(branch string) string { return "refs/remotes/" + c.remote + "/" + branch }

func (c *cloning) track(upstream bool) error {
	if !upstream {
		return nil
	}
	key := "branch." + c.branch
	return c.write("config", string(Settings{{key + ".remote", c.remote}, {key + ".merge", "refs/heads/" + c.branch}}.file()), os.O_APPEND)
}

// fetch brings the remote's branches up to date, or says why they may be old.
func (c *cloning) fetch(ctx context.Context) {
	rpc.Progress(ctx, "Fetching "+c.remote)
	if err := c.git.refresh(ctx, c.remote); err != nil {
		c.notices = append(c.notices, stale(c.remote, err))
	}
}

func (g git) refresh(ctx context.Context, remote string, refspecs ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchPatience, fmt.Errorf("no answer in %s", fetchPatience))
	defer cancel()
	return g.fetch(ctx, remote, refspecs...)
}

func (g git) fetch(ctx context.Context, remote string, refspecs ...string) error {
	return g.run(ctx, append([]string{"fetch", "--quiet", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules", "--", remote}, refspecs...)...)
}

func stale(remote string, err error) string {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Sprintf("Could not fetch %s, so the checkout starts from what was fetched last (%s)", remote, printable(reason))
}

// askDefault returns the remote's default branch, unless source knows it or the remote is away.
func (c *cloning) askDefault(ctx context.Context, source Project) string {
	if source.Default != "" || len(c.notices) > 0 {
		return ""
	}
	return c.git.remoteHead(ctx, c.remote)
}

// remoteHead returns the branch that a remote's HEAD is on, or "".
func (g git) remoteHead(ctx context.Context, remote string) string {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	out, _ := g.output(ctx, "ls-remote", "--symref", "--", remote, "HEAD")
	line, _, _ := strings.Cut(out, "\t")
	if branch, found := strings.CutPrefix(line, "ref: refs/heads/"); found {
		return branch
	}
	return ""
}

func pullRequest(base string) (number string, ok bool) {
	number, ok = strings.CutPrefix(base, "#")
	_, err := strconv.ParseUint(number, 10, 32)
	return number, ok && err == nil
}

func pullRef(number string) string { return "refs/pull/" + number + "/head" }

// fetchPull knows where GitHub, Gitea and GitLab publish a request.
func (g git) fetchPull(ctx context.Context, remote, number string) error {
	rpc.Progress(ctx, "Fetching pull request #"+number)
	err := g.fetch(ctx, remote, "+"+pullRef(number)+":"+pullRef(number))
	if err != nil && g.fetch(ctx, remote, "+refs/merge-requests/"+number+"/head:"+pullRef(number)) != nil {
		return fmt.Errorf("could not fetch pull request #%s: check its number (%w)", number, err)
	}
	return nil
}
