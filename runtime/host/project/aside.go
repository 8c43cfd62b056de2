package project

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/snapshot"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// deletedSuffix ends the name of a clone that is waiting to be deleted.
const deletedSuffix = ".deleted"

func sealClones(ctx context.Context, req wire.SealClonesRequest, daemon rpc.Pipe) (changed archive.Path, err error) {
	if err := workspace.Settle(ctx, req.Clones...); err != nil { // no archive holds a sync's journal
		return "", err
	}
	if _, err := eachClone(setAside)(ctx, req.Clones); err != nil {
		return "", fmt.Errorf("move the checkout aside: %w", err)
	}
	if changed, err = snapshot.Send(ctx, req.Snapshot, daemon); err == nil && changed == "" {
		_, err = eachClone(checkNotMadeAgain)(ctx, req.Clones)
	}
	return changed, err
}

func setAside(dir string) error {
	if err := checkNotMadeAgain(dir); err != nil {
		return err
	}
	return workspace.WithoutReads(dir, func() error { return renameIfExists(dir, dir+disk.AsideSuffix) })
}

func checkNotMadeAgain(dir string) error {
	if disk.Exists(dir+disk.AsideSuffix) && disk.Exists(dir) {
		return fmt.Errorf("something made %s again while it was being archived: end whatever is still writing there, and try again", dir)
	}
	return nil
}

func putBack(dir string) error {
	if disk.Exists(dir+disk.AsideSuffix) && disk.Exists(dir) {
		// A process that outlived the agent wrote to the old path. Keep its files in the clone.
		if err := os.Rename(dir, filepath.Join(dir+disk.AsideSuffix, "written-during-stop-"+rand.Text()[:6])); err != nil {
			return err
		}
	}
	return renameIfExists(dir+disk.AsideSuffix, dir)
}

// Discard renames clones for deletion, which frees their paths at once. With andSweep it also deletes them.
func Discard(ctx context.Context, clones []string, andSweep bool) error {
	_, err := eachClone(discard)(ctx, clones)
	if err == nil && andSweep {
		_, err = eachClone(sweep)(ctx, clones)
	}
	return err
}

func discard(dir string) (err error) {
	for _, suffix := range []string{"", disk.PartialSuffix, disk.AsideSuffix} {
		err = errors.Join(err, renameIfExists(dir+suffix, dir+"."+rand.Text()+deletedSuffix))
	}
	return err
}

// clonePath matches a path in the usual directory of clones, or one that ends in a session's
// id.
var clonePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/\.mj/clones/[^/]+$|/[0-9a-f]{12}$`) })

func eachClone(do func(dir string) error) func(context.Context, []string) (rpc.None, error) {
	return func(_ context.Context, dirs []string) (_ rpc.None, err error) {
		for _, dir := range dirs {
			if !clonePath().MatchString(dir) {
				return rpc.None{}, fmt.Errorf("%s is not a clone of ours, so it stays as it is", dir)
			}
			err = errors.Join(err, do(dir))
		}
		return rpc.None{}, err
	}
}

// discarded matches only the names that discard gives, since the user may keep
// other things in a directory of clones.
var discarded = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.[A-Z2-7]{26}\` + deletedSuffix + `$`) })

// sweep deletes the discarded clones that are beside dir.
func sweep(dir string) (err error) {
	for _, discardedDir := range disk.Subdirs(filepath.Dir(dir)) {
		if !discarded().MatchString(discardedDir) {
			continue
		}
		if cause := disk.RemoveAll(discardedDir); errors.Is(cause, fs.ErrPermission) {
			err = errors.Join(err, fmt.Errorf("the old checkout of a stopped or destroyed session holds files of another user, and could not be deleted: no session needs it, so run `sudo rm -rf %s`", phrase.ShellQuote(discardedDir)))
		} else {
			err = errors.Join(err, cause)
		}
	}
	return err
}

// renameIfExists does nothing if from is missing, so that a rename can be repeated.
func renameIfExists(from, to string) error {
	if !disk.Exists(from) {
		return nil
	}
	return os.Rename(from, to)
}
