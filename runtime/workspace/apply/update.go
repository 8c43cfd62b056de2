package apply

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// An Update is all that a landing changes in a checkout. `git merge` would leave files half
// written if it failed or were killed, so an update takes these steps, in a journal directory:
//
//  1. It writes itself to the journal, and takes Git's lock on the index.
//  2. It hard-links the files that will change into the journal, so putting them back needs no space.
//  3. Git writes the new files, and a new index in the journal.
//  4. Git moves the refs. The landing has happened once the checked-out branch has moved.
//  5. [journal.settle] installs the new index, or else puts the old files back.
//
// The last step needs only the journal, and can be repeated. After a kill, it is the first thing
// that the next holder of the lock does.
type Update struct {
	Message string    // for the reflogs
	Refs    []RefMove // the branches that are not checked out
	Into    RefMove   // the checked-out branch; empty if it stays where it is
	Files   []ChangedFile
}

// A RefMove with an empty Old creates the ref.
type RefMove struct{ Name, Old, New string }

// A journal makes the updates of one checkout, whose lock the caller holds.
type journal struct{ *Checkout }

// JournalDir is in a Git directory while an update is under way.
const JournalDir = "mj-landing"

// The files of a journal. The others in it are the old files, named by their position in Files.
const (
	updateFile     = "update"
	draftIndexFile = "index"
	newIndexFile   = "new-index" // it exists from the end of step 3
)

// indexLockText is the content of our lock on the index. It tells that from a lock of Git's.
const indexLockText = "`mj land` is changing this checkout. If it was interrupted, run it again.\n"

func (j journal) file(name string) string { return filepath.Join(j.ownDir, JournalDir, name) }
func (j journal) oldFile(i int) string    { return j.file(strconv.Itoa(i)) }
func (j journal) index() string           { return filepath.Join(j.ownDir, "index") }

// Apply makes the whole update or none of it. The caller holds the checkout's lock.
func (c *Checkout) Apply(ctx context.Context, u Update) error {
	j := journal{c}
	if u.Into.Name == "" {
		if err := j.moveRefs(ctx, u.Message, u.Refs); err != nil {
			return fmt.Errorf("%s could not take the branch, so nothing has changed: %w", j.Git.Dir, err)
		}
		return nil
	}
	cause := j.attempt(ctx, u)
	exit, _ := errors.AsType[*exec.ExitError](cause)
	landed, kept, err := j.settle(ctx, u, exit != nil && !exit.Exited())
	switch {
	case err != nil:
		return fmt.Errorf("the landing in %s is half done: land again when the cause is fixed, which first finishes or undoes it: %w", j.Git.Dir, errors.Join(cause, err))
	case landed:
		return nil
	case len(kept) > 0:
		return fmt.Errorf("%s could not take the work, and is as it was but for %s, which something else changed meanwhile: %w", j.Git.Dir, phrase.List(kept), cause)
	}
	return fmt.Errorf("%s could not take the work, so nothing has changed: %w", j.Git.Dir, cause)
}

// attempt takes the first four steps.
func (j journal) attempt(ctx context.Context, u Update) error {
	var encoded bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&encoded).Encode(u), os.Mkdir(j.file(""), 0o777)); err != nil {
		return err
	}
	if err := renameio.WriteFile(j.file(updateFile), encoded.Bytes(), 0o666, renameio.WithTempDir(j.file(""))); err != nil {
		return err
	}
	if err := j.lockIndex(ctx); err != nil {
		return err
	}
	if !j.isOn(ctx, u.Into.Name, u.Into.Old) {
		return errors.New("its branch changed meanwhile: land again")
	}
	for i, f := range u.Files {
		if f.Existed {
			if err := j.keep(j.path(f.Name), j.oldFile(i)); err != nil {
				return err
			}
		}
	}
	if err := j.writeFiles(ctx, u); err != nil {
		return err
	}
	return j.moveRefs(ctx, u.Message, append([]RefMove{u.Into}, u.Refs...))
}

// lockIndex waits a moment for the lock, which editors and prompts take often and briefly.
func (j journal) lockIndex(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	text, lock := j.file("lock"), j.index()+".lock"
	if err := os.WriteFile(text, []byte(indexLockText), 0o666); err != nil {
		return err
	}
	err := retry(ctx, fs.ErrExist, "waiting for Git's lock", func() error {
		if os.Link(text, lock) == nil {
			return nil
		}
		return disk.CopyFile(text, lock, 0o666)
	})
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("its index is locked: wait for the other Git command, or delete %s if there is none", lock)
	}
	return err
}

// isOn reports whether a branch is checked out, and is at a commit.
func (j journal) isOn(ctx context.Context, branch, commit string) bool {
	out, _ := j.Git.Output(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	return out == commit+"\n"+branch
}

// keep gives a file a second name in the journal. Git replaces a file and never writes into it, so
// that keeps its content. Of a directory it keeps only that it existed.
func (j journal) keep(from, to string) error {
	if info, err := os.Lstat(from); err == nil && info.Mode().IsRegular() && os.Link(from, to) == nil {
		return nil
	}
	if err := copyEntry(from, to+".partial"); err != nil {
		return err
	}
	return os.Rename(to+".partial", to)
}

// copyEntry copies a file with its time, or a link, or a directory without its content.
func copyEntry(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.Mkdir(to, info.Mode().Perm())
	case info.Mode().IsRegular():
		if err := disk.CopyFile(from, to, info.Mode().Perm()); err != nil {
			return err
		}
		return os.Chtimes(to, info.ModTime(), info.ModTime())
	}
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

// writeFiles is step 3. Git leaves the entries and files that the two commits agree on as they are.
func (j journal) writeFiles(ctx context.Context, u Update) error {
	if err := j.keep(j.index(), j.file(draftIndexFile)); err != nil {
		return err
	}
	g := j.Writer().WithEnv("GIT_INDEX_FILE=" + j.file(draftIndexFile))
	if err := g.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh"); err != nil {
		return err
	}
	if err := g.Run(ctx, "read-tree", "-m", "-u", "--no-recurse-submodules", u.Into.Old, u.Into.New); err != nil {
		return err
	}
	for i, f := range u.Files { // Git only warns of a file that it can't delete
		if old, err := os.Lstat(j.oldFile(i)); err == nil && f.newBlob == "" && os.SameFile(old, j.lstat(f.Name)) {
			return fmt.Errorf("%s can't be deleted: check the permissions of its directory", phrase.Printable(f.Name))
		}
	}
	return os.Rename(j.file(draftIndexFile), j.file(newIndexFile))
}

// moveRefs moves the refs in order. If one is locked or is no longer at Old, it moves none.
func (j journal) moveRefs(ctx context.Context, message string, moves []RefMove) error {
	if len(moves) == 0 {
		return nil
	}
	var commands strings.Builder
	for _, m := range moves {
		if m.Old == "" {
			fmt.Fprintf(&commands, "create %s\x00%s\x00", m.Name, m.New)
		} else {
			fmt.Fprintf(&commands, "update %s\x00%s\x00%s\x00", m.Name, m.New, m.Old)
		}
	}
	return j.Writer().WithInput(commands.String()).Run(ctx, "update-ref", "--create-reflog", "-m", message, "-z", "--stdin")
}
