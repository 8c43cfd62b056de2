package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

func unpack(ctx context.Context, _ rpc.None, pipe rpc.Pipe) (notices []string, err error) {
	w := newWire(pipe)
	p, err := receive[plan](w)
	if err != nil {
		return nil, err
	}
	for i, to := range p.Destinations {
		u := unpacking{wire: w, destination: to, tree: p.Trees[i], number: i}
		fill := func(dir string) (err error) {
			if u.root, err = os.OpenRoot(dir); err != nil {
				return err
			}
			defer u.root.Close()
			return u.run(ctx, p.Personal)
		}
		if to.isCheckout() {
			err = build(to.Dir, fill)
		} else if err = os.MkdirAll(to.Dir, 0o700); err == nil {
			err = fill(to.Dir)
		}
		if err != nil {
			return nil, fmt.Errorf("restore %s: %w", to.Dir, err)
		}
		if len(u.dropped) > 0 {
			notices = append(notices, "Not carried onto a bare target, since they could run commands there: "+enumerate(u.dropped))
		}
	}
	return notices, nil
}

// An unpacking writes one tree. Links come last, so nothing is written through one.
type unpacking struct {
	wire
	destination
	tree    archive.Tree
	number  int
	root    *os.Root
	dropped []string
}

func (u *unpacking) run(ctx context.Context, personal Settings) error {
	if err := u.tree.Validate(); err != nil {
		return err
	}
	if err := u.receiveFiles(); err != nil {
		return err
	}
	for _, x := range u.tree.Indexes {
		if err := u.checkOut(ctx, x); err != nil {
			return err
		}
	}
	for _, e := range u.tree.Entries {
		if e.Kind == archive.Symlink {
			if err := errors.Join(u.clear(e), u.root.Symlink(string(e.Target), string(e.Path))); err != nil {
				return err
			}
		}
	}
	if err := u.settleGit(ctx, personal); err != nil {
		return err
	}
	for _, e := range slices.Backward(u.tree.Entries) {
		if e.Kind == archive.Dir && !u.View {
			if err := u.root.Chmod(string(e.Path), e.Mode); err != nil && !errors.Is(err, fs.ErrNotExist) { // a hook's is gone
				return err
			}
		}
	}
	return nil
}

// clear makes way for e in a directory that is not new.
func (u *unpacking) clear(e archive.Entry) error {
	if u.isCheckout() {
		return nil
	}
	if err := u.root.Remove(string(e.Path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (u *unpacking) receiveFiles() error {
	var d demand
	for i, e := range u.tree.Entries {
		switch {
		case e.Kind == archive.Dir:
			if err := u.root.MkdirAll(string(e.Path), 0o700); err != nil {
				return err
			}
		case e.HasPayload() && !u.link(u.Links[i], e):
			d.Files = append(d.Files, position{u.number, i})
		}
	}
	if err := send(u.wire, d); err != nil {
		return err
	}
	out := newFileWriter(u.root)
	defer out.close()
	for _, at := range d.Files {
		e, hash := u.tree.Entries[at.Entry], sha256.New()
		if err := u.clear(e); err != nil {
			return err
		}
		if _, err := out.write(e, io.TeeReader(u.Reader, hash)); err != nil {
			return err
		}
		if hex.EncodeToString(hash.Sum(nil)) != e.Sum {
			return fmt.Errorf("%s was damaged on its way here: try again", printable(string(e.Path)))
		}
	}
	return nil
}

// link fails between filesystems, and the file is then sent like any other.
func (u *unpacking) link(source string, e archive.Entry) bool {
	if source == "" {
		return false
	}
	dir, err := u.root.Open(string(e.Path.Parent()))
	if err != nil {
		return false
	}
	defer dir.Close()
	return unix.Linkat(unix.AT_FDCWD, source, int(dir.Fd()), path.Base(string(e.Path)), 0) == nil
}

// checkOut writes the files that an index stands for, exactly as their blobs
// are, and tells the index of them.
func (u *unpacking) checkOut(ctx context.Context, from archive.Index) error {
	name := path.Join(string(from.GitDir), "index")
	data, err := u.root.ReadFile(name)
	if err != nil {
		return err
	}
	x, err := parseIndex(data, from.Format)
	if err != nil {
		return err
	}
	except := map[archive.Path]bool{}
	for _, p := range from.Except {
		except[p] = true
	}
	var files []indexFile
	for _, f := range x.files {
		if u.View { // a .gitignore counts only as a file
			f.assume(!except[f.path] && path.Base(string(f.path)) != ".gitignore")
		}
		if !except[f.path] && (!u.View || path.Base(string(f.path)) == ".gitignore") {
			files = append(files, f)
		}
	}
	writers, ctx := errgroup.WithContext(ctx)
	for files := range slices.Chunk(files, max(len(files)/min(runtime.GOMAXPROCS(0), 8)+1, 256)) {
		writers.Go(func() error { return u.writeBlobs(ctx, from, files) })
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	return u.root.WriteFile(name, x.sealed(), 0o666)
}

func (u *unpacking) writeBlobs(ctx context.Context, from archive.Index, files []indexFile) error {
	out := newFileWriter(u.root)
	defer out.close()
	return readBlobs(ctx, filepath.Join(u.root.Name(), string(from.GitDir)), from.Format, files, true, func(i int, size int64, r io.Reader) error {
		f := files[i]
		e := archive.Entry{Path: archive.Path(path.Join(string(from.Worktree), string(f.path))), Mode: f.perm(from.Umask), Modified: f.time(mtimeAt)}
		if e.Size = size; size != int64(f.field(sizeAt)) {
			return fmt.Errorf("%w: Git's object for %s is missing", archive.ErrDamaged, printable(string(e.Path)))
		}
		st, err := out.write(e, r)
		f.adopt(&st)
		return err
	})
}

// A fileWriter creates files beneath a root, quickest when in the order of their paths.
type fileWriter struct {
	root   *os.Root
	dir    *os.Root
	name   archive.Path // of dir
	buffer []byte
}

func newFileWriter(root *os.Root) *fileWriter {
	return &fileWriter{root: root, buffer: make([]byte, 64<<10)}
}

func (w *fileWriter) write(e archive.Entry, content io.Reader) (st unix.Stat_t, err error) {
	if parent := e.Path.Parent(); w.dir == nil || w.name != parent {
		w.close()
		if w.dir, err = w.root.OpenRoot(string(parent)); err != nil {
			return st, err
		}
		w.name = parent
	}
	name := path.Base(string(e.Path))
	// O_NONBLOCK spares four system calls that would set and clear it.
	f, err := w.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return st, fmt.Errorf("in %s: %w", printable(string(w.name)), err)
	}
	n, err := io.CopyBuffer(struct{ io.Writer }{f}, io.LimitReader(content, e.Size), w.buffer)
	if err == nil && n != e.Size {
		err = io.ErrUnexpectedEOF
	}
	if err == nil && e.Modified != 0 {
		err = w.dir.Chtimes(name, time.Time{}, time.Unix(0, e.Modified))
	}
	err = errors.Join(err, f.Chmod(e.Mode), unix.Fstat(int(f.Fd()), &st), f.Close())
	return st, err
}

func (w *fileWriter) close() {
	if w.dir != nil {
		w.dir.Close()
		w.dir = nil
	}
}
