package workspace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// CaptureOptions are the choices of a capture.
type CaptureOptions struct {
	Meta  json.RawMessage // kept in the archive's header
	Leave []string        // globs of ignored files to leave out
}

// Captured is the result of a capture.
type Captured struct {
	Archive archive.Ref // the one before, if neither the files nor Meta changed
	Changed string      // the first file that did, if any
	Notices []string
}

// ErrMissing is Preflight's word that the primary checkout was deleted. That
// need not stop a capture, which carries its last checkpoint forward.
const ErrMissing rpc.Code = "the checkout is gone"

// Preflight gives the refusals that Seal would, while the agent still runs.
func (w Workspace) Preflight(ctx context.Context, leave []string) error {
	_, err := preflightCall.Call(ctx, w.Dial, captureRequest{Places: w.places(), Leave: leave})
	return err
}

// Checkpoint archives the workspace while the agent runs, and writes nothing
// there. What the last archive holds and the workspace lacks, such as withheld
// files or a conversation of which no file is left, is carried forward.
func (w Workspace) Checkpoint(ctx context.Context, opts CaptureOptions) (Captured, error) {
	return w.capture(ctx, w.places(), opts, checkpoint)
}

// Seal makes the archive that lets the workspace be deleted, once the agent has
// ended. It sets our own clones aside, captures them, hashes every payload, and
// looks for changes once more. If it fails, the clones are back in place; if it
// is interrupted, it may be repeated or followed by PutBack.
func (w Workspace) Seal(ctx context.Context, opts CaptureOptions) (c Captured, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, w.PutBack(context.WithoutCancel(ctx)))
		}
	}()
	if err := w.onClones(ctx, setAsideCall); err != nil {
		return c, err
	}
	places := w.places()
	for i, p := range places {
		if p.isCheckout() && w.owns(p.Dir) {
			places[i].Dir += asideSuffix
		}
	}
	if c, err = w.capture(ctx, places, opts, final); err != nil {
		return c, err
	}
	again, err := w.capture(ctx, places, opts, recheck)
	if err == nil && again.Changed != "" {
		err = fmt.Errorf("%s changed while it was being archived: end whatever is still writing there, and try again", printable(again.Changed))
	}
	if err == nil { // it refuses if the old path is in use again
		err = w.onClones(ctx, setAsideCall)
	}
	return c, err
}

type purpose int

const (
	checkpoint purpose = iota
	final
	recheck // commits nothing
)

func (w Workspace) capture(ctx context.Context, places []place, opts CaptureOptions, why purpose) (c Captured, err error) {
	for range 4 {
		_, err = captureCall.Call(ctx, w.Dial, captureRequest{places, opts.Leave, why != checkpoint}, func(s *rpc.Stream) (err error) {
			store, err := w.Store.Begin(w.Project, w.Session, why == final)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, store.Close()) }()
			in := intake{wire: newWire(s), store: store, places: places, link: w.Site == home}
			if err := errors.Join(in.run(ctx), s.CloseWrite()); err != nil {
				return err
			}
			c, err = w.conclude(ctx, store, in.listing, opts.Meta, why)
			return err
		})
		if !errors.Is(err, errBusy) {
			break
		}
	}
	return c, err
}

// conclude adds what is carried forward, and commits if anything is new.
func (w Workspace) conclude(ctx context.Context, store *archive.Writer, list listing, meta json.RawMessage, why purpose) (c Captured, err error) {
	m := &archive.Manifest{Header: archive.Header{Meta: meta}}
	for i, p := range w.places() {
		t := archive.Tree{Name: p.Name, Dir: archive.Path(p.Dir), Base: p.Base, Entries: list.Trees[i].Entries, Indexes: list.Trees[i].Indexes, Site: w.Site.String()}
		switch gone := list.Trees[i].Dir == ""; {
		case gone && !w.Site.Container && !w.owns(p.Dir):
			return c, fmt.Errorf("%s is gone, so it has no files to take along", p.Dir)
		case gone && store.Previous.Tree(p.Name) != nil:
			list.Notices = append(list.Notices, "The checkout "+p.Dir+" is gone, so its last checkpoint stands for it")
		case gone:
			list.Notices = append(list.Notices, "The checkout "+p.Dir+" is gone, and had no checkpoint yet")
			m.Trees = append(m.Trees, t)
		case p.Name != conversationTree || slices.ContainsFunc(t.Entries, archive.Entry.HasPayload):
			m.Trees = append(m.Trees, t)
		}
	}
	var lost []string
	for _, old := range store.Previous.Trees {
		old.Withheld = intact(store, old.Withheld, &lost)
		if t := m.Tree(old.Name); t != nil {
			t.Withheld = old.Withheld
		} else {
			old.Entries = intact(store, old.Entries, &lost)
			m.Trees = append(m.Trees, old)
		}
	}
	c = Captured{Archive: store.Last, Notices: list.Notices, Changed: difference(m, store.Previous)}
	if len(lost) > 0 {
		c.Notices = append(c.Notices, fmt.Sprintf("Lost, since the only copy was in a damaged archive: %s", enumerate(lost)))
	}
	if why == recheck || c.Changed == "" && store.Current() && bytes.Equal(meta, store.Previous.Meta) {
		return c, nil
	}
	c.Archive, err = store.Commit(ctx, m)
	return c, err
}

// intact returns the entries whose payloads the store still has.
func intact(store *archive.Writer, entries []archive.Entry, lost *[]string) (kept []archive.Entry) {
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

// difference names the first thing in which two manifests' files differ, or is empty.
func difference(now, before *archive.Manifest) string {
	sameIndex := func(a, b archive.Index) bool {
		return a.Worktree == b.Worktree && a.Umask == b.Umask && slices.Equal(a.Except, b.Except)
	}
	for _, t := range now.Trees {
		old := before.Tree(t.Name)
		if old == nil || old.Dir != t.Dir || old.Site != t.Site {
			return string(t.Dir)
		}
		if name := cmp.Or(firstChange(t.Entries, old.Entries), firstChange(t.Withheld, old.Withheld)); name != "" {
			return string(name)
		}
		if !slices.EqualFunc(t.Indexes, old.Indexes, sameIndex) {
			return "a tracked file"
		}
	}
	return ""
}

func firstChange(now, before []archive.Entry) archive.Path {
	for i := range min(len(now), len(before)) {
		a, b := now[i], before[i]
		if a.Stamp, a.Pack, a.Offset = b.Stamp, b.Pack, b.Offset; a != b {
			return min(a.Path, b.Path)
		}
	}
	if rest := slices.Concat(now[min(len(now), len(before)):], before[min(len(now), len(before)):]); len(rest) > 0 {
		return rest[0].Path
	}
	return ""
}
