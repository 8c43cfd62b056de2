package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/bare"
	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

func (h *host) engine(place wire.Place) (engine.Engine, error) {
	// Every engine puts sockets there, and a cleaner of /tmp may have deleted it.
	if err := dirs.MakeSocketDir(h.sockets); err != nil {
		return nil, err
	}
	if place.Engine == engine.Bare {
		return h.bare(place), nil
	}
	if e := h.containers[place.Engine]; e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("there is no engine of kind %q", place.Engine)
}

func (h *host) bare(place wire.Place) *bare.Engine {
	if place.Prefix == "" {
		return bare.New(h.data, h.sockets)
	}
	return bare.New(filepath.Join(h.underHome(place.Prefix), h.owner), h.sockets)
}

func (h *host) pull(ctx context.Context, req wire.PullRequest) (engine.ImageInfo, error) {
	images, ok := h.containers[req.Engine].(engine.Images)
	if !ok {
		return engine.ImageInfo{}, fmt.Errorf("%s has no images", req.Engine)
	}
	return images.Pull(ctx, req.Image, req.When)
}

func (h *host) start(ctx context.Context, req wire.StartRequest) (started wire.Started, err error) {
	e, err := h.engine(req.Place)
	if err != nil {
		return started, err
	}
	spec := req.Spec
	spec.Session, started.Socket = req.Place.Session, e.Socket(req.Place.Session)
	if b, ok := e.(*bare.Engine); ok {
		spec.Worker, started.StateDir = h.self, b.StateDir(spec.Session)
	} else {
		started.StateDir, spec.Spare = engine.StateDir, engine.Spare{Project: req.Project, Key: req.SpareKey}
		if spec.Worker, err = h.worker(req.Worker); err != nil {
			return started, err
		}
		spec.Caches = append(spec.Caches,
			engine.Cache{Source: install.Root(h.dirs.Cache), Destination: install.MountDir},
			engine.Cache{Source: project.MirrorDir(h.dirs.Cache, req.Project), Destination: wire.Mirrors},
			engine.Cache{Source: filepath.Join(h.dirs.Cache, "build", req.Project), Destination: wire.BuildCache, Writable: true},
		)
		for _, cache := range spec.Caches {
			if err := os.MkdirAll(cache.Source, 0o700); err != nil {
				return started, fmt.Errorf("create a cache for the container: %w", err)
			}
		}
	}
	if started.Port, err = h.ports.reserve(req); err != nil {
		return started, err
	}
	started.Notices, err = e.Start(ctx, spec)
	return started, err
}

func (h *host) halt(ctx context.Context, place wire.Place) (rpc.None, error) {
	e, err := h.engine(place)
	if err != nil {
		return rpc.None{}, err
	}
	defer h.ports.release(place.Session)
	defer h.links.drop(place)
	if err := e.Halt(ctx, place.Session); err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, h.gateway(place).Stop(ctx)
}

func (h *host) remove(ctx context.Context, place wire.Place) (rpc.None, error) {
	e, err := h.engine(place)
	if err != nil {
		return rpc.None{}, err
	}
	defer h.ports.release(place.Session)
	defer h.links.drop(place)
	if err := h.gateway(place).Remove(ctx); err != nil { // first, since it holds secrets and the engine may be away
		return rpc.None{}, err
	}
	if err := e.Remove(ctx, place.Session); err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, os.RemoveAll(h.noteFile(place))
}

// removeBare ends the worker first, since that may still be writing to the checkout.
func (h *host) removeBare(ctx context.Context, req wire.RemoveBareRequest) (none rpc.None, err error) {
	if _, err := h.halt(ctx, req.Place); err != nil {
		return none, err
	}
	if err := project.Discard(ctx, req.Clones, req.Sweep); err != nil {
		return none, err
	}
	return h.remove(ctx, req.Place)
}

// noteFile is where no container can write, so a note can be trusted.
func (h *host) noteFile(place wire.Place) string {
	return filepath.Join(h.data, "notes", place.Session+"-"+string(place.Engine))
}

func (h *host) annotate(_ context.Context, env wire.Environment) (rpc.None, error) {
	path := h.noteFile(env.Place)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, os.WriteFile(path, env.Note, 0o600)
}

func (h *host) note(ctx context.Context, place wire.Place) ([]byte, error) {
	return readFile(ctx, h.noteFile(place))
}

func (h *host) list(ctx context.Context, prefix string) (all []wire.Place, failures error) {
	for _, row := range engine.Matrix {
		place := wire.Place{Engine: row.Kind}
		if !row.Container {
			place.Prefix = prefix
		}
		if !h.runs(ctx, row.Kind) {
			continue
		}
		e, err := h.engine(place)
		if err != nil {
			return nil, err
		}
		sessions, err := e.List(ctx)
		failures = errors.Join(failures, err)
		for _, place.Session = range sessions {
			all = append(all, place)
		}
	}
	return all, failures
}
