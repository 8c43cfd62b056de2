package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

var errNoLFS = errors.New("the project uses Git LFS, which is not installed on this target: install git-lfs there, or choose an image that has it")

func hasLFS() bool {
	_, err := exec.LookPath("git-lfs")
	return err == nil
}

// usesLFS looks at the attributes at the top and, through the index, at those beneath.
func (c *cloning) usesLFS() bool {
	data, _ := os.ReadFile(c.path("index")) // an empty commit has none
	names := []archive.Path{".gitattributes"}
	if bytes.Contains(data, []byte("/.gitattributes\x00")) {
		if x, err := parseIndex(data, c.config.get("extensions.objectformat")); err == nil {
			for _, f := range x.files {
				if strings.HasSuffix(string(f.path), "/.gitattributes") {
					names = append(names, f.path)
				}
			}
		}
	}
	return slices.ContainsFunc(names, func(name archive.Path) bool {
		attributes, _ := os.ReadFile(filepath.Join(c.git.dir, string(name)))
		return bytes.Contains(attributes, []byte("filter=lfs"))
	})
}

// fillLFS replaces pointers with their files, and downloads only those that the source lacked.
func (c *cloning) fillLFS(ctx context.Context) error {
	if !c.usesLFS() {
		return nil
	}
	if !hasLFS() {
		return errNoLFS
	}
	rpc.Progress(ctx, "Checking out LFS files")
	// Its hook uploads on push. If the user's own hooks are in the way, the filter is still set.
	if err := c.git.run(ctx, "-c", "core.hooksPath="+c.path("hooks"), "lfs", "install", "--local", "--force"); err != nil {
		return err
	}
	if c.remote != "" {
		if err := c.git.run(ctx, "lfs", "fetch", c.remote); err != nil {
			c.notices = append(c.notices, "Some LFS files are still pointers, since they could not be fetched: run `git lfs pull` in the session")
		}
	}
	return c.git.run(ctx, "lfs", "checkout")
}

// seedSubmodules clones each submodule that the source has checked out from
// there, which needs no network and finds commits that were never pushed.
func (c *cloning) seedSubmodules(ctx context.Context) error {
	if !exists(filepath.Join(c.git.dir, ".gitmodules")) {
		return nil
	}
	entries, err := c.git.records(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	var seeded []string
	for _, entry := range entries {
		info, name, _ := strings.Cut(entry, "\t")
		link, isLink := strings.CutPrefix(info, "160000 ")
		if top := filepath.Join(c.from.dir, name); isLink && exists(filepath.Join(top, ".git")) {
			commit, _, _ := strings.Cut(link, " ")
			if err := c.seedSubmodule(ctx, top, name, commit); err != nil {
				return fmt.Errorf("submodule %s: %w", name, err)
			}
			seeded = append(seeded, ":(literal)"+name)
		}
	}
	if len(seeded) == 0 {
		return nil
	}
	if err := c.git.run(ctx, append([]string{"submodule", "--quiet", "init", "--"}, seeded...)...); err != nil {
		return err
	}
	return c.git.run(ctx, "submodule", "--quiet", "absorbgitdirs")
}

func (c *cloning) seedSubmodule(ctx context.Context, top, name, commit string) error {
	source, err := inspect(ctx, top)
	if err != nil {
		return err
	}
	sub := cloning{
		git: repo(filepath.Join(c.git.dir, name)), from: repo(top), session: c.session, remote: source.Remote,
		config: slices.Concat(source.Local, source.Personal), commit: commit,
	}
	if sub.refs, err = sub.from.refs(ctx, "refs/remotes", "refs/tags"); err != nil {
		return err
	}
	if err := sub.seed(source.GitDir); err != nil {
		return err
	}
	if sub.git.commit(ctx, commit) == "" && sub.remote != "" {
		sub.fetch(ctx)
	}
	if err = sub.checkOut(ctx); err == nil {
		err = sub.seedSubmodules(ctx)
	}
	c.notices = append(c.notices, sub.notices...)
	return err
}
