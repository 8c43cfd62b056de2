// Package clone makes a session's checkouts, from the user's project or from mirrors.
package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
)

// FromProject serves [wire.Clone].
func FromProject(ctx context.Context, req wire.CloneRequest) (protocol.Cloned, error) {
	source := req.Source
	if source.Head == "" {
		return protocol.Cloned{}, fmt.Errorf("%s has no commit to check out: commit first, or work in it directly with --isolated=false", source.Dir)
	}
	c := builder{session: req.Session, remote: source.Remote, from: git.In(source.Top), config: withOwnPush(slices.Concat(source.Local, source.Personal))}
	c.config = append(c.config, fetchSettings(c.config, c.remote, strings.TrimPrefix(req.Base, c.remote+"/"))...)
	if req.Branch.Exact {
		c.config = append(c.config, fetchSettings(c.config, c.remote, req.Branch.Name)...)
	}
	dir := source.Clones.Of(req.Session)
	if err := MakeDir(source.Clones.Dir); err != nil {
		return protocol.Cloned{}, err
	}
	err := disk.BuildDir(dir, func(partial string) (err error) {
		c.git = git.In(partial).WithEnv(gitsetup.CloneEnv(source)...).WithEnv(req.Env...)
		if err := c.startFromSpare(ctx, SpareDir(source.Clones), gitsetup.CheckoutKey(source)); err != nil {
			return err
		}
		var listing errgroup.Group
		listing.Go(func() (err error) {
			if !onlyBranches(source.GitDir) {
				c.refs, err = c.from.Refs(ctx, "refs/remotes", "refs/tags")
			}
			return err
		})
		if err := errors.Join(c.initObjects(source.GitDir), listing.Wait(), c.writeRefs()); err != nil {
			return fmt.Errorf("copy the repository of %s: %w", source.Top, err)
		}
		if err := c.chooseStart(ctx, source, req); err != nil {
			return err
		}
		if err := c.takeBranch(ctx, req.Branch); err != nil {
			return err
		}
		if err := c.checkOut(ctx); err != nil {
			return err
		}
		if err := c.cloneSubmodules(ctx); err != nil {
			return err
		}
		if req.Here && c.commit != source.Head {
			return errors.New("--here starts from the commit that you have checked out, and the session's branch is at another: leave out --here or --branch")
		} else if req.Here {
			if err := c.copyUncommitted(ctx, c.from, c.git); err != nil {
				return fmt.Errorf("copy your uncommitted changes: %w", err)
			}
		}
		if req.Portable {
			if err := c.makePortable(ctx, source); err != nil {
				return err
			}
		}
		return errors.Join(copyIncluded(ctx, source.Top, partial), os.MkdirAll(filepath.Join(partial, source.Subdir), 0o777), markCheckout(partial, req.Session))
	})
	return protocol.Cloned{Checkouts: []protocol.Checkout{c.result(dir)}, Notices: c.notices}, err
}

// A builder makes a repository out of another on the same machine. It writes
// the few files that `git clone` would, which is several times as fast.
type builder struct {
	git     git.Runner
	from    git.Runner
	session string
	remote  string
	config  gitconfig.Settings
	refs    []git.Ref

	branch     string // empty for a detached HEAD
	commit     string
	base       string // where the branch's own work begins
	onto       string // the branch that the start is from, if any
	ontoRemote string // the remote that has onto, if any
	notices    []string

	spareCommit  string // what the directory holds already, if it was a spare
	spareIsWhole bool   // none of those files is missing
}

func (c *builder) result(dir string) protocol.Checkout {
	return protocol.Checkout{Dir: dir, Base: c.base, Branch: c.branch, Onto: c.onto}
}

// onlyBranches reports, without running Git, whether a repository certainly has no tag and no
// remote ref. It is safe during `git pack-refs`, which writes packed-refs before it removes a
// loose ref.
func onlyBranches(gitDir string) bool {
	tags, err := os.ReadDir(filepath.Join(gitDir, "refs", "tags"))
	return err == nil && len(tags) == 0 && !slices.ContainsFunc([]string{"refs/remotes", "packed-refs", "reftable"}, func(name string) bool {
		return disk.Exists(filepath.Join(gitDir, name))
	})
}

func (c *builder) path(name string) string { return filepath.Join(c.git.Dir, ".git", name) }

