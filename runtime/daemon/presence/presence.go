// Package presence keeps track of which tmux window shows each session, and opens
// and closes those windows.
package presence

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
)

// A Tracker is safe for concurrent use.
type Tracker struct {
	Mj       windows.Mj
	Registry *registry.Registry
	Tasks    *background.Group

	opening sync.Map // a *sync.Mutex by session id, so that a session gets only one window

	mu       sync.Mutex // may be taken under the registry's lock
	attached map[viewer]int
}

// A viewer is a pane in which `mj attach` shows a session.
type viewer struct {
	session string
	place   windows.Place
}

// countViewers changes the number of `mj attach` processes in a pane, and returns it.
func (t *Tracker) countViewers(v viewer, change int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.attached == nil {
		t.attached = map[viewer]int{}
	}
	t.attached[v] += change
	if t.attached[v] == 0 {
		delete(t.attached, v)
	}
	return t.attached[v]
}

// OpenWindow sees that the session has a window in the caller's tmux server, and
// moves the caller's client there.
func (t *Tracker) OpenWindow(ctx context.Context, s *registry.Session, caller api.Caller) error {
	lock, _ := t.opening.LoadOrStore(s.ID, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	r := s.Record()
	if r.Window.Pane != "" && (caller.Socket == "" || caller.Socket == r.Window.Socket) {
		if err := windows.Focus(ctx, r.Window, s.ID, caller.Client); !errors.Is(err, windows.ErrGone) {
			return err
		}
	} else if r.Window.Pane != "" {
		t.CloseWindow(s)
	}
	place, err := t.Mj.Open(ctx, caller, r.Public())
	if err != nil {
		return err
	}
	s.ChangeInMemory(func(r *record.Record) { r.Window = place })
	if !s.Record().Phase.IsProvisioning() { // whose launch is about to store it
		s.Flush()
	}
	if caller.Client == "" {
		return nil
	}
	return windows.Focus(ctx, place, s.ID, caller.Client)
}

// CloseWindow closes the session's window, if it has one.
func (t *Tracker) CloseWindow(s *registry.Session) {
	place := s.Record().Window
	if place.Socket == "" {
		return
	}
	s.ChangeInMemory(func(r *record.Record) { r.Window.Pane = "" })
	if err := windows.Close(t.Tasks.Context(), place, s.ID); err != nil {
		log.Printf("session %s: close its window: %v", s.ID, err)
	}
}

// reconnectTime is how long a window has to find a new daemon.
const reconnectTime = 2 * time.Second

// CheckWindow forgets, in the background, a window that closed while no daemon ran.
func (t *Tracker) CheckWindow(s *registry.Session) {
	r := s.Record()
	place := r.Window
	if place.Pane == "" {
		return
	} else if !r.Site.Exists() { // its window ends by itself, and asking tmux about every stopped session would take long
		t.forgetWindow(s, place)
		return
	}
	t.Tasks.Go(func(ctx context.Context) {
		if background.Sleep(ctx, reconnectTime) && t.countViewers(viewer{s.ID, place}, 0) == 0 && errors.Is(windows.Focus(ctx, place, s.ID, ""), windows.ErrGone) {
			t.forgetWindow(s, place)
		}
	})
}

// forgetWindow notes that nothing shows the session at place, unless something does again.
func (t *Tracker) forgetWindow(s *registry.Session, place windows.Place) {
	s.ChangeInMemory(func(r *record.Record) {
		if r.Window == place && t.countViewers(viewer{s.ID, place}, 0) == 0 {
			r.Window.Pane = ""
		}
	})
}

// Open serves [api.Open].
func (t *Tracker) Open(ctx context.Context, req api.OpenRequest) (api.Session, error) {
	s, err := t.Registry.Find(req.Session)
	if err != nil {
		return api.Session{}, err
	}
	if r := s.Record(); !r.Site.Exists() {
		return r.Public(), r.NotRunning()
	}
	if err := t.OpenWindow(ctx, s, req.Caller); err != nil {
		return api.Session{}, fmt.Errorf("open a window: %w", err)
	}
	return s.Public(), nil
}

// OpenNext serves [api.OpenNext]. It passes over the session in the caller's pane,
// unless that is the only one that needs a person.
func (t *Tracker) OpenNext(ctx context.Context, caller api.Caller) (api.Session, error) {
	waiting := slices.DeleteFunc(t.Registry.List(), func(s api.Session) bool { return !s.NeedsYou() })
	if len(waiting) == 0 {
		return api.Session{}, api.ErrNoSession.Errorf("no session needs you")
	}
	here := slices.IndexFunc(waiting, func(s api.Session) bool { return s.Pane != nil && *s.Pane == caller.Pane })
	return t.Open(ctx, api.OpenRequest{Caller: caller, Session: waiting[(here+1)%len(waiting)].ID})
}

// Present serves [api.Present].
func (t *Tracker) Present(ctx context.Context, req api.OpenRequest, send func(api.Presence) error) error {
	s, err := t.Registry.Find(req.Session)
	if err != nil {
		return err
	}
	v := viewer{s.ID, windows.Place{Socket: req.Caller.Socket, Pane: req.Caller.Pane}}
	t.countViewers(v, 1)
	defer func() {
		t.countViewers(v, -1)
		if !t.Registry.Draining() && t.Tasks.Context().Err() == nil { // otherwise it is we who are leaving
			t.forgetWindow(s, v.place)
		}
	}()
	for w := t.Registry.Watch(ctx, s.ID); ; {
		if err := w.Next(ctx); err != nil {
			return err
		}
		r := s.Record()
		if !r.Phase.Listed() || !r.Site.Exists() && !s.Busy() {
			return nil
		} else if !r.Site.Exists() {
			continue // between the two halves of a move
		}
		presence := api.Presence{Session: r.Public()}
		if r.Site.Machine == api.LocalMachine {
			presence.Socket = r.Site.Socket
		}
		if err := send(presence); err != nil {
			return err
		}
	}
}
