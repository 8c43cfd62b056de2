package rebase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// reflogAction begins the reflog entries of a sync, which tells them from the agent's.
const reflogAction = "mj sync"

// writer returns a runner whose commands keep the journal's lock if this process is killed.
func (j *journal) writer(g git.Runner) git.Runner {
	g.Inherited = []*os.File{j.file}
	return g.WithEnv("GIT_REFLOG_ACTION=" + reflogAction)
}

func readReflog(dir string) (entries int, last string) {
	for _, message := range git.Reflog(filepath.Join(dir, ".git"), "HEAD") {
		entries, last = entries+1, message
	}
	return entries, last
}

// UndoInterrupted takes back a sync whose process was killed, and waits for one that is under way.
// It can be killed and repeated too. Files that were edited since the kill keep their edits.
func UndoInterrupted(ctx context.Context, dir string) error {
	path := filepath.Join(dir, protocol.SyncJournal)
	if !disk.Exists(path) {
		return nil
	}
	j, err := openJournal(ctx, dir, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer j.unlock()
	if err := j.undo(context.WithoutCancel(ctx), j.writer(git.In(dir))); err != nil {
		return fmt.Errorf("an interrupted sync could not be taken back: %w. Fix the cause, or delete %s to keep the files as they are: "+
			"the branch was at %.12s, and its uncommitted work is in `git stash list`", err, path, j.State.Head)
	}
	return j.remove()
}

func (j *journal) undo(ctx context.Context, g git.Runner) error {
	for _, id := range []string{j.State.Head, j.State.Base, j.Onto, j.Aside.Stash, j.Edits} {
		if id != "" && !git.IsObjectID(id) {
			return errors.New("its journal is damaged")
		}
	}
	j.Aside.git = g.WithEnv("GIT_LITERAL_PATHSPECS=1")
	if err := removeStaleLocks(filepath.Join(g.Dir, ".git")); err != nil {
		return err
	}
	hide, err := g.Reveal(ctx, j.Hidden)
	switch {
	case err != nil, j.wasBuiltOn(ctx, g):
	case j.Moving:
		err = j.moveBack(ctx, g)
	default:
		err = j.Aside.untrack(ctx)
	}
	_ = hide() // it fails for a file that is no longer tracked
	return err
}

// wasBuiltOn reports whether somebody has moved HEAD since the kill, other than back to where it was.
func (j *journal) wasBuiltOn(ctx context.Context, g git.Runner) bool {
	if entries, last := readReflog(g.Dir); entries == j.Reflog || strings.HasPrefix(last, reflogAction) {
		return false
	}
	return checkReady(ctx, g, j.State) != nil
}

// removeStaleLocks removes the locks of a Git command that was killed. It leaves one of the agent's the time to go.
func removeStaleLocks(gitDir string) (err error) {
	locks, _ := fs.Glob(os.DirFS(gitDir), "*.lock") // the pattern is valid
	_ = fs.WalkDir(os.DirFS(gitDir), "refs", func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(name, ".lock") {
			locks = append(locks, name)
		}
		return nil
	})
	for _, name := range locks {
		lock := filepath.Join(gitDir, name)
		if info, statErr := os.Lstat(lock); statErr == nil {
			time.Sleep(min(time.Second, time.Second-time.Since(info.ModTime())))
			if now, _ := os.Lstat(lock); os.SameFile(info, now) && now.ModTime().Equal(info.ModTime()) {
				err = errors.Join(err, os.Remove(lock))
			}
		}
	}
	return err
}

// moveBack makes the branch, the index and the files as they were before the sync.
func (j *journal) moveBack(ctx context.Context, g git.Runner) error {
	u, reached := j.Aside, g.ResolveCommit(ctx, "HEAD")
	written, stashed, err := j.writtenFiles(ctx, g)
	if err == nil {
		err = j.saveEdits(ctx, g, written)
	}
	// Git writes a file before the index has it, and a reset would leave that behind.
	if err == nil {
		err = u.onFiles(ctx, existingFiles(g.Dir, written), "add", "--force", "--sparse")
	}
	if err == nil {
		err = os.RemoveAll(filepath.Join(g.Dir, ".git/rebase-merge")) // `git rebase --abort` fails on one that is half written
	}
	if err == nil {
		err = g.Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+j.State.Branch)
	}
	if err == nil {
		err = resetHard(ctx, g, j.State.Head)
	}
	if err == nil {
		err = u.apply(ctx)
	}
	if err == nil {
		err = j.restoreEdits(ctx)
	}
	if err != nil {
		return err
	}
	updateSubmodules(ctx, g, reached)
	_ = g.Run(ctx, "update-ref", "--no-deref", "-d", "REBASE_HEAD") // it only misleads
	if slices.ContainsFunc(j.EditedFiles, func(name string) bool { return slices.Contains(stashed, name) }) {
		return nil // the stash has the other version
	}
	return u.drop(ctx)
}

