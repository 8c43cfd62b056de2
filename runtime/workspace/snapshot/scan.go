// Package snapshot lists a session's files and sends them to the daemon for an
// archive. It never writes to them.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

const makeReadable = "make it readable, as with `sudo chown -R`, or move it somewhere safe outside the session"

// A scan lists one tree directory without writing to it.
type scan struct {
	protocol.TreeDir
	leave     []string
	purpose   protocol.ScanPurpose
	began     time.Time
	walkers   errgroup.Group
	missing   bool
	marked    bool // it has the session's marker
	unrelated bool // it has neither the marker nor the session's base commit

	mu        sync.Mutex
	files     []scannedFile
	worktrees []*worktree
	dirStates []*dirState

	rebuilt, left, special, unreadable []string // left out
	undeletable                        []string
	loose                              []string // with ForLosses: the files that are in no working tree
}

// A scannedFile is an archive entry and the path to read it from.
type scannedFile struct {
	archive.Entry
	source string
	inGit  bool
	seen   string // the stamp, even if it is too new to be reliable
	sum    []byte // the SHA-256, once the file has been read
}

// A scope is the state that a directory passes down to its children.
type scope struct {
	seen     *dirState
	worktree *worktree
	ignored  bool
	inGit    bool
}

func scanTreeDir(ctx context.Context, p protocol.TreeDir, leave []string, purpose protocol.ScanPurpose) (*scan, error) {
	s := &scan{TreeDir: p, leave: leave, purpose: purpose, began: time.Now()}
	s.walkers.SetLimit(disk.Workers())
	var err error
	switch {
	case p.Name == protocol.ConversationTree:
		err = s.visitConversation(ctx)
	case p.IsCheckout() && !disk.Exists(p.Dir):
		s.missing = true
	default:
		s.identify(ctx)
		err = s.visitDir(ctx, p.Dir, ".", scope{})
	}
	if err = cmp.Or(s.walkers.Wait(), err); errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: "+makeReadable, err)
	}
	// A linked worktree and its main repository may both have a path. The first one counts.
	slices.SortStableFunc(s.files, func(a, b scannedFile) int { return cmp.Compare(a.Path, b.Path) })
	s.files = slices.CompactFunc(s.files, func(a, b scannedFile) bool { return a.Path == b.Path })
	return s, err
}

