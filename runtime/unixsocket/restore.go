package unixsocket

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/background"
)

const (
	// restoreDelay lets `rm -r` finish. It would fail on a directory that we refilled.
	restoreDelay = 100 * time.Millisecond
	// retryDelay is the wait after a failure, such as running out of inotify instances.
	retryDelay = 2 * time.Second
	// restoreTimeout is how long callers wait for a socket to come back.
	restoreTimeout = 5 * time.Second
)

// RestoreWhenDeleted calls restore whenever the file at path is missing, until
// stop is called. It waits for file system events, and polls only while watching
// or restoring fails.
func RestoreWhenDeleted(path string, restore func() error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for failing := false; ctx.Err() == nil; {
			err := waitForDeletion(ctx, path)
			delay := restoreDelay
			if err != nil || failing {
				delay = retryDelay
			}
			if background.Sleep(ctx, delay) && isMissing(path) {
				err = errors.Join(err, restore())
			}
			if err != nil && !failing {
				log.Printf("keep %s in place: %v", path, err)
			}
			failing = err != nil
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// WaitUntilRestored gives the owner of a deleted socket a few seconds to make it
// again. It returns at once if the file exists.
func WaitUntilRestored(ctx context.Context, path string) {
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	for isMissing(path) {
		if !background.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
