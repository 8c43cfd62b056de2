package rebase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/state/exactjson"
)

// A journal is a file that exists while a sync is changing a checkout. The sync and its Git commands
// hold a lock on it, so whoever gets that lock and finds a note in it knows that they were killed.
type journal struct {
	file *os.File
	note
}

// A note is all that it takes to undo a sync. Each is appended before the step that it is for.
type note struct {
	State  protocol.BranchState
	Onto   string
	Reflog int      // the entries that HEAD's reflog had
	Hidden []string // what `git ls-files -v` said of the files that Git was told not to look at
	Aside  uncommitted
	Moving bool // all uncommitted work is in the stash, so the files may change

	Edits       string   // a commit with the files that somebody else wrote to after the kill
	EditedFiles []string // those, and the ones that they deleted
}

// lockWait is how long a sync that is under way, or a Git command that has outlived one, is waited for.
const lockWait = time.Minute

// openJournal waits for the journal's lock, and reads its last whole note. flag may be [os.O_CREATE].
func openJournal(ctx context.Context, dir string, flag int) (*journal, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, lockWait, errors.New("a sync is still changing the checkout: try again"))
	defer cancel()
	for path := filepath.Join(dir, protocol.SyncJournal); ; {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|syscall.O_NOFOLLOW|flag, 0o666)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		held, _ := file.Stat()
		if named, _ := os.Lstat(path); err == nil && os.SameFile(held, named) { // the last holder may have deleted it
			j := &journal{file: file}
			if err := j.read(); err != nil {
				j.unlock()
				return nil, err
			}
			return j, nil
		}
		if file.Close(); err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (j *journal) read() error {
	text, err := io.ReadAll(j.file)
	for line := range bytes.Lines(text) {
		var n note
		if exactjson.Unmarshal(line, &n) == nil { // a full disk may have cut one short
			j.note = n
		}
	}
	return err
}

// write appends the note as it is now.
func (j *journal) write() error {
	line, err := exactjson.Marshal(j.note)
	if err == nil {
		_, err = j.file.Write(append([]byte("\n"), line...))
	}
	return err
}

// remove says that the checkout is whole.
func (j *journal) remove() error { return os.Remove(j.file.Name()) }

func (j *journal) unlock() {
	_ = syscall.Flock(int(j.file.Fd()), syscall.LOCK_UN) // closing is not enough if a hook left a process behind
	j.file.Close()
}
