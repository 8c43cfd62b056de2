package workspace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// CaptureOptions are the options of Checkpoint and Seal.
type CaptureOptions struct {
	Meta  json.RawMessage // kept in the archive's header
	Leave []string        // globs of ignored files to leave out

	// Steps returns the steps that the archive ends. It is called once every file that can change
	// has been read, and again if the capture has to start over. It may be nil.
	Steps func(context.Context) ([]archive.Step, error)
}

// Captured is the result of Checkpoint and Seal.
type Captured struct {
	Archive archive.Ref // the previous archive, if it ends no step and neither the files nor Meta changed
	Changed bool        // whether any file changed
	Missing bool        // whether a checkout no longer exists
	Gaps    []string    // the notices that name work which the archive lacks
	Notices []string
	Rebuilt []protocol.Output // what a seal left out because a build remakes it, as the worker says
}

// Preflight returns the errors that Seal would return, while the agent still runs.
func (w Workspace) Preflight(ctx context.Context, leave []string) error {
	_, err := protocol.Preflight.Call(ctx, w.Dial, protocol.SnapshotRequest{TreeDirs: w.treeDirs(), Leave: leave, InContainer: w.Zone.Container})
	return err
}

// Checkpoint archives the workspace while the agent runs, and writes nothing to the workspace.
// The new archive keeps what only the previous one has, such as withheld files or a
// conversation whose files are gone.
func (w Workspace) Checkpoint(ctx context.Context, opts CaptureOptions) (Captured, error) {
	req := protocol.SnapshotRequest{TreeDirs: w.treeDirs(), Leave: opts.Leave, Purpose: protocol.ForCheckpoint}
	return retryWhileBusy(func() (Captured, error) {
		s, err := protocol.Snapshot.Open(ctx, w.Dial, req)
		if err != nil {
			return Captured{}, err
		}
		defer s.Close() // the worker has no more to say, so its result is not worth a round trip
		return w.receiveArchive(ctx, s, req, opts)
	})
}

// Seal makes the archive after which the workspace may be deleted. The agent must have ended.
// Seal sets the session's clones aside, archives them, hashes every payload, and checks for
// changes once more. If it fails, it puts the clones back. If it is interrupted, call it again
// or call PutBack.
func (w Workspace) Seal(ctx context.Context, opts CaptureOptions) (c Captured, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, w.PutBack(context.WithoutCancel(ctx)))
		}
	}()
	req := protocol.SnapshotRequest{TreeDirs: w.treeDirs(), Leave: opts.Leave, Purpose: protocol.ForSeal}
	for i, p := range req.TreeDirs {
		if p.Clone {
			req.TreeDirs[i].Dir += disk.AsideSuffix
		}
	}
	return retryWhileBusy(func() (c Captured, err error) {
		receive := func(s *rpc.Stream) (err error) {
			if c, err = w.receiveArchive(ctx, s, req, opts); err != nil {
				return err
			}
			return s.CloseWrite()
		}
		var changed archive.Path
		if clones := w.Clones(); len(clones) > 0 {
			changed, err = wire.SealClones.Call(ctx, w.Dial, wire.SealClonesRequest{Clones: clones, Snapshot: req}, receive)
		} else {
			changed, err = protocol.Snapshot.Call(ctx, w.Dial, req, receive)
		}
		if changed != "" {
			err = fmt.Errorf("%s changed while it was being archived: end whatever is still writing there, and try again", phrase.Printable(string(changed)))
		}
		return c, err
	})
}

func retryWhileBusy(capture func() (Captured, error)) (c Captured, err error) {
	for range 4 {
		if c, err = capture(); !errors.Is(err, protocol.ErrBusy) {
			break
		}
	}
	return c, err
}

// receiveArchive is our side of a [protocol.Snapshot].
func (w Workspace) receiveArchive(ctx context.Context, s *rpc.Stream, req protocol.SnapshotRequest, opts CaptureOptions) (c Captured, err error) {
	in := receiver{Stream: protocol.NewStream(s), treeDirs: req.TreeDirs, link: w.Zone == localZone, sealing: req.Purpose == protocol.ForSeal}
	if in.store, err = w.Store.Begin(w.Project, w.Session, in.sealing); err != nil {
		_, _ = in.Peek(1) // clones can be put back only after they have been set aside
		return c, err
	}
	defer func() { err = errors.Join(err, in.store.Close()) }()
	if err := in.receiveFiles(ctx); err != nil {
		return c, err
	}
	var rest errgroup.Group
	var steps []archive.Step
	if opts.Steps != nil {
		rest.Go(func() (err error) {
			steps, err = opts.Steps(ctx)
			return err
		})
	}
	if err := cmp.Or(in.receiveObjects(ctx), rest.Wait()); err != nil {
		return c, err
	}
	c, err = w.commitArchive(ctx, in.store, in.Listing, archive.Header{Meta: opts.Meta, After: in.store.Previous.Position(), Steps: in.store.NumberSteps(steps)})
	c.Rebuilt = in.Rebuilt
	return c, err
}

