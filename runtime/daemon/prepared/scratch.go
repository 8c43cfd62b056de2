package prepared

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// A scratchSite is where a result is made ahead. It has no record, and never an agent.
type scratchSite struct {
	Project string    `json:"project"`
	Site    site.Site `json:"site"`
}

// ScratchSites is a directory with a file for each scratch site that may exist, so that the next
// daemon removes those of one that was killed.
type ScratchSites string

// IDs returns the session ids that the scratch sites have.
func (s ScratchSites) IDs() (ids []string) {
	entries, _ := os.ReadDir(string(s)) // it is made with the first site
	for _, e := range entries {
		if sessionID().MatchString(e.Name()) {
			ids = append(ids, e.Name())
		}
	}
	return ids
}

func (s ScratchSites) file(id string) string { return filepath.Join(string(s), id) }

func (s ScratchSites) add(scratch scratchSite) error {
	text, err := json.Marshal(scratch)
	if err := errors.Join(err, os.MkdirAll(string(s), 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(s.file(scratch.Site.Place.Session), text, 0o600)
}

// remove syncs the directory, since a session may take the id next, and its site must never be taken for a scratch site.
func (s ScratchSites) remove(id string) error {
	return errors.Join(os.RemoveAll(s.file(id)), disk.SyncDir(string(s)))
}

func (o *Outputs) open(scratch scratchSite) site.Environment {
	return o.Sites.Open(scratch.Site, scratch.Project)
}

func (o *Outputs) removeScratch(ctx context.Context, scratch scratchSite) error {
	rest, err := o.open(scratch).TearDown(ctx)
	if err == nil && rest != nil {
		_ = rest(ctx) // it deletes other sessions' old clones too, and the hourly collection reports what it can't
	}
	if err != nil {
		return fmt.Errorf("remove the scratch site %s from %s: %w", scratch.Site.Place.Session, scratch.Site.Target, err)
	}
	return o.Scratch.remove(scratch.Site.Place.Session)
}

// removeScratchWhenReachable leaves any other failure to the next daemon.
func (o *Outputs) removeScratchWhenReachable(ctx context.Context, scratch scratchSite) {
	err := o.removeScratch(ctx, scratch)
	for ; fleet.IsConnectionError(err) && ctx.Err() == nil; err = o.removeScratch(ctx, scratch) {
		o.Sites.Fleet.WaitToRetry(ctx, scratch.Site.Machine)
	}
	if err != nil && ctx.Err() == nil {
		log.Print(err)
	}
}

// RemoveEarlierScratchSites removes those that the last daemon left, in the background. The
// registry must have all its sessions, and none may have been started since.
func (o *Outputs) RemoveEarlierScratchSites() {
	for _, id := range o.Scratch.IDs() {
		var scratch scratchSite
		text, err := os.ReadFile(o.Scratch.file(id))
		if _, isSession := o.Registry.All()[id]; isSession || err != nil || json.Unmarshal(text, &scratch) != nil {
			_ = o.Scratch.remove(id) // the next daemon tries again
			continue
		}
		o.Tasks.Go(func(ctx context.Context) { o.removeScratchWhenReachable(ctx, scratch) })
	}
}
