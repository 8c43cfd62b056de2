package restore

import (
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// A pendingCheckout is an archived index, and its files that must still be written from Git's
// objects.
type pendingCheckout struct {
	archive.Index
	parsed *git.Index
	files  []git.IndexEntry
}

func (u *unpacker) readIndex(from archive.Index) (*pendingCheckout, error) {
	data, err := u.root.ReadFile(path.Join(string(from.GitDir), "index"))
	if err != nil {
		return nil, err
	}
	x, err := git.ParseIndex(data, from.Format)
	if err != nil {
		return nil, err
	}
	except, filtered := setOf(from.Except), setOf(from.Filtered)
	var files []git.IndexEntry
	for _, f := range x.Files {
		if u.View { // Git reads a .gitignore only from the disk, so a view needs those
			f.SetAssumeUnchanged(filtered[f.Path] || !except[f.Path] && path.Base(string(f.Path)) != ".gitignore")
		}
		if !except[f.Path] && (!u.View || path.Base(string(f.Path)) == ".gitignore") {
			files = append(files, f)
		}
	}
	return &pendingCheckout{from, x, files}, nil
}

func setOf(paths []archive.Path) map[archive.Path]bool {
	set := make(map[archive.Path]bool, len(paths))
	for _, p := range paths {
		set[p] = true
	}
	return set
}

// checkOut writes the files exactly as their blobs are, and records their stat data in the
// index.
func (u *unpacker) checkOut(ctx context.Context, c *pendingCheckout) error {
	writers, ctx := errgroup.WithContext(ctx)
	for files := range slices.Chunk(c.files, max(len(c.files)/disk.Workers()+1, 256)) {
		writers.Go(func() error { return u.writeBlobs(ctx, c.Index, files) })
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	u.markFilteredUnchanged(c)
	return u.root.WriteFile(path.Join(string(c.GitDir), "index"), c.parsed.Bytes(), 0o666)
}

func (u *unpacker) writeBlobs(ctx context.Context, from archive.Index, files []git.IndexEntry) error {
	out := disk.NewWriter(u.root)
	defer out.Close()
	return git.ReadBlobs(ctx, filepath.Join(u.root.Name(), string(from.GitDir)), from.Format, files, true, func(i int, size int64, r io.Reader) error {
		f := files[i]
		e := archive.Entry{Path: archive.Path(path.Join(string(from.Worktree), string(f.Path))), Mode: f.Perm(from.Umask), Modified: f.Modified()}
		if e.Size = size; size != f.Size() {
			return fmt.Errorf("%w: Git's object for %s is missing", archive.ErrDamaged, phrase.Printable(string(e.Path)))
		}
		st, err := out.Write(e, r)
		f.SetStat(&st)
		return err
	})
}

// markFilteredUnchanged tells the index that the filtered files, as they were unpacked, are unchanged.
func (u *unpacker) markFilteredUnchanged(c *pendingCheckout) {
	filtered := setOf(c.Filtered)
	for _, f := range c.parsed.Files {
		if !filtered[f.Path] {
			continue
		}
		var st unix.Stat_t
		if unix.Lstat(path.Join(u.root.Name(), string(c.Worktree), string(f.Path)), &st) == nil {
			f.SetStat(&st)
			f.SetSize(st.Size)
		}
	}
}
