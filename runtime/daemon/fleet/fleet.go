// Package fleet is the daemon's view of its machines: the config that names
// them, what the last check found on each, and the way to each one's host.
package fleet

import (
	"context"
	"errors"
	"io"
	"log"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/probe"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

// A Fleet is a refresher that follows the config file.
type Fleet struct {
	*probe.Refresher
	dirs    dirs.Dirs
	changed func()

	reloading sync.Mutex // orders readings of the file; taken before mu

	mu       sync.Mutex
	err      error         // while the file is broken; the last good config stays in force
	loaded   bool          // there has been a good config
	reloaded chan struct{} // closed and replaced at each reading
}

// Open begins the first check of the machines, and watches the config file until
// tasks is cancelled. It calls options.Changed after each change to either.
func Open(tasks *background.Group, d dirs.Dirs, options probe.Options) (*Fleet, error) {
	f := &Fleet{dirs: d, changed: options.Changed, reloaded: make(chan struct{})}
	cfg, err := config.Load(d)
	f.err, f.loaded = err, err == nil
	if err != nil {
		if cfg, err = config.Parse(d, nil); err != nil {
			return nil, err
		}
	}
	if f.Refresher, err = probe.New(tasks.Context(), cfg, options); err != nil {
		return nil, err
	}
	tasks.Go(func(ctx context.Context) {
		if err := config.Watch(ctx, d, func(*config.Config, error) { f.Reload() }); err != nil && ctx.Err() == nil {
			log.Printf("watch the config file: %v", err)
		}
	})
	return f, nil
}

// Reload reads the config file. An operation calls it too, so that it never runs
// on the file as it was before the user's last save.
func (f *Fleet) Reload() {
	f.reloading.Lock()
	defer f.reloading.Unlock()
	cfg, err := config.Load(f.dirs)
	if err == nil {
		f.Configure(cfg)
	}
	f.mu.Lock()
	f.err, f.loaded = err, f.loaded || err == nil
	close(f.reloaded)
	f.reloaded = make(chan struct{})
	f.mu.Unlock()
	f.changed()
}

// ConfigError says what is wrong with the config file, and whether an earlier
// version of the file is in force meanwhile.
func (f *Fleet) ConfigError() (hasEarlier bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.loaded, f.err
}

// LaunchConfig returns the config to start an agent with. While the file is broken
// that is the last good one, with a warning, and never an empty one.
func (f *Fleet) LaunchConfig() (cfg *config.Config, warnings []string, err error) {
	f.Reload()
	switch hasEarlier, err := f.ConfigError(); {
	case err == nil:
		return f.Config(), nil, nil
	case hasEarlier:
		return f.Config(), []string{"the last good config is in force, because of " + err.Error()}, nil
	default:
		return nil, nil, err
	}
}

// Host returns the way to a machine's host process.
func (f *Fleet) Host(id string) rpc.Dialer {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		found, err := f.Machine(id)
		if err != nil {
			return nil, err
		}
		return found.Dial(ctx)
	}
}

// WaitToRetry waits until a machine that failed is worth another try. For one that
// is not in the config, that is when it has been put back.
func (f *Fleet) WaitToRetry(ctx context.Context, id string) {
	if found, err := f.Machine(id); err == nil {
		found.Pause(ctx)
		return
	}
	for {
		f.mu.Lock()
		reloaded := f.reloaded
		f.mu.Unlock()
		if _, err := f.Machine(id); err == nil {
			return
		}
		select {
		case <-reloaded:
		case <-ctx.Done():
			return
		}
	}
}

// IsConnectionError reports whether err is about the way to a machine, and so says
// nothing of what is there.
func IsConnectionError(err error) bool {
	return errors.Is(err, machine.ErrUnreachable) || errors.Is(err, rpc.ErrLost)
}
