package prepare

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// Unpack serves [protocol.UnpackOutputs]. The checkouts get nothing of a pack that is cut short.
func Unpack(ctx context.Context, req protocol.UnpackRequest) (_ rpc.None, err error) {
	index, id, err := readIndex(req.Pack)
	if err != nil {
		return rpc.None{}, fmt.Errorf("read the pack's index: %w", err)
	}
	outputs := protocol.Outputs{Checkouts: req.Checkouts, Paths: index.Outputs}
	if ahead := filepath.Join(req.Spare, id); req.Spare != "" && disk.Exists(ahead) {
		return rpc.None{}, MoveIn(ahead, outputs)
	}
	dir, err := os.MkdirTemp(filepath.Dir(req.Checkouts[0]), ".mj-unpacking")
	if err != nil {
		return rpc.None{}, err
	}
	defer func() { err = errors.Join(err, disk.RemoveAll(dir)) }()
	if err := unpackInto(ctx, dir, req.Pack, index.Files); err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, MoveIn(dir, outputs)
}

// UnpackAhead leaves a pack's files in a spare, from where an Unpack of the same pack only renames them.
func UnpackAhead(ctx context.Context, pack, spare string) error {
	index, id, err := readIndex(pack)
	if err != nil {
		return fmt.Errorf("read the pack's index: %w", err)
	}
	return disk.BuildDir(filepath.Join(spare, id), func(partial string) error { return unpackInto(ctx, partial, pack, index.Files) })
}

// readIndex also returns a hash of the index. That tells packs apart, since it covers the time at which each file was made.
func readIndex(pack string) (index packIndex, id string, err error) {
	f, err := os.Open(pack)
	if err != nil {
		return index, "", err
	}
	defer f.Close()
	var offset int64
	if _, err := f.Seek(-8, io.SeekEnd); err != nil {
		return index, "", err
	}
	if err := binary.Read(f, binary.BigEndian, &offset); err != nil {
		return index, "", err
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return index, "", err
	}
	text, err := io.ReadAll(f)
	if err := errors.Join(err, gob.NewDecoder(bytes.NewReader(text)).Decode(&index)); err != nil {
		return index, "", err
	}
	if slices.ContainsFunc(index.Files, func(file packedFile) bool { return !filepath.IsLocal(file.Name) }) {
		return index, "", errors.New("it names a file outside the outputs")
	}
	return index, fmt.Sprintf("%x", sha256.Sum256(text)), nil
}

// unpackInto makes the directories, then the files, and the symbolic links last, so that nothing is written through one.
func unpackInto(ctx context.Context, dir, pack string, all []packedFile) error {
	byType := map[fs.FileMode][]packedFile{}
	for _, file := range all {
		file.Name = filepath.Join(dir, file.Name)
		byType[file.Mode.Type()] = append(byType[file.Mode.Type()], file)
	}
	for _, d := range byType[fs.ModeDir] {
		if err := os.Mkdir(d.Name, 0o700); err != nil {
			return err
		}
	}
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(disk.Workers())
	for files := range slices.Chunk(byType[0], 256) {
		writers.Go(func() error { return writeFiles(ctx, pack, files) })
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	for _, link := range byType[fs.ModeSymlink] {
		if err := os.Symlink(link.Target, link.Name); err != nil {
			return err
		}
	}
	for _, d := range slices.Backward(byType[fs.ModeDir]) {
		if err := errors.Join(os.Chtimes(d.Name, time.Time{}, d.Modified), os.Chmod(d.Name, d.Mode.Perm())); err != nil {
			return err
		}
	}
	return nil
}

// writeFiles copies from file to file, which on Linux is copy_file_range, and so a reflink where the filesystem has them.
func writeFiles(ctx context.Context, pack string, files []packedFile) error {
	from, err := os.Open(pack)
	if err != nil {
		return err
	}
	defer from.Close()
	for _, file := range files {
		if _, err := from.Seek(file.Offset, io.SeekStart); err != nil {
			return err
		}
		to, err := os.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode.Perm())
		if err != nil {
			return err
		}
		_, err = io.CopyN(to, from, file.Size)
		if err := errors.Join(err, to.Close(), os.Chtimes(file.Name, time.Time{}, file.Modified), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
