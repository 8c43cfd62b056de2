package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
)

// A mirror has a lock file beside it. A fetch holds it alone, and those who copy the mirror share it.
const (
	MirrorLockSuffix = ".lock"
	MirrorLockRetry  = 10 * time.Millisecond
)

func MirrorName(r protocol.Repository) string {
	address := gitconfig.WithoutPassword(r.URL)
	return disk.Key(strings.TrimSuffix(filepath.Base(address), ".git"), address) + ".git"
}

// FromMirrors serves [protocol.CloneBundle].
func FromMirrors(ctx context.Context, req protocol.CloneBundleRequest) (all protocol.Cloned, err error) {
	base := req.Bundle.Base
	for i, r := range req.Bundle.Repositories {
		c, err := build(req, i, r.Dir, func(c *builder) error {
			if err := c.chooseFromMirror(ctx, base); err != nil {
				return err
			}
			if req.Spare != "" {
				files, objects := SpareOf(req.Spare, r)
				if err := errors.Join(c.startFromSpare(ctx, files, ""), ShareObjects(objects, c.path(""))); err != nil { // its volume was chosen by the settings
					return err
				}
			}
			if err := c.fillFromMirror(ctx, req.Branch); err != nil {
				return err
			}
			return markCheckout(c.git.Dir, req.Session)
		})
		if err != nil {
			return all, fmt.Errorf("check out %s: %w", gitconfig.WithoutPassword(r.URL), err)
		}
		all.Checkouts, all.Notices, base = append(all.Checkouts, c.result(r.Dir)), append(all.Notices, c.notices...), ""
	}
	if req.RemoveMirrors {
		err = disk.RemoveAll(req.Mirrors)
	}
	return all, err
}

// SpareOf returns where a container's spare has one repository's files, and a Git directory with a copy of its mirror's objects.
func SpareOf(spare string, r protocol.Repository) (files, gitDir string) {
	gitDir = filepath.Join(spare, MirrorName(r))
	return gitDir + ".files", gitDir
}

// SparesFromMirrors checks out the default branch of each repository in req.Spare, with the settings that [FromMirrors] would use.
func SparesFromMirrors(ctx context.Context, req protocol.CloneBundleRequest) error {
	for i, r := range req.Bundle.Repositories {
		files, gitDir := SpareOf(req.Spare, r)
		if !disk.Exists(filepath.Join(req.Mirrors, MirrorName(r))) || disk.Exists(files) {
			continue
		}
		if _, err := build(req, i, files, func(c *builder) error {
			if err := c.chooseFromMirror(ctx, ""); err != nil {
				return err
			}
			if err := c.initObjects(c.from.Dir); err != nil {
				return err
			}
			if err := CheckOutSpare(ctx, c.git, c.commit); err != nil {
				return err
			}
			// The files keep only their index and their commit, as in any spare.
			return errors.Join(os.Rename(c.path(""), gitDir), c.write("HEAD", SpareHead(c.commit, ""), 0), os.Rename(filepath.Join(gitDir, "index"), c.path("index")))
		}); err != nil {
			return fmt.Errorf("check out %s: %w", gitconfig.WithoutPassword(r.URL), err)
		}
	}
	return nil
}

// build makes dir whole or not at all, by calling fill with a builder for repository i of a bundle.
func build(req protocol.CloneBundleRequest, i int, dir string, fill func(*builder) error) (*builder, error) {
	r := req.Bundle.Repositories[i]
	// The mirror may belong to another user. Git checks the owner only if GIT_DIR is not set.
	c := &builder{session: req.Session, remote: "origin", from: git.Runner{Dir: filepath.Join(req.Mirrors, MirrorName(r))}.WithEnv("GIT_DIR=.")}
	c.config = withOwnPush(append(gitconfig.Settings{{Key: "remote.origin.url", Value: gitconfig.WithoutPassword(r.URL)}, {Key: "remote.origin.fetch", Value: "+refs/heads/*:refs/remotes/origin/*"}}, req.Bundle.Personal...))
	if r.PushURL != "" && r.PushURL != r.URL {
		c.config = append(c.config, gitconfig.Setting{Key: "remote.origin.pushurl", Value: gitconfig.WithoutPassword(r.PushURL)})
	}
	return c, disk.BuildDir(dir, func(partial string) error {
		return gitsetup.WithEnv(req.Git, i, func(env []string) error {
			c.git = git.In(partial).WithEnv(env...).WithEnv(req.Env...)
			return fill(c)
		})
	})
}

// chooseFromMirror reads the mirror's refs, and finds the commit that base names.
func (c *builder) chooseFromMirror(ctx context.Context, base string) (err error) {
	head, err := os.ReadFile(filepath.Join(c.from.Dir, "HEAD"))
	if err != nil {
		return fmt.Errorf("read the machine's mirror: %w", err)
	}
	usual := strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	if c.refs, err = c.from.Refs(ctx, "refs/heads", "refs/tags"); err != nil {
		return err
	}
	branch := cmp.Or(strings.TrimPrefix(base, "origin/"), usual)
	for i, r := range c.refs {
		if name, isBranch := strings.CutPrefix(r.Name, "refs/heads/"); isBranch {
			c.refs[i].Name = c.upstream(name)
			if name == branch {
				c.onto, c.ontoRemote, c.commit = name, c.remote, r.ID
			}
			if name == usual {
				c.refs = append(c.refs, git.Ref{Name: c.upstream("HEAD"), Target: c.upstream(name)})
			}
		}
	}
	if number, ok := git.ParsePullRequest(base); ok {
		c.commit = c.from.ResolveCommit(ctx, git.PullRequestRef(number))
	} else if c.onto == "" && base != "" {
		c.commit = c.from.ResolveCommit(ctx, base)
	}
	switch {
	case c.commit == "" && base == "":
		return errors.New("its default branch has no commit: push one, or choose a branch with --base")
	case c.commit == "":
		return noSuchBase(base, "the remote")
	case len(c.commit) == 64:
		c.config = append(c.config, gitconfig.Setting{Key: "extensions.objectformat", Value: "sha256"})
	}
	return nil
}

func (c *builder) fillFromMirror(ctx context.Context, want protocol.Branch) error {
	if err := c.initRepository(c.from.Dir); err != nil {
		return err
	}
	if err := c.takeBranch(ctx, want); err != nil {
		return err
	}
	if err := c.checkOut(ctx); err != nil || !disk.Exists(filepath.Join(c.git.Dir, ".gitmodules")) {
		return err
	}
	rpc.Progress(ctx, "Fetching submodules")
	if err := c.git.Run(ctx, "submodule", "--quiet", "update", "--init", "--recursive", "--jobs=4"); err != nil {
		c.notices = append(c.notices, "Some submodules could not be fetched: run `git submodule update --init --recursive` in the session")
	}
	return ctx.Err()
}
