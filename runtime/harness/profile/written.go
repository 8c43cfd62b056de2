package profile

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

// A skill or an instruction that is written in a session is in its staged home, which the next start replaces.
// We never change the user's own home, so Rescue saves such files in another directory.

const (
	// stagedMark is the last file that is written in a copy before its agent starts.
	stagedMark     = ".mj-staged"
	maxRescueBytes = 16 << 20
)

// downloaded is what a harness or a skill downloads and updates by itself.
var downloaded = []string{"plugins", "plugins/cache", "extensions", "**/.git", "**/node_modules", "**/site-packages", "**/__pycache__"}

func (h *Home) writtenFiles(_ context.Context, p harness.HomeID) (m protocol.WrittenFiles, err error) {
	d, dir, err := h.open(p)
	if err != nil {
		return m, err
	}
	staged, found := changeTime(filepath.Join(dir, stagedMark))
	if !found {
		return m, nil
	}
	sizes := sizesOfWritten(d, dir, staged)
	// What a skill has built or fetched lies deeper, or is larger, than its own text.
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), cmp.Compare(sizes[a], sizes[b]))
	})
	m.Files = map[string][]byte{}
	room := int64(maxRescueBytes)
	for _, name := range names {
		if sizes[name] > room {
			m.Cut = true
			continue
		}
		room -= sizes[name]
		if m.Files[name], err = homefs.Read(dir, name); err != nil {
			return m, err
		}
	}
	return m, nil
}

// sizesOfWritten returns the instructions and the library's files in the home at dir that changed after a time.
func sizesOfWritten(d *harness.Definition, dir string, after int64) map[string]int64 {
	sizes, skip := map[string]int64{}, slices.Concat(d.Skip, downloaded)
	for _, top := range append([]string{d.Instructions}, d.Library...) {
		_ = filepath.WalkDir(filepath.Join(dir, top), func(file string, entry fs.DirEntry, err error) error {
			name, _ := filepath.Rel(dir, file) // file is inside dir
			if err != nil || harness.Matches(skip, name) && entry.IsDir() {
				return fs.SkipDir // most of the library is absent
			}
			info, err := entry.Info()
			if changed, _ := changeTime(file); err == nil && info.Mode().IsRegular() && changed > after {
				sizes[name] = info.Size()
			}
			return nil
		})
	}
	return sizes
}

func changeTime(file string) (when int64, found bool) {
	var st unix.Stat_t
	err := unix.Lstat(file, &st)
	return st.Ctim.Nano(), err == nil
}
