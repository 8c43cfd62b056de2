// Package comparisons keeps up to date how far each session is behind, and with what it would
// conflict. It works in the background, and only after an event.
package comparisons

import (
	"cmp"
	"context"
	"errors"
	"log"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

const (
	// delay lets the launch or the popup that caused a comparison go first, and gathers events.
	delay = 500 * time.Millisecond
	// mostSessions of a project are compared: those that run, and then the last to be stopped.
	mostSessions = 64
	// timeout keeps one session that does not answer from holding up the others.
	timeout = time.Minute
)

// A Comparer is safe for concurrent use.
type Comparer struct {
	Registry  *registry.Registry
	Checkouts *checkouts.Checkouts

	projects background.Coalescer
	changed  sync.Map // has the id of each session whose work must be read again
}

// Soon compares the sessions of r's project in the background.
func (c *Comparer) Soon(r record.Record, workChanged bool) {
	if !c.isCompared(r) {
		return
	}
	if workChanged {
		c.changed.Store(r.ID, true)
	}
	c.projects.Run(c.Checkouts.Tasks, r.Source.Machine+" "+r.Source.Key, func(ctx context.Context) {
		if background.Sleep(ctx, delay) {
			logFailure(ctx, r, c.compare(ctx, r.Source))
		}
	})
}

func logFailure(ctx context.Context, r record.Record, err error) {
	if err != nil && ctx.Err() == nil && !fleet.IsConnectionError(err) && !errors.Is(err, rpc.ErrUnknownMethod) {
		log.Printf("session %s: look for conflicts: %v", r.ID, err)
	}
}

func (c *Comparer) isCompared(r record.Record) bool {
	return r.Isolated && r.Parent() == "" && len(r.Source.Repos) > 0 && c.Checkouts.UserCheckout(r.Source, 0).Dir != ""
}

// ReadWork stores a session's work for the next comparisons, while w has its files.
func (c *Comparer) ReadWork(ctx context.Context, s *registry.Session, w workspace.Workspace) {
	r := s.Record()
	if !c.isCompared(r) || len(w.Checkouts) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	to := c.Checkouts.UserCheckout(r.Source, 0)
	work, err := w.StoreWork(ctx, to.Host, wire.StoreWorkRequest{Project: r.Source.Key, Dir: to.Dir, Session: r.ID})
	if err == nil {
		s.ChangeInMemory(func(now *record.Record) {
			if now.Phase.Listed() {
				now.Compared = &work
			}
		})
	} else if s.Record().Phase == r.Phase { // a stop takes the files away
		logFailure(ctx, r, err)
	}
}

// sessionsOf returns the sessions to compare, in an order that does not change.
func (c *Comparer) sessionsOf(src record.Source) (sessions []record.Record) {
	for _, r := range c.Registry.OfProject(src.Key) {
		if r.Source.Machine == src.Machine && c.isCompared(r) {
			sessions = append(sessions, r)
		}
	}
	slices.SortFunc(sessions, func(a, b record.Record) int { return api.ByAttention(a.Public(), b.Public()) })
	sessions = sessions[:min(len(sessions), mostSessions)]
	slices.SortFunc(sessions, func(a, b record.Record) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return sessions
}

func (c *Comparer) compare(ctx context.Context, src record.Source) error {
	for _, r := range c.sessionsOf(src) {
		_, changed := c.changed.LoadAndDelete(r.ID)
		if s, err := c.Registry.Find(r.ID); err == nil && (changed || r.Compared == nil && r.Phase == record.Running) {
			c.Checkouts.ReadUnasked(ctx, s, func(ctx context.Context, w workspace.Workspace) { c.ReadWork(ctx, s, w) })
		}
	}
	checkout, sessions := c.Checkouts.UserCheckout(src, 0), c.sessionsOf(src)
	req, titles := wire.CompareRequest{Project: src.Key, Dir: checkout.Dir}, map[string]string{}
	for _, r := range sessions {
		if titles[r.ID] = r.Title; r.Compared != nil {
			compared := wire.ComparedSession{ID: r.ID, Race: r.Race, Work: *r.Compared}
			compared.Target, compared.HasTarget = r.Source.Target(0)
			compared.Work.Pushed = r.Compared.Pushed || r.PullRequest != nil
			req.Sessions = append(req.Sessions, compared)
		}
	}
	all, err := wire.Compare.Call(ctx, checkout.Host, req)
	if err != nil {
		return err
	}
	for _, r := range c.Registry.OfProject(src.Key) {
		var result *api.Comparison
		if comparison, found := all[r.ID]; found {
			for i, overlap := range comparison.Overlaps {
				comparison.Overlaps[i].Title = titles[overlap.Session]
			}
			result = &comparison
		}
		if r.Source.Machine == src.Machine && !reflect.DeepEqual(result, r.Comparison) {
			c.publish(r.ID, result)
		}
	}
	return nil
}

// publish takes nil for a session that could not be compared, whose work is then read again.
func (c *Comparer) publish(id string, result *api.Comparison) {
	s, err := c.Registry.Find(id)
	if err != nil { // it has been destroyed
		return
	}
	s.ChangeInMemory(func(r *record.Record) {
		if r.Comparison = result; result == nil {
			r.Compared = nil
		}
	})
	if s.Record().Phase == record.Stopped {
		s.Flush()
	}
}
