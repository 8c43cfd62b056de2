// Package containers turns the drivers of Podman, Docker, containerd and Apple container into
// engines. It holds what they have in common: pull policies, attachments, limits, the worker and
// the bridge to it.
package containers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// An Engine is an [engine.Engine] and an [engine.Images].
type Engine struct {
	traits  engine.Traits
	driver  driver.Driver
	owner   string
	dir     string // holds a directory for each session
	sockets string
	pulls   pulls
}

// stepTimeout leaves time to unpack a large image, or to boot a VM.
const stepTimeout = 10 * time.Minute

func newEngine(kind engine.Kind, d driver.Driver, owner, dataDir, socketDir string) *Engine {
	return &Engine{traits: kind.Traits(), driver: d, owner: owner, sockets: socketDir, dir: filepath.Join(dataDir, "containers", string(kind))}
}

// CacheKeeper returns the engine's driver if it is one.
func (e *Engine) CacheKeeper() (driver.CacheKeeper, bool) {
	keeper, ok := e.driver.(driver.CacheKeeper)
	return keeper, ok
}

// id refuses a session id that is unfit for a path or a container's name.
func (e *Engine) id(session string) (driver.ID, error) {
	if ok, _ := regexp.MatchString(`^[a-zA-Z0-9][a-zA-Z0-9-]*$`, session); !ok {
		return driver.ID{}, fmt.Errorf("%q is not a session id", session)
	}
	return driver.ID{Owner: e.owner, Session: session, Dir: filepath.Join(e.dir, session)}, nil
}

// withLock runs step while no other step runs for the session, even in the host of a daemon that
// has died. A step is never cancelled: a runtime goes on creating after its client has left, and
// containerd can't start a task whose deletion was cancelled.
func (e *Engine) withLock(ctx context.Context, session string, step func(context.Context, driver.ID) error) error {
	id, err := e.id(session)
	if err != nil {
		return err
	}
	// Sessions share a fixed set of lock files, since a lock file can't be deleted safely. Hosts of
	// other builds use the same paths.
	path := filepath.Join(e.dir+".turns", fmt.Sprintf("%02x", byte(crc32.ChecksumIEEE([]byte(session)))))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another step on the container: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	e.awaitLateCreation(ctx, id)
	return step(ctx, id)
}

// Probe implements [engine.Engine].
func (e *Engine) Probe(ctx context.Context) engine.Report {
	facts, err := e.driver.Probe(ctx)
	report := engine.Report{Kind: e.traits.Kind, Installed: true, Available: err == nil, Version: facts.Version}
	if why, ok := errors.AsType[*driver.Unavailable](err); ok {
		report.Installed, report.Reason, report.Fix = !why.Absent, why.Reason, why.Fix
	} else if err != nil {
		report.Reason = fmt.Sprintf("%s does not answer: %v", e.traits.Title, err)
		report.Fix = "restart " + e.traits.Title
	}
	return report
}

// Start implements [engine.Engine]. A
// container that was halted comes back with the worker of this spec.
func (e *Engine) Start(ctx context.Context, spec engine.Spec) (notices []string, err error) {
	err = e.withLock(ctx, spec.Session, func(ctx context.Context, id driver.ID) (err error) {
		notices, err = e.start(ctx, id, spec)
		return err
	})
	return notices, err
}

func (e *Engine) start(ctx context.Context, id driver.ID, spec engine.Spec) (notices []string, err error) {
	facts, err := e.driver.Probe(ctx)
	if err != nil {
		return nil, err
	}
	switch state := e.driver.Check(ctx, id); {
	case errors.Is(state, engine.ErrGone):
		notices, err = e.create(ctx, id, spec, facts)
	case errors.Is(state, engine.ErrNotRunning):
		err = cmp.Or(checkMountSources(spec), prepareMounts(id, spec))
	default:
		return nil, state
	}
	if err == nil {
		err = e.startWorker(ctx, id)
	}
	if err != nil {
		return nil, fmt.Errorf("start a container with %s: %w", e.traits.Title, err)
	}
	return notices, nil
}