func (s *scan) visitConversation(ctx context.Context) error {
	for _, name := range s.Only {
		name = path.Clean(name)
		if !archive.Path(name).Inside() {
			return fmt.Errorf("the transcript %q is not inside %s", name, s.Dir)
		}
		if source := filepath.Join(s.Dir, name); disk.Exists(source) {
			for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
				s.add(scannedFile{Entry: archive.Entry{Path: archive.Path(parent), Kind: archive.Dir, Mode: 0o700}})
			}
			if err := s.visitPath(ctx, source, name, scope{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scan) visitDir(ctx context.Context, source, name string, in scope) error {
	f, err := os.Open(source)
	if errors.Is(err, fs.ErrNotExist) {
		return vanished(name, in.inGit)
	} else if err != nil {
		return err
	}
	defer f.Close()
	entries, err := f.ReadDir(-1)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	children := make([]string, len(entries))
	for i, e := range entries {
		children[i] = e.Name()
	}
	in.seen = s.remember(&dirState{source: source, name: name, names: digest(children), files: make([]fileState, 0, len(children))})
	top := name == "." && s.IsCheckout()
	if top || !in.inGit && !in.ignored && s.Name != protocol.ConversationTree && slices.Contains(children, ".git") {
		in.worktree = s.enterWorktree(ctx, source, name, in.worktree)
	}
	if in.inGit { // objects are listed after the refs that need them, and packs after loose objects
		slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(gitDirOrder[a.Name()], gitDirOrder[b.Name()]) })
	}
	fd, prefix := int(f.Fd()), name+"/"
	if name == "." {
		prefix = ""
	}
	var named []string
	defer func() { s.addNames(in.worktree, named) }()
	for _, e := range entries {
		child := prefix + e.Name()
		switch {
		case s.purpose == protocol.ForLosses && e.Name() == ".git" && in.worktree != nil && in.worktree.top == name:
			if top && disk.Exists(filepath.Join(source, protocol.WithheldDir)) {
				err = s.visitPath(ctx, filepath.Join(source, protocol.WithheldDir), protocol.WithheldDir, scope{})
			}
		case s.purpose == protocol.ForLosses && !in.ignored && (e.Type().IsRegular() || e.Type() == fs.ModeSymlink) && !in.worktree.ignores(child):
			named = append(named, child)
		case s.purpose == protocol.ForPreflight && !in.ignored && (e.Name() == ".git" || !e.IsDir() && !in.worktree.ignores(child)):
		case top && child == ".git":
			err = s.visitGitDir(ctx)
		default:
			err = s.visit(ctx, fd, child, in)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) addNames(w *worktree, names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w == nil {
		s.loose = append(s.loose, names...)
	} else {
		w.files = append(w.files, names...)
	}
}

// remember keeps a directory's state for the recheck, which only a seal makes.
func (s *scan) remember(seen *dirState) *dirState {
	if s.purpose == protocol.ForSeal {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dirStates = append(s.dirStates, seen)
	}
	return seen
}

var gitDirOrder = map[string]int{"packed-refs": 1, "objects": 2, "pack": 2, "lfs": 3}

// enterWorktree returns the working tree to which the files under name belong.
func (s *scan) enterWorktree(ctx context.Context, source, name string, outer *worktree) *worktree {
	own, common := git.Dirs(source)
	gitDir, _ := filepath.Rel(s.Dir, own)
	top := name == "." && s.IsCheckout()
	if top {
		gitDir = ".git"
	} else if own != common || !slices.Contains(strings.Split(gitDir, "/"), ".git") || !filepath.IsLocal(gitDir) {
		gitDir = ""
	}
	if s.purpose == protocol.ForPreflight || s.purpose == protocol.ForLosses {
		gitDir = ""
	}
	w := openWorktree(ctx, source, name, gitDir)
	if w.trustedBefore = math.MaxInt64; s.purpose == protocol.ForSeal {
		w.trustedBefore = clone.StampsTrustedBefore(s.Dir)
	}
	if w.gitFailed && !top {
		return outer
	}
	if outer != nil && !outer.gitFailed {
		w.inherit(ctx, outer)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.worktrees = append(s.worktrees, w)
	return w
}

// visitPath lists one file or directory without listing its parent. name and source must have
// the same last element.
func (s *scan) visitPath(ctx context.Context, source, name string, in scope) error {
	dir, err := os.Open(filepath.Dir(source))
	if err != nil {
		return err
	}
	defer dir.Close()
	in.seen = s.remember(&dirState{source: dir.Name(), name: path.Dir(name)})
	return s.visit(ctx, int(dir.Fd()), name, in)
}

// visit lists a child of the directory that is open as fd.
func (s *scan) visit(ctx context.Context, fd int, name string, in scope) error {
	child := path.Base(name)
	if in.inGit && (isTransient(name) || isSourceDir(fd, child)) {
		return nil
	}
	var st unix.Stat_t
	if err := unix.Fstatat(fd, child, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, fs.ErrNotExist) {
		return vanished(name, in.inGit)
	} else if err != nil {
		return &fs.PathError{Op: "stat", Path: filepath.Join(in.seen.source, child), Err: err}
	}
	kind := disk.KindOf(&st)
	if kind == archive.File && !in.inGit && in.worktree.indexCovers(name, &st) {
		in.seen.files = append(in.seen.files, stateOf(child, &st))
		return nil
	}
	source := filepath.Join(in.seen.source, child)
	in.inGit = in.inGit || child == ".git" && !in.ignored
	in.ignored = in.ignored || !in.inGit && in.worktree.ignores(name) || name == protocol.WithheldDir || name == ".git/git-crypt"
	file := scannedFile{Entry: archive.Entry{Path: archive.Path(name), Kind: kind, Mode: disk.PermOf(&st), Ignored: in.ignored}, source: source, inGit: in.inGit}
	if !in.inGit && in.worktree != nil && in.worktree.gitFailed && kind != archive.Dir {
		file.Ignored = true
	}
	if omitted, rebuilt := s.omits(file); rebuilt {
		return s.keepRepositories(ctx, file)
	} else if omitted {
		return nil
	}
	switch {
	case kind == archive.Dir:
		file.Setgid, file.Sticky = st.Mode&unix.S_ISGID != 0, st.Mode&unix.S_ISVTX != 0
		if int(st.Uid) != os.Geteuid() {
			s.noteIfUndeletable(source)
		}
	case kind == archive.Symlink:
		target, err := os.Readlink(source)
		if err != nil {
			return protocol.ErrBusy.Errorf("%v", err)
		}
		file.Target, file.Mode = archive.Path(target), 0
	case kind == archive.File && in.inGit && git.ImmutableFile().MatchString(name):
		file.Kind, file.Size, file.Stamp = archive.Object, st.Size, "named"
	case kind == archive.File:
		file.Size, file.Modified, file.seen = st.Size, st.Mtim.Nano(), disk.StampOf(&st)
		if disk.StampIsReliable(&st, s.began) {
			file.Stamp = file.seen
		}
	}
	if file.Kind == archive.File || file.Kind == archive.Symlink {
		in.seen.files = append(in.seen.files, stateOf(child, &st))
	}
	if s.add(file) > archive.MaxEntries {
		return fmt.Errorf("%s holds over %d files that Git does not track: move some somewhere safe outside the session, or let the stop delete ignored ones with `mj stop SESSION --leave GLOB`", s.Dir, archive.MaxEntries)
	}
	if kind != archive.Dir {
		return nil
	}
	descend := func() error { return s.visitDir(ctx, source, name, in) }
	if !in.inGit && s.walkers.TryGo(descend) {
		return nil
	}
	return descend()
}

func (s *scan) add(file scannedFile) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, file)
	return len(s.files)
}

// vanished handles a file that disappeared during the scan. For a working file that is no
// error. But Git may have moved one of its own files to a directory that is already listed.
func vanished(name string, inGit bool) error {
	if inGit {
		return protocol.ErrBusy.Errorf("Git removed %s during the capture", name)
	}
	return nil
}

// tree returns the listing, without hashes.
func (s *scan) tree() (archive.Tree, error) {
	if s.missing {
		return archive.Tree{}, nil
	}
	t := archive.Tree{Dir: archive.Path(s.Dir), Marked: s.marked, Entries: make([]archive.Entry, len(s.files))}
	for i, file := range s.files {
		t.Entries[i] = file.Entry
	}
	slices.SortFunc(s.worktrees, func(a, b *worktree) int { return cmp.Compare(a.top, b.top) })
	for _, w := range s.worktrees {
		if w.index == nil {
			continue
		}
		i, found := slices.BinarySearchFunc(s.files, w.GitDir+"/index", func(file scannedFile, p archive.Path) int { return cmp.Compare(file.Path, p) })
		if !found || s.files[i].seen != w.stamp {
			return t, protocol.ErrBusy.Errorf("Git's index changed during the capture")
		}
		t.Indexes = append(t.Indexes, w.archivedIndex())
	}
	return t, nil
}

// identify records whether the checkout is the session's. It is if it has the session's marker
// or, failing that, the session's base commit.
func (s *scan) identify(ctx context.Context) {
	if s.Session == "" {
		return
	}
	s.marked = clone.ReadMarker(s.Dir).Session == s.Session
	s.unrelated = !s.marked && s.Base != "" && git.In(s.Dir).ResolveCommit(ctx, s.Base) == ""
}
