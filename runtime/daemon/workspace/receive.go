package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// hashFirstSize is the size above which the worker is first asked for the hash of a file that
// is probably unchanged. A smaller file is just sent again.
const hashFirstSize = 4 << 10

// A receiver gets from a worker the payloads that the store lacks. It checks all that the
// worker sends.
type receiver struct {
	protocol.Stream
	protocol.Listing
	store    *archive.Writer
	treeDirs []protocol.TreeDir
	link     bool // the worker's files are on this computer, so they can be hard-linked
	sealing  bool // don't trust stamps: a write through a memory map may not change them

	before []map[archive.Path]archive.Entry // by tree: the entries of the previous archive
}

// receiveFiles reads the listing, and every file that can change. After it, the agent's further
// work can't get into the archive.
func (in *receiver) receiveFiles(ctx context.Context) (err error) {
	if in.Listing, err = protocol.ReadMessage[protocol.Listing](in.Stream); err != nil {
		return err
	}
	if err := in.validate(); err != nil {
		return fmt.Errorf("the session's worker listed its files wrongly: %w", err)
	}
	for t := range in.Trees {
		before := map[archive.Path]archive.Entry{}
		if old := in.store.Previous.Tree(in.treeDirs[t].Name); old != nil {
			for _, e := range old.Entries {
				before[e.Path] = e
			}
		}
		in.before = append(in.before, before)
		for i := range in.Trees[t].Entries {
			e := &in.Trees[t].Entries[i]
			e.Payload, e.Zone = archive.Payload{Size: e.Size}, ""
		}
	}
	if in.sealing { // no agent waits for the files, so the objects need no round trip of their own
		return in.receive(ctx, archive.File, archive.Object)
	}
	return in.receive(ctx, archive.File)
}

// receiveObjects reads Git's objects, which for a first archive may take long.
func (in *receiver) receiveObjects(ctx context.Context) error {
	err := in.receive(ctx, archive.Object)
	for t := range in.Trees {
		in.Trees[t].Entries = slices.DeleteFunc(in.Trees[t].Entries, func(e archive.Entry) bool { return e.HasPayload() && e.Sum == "" })
	}
	return err
}

// receive gives a payload to each entry of these kinds that lacks one, unless its file is gone.
func (in *receiver) receive(ctx context.Context, kinds ...archive.Kind) error {
	var large, wanted []protocol.EntryID
	for t, tree := range in.Trees {
		for i := range tree.Entries {
			e := &tree.Entries[i]
			old := in.before[t][e.Path]
			sameStamp := e.Stamp != "" && e.Stamp == old.Stamp && e.Modified == old.Modified
			switch {
			case !slices.Contains(kinds, e.Kind) || e.Sum != "":
			case sameStamp && in.sealing && e.Kind == archive.File && e.Size > hashFirstSize:
				large = append(large, protocol.EntryID{Tree: t, Entry: i})
			case sameStamp && (!in.sealing || e.Kind == archive.Object) && in.useStored(e, old.Sum, e.Size):
			case e.Size < archive.Large:
				wanted = append(wanted, protocol.EntryID{Tree: t, Entry: i})
			case in.link && e.Kind == archive.Object && in.useHardLink(e, in.treeDirs[t].Dir):
			default: // another session may have stored the same content
				large = append(large, protocol.EntryID{Tree: t, Entry: i})
			}
		}
	}
	var unknown []protocol.EntryID
	lookUp := func(at protocol.EntryID, e *archive.Entry, size int64) error {
		sum, err := in.readSum()
		if err == nil && !in.useStored(e, sum, size) {
			unknown = append(unknown, at)
		}
		return err
	}
	if err := in.exchange(ctx, request{large, false, lookUp}, request{wanted, true, in.put}); err != nil {
		return err
	}
	return in.exchange(ctx, request{unknown, true, in.put})
}

