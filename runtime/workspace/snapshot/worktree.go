package snapshot

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// A worktree is what Git knows about the files of one working tree in a scan. A file about
// which Git can't tell is archived.
type worktree struct {
	dir       string
	outer     *worktree
	top       string          // relative to the scanned directory, which is "."
	ignored   map[string]bool // an ignored directory's files are not listed
	gitFailed bool            // any file may be a secret, so all count as ignored
	files     []string        // with ForLosses: the files that Git does not ignore

	trustedBefore int64 // a file that changed later is read, whatever the index says

	archive.Index
	index          *git.Index // nil if the index can't be used to restore files
	stamp          string
	indexWritten   int64
	filtersChanged int64 // when the filters in force may have changed
	byPath         map[archive.Path]int
	sameAsBlob     []bool // by entry: no conversion makes the file differ from its blob
	clean          []bool // by entry: the scan found the file equal to its blob

	filteredAt    time.Time             // when Git listed the filtered files
	filtered      map[archive.Path]bool // unchanged files that a filter makes differ from their blobs
	stillFiltered []bool                // by entry: the scan found such a file still unchanged
}

// openWorktree asks Git about the working tree at dir. If gitDir names its Git directory in
// the archive, it also finds the files that can be restored from the index.
func openWorktree(ctx context.Context, dir, top, gitDir string) *worktree {
	w := &worktree{dir: dir, top: top, ignored: map[string]bool{}}
	var listing sync.WaitGroup
	defer listing.Wait()
	listing.Go(func() {
		names, err := git.In(dir).Records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		for _, name := range names {
			w.ignored[path.Join(top, name)] = true
		}
		w.gitFailed = err != nil
	})
	if gitDir != "" {
		w.Worktree, w.GitDir = archive.Path(top), archive.Path(gitDir)
		if w.readIndex(ctx, dir) != nil {
			w.index = nil
		}
	}
	return w
}

// inherit applies the ignore rules of the enclosing repositories to w's untracked files. A
// secret stays a secret after a `git init` in its directory.
func (w *worktree) inherit(ctx context.Context, outer *worktree) {
	untracked, err := git.In(w.dir).Untracked(ctx)
	w.outer, w.gitFailed = outer, err != nil
	for ; outer != nil && len(untracked) > 0; outer = outer.outer {
		within, _ := filepath.Rel(outer.dir, w.dir) // both are absolute
		names := "./" + within + "/" + strings.Join(untracked, "\x00./"+within+"/")
		ignored, _ := git.In(outer.dir).WithInput(names).Records(ctx, "check-ignore", "--no-index", "-z", "--stdin") // it fails if none is ignored
		for _, name := range ignored {
			w.ignored[path.Join(outer.top, name)] = true
		}
	}
}

func (w *worktree) readIndex(ctx context.Context, dir string) error {
	own, common := git.Dirs(dir)
	var st unix.Stat_t
	if err := unix.Lstat(filepath.Join(own, "index"), &st); err != nil {
		return err
	}
	w.stamp, w.indexWritten = disk.StampOf(&st), st.Mtim.Nano()
	// Objects and an index that are reached by a link would not be in the archive.
	if disk.KindOf(&st) != archive.File || len(git.ObjectDirs(common)) > 1 || !disk.IsDir(own) || !disk.IsDir(common+"/objects") || !disk.IsDir(common+"/objects/pack") {
		return git.ErrBadIndex
	}
	data, err := os.ReadFile(filepath.Join(own, "index"))
	if err != nil {
		return err
	}
	config, err := os.ReadFile(filepath.Join(common, "config"))
	if err != nil {
		return err
	}
	w.Format = "sha1"
	if _, format, _ := strings.Cut(string(config), "objectformat = "); strings.HasPrefix(strings.TrimPrefix(format, `"`), "sha256") {
		w.Format = "sha256"
	}
	if w.index, err = git.ParseIndex(data, w.Format); err != nil {
		return err
	}
	files := w.index.Files
	if strings.Count(string(config), `[filter "`) > strings.Count(string(config), `[filter "lfs"]`) {
		w.filtersChanged = attributesChanged(dir, common, files)
	}
	w.sameAsBlob, w.clean, w.stillFiltered = make([]bool, len(files)), make([]bool, len(files)), make([]bool, len(files))
	w.byPath = make(map[archive.Path]int, len(files))

	// Converting line endings changes a file's size. Other conversions need not.
	var converted []string
	var attributesErr error
	var others sync.WaitGroup
	others.Go(func() {
		converted, attributesErr = git.In(dir).ConvertedFiles(ctx)
		if w.filteredAt = time.Now(); attributesErr == nil && w.filtersChanged != 0 && len(converted) > 0 {
			w.filtered, attributesErr = unmodified(ctx, git.In(dir), converted)
		}
	})
	others.Go(func() {
		for i, f := range files {
			w.byPath[f.Path] = i
		}
		w.Umask = usualUmask(dir, files)
	})
	err = git.ReadBlobs(ctx, common, w.Format, files, false, func(i int, size int64, _ io.Reader) error {
		w.sameAsBlob[i] = size == files[i].Size()
		return nil
	})
	others.Wait()
	for _, name := range converted {
		if i, ok := w.byPath[archive.Path(name)]; ok {
			w.sameAsBlob[i] = false
		}
	}
	if err != nil {
		return err
	}
	return attributesErr
}