// commitArchive combines the listing with what must be kept from the previous archive, and
// writes a new archive if the result differs.
func (w Workspace) commitArchive(ctx context.Context, store *archive.Writer, list protocol.Listing, header archive.Header) (c Captured, err error) {
	m := &archive.Manifest{Header: header}
	for i, p := range w.treeDirs() {
		listed, before := list.Trees[i], store.Previous.Tree(p.Name)
		t := archive.Tree{Name: p.Name, Dir: archive.Path(p.Dir), Base: p.Base, Entries: listed.Entries, Indexes: listed.Indexes, Zone: w.Zone.String(), Marked: listed.Marked}
		gone := listed.Dir == ""
		replaced := p.Session != "" && !gone && (!hasRepository(&t) || slices.Contains(list.Unrelated, i) || before != nil && before.Marked && !t.Marked)
		c.Missing = c.Missing || gone
		switch {
		case gone && p.Session == "":
			return c, fmt.Errorf("%s is gone, so it has no files to take along", p.Dir)
		case gone:
			list.Gaps = append(list.Gaps, "The checkout "+phrase.Printable(p.Dir)+" is gone. If it was moved, its files are untouched there. "+describeRecovery(before))
		case replaced:
			list.Gaps = append(list.Gaps, "The checkout "+phrase.Printable(p.Dir)+" is no longer the session's repository. "+describeRecovery(before)+", with these files in a folder of their own")
			t.Name, t.Marked = foundTree(p.Name), false
			m.Trees = append(m.Trees, t)
		case p.IsCheckout():
			m.Trees = append(m.Trees, t)
			if found := store.Previous.Tree(foundTree(p.Name)); found != nil && len(found.Withheld) > 0 { // only the withheld files were not restored into the checkout
				m.Trees = append(m.Trees, archive.Tree{Name: found.Name, Dir: found.Dir, Zone: found.Zone})
			}
		case slices.ContainsFunc(t.Entries, archive.Entry.HasPayload):
			m.Trees = append(m.Trees, t)
		case p.Name == protocol.ParentTree && list.Trees[0].Dir != "": // if the checkout is gone too, an empty directory means a lost volume
			m.Trees = append(m.Trees, t)
		}
	}
	var captured, lost []string
	for _, t := range m.Trees {
		captured = append(captured, t.Name)
	}
	for _, old := range store.Previous.Trees {
		old.Withheld = keepStored(store, old.Withheld, &lost)
		checkout, isFound := strings.CutPrefix(old.Name, protocol.FoundPrefix)
		if t := m.Tree(old.Name); t != nil {
			t.Withheld = old.Withheld
		} else if !isFound || !slices.Contains(captured, checkout) {
			old.Entries = keepStored(store, old.Entries, &lost)
			m.Trees = append(m.Trees, old)
		}
	}
	c.Archive, c.Notices, c.Gaps, c.Changed = store.Last, slices.Concat(list.Notices, list.Gaps), list.Gaps, !sameFiles(m, store.Previous)
	phrase.AppendList(&c.Notices, "Lost, since the only copy was in a damaged archive: %s", lost)
	if len(m.Steps) > 0 {
		m.Steps[len(m.Steps)-1].Gaps = strings.Join(c.Gaps, ". ")
	} else if !c.Changed && store.Current() && bytes.Equal(m.Meta, store.Previous.Meta) {
		return c, nil
	}
	c.Archive, err = store.Commit(ctx, m)
	return c, err
}

func describeRecovery(last *archive.Tree) string {
	if hasRepository(last) {
		return "A restart or resume brings back its last checkpoint"
	}
	return "It had no checkpoint, so a restart or resume makes a new one"
}

// keepStored returns the entries whose payloads the store still has, and adds the paths of the
// others to lost.
func keepStored(store *archive.Writer, entries []archive.Entry, lost *[]string) (kept []archive.Entry) {
	for _, e := range entries {
		found := true
		if e.HasPayload() {
			e.Payload, found = store.Find(e.Sum, e.Size)
		}
		if found {
			kept = append(kept, e)
		} else {
			*lost = append(*lost, string(e.Path))
		}
	}
	return kept
}

func sameFiles(now, before *archive.Manifest) bool {
	sameEntry := func(a, b archive.Entry) bool {
		a.Stamp, a.Pack, a.Offset, a.Parts = b.Stamp, b.Pack, b.Offset, b.Parts
		return a == b
	}
	sameIndex := func(a, b archive.Index) bool {
		return a.Worktree == b.Worktree && a.Umask == b.Umask && slices.Equal(a.Except, b.Except)
	}
	return len(now.Trees) == len(before.Trees) && !slices.ContainsFunc(now.Trees, func(t archive.Tree) bool {
		old := before.Tree(t.Name)
		return old == nil || old.Dir != t.Dir || old.Zone != t.Zone || old.Marked != t.Marked || !slices.EqualFunc(t.Indexes, old.Indexes, sameIndex) ||
			!slices.EqualFunc(t.Entries, old.Entries, sameEntry) || !slices.EqualFunc(t.Withheld, old.Withheld, sameEntry)
	})
}

// hasRepository reports whether a tree's .git has HEAD, refs and at least one object.
func hasRepository(t *archive.Tree) bool {
	if t == nil {
		return false
	}
	has := func(name archive.Path) bool {
		_, found := slices.BinarySearchFunc(t.Entries, name, func(e archive.Entry, name archive.Path) int { return cmp.Compare(e.Path, name) })
		return found
	}
	isObject := func(e archive.Entry) bool {
		return e.Kind == archive.Object && strings.HasPrefix(string(e.Path), ".git/objects/")
	}
	return has(".git/HEAD") && has(".git/refs") && slices.ContainsFunc(t.Entries, isObject)
}
