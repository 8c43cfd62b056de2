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

func takeIncluded(ctx context.Context, dir string, p rpc.Pipe) (rpc.None, error) {
	return rpc.None{}, readIncluded(ctx, p, dir)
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
	return readIncluded(ctx, r, dir)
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

func readIncluded(ctx context.Context, r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	in, out := tar.NewReader(r), newFileWriter(root)
	defer out.close()
	var copied []archive.Entry
	for {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, r) // the sender is done before it is answered
			return errors.Join(err, keepIgnored(ctx, root, copied))
		} else if err != nil {
			return err
		}
		if err = root.MkdirAll(filepath.Dir(h.Name), 0o777); err == nil {
			_, err = out.write(archive.Entry{Path: archive.Path(h.Name), Mode: h.FileInfo().Mode().Perm(), Payload: archive.Payload{Size: h.Size}}, in)
		}
		if err == nil {
			copied = append(copied, archive.Entry{Path: archive.Path(h.Name), Kind: archive.File})
		} else if !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("copy %s, which .worktreeinclude names: %w", h.Name, err)
		}
	}
}

// keepIgnored sees that files which were ignored where they come from, perhaps
// by the user's own rules alone, can't be committed by accident here.
func keepIgnored(ctx context.Context, root *os.Root, entries []archive.Entry) error {
	var names strings.Builder
	for _, e := range entries {
		if e.Kind != archive.Dir {
			names.WriteString("./" + string(e.Path) + "\x00")
		}
	}
	if info, err := root.Lstat(".git"); err != nil || !info.IsDir() || names.Len() == 0 {
		return nil
	}
	covered := map[string]bool{}
	known, _ := repo(root.Name()).reading(names.String()).records(ctx, "check-ignore", "--no-index", "-z", "--stdin") // it fails if none is
	for _, name := range known {
		covered[name] = true
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	var rules []byte
	for name := range strings.SplitSeq(strings.TrimSuffix(names.String(), "\x00"), "\x00") {
		if !covered[name] {
			rules = fmt.Appendf(rules, "\n%s", literal.Replace(name[1:]))
		}
	}
	if len(rules) == 0 {
		return nil
	}
	if err := root.MkdirAll(".git/info", 0o777); err != nil {
		return err
	}
	f, err := root.OpenFile(".git/info/exclude", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(append(rules, '\n'))
	return errors.Join(err, f.Close())
}