// writtenFiles returns the sorted paths that the sync may have written, and those of them that are in its stash.
func (j *journal) writtenFiles(ctx context.Context, g git.Runner) (all, stashed []string, err error) {
	theirs, err := g.ChangedBetween(ctx, j.State.Head, j.Onto)
	if err == nil && j.Aside.Stash != "" {
		stashed, err = g.ChangedBetween(ctx, j.State.Head, j.Aside.Stash)
	}
	if err != nil {
		return nil, nil, err
	}
	ours, err := g.Records(ctx, "log", "-z", "--format=", "--no-show-signature", "--name-only", "--no-renames", j.State.Base+".."+j.State.Head, "--")
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(theirs, ours, stashed)))), stashed, err
}

// existingFiles returns those of the paths that are files or links.
func existingFiles(top string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		info, err := os.Lstat(filepath.Join(top, name))
		return err != nil || info.IsDir() || disk.FileAbove(top, name) != ""
	})
}

// saveEdits notes the files that somebody else has written to or deleted since the kill, which a reset would overwrite.
func (j *journal) saveEdits(ctx context.Context, g git.Runner, written []string) error {
	changed, err := g.Records(ctx, "diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=all", "HEAD", "--")
	if err != nil {
		return err
	}
	isWritten := func(name string) bool { _, found := slices.BinarySearch(written, name); return found }
	untracked, err := j.Aside.untrackedAt(ctx, slices.Concat(written, changed))
	if err != nil {
		return err
	}
	// Git removes a file before it writes it, so one of the sync's that is missing was not deleted by anybody.
	edited := slices.DeleteFunc(append(changed, untracked...), func(name string) bool {
		return isWritten(name) && (len(existingFiles(g.Dir, []string{name})) == 0 || j.isGitsWork(ctx, g, name))
	})
	if len(edited) == 0 {
		return nil
	}
	index := j.file.Name() + "-index"
	defer os.Remove(index)
	g = g.WithEnv("GIT_INDEX_FILE=" + index)
	if err := g.Run(ctx, "read-tree", cmp.Or(j.Edits, "--empty")); err != nil { // an earlier attempt may have reset some
		return err
	}
	tree, err := g.WriteTree(ctx, existingFiles(g.Dir, edited))
	if err != nil {
		return err
	}
	if j.Edits, err = g.ScratchCommit(ctx, tree); err != nil {
		return err
	}
	j.EditedFiles = append(j.EditedFiles, edited...)
	return j.write()
}

// restoreEdits writes the files of saveEdits again, and deletes those that it found deleted.
func (j *journal) restoreEdits(ctx context.Context) error {
	if j.Edits == "" {
		return nil
	}
	g := j.Aside.git
	saved, err := g.Records(ctx, "ls-tree", "-z", "-r", "--name-only", j.Edits)
	if err != nil {
		return err
	}
	top, err := os.OpenRoot(g.Dir)
	if err != nil {
		return err
	}
	defer top.Close()
	for _, name := range existingFiles(g.Dir, j.EditedFiles) {
		if !slices.Contains(saved, name) {
			err = errors.Join(err, top.Remove(name))
		}
	}
	return errors.Join(err, j.Aside.onFiles(ctx, saved, "restore", "--worktree", "--source="+j.Edits))
}

// isGitsWork reports whether a file or a link holds what Git wrote, which a kill may have cut short.
func (j *journal) isGitsWork(ctx context.Context, g git.Runner, name string) bool {
	const block = 512 // a write that is killed or fills the disk ends at a multiple of this
	text, err := os.Readlink(filepath.Join(g.Dir, name))
	isLink := err == nil
	if !isLink {
		data, err := os.ReadFile(filepath.Join(g.Dir, name))
		if err != nil {
			return false
		}
		text = string(data)
	}
	// Git writes AUTO_MERGE, the result of its last merge, after the files and before the index.
	for _, tree := range []string{j.Onto, j.State.Head, j.Aside.Stash, "HEAD", "AUTO_MERGE"} {
		var whole strings.Builder
		if tree != "" && g.Stream(ctx, &whole, "cat-file", "--filters", tree+":"+name) == nil &&
			(whole.String() == text || len(text)%block == 0 && strings.HasPrefix(whole.String(), text)) {
			return true
		}
	}
	// It stores a merged file as an object before it writes it. So does `git add`, but then the index has that too.
	id, err := g.Output(ctx, "hash-object", "--", name)
	staged, _ := g.Output(ctx, "rev-parse", "--quiet", "--verify", ":0:"+name) // the index may lack it
	return !isLink && err == nil && id != staged && g.HasObjects(ctx, []string{id})
}
