package rebase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// uncommitted is the work that is kept in a stash during a sync, so that a crash can't lose it.
type uncommitted struct {
	git   git.Runner
	Stash string   // empty if there is no such work
	Added []string // untracked files that were added to the index for the stash
	Named []string // the files that `git add --intent-to-add` had named
}

// revealHiddenFiles lets a stash see the edits of files that Git was told not to look at, which
// a reset would overwrite.
func (j *journal) revealHiddenFiles(ctx context.Context, g git.Runner) (hide func() error, err error) {
	records, err := g.Records(ctx, "ls-files", "-z", "-v")
	if err != nil {
		return nil, err
	}
	j.Hidden = slices.DeleteFunc(records, func(record string) bool { return record[0] == 'H' || !disk.Exists(filepath.Join(g.Dir, record[2:])) })
	if err := j.write(); err != nil {
		return nil, err
	}
	return g.Reveal(ctx, j.Hidden)
}

// setAside makes the checkout match its head. Untracked and ignored files stay, except those at
// paths that the sync writes: Git would refuse to replace the first kind, and silently replace
// the second.
func (j *journal) setAside(ctx context.Context, g git.Runner) (err error) {
	u, at, coming := &j.Aside, j.State, j.Onto
	u.git = g.WithEnv("GIT_LITERAL_PATHSPECS=1")
	var status, theirNew, ourOld []string
	var reading errgroup.Group
	reading.Go(func() (err error) {
		status, err = g.Records(ctx, "status", "-z", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
		return err
	})
	reading.Go(func() (err error) {
		theirNew, err = g.Records(ctx, "diff-tree", "-z", "-r", "--name-only", "--no-renames", "--diff-filter=A", at.Head, coming)
		return err
	})
	reading.Go(func() (err error) { // a rebase writes and deletes again what one commit added and a later one stopped tracking
		ourOld, err = g.Records(ctx, "log", "-z", "--format=", "--no-show-signature", "--name-only", "--no-renames", "--diff-filter=D", at.Base+".."+at.Head, "--")
		return err
	})
	if err := reading.Wait(); err != nil {
		return err
	}
	if err := refuseChangedKind(g.Dir, status); err != nil {
		return err
	}
	if err := u.refuseRepositoryAt(ctx, coming, theirNew); err != nil {
		return err
	}
	if u.Added, err = u.untrackedAt(ctx, append(theirNew, ourOld...)); err != nil {
		return err
	}
	u.Named = git.WithPrefix(status, " A ") // a stash can't hold these
	if u.Added = append(u.Added, u.Named...); len(status)+len(u.Added) > 0 {
		if err := j.write(); err != nil {
			return err
		}
		if err := u.onFiles(ctx, u.Added, "add", "--force"); err != nil {
			return err
		}
		if u.Stash, err = g.Output(ctx, "stash", "create", "mj sync"); err != nil {
			return err
		}
	}
	j.Moving = true
	if err := j.write(); err != nil || u.Stash == "" {
		j.Moving = err == nil
		return err
	}
	if err := g.Run(ctx, "stash", "store", "--quiet", "-m", "Uncommitted work, set aside by mj sync", u.Stash); err != nil {
		j.Moving = false
		return err
	}
	return resetHard(ctx, g, at.Head)
}

// refuseChangedKind fails if a directory has taken the place of a tracked file, or a file that of
// a directory. A stash can't hold that, and a reset would delete what is there.
func refuseChangedKind(top string, status []string) error {
	for _, record := range status {
		if name := record[3:]; strings.Contains(record[:2], "D") {
			if found := occupant(top, name); found != "" && (found != name || disk.IsDir(filepath.Join(top, name))) {
				return fmt.Errorf("%s has changed between a file and a directory, which a stash can't hold: have the agent commit that first", phrase.Printable(found))
			}
		}
	}
	return nil
}

// refuseRepositoryAt fails if new files of a commit would replace an untracked repository, or files
// in one. A stash can't hold that, and Git would replace it silently if it is ignored.
func (u uncommitted) refuseRepositoryAt(ctx context.Context, commit string, newFiles []string) error {
	var dirs []string
	for _, name := range newFiles {
		if !disk.Exists(filepath.Join(u.git.Dir, name)) {
			continue
		}
		for dir := name; dir != "."; dir = filepath.Dir(dir) {
			if path := filepath.Join(u.git.Dir, dir); dir == name && disk.IsDir(path) || disk.Exists(filepath.Join(path, ".git")) {
				dirs = append(dirs, dir)
			}
		}
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		untracked, listErr := u.git.Records(ctx, "ls-files", "-z", "--others", "--", dir)
		entry, err := u.git.Output(ctx, "ls-tree", commit, "--", dir)
		if err := errors.Join(listErr, err); err != nil {
			return err
		}
		if i := slices.IndexFunc(untracked, git.IsRepository); i >= 0 && !strings.HasPrefix(entry, "160000 ") { // a new submodule writes no files
			return fmt.Errorf("the new commits would overwrite the repository %s, which a stash can't hold: have the agent move it away first", phrase.Printable(untracked[i]))
		}
	}
	return nil
}

// occupant returns a path if something is there, or else its parent that is no directory, or "".
func occupant(top, name string) string {
	if above := disk.FileAbove(top, name); above != "" || !disk.Exists(filepath.Join(top, name)) {
		return above
	}
	return name
}

// untrackedAt returns the untracked files at, under or above some paths.
func (u uncommitted) untrackedAt(ctx context.Context, paths []string) (names []string, err error) {
	var inUse []string
	for _, name := range paths {
		if found := occupant(u.git.Dir, name); found != "" {
			inUse = append(inUse, found)
		}
	}
	slices.Sort(inUse)
	for batch := range slices.Chunk(slices.Compact(inUse), 1000) { // the length of a command is limited
		found, err := u.git.Records(ctx, append([]string{"ls-files", "-z", "--others", "--"}, batch...)...)
		if err != nil {
			return nil, err
		}
		names = append(names, slices.DeleteFunc(found, git.IsRepository)...)
	}
	return names, nil
}

func (u uncommitted) onFiles(ctx context.Context, names []string, args ...string) error {
	if len(names) == 0 {
		return nil
	}
	return u.git.WithInput(strings.Join(names, "\x00")).Run(ctx, append(args, "--pathspec-from-file=-", "--pathspec-file-nul")...)
}

// apply brings the work back. What was staged is staged again.
func (u uncommitted) apply(ctx context.Context) error {
	if u.Stash == "" {
		return nil
	}
	err := u.git.Run(ctx, "stash", "apply", "--quiet", "--index", u.Stash)
	if err != nil && len(unmergedFiles(ctx, u.git)) == 0 {
		err = u.applyAndStage(ctx)
	}
	if err != nil {
		return err
	}
	return u.untrack(ctx)
}

// applyAndStage is for when the staged changes no longer apply as a whole. It stages the files
// that the new commits have not changed.
func (u uncommitted) applyAndStage(ctx context.Context) error {
	head, index := u.Stash+"^1", u.Stash+"^2"
	staged, stagedErr := u.git.ChangedBetween(ctx, head, index)
	theirs, err := u.git.ChangedBetween(ctx, head, "HEAD")
	if err := errors.Join(stagedErr, err); err != nil {
		return err
	}
	if err := u.git.Run(ctx, "stash", "apply", "--quiet", u.Stash); err != nil {
		return err
	}
	return u.onFiles(ctx, slices.DeleteFunc(staged, func(name string) bool { return slices.Contains(theirs, name) }), "reset", "--quiet", index)
}

func (u uncommitted) untrack(ctx context.Context) error {
	if err := u.onFiles(ctx, u.Added, "reset", "--quiet"); err != nil {
		return err
	}
	return u.onFiles(ctx, u.Named, "add", "--force", "--intent-to-add")
}

// putBack makes the branch and the files as they were before setAside.
func (u uncommitted) putBack(ctx context.Context, head string) error {
	if err := resetHard(ctx, u.git, head); err != nil {
		return err
	}
	if err := u.apply(ctx); err != nil {
		return err
	}
	return u.drop(ctx)
}

func (u uncommitted) drop(ctx context.Context) error {
	if u.Stash == "" || u.git.ResolveCommit(ctx, "refs/stash") != u.Stash { // a hook may have made another
		return nil
	}
	return u.git.Run(ctx, "stash", "drop", "--quiet")
}

// resetHard leaves a checkout in which Git sees no change.
func resetHard(ctx context.Context, g git.Runner, commit string) error {
	if err := g.Run(ctx, "reset", "--quiet", "--hard", "--no-recurse-submodules", commit); err != nil {
		return err
	}
	if g.Run(ctx, "diff-files", "--quiet", "--ignore-submodules=all") == nil {
		return nil
	}
	// A file that was committed against its attributes, as with CRLF or outside LFS, differs from its blob
	// whenever Git reads it. Git does not read one that is from an earlier second than the index.
	index := filepath.Join(g.Dir, ".git", "index")
	info, err := os.Stat(index)
	if err != nil {
		return err
	}
	time.Sleep(time.Second)
	return os.Chtimes(index, time.Time{}, info.ModTime().Add(time.Second))
}