func (e *Engine) create(ctx context.Context, id driver.ID, spec engine.Spec, facts driver.Facts) ([]string, error) {
	c, notices, err := e.plan(id, spec, facts)
	if err != nil {
		return nil, err
	}
	if spec.UsesVolume(e.traits.Kind) {
		if c.VolumeOf, err = e.Spares().chooseVolume(id, spec.Spare); err != nil {
			return nil, fmt.Errorf("find its volume: %w", err)
		}
	}
	if err := prepareMounts(id, spec); err != nil {
		return nil, fmt.Errorf("prepare its mounts: %w", err)
	}
	if spec.Storage.Kind == engine.HelperStorage {
		if err := createStorage(ctx, id, spec.Storage); err != nil {
			return nil, err
		}
	}
	if err = e.createMarked(ctx, c); err == nil {
		return notices, nil
	}
	// A prune that removed a session's container may have removed its image too.
	if _, state := e.driver.Image(ctx, c.Image); !errors.Is(state, driver.ErrNoImage) {
		return nil, err
	}
	if _, err := e.Pull(ctx, c.Image, engine.AtLaunch); err != nil {
		return nil, err
	}
	return notices, e.createMarked(ctx, c)
}

// Connect implements [engine.Engine].
func (e *Engine) Connect(ctx context.Context, session string) (rpc.Link, error) {
	id, err := e.id(session)
	if err != nil {
		return nil, err
	}
	direct := engine.SocketLink(e.Socket(session))
	if e.isListening(ctx, id) {
		return direct, nil
	}
	link, err := e.bridge(ctx, id)
	if err != nil {
		return nil, cmp.Or(e.driver.Check(ctx, id), fmt.Errorf("reach the worker in %s: %w", id.Name(), err))
	}
	if e.canHandOver() && e.replaceSocket(ctx, id, link.Dial) == nil {
		link.Close()
		return direct, nil
	}
	return link, nil
}

// bridge runs `mj-worker bridge` in the container. It returns when that answers, which it does
// once the worker listens.
func (e *Engine) bridge(ctx context.Context, id driver.ID) (rpc.Link, error) {
	conn, err := e.driver.Exec(ctx, id, append([]string{engine.WorkerPath}, engine.BridgeArgs()...))
	if err != nil {
		return nil, err
	}
	mux, err := rpc.Multiplex(conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	stop := context.AfterFunc(ctx, func() { mux.Close() })
	if _, err := mux.Ping(); !stop() || err != nil {
		mux.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return mux, nil
}

// Halt implements [engine.Engine].
func (e *Engine) Halt(ctx context.Context, session string) error {
	return e.withLock(ctx, session, e.halt)
}

func (e *Engine) halt(ctx context.Context, id driver.ID) error {
	if err := e.driver.Check(ctx, id); errors.Is(err, engine.ErrGone) || errors.Is(err, engine.ErrNotRunning) {
		return nil
	} else if err != nil {
		return err
	}
	if err := e.driver.Stop(ctx, id); err != nil {
		return fmt.Errorf("stop %s in %s: %w", id.Name(), e.traits.Title, err)
	}
	return nil
}

// Remove implements [engine.Engine]. The session's directory goes last, so
// List names the session until all is gone.
func (e *Engine) Remove(ctx context.Context, session string) error {
	return e.withLock(ctx, session, e.remove)
}

func (e *Engine) remove(ctx context.Context, id driver.ID) error {
	e.emptyWorkspace(ctx, id)
	err := e.driver.Delete(ctx, id)
	if err == nil {
		err = e.Spares().deleteTaken(ctx, id)
	}
	if err != nil {
		return fmt.Errorf("remove %s from %s: %w", id.Name(), e.traits.Title, err)
	}
	if err := destroyStorage(ctx, id); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(e.Socket(id.Session)), os.RemoveAll(id.Dir))
}

// emptyTimeout bounds the wait for a worker that may be paused, or not trusted.
const emptyTimeout = 5 * time.Second

// emptyWorkspace has a running worker delete the files in parallel. The runtime deletes
// whatever is left, one file at a time. A storage helper gets its workspace as it is.
func (e *Engine) emptyWorkspace(ctx context.Context, id driver.ID) {
	ctx, cancel := context.WithTimeout(ctx, emptyTimeout)
	defer cancel()
	if !disk.Exists(recordPath(id)) {
		_, _ = protocol.EmptyVolume.Call(ctx, rpc.Unix(e.Socket(id.Session)), engine.WorkspaceDir)
	}
}

// List implements [engine.Engine].
func (e *Engine) List(ctx context.Context) ([]string, error) {
	sessions, err := e.driver.Sessions(ctx, e.owner)
	if why, ok := errors.AsType[*driver.Unavailable](err); err != nil && (!ok || !why.Absent) {
		return nil, fmt.Errorf("list the containers of %s: %w", e.traits.Title, err)
	}
	entries, err := os.ReadDir(e.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		sessions = append(sessions, entry.Name())
	}
	slices.Sort(sessions)
	return slices.DeleteFunc(slices.Compact(sessions), func(s string) bool { return s == "" || isSpare(s) }), nil
}
