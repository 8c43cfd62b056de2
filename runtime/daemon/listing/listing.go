// Package listing serves the list of sessions: what is in it, and when that changes.
package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// A Listing serves those calls.
type Listing struct {
	Registry  *registry.Registry
	Planner   *plan.Planner
	Profiles  func() []api.Profile // the enabled ones, with their usage
	Checkouts *checkouts.Checkouts

	QueueCounts func() api.QueueCounts
}

// List serves [api.List].
func (l Listing) List(context.Context, rpc.None) ([]api.Session, error) {
	return l.Registry.List(), nil
}

// Find serves [api.Find].
func (l Listing) Find(_ context.Context, ref api.Ref) (api.Session, error) {
	s, err := l.Registry.Find(ref.Session)
	if err != nil {
		return api.Session{}, err
	}
	return s.Public(), nil
}

// Show serves [api.Show]. It gives fresh change counts if they come promptly.
func (l Listing) Show(ctx context.Context, ref api.Ref) (api.Session, error) {
	s, err := l.Registry.Find(ref.Session)
	if err != nil {
		return api.Session{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	l.Checkouts.Count(ctx, s)
	return s.Public(), nil
}

// Rename serves [api.Rename].
func (l Listing) Rename(_ context.Context, req api.TextRequest) (api.Session, error) {
	s, err := l.Registry.Find(req.Session)
	if err != nil {
		return api.Session{}, err
	}
	title, err := record.CleanTitle(req.Text)
	if err == nil && title == "" {
		err = errors.New("a title can't be empty")
	}
	if err == nil {
		err = s.ChangeOnDisk(func(r *record.Record) { r.Title, r.Task = title, "" })
	}
	return s.Public(), err
}

// MarkSeen notes that a person has seen the end of a session's last turn.
func (l Listing) MarkSeen(id string) {
	if s, err := l.Registry.Find(id); err == nil && s.Record().Unread {
		s.ChangeInMemory(func(r *record.Record) { r.Unread = false })
		s.Flush()
	}
}

// firstStopped is how many stopped sessions the first update holds, so that a popup
// can be drawn without reading thousands of old ones.
const firstStopped = 100

// Watch serves [api.Watch].
func (l Listing) Watch(ctx context.Context, req api.WatchRequest, send func(api.Update) error) error {
	for w, mostStopped := l.Registry.Watch(ctx, req.Session), firstStopped; ; mostStopped = math.MaxInt {
		if err := w.Next(ctx); err != nil {
			return err
		}
		update, fleetChanged := w.Collect(mostStopped)
		if fleetChanged {
			update.Fleet, update.Profiles, update.Queue = new(l.Planner.Room.Capacity()), l.Profiles(), new(l.QueueCounts())
		}
		if _, err := l.Planner.Fleet.ConfigError(); err != nil {
			update.ConfigError = err.Error()
		}
		if err := send(update); err != nil {
			return err
		}
	}
}

// PromptDelay is how long an agent that was given a prompt may go on reading idle before Wait believes it.
const PromptDelay = 10 * time.Second

// InTurn reports whether a session's agent is in a turn, or has a prompt that it is about to begin on.
func InTurn(r record.Record) bool {
	return r.Phase == record.Running && (r.Activity == api.Working || r.Activity == api.Waiting || r.Activity == api.Idle && time.Since(r.Prompted) < PromptDelay)
}

// Wait serves [api.Wait].
func (l Listing) Wait(ctx context.Context, req api.WaitRequest) (api.Session, error) {
	s, err := l.Registry.Find(req.Session)
	if err != nil {
		return api.Session{}, err
	}
	var timeout <-chan time.Time
	if req.Timeout > 0 {
		timeout = time.After(req.Timeout)
	}
	wanted := req.For
	if len(wanted) == 0 {
		wanted = []string{string(api.Idle), string(api.Waiting), string(api.Exited), string(api.Stopped), string(api.Failed)}
	}
	for w := l.Registry.Watch(ctx, s.ID); ; {
		r := s.Record()
		now, delayLeft := r.Public(), PromptDelay-time.Since(r.Prompted)
		var delayOver <-chan time.Time
		switch status := now.Status(); {
		case !r.Phase.Listed():
			return now, api.ErrNoSession.Errorf("%s was destroyed", now.Title)
		case now.State == api.Running && now.Activity == api.Idle && delayLeft > 0:
			delayOver = time.After(delayLeft)
		case slices.Contains(wanted, status), len(req.For) == 0 && status == api.Limited && !now.Limit.Continues:
			return now, nil
		case (!r.Site.Exists() || r.Activity == api.Exited) && !s.Busy():
			return now, fmt.Errorf("%s is %s, so it will not become %s by itself", now.Title, status, strings.Join(wanted, " or "))
		}
		select {
		case <-w.Changed():
		case <-delayOver:
		case <-timeout:
			return now, fmt.Errorf("%s is still %s after %s", now.Title, cmp.Or(now.Status(), "unknown"), req.Timeout)
		case <-ctx.Done():
			return now, context.Cause(ctx)
		}
	}
}
