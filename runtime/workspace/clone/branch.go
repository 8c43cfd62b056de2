package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/base"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

// pushSettings make a plain `git push` publish the current branch under its own name.
var pushSettings = gitconfig.Settings{{Key: "push.default", Value: "current"}, {Key: "push.autosetupremote", Value: "true"}}

// withOwnPush returns the user's settings, with ours in place of those that say what a push sends.
func withOwnPush(settings gitconfig.Settings) gitconfig.Settings {
	return append(slices.DeleteFunc(settings, func(s gitconfig.Setting) bool {
		return s.Matches(gitconfig.PushOverrideKeys) || pushSettings.Get(s.Key) != ""
	}), pushSettings...)
}

// takeBranch puts the session on its own branch, once the start is chosen.
func (c *builder) takeBranch(ctx context.Context, want protocol.Branch) (err error) {
	c.base = c.commit
	ontoTip, config := c.commit, c.tracking(c.onto, c.ontoRemote)
	if want.Exact {
		c.branch = want.Name
		pushed := c.git.ResolveCommit(ctx, c.upstream(want.Name))
		if existing := cmp.Or(c.from.ResolveCommit(ctx, "refs/heads/"+want.Name), pushed); existing != "" {
			fork, _ := c.git.Output(ctx, "merge-base", existing, c.commit) // unrelated histories have none
			c.commit, c.base = existing, cmp.Or(fork, existing)
		}
		if pushed != "" && c.branch != c.onto {
			config = append(config, c.tracking(c.branch, c.remote)...)
		}
	} else if c.branch, err = freeBranch(ctx, c.git, want.Name, c.session, c.refs...); err != nil {
		return err
	}
	config = append(config, fetchSettings(c.config, c.remote, c.branch)...)
	if c.remote != "" && c.remote != "origin" && c.config.Get("remote.pushdefault") == "" {
		config = append(config, gitconfig.Setting{Key: "remote.pushdefault", Value: c.remote})
	}
	if c.onto != "" {
		err = errors.Join(c.write(base.RefPrefix+c.onto, ontoTip+"\n", os.O_TRUNC), c.write("logs/"+base.RefPrefix+c.onto, "", os.O_TRUNC))
		if !git.BranchesClash(c.onto, c.branch) { // for the project's scripts, which may name it
			err = errors.Join(err, c.write("refs/heads/"+c.onto, ontoTip+"\n", os.O_TRUNC))
		}
	}
	return errors.Join(err, c.write("config", string(config.Text()), os.O_APPEND))
}

func (c *builder) tracking(branch, remote string) gitconfig.Settings {
	if remote == "" {
		return nil
	}
	return gitconfig.Settings{{Key: "branch." + branch + ".remote", Value: remote}, {Key: "branch." + branch + ".merge", Value: "refs/heads/" + branch}}
}

// fetchSettings returns what a remote's settings lack to track a branch, as in a clone made with --depth,
// --single-branch or --bare. Git neither fetches such a branch nor records that it was pushed.
func fetchSettings(had gitconfig.Settings, remote, branch string) gitconfig.Settings {
	key := "remote." + remote + ".fetch"
	refspec := func(prefix string) string { // a fetch fails if a name without * is missing
		return "refs/heads/" + prefix + "*:refs/remotes/" + remote + "/" + prefix + "*"
	}
	if had.Get(key) == "" {
		branch = "" // it tracks none, so it gets them all
	} else if !git.IsBranchName(branch) {
		return nil
	}
	if remote == "" || slices.ContainsFunc(had, func(s gitconfig.Setting) bool {
		return s.Key == key && slices.Contains([]string{refspec(""), refspec(branch)}, strings.TrimPrefix(s.Value, "+"))
	}) {
		return nil
	}
	return gitconfig.Settings{{Key: key, Value: "+" + refspec(branch)}}
}

// freeBranch returns name, or if the repository or a remote has that, a name with part of the
// session's id. A number would not do, since another session may be taking it at this moment.
// The project's remote refs count even if a fetch has pruned them here, since a sync takes them to mean that a branch is pushed.
func freeBranch(ctx context.Context, g git.Runner, name, session string, projectRefs ...git.Ref) (string, error) {
	name = cmp.Or(name, "mj/"+session)
	_, gitDir := git.Dirs(g.Dir)
	taken, localErr := git.RefNames(ctx, gitDir, "refs/heads/")
	tracking, err := git.RefNames(ctx, gitDir, "refs/remotes/")
	if err := errors.Join(localErr, err); err != nil {
		return "", err
	}
	for _, r := range projectRefs {
		tracking = append(tracking, git.WithPrefix([]string{r.Name}, "refs/remotes/")...)
	}
	for _, name := range tracking {
		taken = append(taken, git.RemoteBranch(name))
	}
	withID := fmt.Sprintf("%s-%.4s", name, session)
	for _, choice := range []string{name, withID} {
		if !slices.ContainsFunc(taken, func(other string) bool { return git.BranchesClash(other, choice) }) {
			return choice, nil
		}
	}
	return strings.ReplaceAll(withID, "/", "-"), nil // there is a branch named mj
}

// SwitchBranch serves [protocol.SwitchBranch].
func SwitchBranch(ctx context.Context, req protocol.SwitchBranchRequest) (string, error) {
	g := git.In(req.Dir)
	name, err := freeBranch(ctx, g, req.Name, req.Session)
	if err == nil {
		err = switchBranch(ctx, g, "refs/heads/"+name)
	}
	if err == nil {
		err = setOwnPush(ctx, g, name)
	}
	if err != nil {
		return "", fmt.Errorf("give %s a branch of its own: %w", req.Dir, err)
	}
	return name, nil
}

func switchBranch(ctx context.Context, g git.Runner, ref string) error {
	own, _ := git.Dirs(g.Dir)
	for _, dir := range []string{"rebase-merge", "rebase-apply"} { // an unfinished rebase ends on the branch that this file names
		if file := filepath.Join(own, dir, "head-name"); disk.Exists(file) {
			return errors.Join(g.Run(ctx, "update-ref", ref, dir+"/orig-head"), os.WriteFile(file, []byte(ref+"\n"), 0o666))
		}
	}
	if head := g.ResolveCommit(ctx, "HEAD"); head != "" {
		if err := g.Run(ctx, "update-ref", ref, head); err != nil {
			return err
		}
	}
	return g.Run(ctx, "symbolic-ref", "HEAD", ref)
}

func setOwnPush(ctx context.Context, g git.Runner, branch string) error {
	had, err := g.Settings(ctx, "--local")
	for _, s := range had.Only(gitconfig.PushOverrideKeys) {
		err = errors.Join(err, g.Run(ctx, "config", "--unset", "--fixed-value", s.Key, s.Value))
	}
	if remote := cmp.Or(had.Get("remote.pushdefault"), "origin"); had.Get("remote."+remote+".url") != "" {
		for _, s := range fetchSettings(had, remote, branch) {
			err = errors.Join(err, g.Run(ctx, "config", "--add", s.Key, s.Value))
		}
	}
	for _, s := range pushSettings {
		if had.Get(s.Key) != s.Value {
			err = errors.Join(err, g.Run(ctx, "config", "--replace-all", s.Key, s.Value))
		}
	}
	return err
}
