package restore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

func inGit(e archive.Entry) bool {
	return e.Path == ".git" || strings.HasPrefix(string(e.Path), ".git/")
}

// layOut makes the directories among the entries, and the files that this machine has already. It
// returns the positions of the files that must be sent.
func (u *unpacker) layOut(among func(archive.Entry) bool) (wanted []int, err error) {
	for i, e := range u.tree.Entries {
		switch {
		case !among(e):
		case e.Kind == archive.Dir:
			if err := u.root.MkdirAll(string(e.Path), 0o700); err != nil {
				return nil, err
			}
		case e.HasPayload() && !u.link(u.Links[i], e) && !u.takeNearby(e):
			wanted = append(wanted, i)
		}
	}
	return wanted, nil
}

// link creates e as a hard link to source. That fails between filesystems, and the file is
// then sent like any other.
func (u *unpacker) link(source string, e archive.Entry) bool {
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

func (u *unpacker) request(entries []int, objects []string) error {
	req := protocol.FileRequest{Objects: objects}
	for _, i := range entries {
		req.Files = append(req.Files, protocol.EntryID{Tree: u.treeIndex, Entry: i})
	}
	return protocol.WriteMessage(u.Stream, req)
}

// A batch of small files is held in memory, so that one is written while the next is read.
const (
	batchFiles = 128
	batchBytes = 1 << 20
)

// receive asks for the entries at these positions, and writes them.
func (u *unpacker) receive(ctx context.Context, entries []int) error {
	if len(entries) == 0 {
		return nil
	}
	if err := u.request(entries, nil); err != nil {
		return err
	}
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(disk.Workers())
	var err error
	for len(entries) > 0 && err == nil && writing.Err() == nil {
		batch, size := u.firstBatch(entries)
		entries = entries[len(batch):]
		if size > batchBytes {
			err = u.writeAll(batch, u.Reader)
			continue
		}
		content := make([]byte, size)
		if _, err = io.ReadFull(u.Reader, content); err == nil {
			writers.Go(func() error { return u.writeAll(batch, bytes.NewReader(content)) })
		}
	}
	return cmp.Or(writers.Wait(), err, ctx.Err())
}

// firstBatch returns as many of the first entries as fit in a batch, and at least one.
func (u *unpacker) firstBatch(entries []int) (batch []int, size int64) {
	for n, i := range entries {
		more := u.tree.Entries[i].Size
		if n == batchFiles || n > 0 && size+more > batchBytes {
			return entries[:n], size
		}
		size += more
	}
	return entries, size
}

func (u *unpacker) writeAll(entries []int, content io.Reader) error {
	out := disk.NewWriter(u.root)
	defer out.Close()
	for _, i := range entries {
		if err := u.write(out, u.tree.Entries[i], content); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) write(out *disk.Writer, e archive.Entry, content io.Reader) error {
	if err := u.removeExisting(e); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := out.Write(e, io.TeeReader(content, hash)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != e.Sum {
		return fmt.Errorf("%s was damaged on its way here: try again", phrase.Printable(string(e.Path)))
	}
	return nil
}
