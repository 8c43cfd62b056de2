package git

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

// KnownCommits returns those of the commits that the repository has. It skips what is no object id.
func (g Runner) KnownCommits(ctx context.Context, commits []string) ([]string, error) {
	return g.RevList(ctx, slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return !IsObjectID(id) }), nil, "--no-walk")
}

// SendPack writes the history of some commits, without that of the ones which both repositories have.
func (g Runner) SendPack(ctx context.Context, w io.Writer, commits, known []string) error {
	return g.WithInput(RevisionInput(commits, known)).Stream(ctx, w, "pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset")
}

// ReceivePack stores the objects of a pack, which must end its stream. As in a fetch, a few
// objects are kept loose. With the option --strict, Git checks that each is well formed and
// that all it refers to is here.
func (g Runner) ReceivePack(ctx context.Context, pack *bufio.Reader, options ...string) error {
	header, err := pack.Peek(12)
	if err != nil {
		return fmt.Errorf("read a pack of Git objects: %w", err)
	}
	command := []string{"unpack-objects", "-q"}
	if binary.BigEndian.Uint32(header[8:]) >= 100 {
		command = []string{"index-pack", "--stdin"}
	}
	g.Stdin = pack
	return g.Run(ctx, append(command, options...)...)
}

// ListPack returns the objects of a pack, given its index file.
func (g Runner) ListPack(ctx context.Context, format string, index io.Reader) (ids []string, err error) {
	g.Stdin = index
	out, err := g.Output(ctx, "show-index", "--object-format="+format)
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) > 1 { // the offset, the id and a checksum
			ids = append(ids, fields[1])
		}
	}
	return ids, err
}

// SendObjects writes a pack of just these objects.
func (g Runner) SendObjects(ctx context.Context, w io.Writer, ids []string) error {
	return g.WithInput(strings.Join(ids, "\n")+"\n").Stream(ctx, w, "pack-objects", "--quiet", "--stdout", "--delta-base-offset")
}
