package harness

import (
	"bytes"
	"context"
	"log/slog"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// The calls that keep a worker's copy of a login fresh.
const (
	watchLoginCall rpc.Feed[place, login]      = "harness.watch-login" // now and as it changes
	offerLoginCall rpc.Method[offer, rpc.None] = "harness.offer-login"
)

type offer struct {
	Place place `json:"place"`
	Login login `json:"login"`
}

// Logins keeps every copy of a login as fresh as the freshest. A refresh token
// works once, so a copy that missed a refresh would be logged out.
//
// The user's own home is the hub: a copy's refresh goes there, and each change
// there goes to every copy. The zero value is ready.
type Logins struct {
	mu   sync.Mutex
	hubs map[hubKey]*hub
}

type hubKey struct {
	kind Kind
	home string
}

type hub struct {
	source vault
	stop   context.CancelFunc
	copies map[chan struct{}]bool // guarded by Logins.mu; each is told of changes

	writing sync.Mutex
}

// Attach keeps a launched seat in step until ctx ends or its worker is lost.
func (l *Logins) Attach(ctx context.Context, worker rpc.Dialer, seat Seat) error {
	d, err := define(seat.Profile.Kind)
	if err != nil || !d.copiesLogin(seat) {
		return err
	}
	h, changed, leave := l.join(d, seat.Profile)
	defer leave()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for held, err := range watchLoginCall.Events(ctx, worker, seat.place()) {
			if err != nil {
				return err
			}
			if err := h.take(ctx, held, seat.origin()); err != nil {
				slog.Error("a refreshed login could not be saved", "profile", seat.Profile.ID, "error", err)
			}
		}
		return rpc.ErrLost
	})
	group.Go(func() error {
		var sent []byte
		for {
			// A source that can't be read now is offered when it next changes.
			if newest, err := h.source.read(ctx); err == nil && !bytes.Equal(newest.File, sent) {
				if _, err := offerLoginCall.Call(ctx, worker, offer{seat.place(), newest}); err != nil {
					return err
				}
				sent = newest.File
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

// Collect takes a seat's login one last time. Call it after the agent has ended
// and before its home is deleted or staged again.
func (l *Logins) Collect(ctx context.Context, worker rpc.Dialer, seat Seat) error {
	d, err := define(seat.Profile.Kind)
	if err != nil || !d.copiesLogin(seat) {
		return err
	}
	h, _, leave := l.join(d, seat.Profile)
	defer leave()
	for held, err := range watchLoginCall.Events(ctx, worker, seat.place()) {
		if err != nil {
			return err
		}
		return h.take(ctx, held, seat.origin())
	}
	return rpc.ErrLost
}

func (h *hub) take(ctx context.Context, held login, from origin) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.source.accept(ctx, held, from)
}

// join returns the hub of a profile's home, which is watched while it has copies.
func (l *Logins) join(d *definition, p Profile) (h *hub, changed chan struct{}, leave func()) {
	key := hubKey{p.Kind, physical(p.Home)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if h = l.hubs[key]; h == nil {
		ctx, stop := context.WithCancel(context.Background())
		h = &hub{source: d.source(p), stop: stop, copies: map[chan struct{}]bool{}}
		if l.hubs == nil {
			l.hubs = map[hubKey]*hub{}
		}
		l.hubs[key] = h
		go func() {
			if err := h.source.watch(ctx, func() error { l.tell(h); return nil }); err != nil {
				slog.Error("a login can't be watched, so its copies will go stale", "profile", p.ID, "error", err)
			}
		}()
	}
	changed = make(chan struct{}, 1)
	h.copies[changed] = true
	return h, changed, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if delete(h.copies, changed); len(h.copies) == 0 {
			h.stop()
			delete(l.hubs, key)
		}
	}
}

func (l *Logins) tell(h *hub) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for changed := range h.copies {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
