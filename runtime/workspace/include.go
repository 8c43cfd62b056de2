package workspace

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

const includeCall rpc.Duplex[string, rpc.None] = "workspace.include"

// Included lists the ignored files that .worktreeinclude names in a checkout on this machine.
func Included(ctx context.Context, top string) ([]string, error) {
	if !exists(filepath.Join(top, ".worktreeinclude")) {
		return nil, nil
	}
	g := repo(top)
	named, err := g.records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude", "--", ":(exclude)"+clonesDir)
	if named = slices.DeleteFunc(named, isRepository); err != nil || len(named) == 0 {
		return nil, err
	}
	ignored, err := g.reading(strings.Join(named, "\x00")).records(ctx, "check-ignore", "-z", "--stdin")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 { // none is ignored
		return nil, nil
	}
	return ignored, err
}

// Include copies those files to a worker's checkout at dir, but never over one of its own.
func Include(ctx context.Context, worker rpc.Dialer, top string, names []string, dir string) error {
	_, err := includeCall.Call(ctx, worker, dir, func(s *rpc.Stream) error {
		if err := writeIncluded(s, top, names); err != nil {
			return err
		}
		return s.CloseWrite()
	})
	return err
}

func takeIncluded(_ context.Context, dir string, p rpc.Pipe) (rpc.None, error) {
	return rpc.None{}, readIncluded(p, dir)
}

// include is Include for a clone beside its source.
func include(ctx context.Context, top, dir string) error {
	names, err := Included(ctx, top)
	if err != nil || len(names) == 0 {
		return err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(writeIncluded(w, top, names)) }()
	return readIncluded(r, dir)
}

// writeIncluded follows links, whose targets may be out of the copy's reach.
func writeIncluded(w io.Writer, top string, names []string) error {
	out := tar.NewWriter(w)
	for _, name := range names {
		source := filepath.Join(top, name)
		info, err := os.Stat(source)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		f, err := os.Open(source)
		if err != nil {
			return fmt.Errorf("copy what .worktreeinclude names: %w", err)
		}
		if err = out.WriteHeader(&tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}); err == nil {
			_, err = io.CopyN(out, f, info.Size())
		}
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return out.Close()
}

func readIncluded(r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	in, out := tar.NewReader(r), newFileWriter(root)
	defer out.close()
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, r) // the sender is done before it is answered
			return err
		} else if err != nil {
			return err
		}
		if err = root.MkdirAll(filepath.Dir(h.Name), 0o777); err == nil {
			_, err = out.write(archive.Entry{Path: archive.Path(h.Name), Mode: h.FileInfo().Mode().Perm(), Payload: archive.Payload{Size: h.Size}}, in)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("copy %s, which .worktreeinclude names: %w", h.Name, err)
		}
	}
}