func (c *builder) write(name, content string, flag int) error {
	if err := os.MkdirAll(filepath.Dir(c.path(name)), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(c.path(name), os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

// initRepository makes the repository, with c.refs and the objects of the one at gitDir.
func (c *builder) initRepository(gitDir string) error {
	return errors.Join(c.initObjects(gitDir), c.writeRefs())
}

func (c *builder) initObjects(gitDir string) error {
	config, secrets := append(gitconfig.Settings{{Key: "core.bare", Value: "false"}, {Key: "core.logallrefupdates", Value: "true"}}, c.config...).SplitSecrets()
	if len(secrets) > 0 {
		config = append(config, gitconfig.IncludeSecrets)
	}
	err := git.InitDir(c.path(""), "ref: refs/heads/mj/"+c.session, config)
	if len(secrets) > 0 {
		err = errors.Join(err, os.WriteFile(c.path(gitconfig.SecretsFile), secrets.Text(), 0o600))
	}
	for _, dir := range []string{"objects/pack", "objects/info", "refs/heads", "refs/tags", "hooks", "info"} {
		err = errors.Join(err, os.MkdirAll(c.path(dir), 0o777))
	}
	for _, name := range []string{"shallow", "info/exclude", "info/attributes"} {
		if from := filepath.Join(gitDir, name); disk.Exists(from) {
			err = errors.Join(err, disk.CopyFile(from, c.path(name), 0o666))
		}
	}
	if own, _ := git.Dirs(c.from.Dir); disk.Exists(filepath.Join(own, git.SparsePatternsFile)) { // each worktree has its own
		err = errors.Join(err, disk.CopyFile(filepath.Join(own, git.SparsePatternsFile), c.path(git.SparsePatternsFile), 0o666))
	}
	return errors.Join(err, ShareObjects(gitDir, c.path("")))
}

func (c *builder) writeRefs() (err error) {
	var packed strings.Builder
	for _, r := range c.refs {
		if r.Target != "" {
			err = errors.Join(err, c.write(r.Name, "ref: "+r.Target+"\n", os.O_TRUNC))
		} else {
			fmt.Fprintln(&packed, r.ID, r.Name)
		}
	}
	if packed.Len() == 0 { // `git fsck` warns of an empty file
		return err
	}
	return errors.Join(err, c.write("packed-refs", packed.String(), os.O_TRUNC))
}

// checkOut fills the working tree from the chosen commit.
func (c *builder) checkOut(ctx context.Context) error {
	rpc.Progress(ctx, "Checking out files")
	err := c.write("HEAD", c.commit+"\n", os.O_TRUNC)
	if c.branch != "" {
		err = errors.Join(c.write("HEAD", "ref: refs/heads/"+c.branch+"\n", os.O_TRUNC), c.write("refs/heads/"+c.branch, c.commit+"\n", os.O_TRUNC))
	}
	if err != nil {
		return err
	}
	if c.spareCommit != c.commit {
		err = c.dropSpareIfAttributesChanged(ctx)
	}
	if err == nil && (c.spareCommit != c.commit || !c.spareIsWhole) {
		err = c.git.ReadTree(ctx, "HEAD")
	}
	if err != nil && strings.Contains(err.Error(), "git-lfs") && !hasLFS() {
		return errNoLFS
	} else if err != nil {
		return fmt.Errorf("check out %.12s: %w", c.commit, err)
	}
	return c.fillLFS(ctx)
}

// ShareObjects copies every Git and LFS object from one repository to another, by hard link
// where possible. The second then does not depend on the first.
func ShareObjects(from, to string) (err error) {
	for range 3 { // a repack removes files only after it has written their replacements
		err = shareTree(filepath.Join(from, "lfs", "objects"), filepath.Join(to, "lfs", "objects"))
		for _, dir := range git.ObjectDirs(from) {
			err = errors.Join(err, shareTree(dir, filepath.Join(to, "objects")))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func shareTree(from, to string) error {
	if !disk.Exists(from) {
		return nil
	}
	return filepath.WalkDir(from+"/", func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case d.IsDir():
			return os.MkdirAll(to+name, 0o777)
		case !d.Type().IsRegular(), !git.ImmutableFile().MatchString("/objects"+name) && filepath.Ext(name) != ".promisor":
			return nil
		}
		return ShareFile(path, to+name)
	})
}

// ShareFile hard-links or copies a file that never changes, unless the new path is in use.
func ShareFile(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return disk.CopyFile(from, to, 0o444)
}
