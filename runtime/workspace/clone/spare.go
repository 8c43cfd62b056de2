package clone

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// SparePrefix begins the name of a spare: a project's files, checked out in advance with an
// index and no repository. The next clone or restore takes the spare and writes only what
// differs. No agent ever uses a spare, but it is still checked against its index.
const SparePrefix = ".spare"

// SpareDir returns the path of a project's first spare, or "" if the project is on another machine.
func SpareDir(c wire.Clones) string {
	if c.Project == "" || c.Dir == "" {
		return ""
	}
	return filepath.Join(c.Dir, SparePrefix+"-"+disk.Key(filepath.Base(c.Project), c.Project))
}

// Spares returns the paths that a project's spares can have, given that of the first. There are enough for a usual race.
func Spares(first string) []string {
	if first == "" {
		return nil
	}
	return []string{first, first + "-2", first + "-3", first + "-4"}
}

// SpareLock returns the lock that is held while one of a project's spares is made.
func SpareLock(first string) *flock.Flock { return flock.New(first + ".making") }

// TakeSpare renames one of a project's spares over an empty directory, and reports whether it
// did. If the only one is still being made, one caller waits for it and the others do not.
func TakeSpare(ctx context.Context, first, empty string) bool {
	take := func(spare string) bool { return unix.Rename(spare, empty) == nil }
	isPartial := func(spare string) bool { return disk.Exists(spare + disk.PartialSuffix) }
	spares := Spares(first)
	if taken := slices.ContainsFunc(spares, take); taken || !slices.ContainsFunc(spares, isPartial) {
		return taken
	}
	claim, making := flock.New(first+".claim"), SpareLock(first)
	defer claim.Close()
	if mine, _ := claim.TryLock(); !mine {
		return false
	}
	for ctx.Err() == nil {
		ended, err := making.TryRLock() // also if its maker was killed
		making.Close()
		if taken := slices.ContainsFunc(spares, take); taken || ended || err != nil {
			return taken
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}

// CheckOutSpare writes a commit's files in the directory of g. It keeps none that a filter or an
// encoding wrote, since whoever takes the spare would mistake that for its blob. LFS leaves pointers.
func CheckOutSpare(ctx context.Context, g git.Runner, commit string) error {
	if err := g.ReadTree(ctx, commit); err != nil {
		return err
	}
	converted, err := g.ConvertedFiles(ctx, ":(exclude,attr:filter=lfs)")
	for _, name := range converted {
		err = errors.Join(err, os.RemoveAll(filepath.Join(g.Dir, name)))
	}
	return err
}

// SpareHead returns what a spare has in .git/HEAD. key stands for the settings that it is checked out with.
func SpareHead(commit, key string) string { return commit + " " + key }

// startFromSpare gives the builder's empty directory the files of a spare, if there is one with that key.
func (c *builder) startFromSpare(ctx context.Context, first, key string) error {
	if !TakeSpare(ctx, first, c.git.Dir) {
		return nil
	}
	return c.cleanSpare(key)
}

// dropSpareIfAttributesChanged empties the index, so that every file is written again. Git would
// keep a file whose blob is the same, even if its line endings or its filter should now differ.
func (c *builder) dropSpareIfAttributesChanged(ctx context.Context) error {
	if c.spareCommit == "" || c.git.Run(ctx, "diff-tree", "--quiet", "-r", c.spareCommit, c.commit, "--", ":(glob)**/.gitattributes") == nil {
		return nil
	}
	return errors.Join(os.Remove(c.path("index")), RemoveAllExcept(c.git.Dir, nil, func(archive.Path, *unix.Stat_t) bool { return false }))
}

// cleanSpare removes the files that were added to a spare or changed in it. Git would leave
// the added ones, and miss a change made within a second of the checkout.
func (c *builder) cleanSpare(key string) error {
	head, _ := os.ReadFile(c.path("HEAD"))
	commit, madeWith, _ := strings.Cut(string(head), " ")
	data, _ := os.ReadFile(c.path("index"))
	x, err := git.ParseIndex(data, c.config.Get("extensions.objectformat"))
	if err != nil || !git.IsObjectID(commit) || madeWith != key {
		return errors.Join(disk.RemoveAll(c.git.Dir), os.Mkdir(c.git.Dir, 0o777))
	}
	files, dirs := make(map[archive.Path]git.IndexEntry, len(x.Files)), map[archive.Path]bool{}
	for _, f := range slices.Concat(x.Files, x.Links) {
		files[f.Path] = f
		for dir := f.Path.Parent(); !dirs[dir]; dir = dir.Parent() {
			dirs[dir] = true
		}
	}
	var intact atomic.Int64
	err = RemoveAllExcept(c.git.Dir, dirs, func(name archive.Path, st *unix.Stat_t) bool {
		f, tracked := files[name]
		return tracked && f.MatchesStat(st) && intact.Add(1) > 0
	})
	c.spareCommit, c.spareIsWhole = commit, intact.Load() == int64(len(files))
	// Git would reread every file that is as new as the index.
	return errors.Join(err, os.Chtimes(c.path("index"), time.Time{}, time.Now()))
}

// RemoveAllExcept removes everything under top except .git, dirs, and the files that keep
// accepts. It calls keep concurrently.
func RemoveAllExcept(top string, dirs map[archive.Path]bool, keep func(archive.Path, *unix.Stat_t) bool) error {
	var walkers errgroup.Group
	walkers.SetLimit(disk.Workers())
	var walk func(prefix string) error
	walk = func(prefix string) error {
		f, err := os.Open(filepath.Join(top, prefix))
		if err != nil {
			return err
		}
		defer f.Close()
		children, err := f.Readdirnames(-1)
		fd := int(f.Fd())
		for _, child := range children {
			name := prefix + child
			var st unix.Stat_t
			if err := unix.Fstatat(fd, child, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
				return err
			}
			switch {
			case name == ".git":
			case disk.KindOf(&st) == archive.Dir && dirs[archive.Path(name)]:
				if descend := func() error { return walk(name + "/") }; !walkers.TryGo(descend) {
					err = errors.Join(err, descend())
				}
			case !keep(archive.Path(name), &st):
				err = errors.Join(err, os.RemoveAll(filepath.Join(top, name)))
			}
		}
		return err
	}
	err := walk("")
	return errors.Join(err, walkers.Wait())
}
