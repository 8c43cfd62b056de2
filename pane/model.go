package pane

import (
	"context"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// A model holds the daemon's latest state of the sessions, machines and targets.
type model struct {
	byID     map[string]api.Session
	sessions []api.Session // those that need a person first
	fleet    api.Fleet
	queue    api.QueueCounts
	profiles []api.Profile
	problem  string // with the config, or with the daemon
	lost     bool   // so the next update holds everything again

	watchers []watcher
}

type watcher struct {
	ctx     context.Context
	changed func()
}

// watch fills the model, and returns the updates that follow. If the daemon stops, they continue once another
// has started. watch does not start one.
func (b *model) watch(ctx context.Context, daemon rpc.Dialer) (iter.Seq2[api.Update, error], error) {
	type event struct {
		update api.Update
		err    error
	}
	events := make(chan event)
	go func() {
		defer close(events)
		send := func(e event) {
			select {
			case events <- e:
			case <-ctx.Done():
			}
		}
		for ctx.Err() == nil {
			for update, err := range api.Watch.Events(ctx, daemon, api.WatchRequest{}) {
				send(event{update, err})
			}
			send(event{err: rpc.ErrLost})
			background.Sleep(ctx, time.Second)
		}
	}()
	first := <-events
	b.lost = true
	b.apply(first.update, first.err)
	return func(yield func(api.Update, error) bool) {
		for e := range events {
			if !yield(e.update, e.err) {
				return
			}
		}
	}, first.err
}

func (b *model) apply(update api.Update, err error) {
	if err != nil {
		b.lost, b.problem = true, "The daemon has stopped, so this is out of date. Agents keep running, and any action starts it again."
		return
	}
	if b.lost {
		b.lost, b.byID, b.sessions = false, make(map[string]api.Session, len(update.Sessions)), nil
	}
	changed := make(map[string]bool)
	for _, s := range update.Sessions {
		b.byID[s.ID], changed[s.ID] = s, true
	}
	for _, id := range update.Removed {
		delete(b.byID, id)
		changed[id] = true
	}
	if update.Fleet != nil {
		b.fleet, b.profiles = *update.Fleet, update.Profiles
	}
	if update.Queue != nil {
		b.queue = *update.Queue
	}
	kept := slices.DeleteFunc(slices.Clone(b.sessions), func(s api.Session) bool { return changed[s.ID] })
	b.sessions, b.problem = mergeSorted(kept, slices.SortedFunc(slices.Values(update.Sessions), api.ByAttention)), update.ConfigError
	b.watchers = slices.DeleteFunc(b.watchers, func(w watcher) bool { return w.ctx.Err() != nil })
	for _, w := range b.watchers {
		w.changed()
	}
}

// mergeSorted merges two sorted lists, which is much faster than sorting thousands of sessions at each change.
func mergeSorted(many, few []api.Session) []api.Session {
	all := make([]api.Session, 0, len(many)+len(few))
	for _, s := range few {
		i, _ := slices.BinarySearchFunc(many, s, api.ByAttention)
		all, many = append(append(all, many[:i]...), s), many[i:]
	}
	return append(all, many...)
}

// follow calls changed now, and after each update until ctx ends.
func (b *model) follow(ctx context.Context, changed func()) {
	b.watchers = append(b.watchers, watcher{ctx, changed})
	changed()
}

// find returns the session with that id, or nil.
func (b *model) find(id string) *api.Session {
	if s, ok := b.byID[id]; ok {
		return &s
	}
	return nil
}

// filter returns the sessions that are wanted.
func (b *model) filter(wanted func(api.Session) bool) (found []api.Session) {
	for _, s := range b.sessions {
		if wanted(s) {
			found = append(found, s)
		}
	}
	return found
}

// drawProblem draws any problem at the top of c, and returns the rest of c.
func (b *model) drawProblem(c ui.Canvas) ui.Canvas {
	if b.problem == "" {
		return c
	}
	text := ui.TextView{Lines: []ui.Line{ui.Bullet(ui.Bad, "×", b.problem)}}
	top, rest := c.CutTop(min(text.Height(c.W), 3))
	text.Draw(top)
	return rest
}

// autostartDialer returns a dialer that starts a daemon if none answers.
func autostartDialer(daemon rpc.Dialer) rpc.Dialer {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		conn, err := daemon(ctx)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		if _, err := api.Connect(ctx); err != nil {
			return nil, err
		}
		return daemon(ctx)
	}
}
