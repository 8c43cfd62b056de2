package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// MaxIgnored is how many bytes of ignored files one archive takes.
const MaxIgnored = 1 << 30

// omits reports whether a file is left out of the archive, and records the reason.
func (s *scan) omits(file scannedFile) (omitted, rebuilt bool) {
	name := string(file.Path)
	var reason *[]string
	switch {
	case name == clone.UsualDir || slices.Contains(s.Skip, file.source):
		return true, false
	case file.Kind == "" && file.inGit, file.Kind == archive.Symlink && s.Name == protocol.ConversationTree:
		return true, false
	case file.Kind == "":
		reason = &s.special
	case file.Ignored && slices.ContainsFunc(s.leave, func(glob string) bool { return matchesGlob(glob, name) }):
		reason = &s.left
	case file.Ignored && file.Kind == archive.Dir && rebuildable(file.source) && !isWorkTree(file.source):
		reason = &s.rebuilt
	case s.purpose == protocol.ForCheckpoint && !file.inGit && file.Kind != archive.Symlink && unix.Access(file.source, unix.R_OK) == unix.EACCES:
		reason = &s.unreadable
	default:
		return false, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*reason = append(*reason, name)
	return true, reason == &s.rebuilt
}

// noteIfUndeletable records a directory that a stop will not be able to empty.
func (s *scan) noteIfUndeletable(dir string) {
	var st unix.Stat_t
	if s.purpose == protocol.ForSeal && unix.Access(dir, unix.W_OK) != nil && unix.Lstat(dir, &st) == nil && int(st.Uid) != os.Geteuid() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.undeletable = append(s.undeletable, strings.TrimPrefix(dir, s.Dir+"/"))
	}
}

// matchesGlob matches as .gitignore does: at any depth, unless the glob has a slash.
func matchesGlob(glob, name string) bool {
	if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(strings.TrimPrefix(path.Clean(glob), "/"), name)
}

// A scanSet is the scans of all of a workspace's tree directories.
type scanSet struct {
	scans   []*scan
	notices []string
	gaps    []string
}

// scanAll scans each directory. If the ignored files are too large, a checkpoint leaves out
// the largest, and any other scan fails.
func scanAll(ctx context.Context, treeDirs []protocol.TreeDir, leave []string, purpose protocol.ScanPurpose) (v scanSet, err error) {
	for _, glob := range leave {
		if !doublestar.ValidatePattern(glob) {
			return v, fmt.Errorf("--leave %q is not a valid glob: close its brackets and braces", glob)
		}
	}
	for _, p := range treeDirs {
		s, err := scanTreeDir(ctx, p, leave, purpose)
		if err != nil {
			return v, err
		}
		v.scans = append(v.scans, s)
		if purpose != protocol.ForCheckpoint { // which leaves them where they are
			phrase.AppendList(&v.notices, "Left out, as a build remakes it: %s", s.rebuilt)
		}
		phrase.AppendList(&v.notices, "Left out, as asked: %s", s.left)
		phrase.AppendList(&v.notices, "Left out, being a socket, pipe or device: %s", s.special)
		if p.Clone {
			phrase.AppendList(&v.notices, "Another user owns %s, so the checkout can't all be deleted: `mj doctor` gives the command that deletes the rest", s.undeletable)
		}
		phrase.AppendList(&v.gaps, "Left out of the checkpoint, being unreadable: %s", s.unreadable)
	}
	sizes, total := map[string]int64{}, int64(0)
	for _, s := range v.scans {
		for name, size := range s.ignoredSizes() {
			sizes[name] += size
			total += size
		}
	}
	if total <= MaxIgnored {
		return v, nil
	}
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	if purpose != protocol.ForCheckpoint {
		var list strings.Builder
		for _, name := range largest[:min(len(largest), 5)] {
			fmt.Fprintf(&list, "\n  %9s  %s", units.BytesSize(float64(sizes[name])), phrase.Printable(name))
		}
		return v, protocol.ErrTooManyIgnored.Errorf("ignored files take %s, and an archive holds 1 GiB of them: move some somewhere safe outside the session, or let the stop delete them with `mj stop SESSION --leave GLOB`. The largest:%s",
			units.BytesSize(float64(total)), &list)
	}
	dropped := map[string]bool{}
	for ; total > MaxIgnored; largest = largest[1:] {
		dropped[largest[0]], total = true, total-sizes[largest[0]]
	}
	for _, s := range v.scans {
		s.files = slices.DeleteFunc(s.files, func(file scannedFile) bool {
			return file.Ignored && isUnder(string(file.Path), func(name string) bool { return dropped[name] })
		})
	}
	phrase.AppendList(&v.gaps, "Left out of the checkpoint, since ignored files take over 1 GiB: %s", slices.Collect(maps.Keys(dropped)))
	return v, nil
}

// isUnder reports whether name or a directory above it is one of a set.
func isUnder(name string, in func(string) bool) bool {
	for ; name != "."; name = path.Dir(name) {
		if in(name) {
			return true
		}
	}
	return false
}

// ignoredSizes adds up the ignored files under each outermost ignored path.
func (s *scan) ignoredSizes() map[string]int64 {
	sizes, outermost := map[string]int64{}, map[archive.Path]archive.Path{}
	for _, file := range s.files {
		if file.Ignored {
			top := cmp.Or(outermost[file.Path.Parent()], file.Path)
			sizes[string(top)] += file.Size
			if file.Kind == archive.Dir {
				outermost[file.Path] = top
			}
		}
	}
	return sizes
}
