package clone

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// cloneSubmodules clones each submodule from the project's own checkout of it. That needs no
// network, and finds commits that were never pushed.
func (c *builder) cloneSubmodules(ctx context.Context) error {
	if !disk.Exists(filepath.Join(c.git.Dir, ".gitmodules")) {
		return nil
	}
	entries, err := c.git.Records(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	gitmodules, err := c.git.Settings(ctx, "--file", ".gitmodules")
	if err != nil {
		return err
	}
	named := map[string]bool{} // `git submodule` fails on any other, such as a repository that was committed by accident
	for _, s := range gitmodules.Submodules("") {
		named[s.Path] = true
	}
	var seeded []string
	for _, entry := range entries {
		info, name, _ := strings.Cut(entry, "\t")
		link, isLink := strings.CutPrefix(info, "160000 ")
		if top := filepath.Join(c.from.Dir, name); isLink && named[name] && disk.Exists(filepath.Join(top, ".git")) {
			commit, _, _ := strings.Cut(link, " ")
			if err := c.cloneSubmodule(ctx, top, name, commit); err != nil {
				return fmt.Errorf("submodule %s: %w", name, err)
			}
			seeded = append(seeded, ":(literal)"+name)
		}
	}
	if len(seeded) == 0 {
		return nil
	}
	if err := c.git.Run(ctx, append([]string{"submodule", "--quiet", "init", "--"}, seeded...)...); err != nil {
		return err
	}
	return c.git.Run(ctx, "submodule", "--quiet", "absorbgitdirs")
}

func (c *builder) cloneSubmodule(ctx context.Context, top, name, commit string) error {
	source, err := InspectSource(ctx, top)
	if err != nil {
		return err
	}
	sub := builder{
		git: git.In(filepath.Join(c.git.Dir, name)).WithEnv(gitsetup.CloneEnv(source)...), from: git.In(top), session: c.session, remote: source.Remote,
		config: slices.Concat(source.Local, source.Personal), commit: commit,
	}
	if sub.refs, err = sub.from.Refs(ctx, "refs/remotes", "refs/tags"); err != nil {
		return err
	}
	if err := sub.initRepository(source.GitDir); err != nil {
		return err
	}
	if sub.git.ResolveCommit(ctx, commit) == "" {
		if sub.remote != "" {
			sub.fetch(ctx, sub.remote)
		}
		if sub.git.ResolveCommit(ctx, commit) == "" {
			c.notices = append(c.notices, fmt.Sprintf("The submodule %s is empty, since its commit %.12s could not be fetched: "+
				"run `git submodule update --init --recursive` in the session", phrase.Printable(name), commit))
			return disk.RemoveAll(sub.path(""))
		}
	}
	if err = sub.checkOut(ctx); err == nil {
		err = sub.cloneSubmodules(ctx)
	}
	if err != nil {
		return err
	}
	notices, err := gitsetup.Apply(ctx, protocol.SetUpGitRequest{Dir: sub.git.Dir, Setup: gitsetup.ForSameMachine(source, false)})
	c.notices = slices.Concat(c.notices, sub.notices, notices)
	return err
}
