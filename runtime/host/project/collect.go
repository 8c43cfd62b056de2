package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// CacheLifetime is how long a project's mirrors and build cache are kept after their last use.
const CacheLifetime = 30 * 24 * time.Hour

// perProjectCaches are the caches that hold a directory for each project.
var perProjectCaches = []string{"git", "build", wire.ComparisonsDir}

func (c cache) list(ctx context.Context, projects []wire.Clones) (all []api.Footprint, err error) {
	for _, dir := range disk.Subdirs(string(c)) {
		dirs := []string{dir}
		if slices.Contains(perProjectCaches, filepath.Base(dir)) {
			dirs = disk.Subdirs(dir)
		} else if filepath.Base(dir) == wire.OutputsDir { // which lists itself
			continue
		}
		for _, dir := range dirs {
			all = append(all, api.Footprint{Kind: "cache", Name: dir[len(c)+1:], Path: dir})
		}
	}
	for _, p := range projects {
		for _, spare := range clone.Spares(clone.SpareDir(p)) {
			if disk.Exists(spare) {
				all = append(all, api.Footprint{Kind: "spare", Name: filepath.Base(p.Project), Path: spare})
			}
		}
	}
	for i := range all {
		if all[i].Bytes, err = disk.Measure(ctx, []string{all[i].Path}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (c cache) collect(_ context.Context, wanted wire.CollectRequest) (_ rpc.None, err error) {
	for _, kind := range perProjectCaches {
		for _, dir := range disk.Subdirs(filepath.Join(string(c), kind)) {
			if slices.Contains(wanted.Projects, filepath.Base(dir)) {
				err = errors.Join(err, os.Chtimes(dir, time.Time{}, time.Now()))
			} else if disk.OlderThan(dir, CacheLifetime) {
				err = errors.Join(err, disk.RemoveAll(dir))
			}
		}
	}
	for _, view := range disk.Subdirs(filepath.Join(string(c), wire.ViewsDir)) {
		if disk.OlderThan(view, 24*time.Hour) {
			err = errors.Join(err, disk.RemoveAll(view))
		}
	}
	for _, p := range wanted.All() {
		if first := clone.SpareDir(p); first != "" {
			for _, spare := range clone.Spares(first) {
				stale := !slices.Contains(wanted.Used, p) || disk.OlderThan(spare, SpareLifetime) || !spareIsUseful(p.Project, 0)
				if disk.Exists(spare) && stale || disk.OlderThan(spare+disk.PartialSuffix, SpareLifetime) {
					err = errors.Join(err, discard(spare))
				}
			}
			err = errors.Join(err, sweep(first), removeLostOutputs(p.Dir))
		}
		if inProject := filepath.Join(p.Project, clone.UsualDir); p.Project != "" && p.Dir != inProject {
			err = errors.Join(err, removeUnusedClonesDir(inProject))
		}
	}
	return rpc.None{}, err
}

// removeLostOutputs deletes the build outputs among the clones that outlived their entries, as
// when the cache directory was deleted.
func removeLostOutputs(clonesDir string) (err error) {
	for _, dir := range disk.Subdirs(clonesDir) {
		if strings.HasPrefix(filepath.Base(dir), wire.OutputsBesidePrefix) && disk.OlderThan(dir, wire.OutputsLifetime) {
			err = errors.Join(err, disk.RemoveAll(dir))
		}
	}
	return err
}

// removeUnusedClonesDir removes a directory of clones from inside a project, once
// it holds nothing but our own spare, lock files and .gitignore.
func removeUnusedClonesDir(dir string) error {
	spare := filepath.Join(dir, clone.SparePrefix)
	if err := errors.Join(discard(spare), sweep(spare)); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // most projects have none
	if len(entries) == 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() != ".gitignore" && !strings.HasPrefix(e.Name(), clone.SparePrefix+".")
	}) {
		return nil
	}
	err := os.RemoveAll(dir)
	_ = os.Remove(filepath.Dir(dir)) // it stays if the user keeps something in it
	return err
}
