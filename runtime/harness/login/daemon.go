// Package login keeps every copy of a profile's login valid. daemon.go runs in the daemon, worker.go in
// a session's worker, and command.go serves `mj login` and `mj doctor`.
package login

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// AddToLaunch gives l the login to copy to its home, unless it needs no copy.
func AddToLaunch(ctx context.Context, d *harness.Definition, l *harness.Launch) (err error) {
	if !copiesLogin(d, l.Instance) {
		return nil
	}
	source := userStore(d, l.Profile)
	var refreshes bool
	if l.Login, refreshes, err = source.readForCopy(ctx); err != nil {
		return err
	}
	whole := l.Login
	if l.Login, err = d.LoginFor(l.Instance, whole); err != nil {
		return fmt.Errorf("read the login: %w", err)
	}
	if unused := l.Login.Lacks(whole); unused != nil {
		l.Gaps = append(l.Gaps, harness.Gap{Text: "the login to " + strings.Join(unused, ", ") + ", since the session has no model there: " +
			"--model, or enabled_providers in the profile's settings, takes one along"})
	}
	var emptied []string
	if l.Login, emptied = source.WithoutOneWayTokens(l.Login, l.Origin()); emptied != nil {
		l.Gaps = append(l.Gaps, harness.Gap{Text: "the refresh token for " + strings.Join(emptied, ", ") + ", since a refresh there would log you out. " +
			"The session stays logged in only while " + d.Title + " is used on this computer: a key in the profile's environment avoids that"})
	}
	l.Login.Key = source.readKey(ctx)
	switch {
	case !refreshes:
		l.Gaps = append(l.Gaps, harness.Gap{Text: "the login's refresh token, since its Keychain item is too long to update safely. The session stays logged in only while " +
			d.Title + " is used on this Mac: `mj login " + l.Profile.ID + " --long-lived` avoids that"})
	case !l.Local() && source.IsOnlyAPointer(l.Login):
		l.Gaps = append(l.Gaps, harness.Gap{Text: "the login, which " + d.Title + " keeps in the Keychain: log in there, or put a key in the profile's environment"})
	}
	return nil
}

// A Syncer keeps every copy of a login as new as the newest. A refresh token works once, so a copy that missed
// a refresh would be logged out.
//
// A refresh in a copy is written to the user's own home, and each change there is sent to every copy. The zero
// value is ready.
type Syncer struct {
	mu     sync.Mutex
	groups map[groupKey]*syncGroup
}

type groupKey struct {
	kind harness.Kind
	home string
	file string // the home's settings may name another one later
}

type syncGroup struct {
	source store
	stop   context.CancelFunc
	copies map[chan struct{}]bool // guarded by Syncer.mu; each is told of changes

	writing sync.Mutex
}

// Attach keeps a launched instance's login in sync until ctx ends or its worker is lost.
func (l *Syncer) Attach(ctx context.Context, worker rpc.Dialer, instance harness.Instance) error {
	d, err := harness.Lookup(instance.Profile.Kind)
	if err != nil || !copiesLogin(d, instance) {
		return err
	}
	h, changed, leave := l.join(d, instance.Profile)
	defer leave()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for held, err := range protocol.WatchLogin.Events(ctx, worker, instance.HomeID()) {
			if err != nil {
				return err
			}
			if err := h.take(ctx, held, instance.Origin()); err != nil {
				slog.Error("a refreshed login could not be saved", "profile", instance.Profile.ID, "error", err)
			}
		}
		return rpc.ErrLost
	})
	group.Go(func() error {
		var sent []byte
		for {
			// A source that can't be read now is offered when it next changes.
			newest, _, err := h.source.readForCopy(ctx)
			if err == nil {
				newest, err = d.LoginFor(instance, newest)
			}
			newest, _ = h.source.WithoutOneWayTokens(newest, instance.Origin())
			if err == nil && !bytes.Equal(newest.File, sent) {
				if _, err := protocol.OfferLogin.Call(ctx, worker, protocol.LoginOffer{Home: instance.HomeID(), Login: newest}); err != nil {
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

// Collect takes an instance's login one last time. Call it after the agent has ended
// and before its home is deleted or staged again.
func (l *Syncer) Collect(ctx context.Context, worker rpc.Dialer, instance harness.Instance) error {
	d, err := harness.Lookup(instance.Profile.Kind)
	if err != nil || !copiesLogin(d, instance) {
		return err
	}
	h, _, leave := l.join(d, instance.Profile)
	defer leave()
	for held, err := range protocol.WatchLogin.Events(ctx, worker, instance.HomeID()) {
		if err != nil {
			return err
		}
		return h.take(ctx, held, instance.Origin())
	}
	return rpc.ErrLost
}

func (h *syncGroup) take(ctx context.Context, held harness.Login, from harness.Origin) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.source.accept(ctx, held, from)
}

// join returns the group of a profile's home, which is watched while it has copies.
func (l *Syncer) join(d *harness.Definition, p harness.Profile) (h *syncGroup, changed chan struct{}, leave func()) {
	key := groupKey{p.Kind, homefs.RealPath(p.Home), d.Login.PathIn(p.Home)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if h = l.groups[key]; h == nil {
		ctx, stop := context.WithCancel(context.Background())
		h = &syncGroup{source: userStore(d, p), stop: stop, copies: map[chan struct{}]bool{}}
		if l.groups == nil {
			l.groups = map[groupKey]*syncGroup{}
		}
		l.groups[key] = h
		go func() {
			if err := h.source.watch(ctx, func() error { l.notify(h); return nil }); err != nil {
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
			delete(l.groups, key)
		}
	}
}

func (l *Syncer) notify(h *syncGroup) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for changed := range h.copies {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