func (in *receiver) validate() error {
	if len(in.Trees) != len(in.treeDirs) {
		return errors.New("a directory is missing")
	}
	for _, lines := range [][]string{in.Notices, in.Gaps} {
		for i, line := range lines {
			lines[i] = phrase.Printable(line)
		}
	}
	for i, t := range in.Trees {
		if err := t.Validate(); err != nil {
			return err
		}
		// Anything else in a harness's home could be a setting that runs a command.
		if p := in.treeDirs[i]; p.Name == protocol.ConversationTree && (len(t.Indexes) > 0 || slices.ContainsFunc(t.Entries, func(e archive.Entry) bool { return !isTranscript(p, e) })) {
			return errors.New("the conversation holds more than its transcripts")
		}
	}
	return nil
}

// isTranscript reports whether e is one of the paths in p.Only, is inside one, or is a
// directory above one.
func isTranscript(p protocol.TreeDir, e archive.Entry) bool {
	name := string(e.Path) + "/"
	return e.Kind != archive.Symlink && slices.ContainsFunc(p.Only, func(only string) bool {
		only = path.Clean(only) + "/"
		return strings.HasPrefix(name, only) || e.Kind == archive.Dir && strings.HasPrefix(only, name)
	})
}

func (in *receiver) useStored(e *archive.Entry, sum string, size int64) bool {
	p, found := in.store.Find(sum, size)
	if found {
		e.Payload = p
	}
	return found
}

// useHardLink stores e as a hard link. That fails between filesystems, and the file is then
// sent like any other.
func (in *receiver) useHardLink(e *archive.Entry, dir string) bool {
	p, err := in.store.Link(filepath.Join(dir, string(e.Path)), e.Size)
	if err == nil {
		e.Payload = p
	}
	return err == nil
}

// A request asks the worker for files. read receives each one that still exists.
type request struct {
	files   []protocol.EntryID
	content bool // and not only their hashes
	read    func(protocol.EntryID, *archive.Entry, int64) error
}

// exchange makes requests in one round trip.
func (in *receiver) exchange(ctx context.Context, requests ...request) error {
	var asking errgroup.Group // the worker reads a request only when its answer to the last has been read
	asking.Go(func() (err error) {
		for _, r := range requests {
			if err == nil && len(r.files) > 0 {
				err = protocol.WriteMessage(in.Stream, protocol.FileRequest{Files: r.files, Content: r.content})
			}
		}
		return err
	})
	for _, r := range requests {
		if err := in.readAnswer(ctx, r); err != nil {
			return err // the end of the call ends the writing too
		}
	}
	return asking.Wait()
}

func (in *receiver) readAnswer(ctx context.Context, r request) error {
	for _, at := range r.files {
		e := &in.Trees[at.Tree].Entries[at.Entry]
		size, err := in.ReadSize()
		if err != nil {
			return fmt.Errorf("archive %s: %w", phrase.Printable(string(e.Path)), err)
		}
		if size >= 16*archive.Large {
			rpc.Progress(ctx, fmt.Sprintf("Archiving %s (%s)", phrase.Printable(string(e.Path)), units.BytesSize(float64(size))))
		}
		if size >= 0 {
			if err := r.read(at, e, size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *receiver) put(at protocol.EntryID, e *archive.Entry, size int64) (err error) {
	var old archive.Payload
	if e.Kind == archive.File { // a restore links an object, so that must be whole
		old = in.before[at.Tree][e.Path].Payload
	}
	if e.Payload, err = in.store.PutChanged(in.Reader, size, old); err != nil {
		return fmt.Errorf("archive %s: %w", phrase.Printable(string(e.Path)), err)
	}
	sum, err := in.readSum()
	if err == nil && sum != e.Sum {
		return fmt.Errorf("%s was damaged on its way here: try again", phrase.Printable(string(e.Path)))
	}
	return err
}

func (in *receiver) readSum() (string, error) {
	var sum [sha256.Size]byte
	_, err := io.ReadFull(in.Reader, sum[:])
	return hex.EncodeToString(sum[:]), err
}
