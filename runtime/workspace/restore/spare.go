package restore

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// readSpare returns the entries of a spare's index, and removes its .git.
func readSpare(dir, format string) (map[archive.Path]git.IndexEntry, error) {
	has := map[archive.Path]git.IndexEntry{}
	if data, err := os.ReadFile(dir + "/.git/index"); err == nil {
		if x, err := git.ParseIndex(data, format); err == nil {
			has = make(map[archive.Path]git.IndexEntry, len(x.Files))
			for _, f := range x.Files {
				has[f.Path] = f
			}
		}
	}
	return has, os.RemoveAll(dir + "/.git")
}

// reuseSpare keeps the spare's files that c needs, and removes them from c.files. One that is
// older than the archived file gets that file's time, since a build might otherwise miss a change.
func (u *unpacker) reuseSpare(c *pendingCheckout) error {
	wanted, kept, dirs := make(map[archive.Path]int, len(c.files)), make([]bool, len(c.files)), map[archive.Path]bool{}
	for i, f := range c.files {
		wanted[f.Path] = i
	}
	for _, e := range u.tree.Entries {
		dirs[e.Path] = e.Kind == archive.Dir
	}
	err := clone.RemoveAllExcept(u.root.Name(), dirs, func(name archive.Path, st *unix.Stat_t) bool {
		i, isWanted := wanted[name]
		mine, known := u.spare[name]
		if !isWanted || !known {
			return false
		}
		f := c.files[i]
		kept[i] = mine.MatchesStat(st) && mine.SameBlob(f) && st.Size == f.Size() && disk.PermOf(st) == f.Perm(c.Umask)
		if kept[i] && st.Mtim.Nano() < f.Modified() {
			file := filepath.Join(u.root.Name(), string(name))
			kept[i] = os.Chtimes(file, time.Time{}, time.Unix(0, f.Modified())) == nil && unix.Lstat(file, st) == nil
		}
		if kept[i] {
			f.SetStat(st)
		}
		return kept[i]
	})
	var missing []git.IndexEntry
	for i, f := range c.files {
		if !kept[i] {
			missing = append(missing, f)
		}
	}
	c.files = missing
	return err
}
