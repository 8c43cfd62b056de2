package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// A delivery is a restore that the daemon is about to send.
type delivery struct {
	protocol.RestoreRequest
	replacements []replacement
}

func (p *delivery) add(source *archive.Reader, t archive.Tree, to protocol.TreeDir, link, disarm bool) {
	d := protocol.Destination{TreeDir: to, Disarm: disarm, Links: map[int]string{}}
	for i, e := range t.Entries {
		if link && e.Kind == archive.Object && e.Pack == "" {
			d.Links[i] = source.File(e.Payload)
		}
	}
	t.Withheld = nil
	p.Trees, p.Destinations = append(p.Trees, t), append(p.Destinations, d)
}

func (p *delivery) deliver(ctx context.Context, dial rpc.Dialer, source *archive.Reader) (notices []string, err error) {
	notices, err = protocol.Restore.Call(ctx, dial, rpc.None{}, func(s *rpc.Stream) error {
		w := protocol.NewStream(s)
		if err := protocol.WriteMessage(w, p.RestoreRequest); err != nil {
			return err
		}
		for {
			d, err := protocol.ReadMessage[protocol.FileRequest](w)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if len(d.Objects) > 0 {
				err = p.sendObjects(ctx, w, source, d)
			} else {
				err = p.sendFiles(w, source, d.Files)
			}
			if err != nil {
				return err
			}
			if err := w.Flush(); err != nil {
				return err
			}
		}
	})
	for i := range notices {
		notices[i] = phrase.Printable(notices[i])
	}
	return notices, err
}

func (p *delivery) sendFiles(w protocol.Stream, source *archive.Reader, files []protocol.EntryID) error {
	for _, at := range files {
		e, err := at.Lookup(p.Trees)
		if i := slices.IndexFunc(p.replacements, func(e replacement) bool { return e.at == at }); i >= 0 {
			_, err = w.Write(p.replacements[i].content)
		} else if err == nil {
			err = source.Copy(w.Writer, e.Payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendObjects answers a request for some of the objects in archived packs.
func (p *delivery) sendObjects(ctx context.Context, w protocol.Stream, source *archive.Reader, req protocol.FileRequest) error {
	dir, err := os.MkdirTemp("", "mj-objects-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	pack, err := os.Create(filepath.Join(dir, "answer"))
	if err != nil {
		return err
	}
	defer pack.Close()
	if p.packObjects(ctx, pack, dir, source, req) != nil { // the worker then asks for the whole packs
		return w.WriteSize(0)
	}
	size, err := pack.Seek(0, io.SeekCurrent)
	if err == nil {
		err = w.WriteSize(size)
	}
	if err == nil {
		_, err = io.Copy(w.Writer, io.NewSectionReader(pack, 0, size))
	}
	return err
}

// packObjects shows Git the requested files, and no others, as the packs of a repository at gitDir.
func (p *delivery) packObjects(ctx context.Context, w io.Writer, gitDir string, source *archive.Reader, req protocol.FileRequest) error {
	packs := filepath.Join(gitDir, "objects", "pack")
	if err := os.MkdirAll(packs, 0o700); err != nil {
		return err
	}
	for _, at := range req.Files {
		e, err := at.Lookup(p.Trees)
		if err != nil {
			return err
		} else if !git.ImmutableFile().MatchString(string(e.Path)) {
			return errors.New("a file that was asked for is no pack")
		}
		if err := exposePayload(source, e.Payload, filepath.Join(packs, path.Base(string(e.Path)))); err != nil {
			return err
		}
	}
	format := "sha1"
	if len(req.Objects[0]) == 64 {
		format = "sha256"
	}
	return git.WithObjectsOf(gitDir, format, func(g git.Runner) error { return g.SendObjects(ctx, w, req.Objects) })
}

// exposePayload makes a payload readable at a path, without a copy if it has a file of its own.
func exposePayload(source *archive.Reader, p archive.Payload, at string) error {
	if p.Pack == "" {
		return os.Symlink(source.File(p), at)
	}
	f, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(source.Copy(f, p), f.Close())
}