// attributesChanged returns when a file that assigns filters last changed. An older file may
// have gone through a filter that no longer applies.
func attributesChanged(dir, gitDir string, files []git.IndexEntry) (when int64) {
	names := []string{filepath.Join(gitDir, "info", "attributes"), filepath.Join(dir, ".gitattributes")}
	for _, f := range files {
		if path.Base(string(f.Path)) == ".gitattributes" {
			names = append(names, filepath.Join(dir, string(f.Path)))
		}
	}
	for _, name := range names {
		if st := new(unix.Stat_t); unix.Lstat(name, st) == nil {
			when = max(when, st.Ctim.Nano())
		}
	}
	return cmp.Or(when, math.MaxInt64) // the last may have been removed at any time
}

// usualUmask returns the mask that most of a sample of the files were made with.
func usualUmask(dir string, files []git.IndexEntry) (usual fs.FileMode) {
	votes := map[fs.FileMode]int{}
	for i := 0; i < len(files); i += len(files)/8 + 1 {
		if info, err := os.Lstat(filepath.Join(dir, string(files[i].Path))); err == nil {
			umask := 0o666 &^ info.Mode()
			umask |= umask & 0o044 >> 2
			if votes[umask]++; votes[umask] > votes[usual] {
				usual = umask
			}
		}
	}
	return usual
}

func (w *worktree) ignores(name string) bool { return w != nil && w.ignored[name] }

// indexCovers reports whether the file can be restored exactly from the index. It may be
// called concurrently for different files.
func (w *worktree) indexCovers(name string, st *unix.Stat_t) bool {
	if w == nil || w.index == nil {
		return false
	}
	if w.top != "." {
		name = name[len(w.top)+1:]
	}
	i, tracked := w.byPath[archive.Path(name)]
	if !tracked {
		return false
	}
	// A file as new as the index may have changed again within the same tick.
	f := w.index.Files[i]
	w.clean[i] = w.sameAsBlob[i] && f.MatchesStat(st) && st.Ctim.Nano() > w.filtersChanged && max(st.Mtim.Nano(), st.Ctim.Nano()) < w.indexWritten && f.Perm(w.Umask) == disk.PermOf(st) &&
		(st.Ctim.Nano() < w.trustedBefore || w.isBlob(f))
	w.stillFiltered[i] = w.filtered[f.Path] && (f.MatchesStat(st) || disk.StampIsReliable(st, w.filteredAt))
	return w.clean[i]
}

// isBlob reads a file, and reports whether it is the blob that the index names.
func (w *worktree) isBlob(f git.IndexEntry) bool {
	file, err := os.Open(filepath.Join(w.dir, string(f.Path)))
	if err != nil {
		return false
	}
	defer file.Close()
	size, sum := f.Size(), git.NewHash(w.Format)
	fmt.Fprintf(sum, "blob %d\x00", size)
	_, err = io.CopyN(sum, file, size)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == f.Blob()
}

// archivedIndex returns the archive's description of the index. Call it after the scan.
func (w *worktree) archivedIndex() archive.Index {
	for i, f := range w.index.Files {
		if !w.clean[i] {
			w.Except = append(w.Except, f.Path)
		}
		if w.stillFiltered[i] {
			w.Filtered = append(w.Filtered, f.Path)
		}
	}
	return w.Index
}

// unmodified returns those of the files that Git, after its filters, finds unchanged.
func unmodified(ctx context.Context, g git.Runner, files []string) (map[archive.Path]bool, error) {
	modified, err := g.Records(ctx, "ls-files", "-z", "--modified")
	same := map[archive.Path]bool{}
	for _, name := range files {
		same[archive.Path(name)] = true
	}
	for _, name := range modified {
		delete(same, archive.Path(name))
	}
	return same, err
}
