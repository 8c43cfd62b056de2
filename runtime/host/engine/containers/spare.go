package containers

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// Spares are an engine's volumes with a checkout that was made ahead of need.
//
// A volume can't be renamed or relabelled, so a spare has a made-up session id for life. Exactly
// one file, its record, says who has it. The record goes by rename: from the directory of the
// container that fills it, to the engine's directory of spares, to the directory of the session
// that takes it. A volume is deleted only by removing whoever has its record.
type Spares struct{ engine *Engine }

func (e *Engine) Spares() Spares { return Spares{e} }

// sparePrefix begins the made-up session ids: those of spares, and of the containers that fill or delete them.
const sparePrefix = "volume-"

// maxSpareBytes is the most that an engine's spares take together, unless the newest alone takes more.
const maxSpareBytes = 10 << 30

func isSpare(session string) bool { return strings.HasPrefix(session, sparePrefix) }

func newSpareSession() string { return sparePrefix + strings.ToLower(rand.Text()) }

type spareRecord struct {
	Session string `json:"session"`
	Bytes   int64  `json:"bytes"`
}

func readSpareRecord(path string) (r spareRecord, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	return r, json.Unmarshal(text, &r)
}

func (r spareRecord) write(id driver.ID) error {
	text, err := json.Marshal(r)
	if err := errors.Join(err, os.MkdirAll(id.Dir, 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(takenSpare(id), text, 0o600)
}

func (s Spares) dir() string { return s.engine.dir + ".spares" }

// ready is the path of the record of a spare that anyone may take.
func (s Spares) ready(spare engine.Spare) string {
	return filepath.Join(s.dir(), spare.Project+"."+spare.Key)
}

// takenSpare is the path of the record of a spare that id has.
func takenSpare(id driver.ID) string { return filepath.Join(id.Dir, "spare.json") }

// take moves a record to id, unless another has taken it. It syncs, so that no power cut can give one volume to two sessions.
func (s Spares) take(record string, id driver.ID) error {
	if err := os.MkdirAll(id.Dir, 0o700); err != nil {
		return err
	}
	if err := os.Rename(record, takenSpare(id)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(s.dir()), disk.SyncDir(id.Dir), disk.SyncDir(s.engine.dir))
}

// chooseVolume returns the ID whose volume a container is to have. Only a session that has never
// had a container takes a spare, since any other may have work in its own volume.
func (s Spares) chooseVolume(id driver.ID, spare engine.Spare) (driver.ID, error) {
	if spare.Key != "" && !disk.Exists(id.Dir) {
		if err := s.take(s.ready(spare), id); err != nil {
			return id, err
		}
	}
	return s.volumeOf(id)
}

func (s Spares) volumeOf(id driver.ID) (driver.ID, error) {
	r, err := readSpareRecord(takenSpare(id))
	if errors.Is(err, fs.ErrNotExist) {
		return id, nil
	} else if err != nil {
		return id, err
	}
	return s.engine.id(r.Session)
}

func (s Spares) deleteTaken(ctx context.Context, id driver.ID) error {
	volume, err := s.volumeOf(id)
	if err != nil || volume == id {
		return err
	}
	return s.engine.driver.Delete(ctx, volume)
}

// Make makes spec.Spare, unless that is ready or under way. It starts a container on a
// new volume, and calls fill with its session. fill returns the bytes that it wrote, and the
// volume is kept unless that is 0. The oldest spares make room for it.
func (s Spares) Make(ctx context.Context, spec engine.Spec, fill func(session string) (int64, error)) error {
	ready := s.ready(spec.Spare)
	filler, err := s.engine.id(sparePrefix + spec.Spare.Key)
	if err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if disk.Exists(ready) {
		return nil
	}
	if err := s.removeFillers(ctx); err != nil {
		return err
	}
	spec.Session = filler.Session
	if err = s.fill(ctx, filler, spec, fill); err == nil {
		err = os.Rename(takenSpare(filler), ready)
	} else if errors.Is(err, errEmptySpare) {
		err = nil
	}
	return errors.Join(err, s.discardOverCap(), s.removeFillers(context.WithoutCancel(ctx)))
}

// discard gives a spare to a made-up session, for removeFillers to remove.
func (s Spares) discard(record string) error {
	return s.take(record, driver.ID{Dir: filepath.Join(s.engine.dir, newSpareSession())})
}

func (s Spares) discardOverCap() (err error) {
	var total int64
	for i, spare := range s.newestFirst() {
		total += spare.bytes
		if i > 0 && total > maxSpareBytes {
			err = errors.Join(err, s.discard(spare.record))
		}
	}
	return err
}

var errEmptySpare = errors.New("nothing was written to the spare")

// fill leaves the filler with the record of a full volume, and no container.
func (s Spares) fill(ctx context.Context, filler driver.ID, spec engine.Spec, fill func(session string) (int64, error)) (err error) {
	record := spareRecord{Session: newSpareSession()}
	if err := record.write(filler); err != nil {
		return err
	}
	if _, err := s.engine.Start(ctx, spec); err != nil {
		return err
	}
	if record.Bytes, err = fill(filler.Session); err != nil {
		return err
	} else if record.Bytes == 0 {
		return errEmptySpare
	}
	return errors.Join(s.engine.withLock(ctx, filler.Session, s.engine.driver.Delete), record.write(filler))
}

// lock waits until no other spare is being made or collected, by any host.
func (s Spares) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(s.dir(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(s.dir() + ".lock")
	_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	return func() { lock.Close() }, err
}

// removeFillers removes what has a made-up session, with the spare that it has. Call it under the lock.
func (s Spares) removeFillers(ctx context.Context) (err error) {
	for _, dir := range disk.Subdirs(s.engine.dir) {
		if session := filepath.Base(dir); isSpare(session) {
			err = errors.Join(err, s.engine.Remove(ctx, session))
		}
	}
	return err
}

// A readySpare is one that nobody has taken.
type readySpare struct {
	record, project string
	made            time.Time
	bytes           int64
}

func (s Spares) newestFirst() (all []readySpare) {
	entries, _ := os.ReadDir(s.dir()) // it is missing until the first is made
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue // a session has just taken it
		}
		path := filepath.Join(s.dir(), entry.Name())
		r, _ := readSpareRecord(path) // one that can't be read has no size, but must still be collected
		all = append(all, readySpare{path, strings.TrimSuffix(entry.Name(), filepath.Ext(path)), info.ModTime(), r.Bytes})
	}
	slices.SortFunc(all, func(a, b readySpare) int { return b.made.Compare(a.made) })
	return all
}

// List returns the spares that are ready, with their sizes when they were made.
func (s Spares) List() (all []api.Footprint) {
	for _, spare := range s.newestFirst() {
		all = append(all, api.Footprint{Kind: "spare", Name: string(s.engine.traits.Kind) + "/" + spare.project, Bytes: spare.bytes})
	}
	return all
}

// WereMade reports whether there may be anything for Collect to do. It asks nothing of the runtime.
func (s Spares) WereMade() bool { return disk.Exists(s.dir()) }

// Collect removes the spares of other projects, those older than lifetime, and what a killed host left.
// If the runtime's disk is short of room, it removes them all.
func (s Spares) Collect(ctx context.Context, projects []string, lifetime time.Duration) error {
	facts, err := s.engine.driver.Probe(ctx)
	if err != nil {
		return err
	}
	isShort := disk.Exists(facts.Root) && !disk.HasRoomToSpare(facts.Root) // a virtual machine's disk can't be seen from here
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, spare := range s.newestFirst() {
		if isShort || !slices.Contains(projects, spare.project) || time.Since(spare.made) > lifetime {
			err = errors.Join(err, s.discard(spare.record))
		}
	}
	return errors.Join(err, s.removeFillers(ctx))
}
