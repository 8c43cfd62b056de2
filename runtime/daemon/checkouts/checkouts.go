// Package checkouts finds a session's files, wherever they are now, and keeps its
// change counts up to date.
package checkouts

import (
	"cmp"
	"context"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/preferences"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// Checkouts is safe for concurrent use.
type Checkouts struct {
	Sites       *site.Sites
	Fleet       *fleet.Fleet
	Preferences *preferences.Preferences
	Store       *store.Store
	Tasks       *background.Group
	CacheDir    string
	Comparer    Comparer

	counting background.Coalescer
}

// A Comparer keeps the sessions' [api.Comparison] up to date.
type Comparer interface {
	// Soon compares the sessions of r's project in the background.
	Soon(r record.Record, workChanged bool)
	// ReadWork keeps a session's work for later comparisons, when its files may be out of reach.
	ReadWork(ctx context.Context, s *registry.Session, w workspace.Workspace)
}

// Own returns the checkouts that we made for a session at a site.
func (c *Checkouts) Own(r record.Record, at site.Site) workspace.Workspace {
	w := c.Sites.Open(at, r.Source.Key).Files()
	for i := range min(len(w.Checkouts), len(r.Source.Repos)) {
		w.Checkouts[i].Base = r.Source.Repos[i].Base
	}
	return w
}

// InUse returns the checkouts that a session works in: its own, or the user's that it uses directly.
func (c *Checkouts) InUse(r record.Record) workspace.Workspace {
	if r.Isolated || !r.Source.Committed {
		return c.Own(r, r.Site)
	}
	return c.Own(r, site.Site{Machine: r.Source.Machine, Place: wire.Place{Engine: engine.Bare, Session: r.ID}, Checkouts: []string{r.Source.Top}})
}

// CountSoon runs Count in the background.
func (c *Checkouts) CountSoon(s *registry.Session) {
	c.counting.Run(c.Tasks, s.ID, func(ctx context.Context) { c.Count(ctx, s) })
}

// Count brings a session's change counts up to date. They are only for show, so a
// failure leaves the old ones.
func (c *Checkouts) Count(ctx context.Context, s *registry.Session) {
	r, counted := s.Record(), false
	isStopped := r.Phase == record.Stopped
	if !isStopped || r.Git == nil {
		c.ReadUnasked(ctx, s, func(ctx context.Context, w workspace.Workspace) {
			if isStopped { // so that the comparison need not unpack the archive again
				c.Comparer.ReadWork(ctx, s, w)
			}
			c.countIn(ctx, s, r, w)
			counted = true
		})
	}
	if s.Record().Git != r.Git { // the next daemon lists them before it counts
		s.Flush()
	}
	if counted || r.Source.Machine == api.LocalMachine { // a stopped session is no reason to connect to a machine
		c.Comparer.Soon(r, counted && !isStopped)
	}
}

// ReadUnasked calls use with a session's checkouts, if those can be read without being asked to.
// Git runs here unasked only on files that were written here, outside a container.
func (c *Checkouts) ReadUnasked(ctx context.Context, s *registry.Session, use func(context.Context, workspace.Workspace)) {
	switch r := s.Record(); {
	case !r.Source.Committed:
	case r.Phase.State() == api.Running && r.Activity != api.Unreachable:
		use(ctx, c.InUse(r))
	case r.Phase == record.Stopped && r.Isolated && r.Archive != nil && r.Size == (api.Size{}) && r.Machine == api.LocalMachine:
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() { // unpacking would slow a resume, which makes the result stale anyway
			s.WaitUntil(ctx, func(now record.Record) bool { return now.Phase != record.Stopped })
			cancel()
		}()
		_ = workspace.View(ctx, *r.Archive, c.CacheDir, func(w workspace.Workspace) error {
			use(ctx, w)
			return nil
		})
	}
}

// CountIn is Count for an operation that is about to archive the files, and has them at hand.
func (c *Checkouts) CountIn(ctx context.Context, s *registry.Session, w workspace.Workspace) {
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { c.Comparer.ReadWork(ctx, s, w) })
	c.countIn(ctx, s, s.Record(), w)
}

func (c *Checkouts) countIn(ctx context.Context, s *registry.Session, r record.Record, w workspace.Workspace) {
	var marking sync.WaitGroup
	defer marking.Wait()
	marking.Go(func() { _ = c.IdentifyWork(ctx, s, w) }) // if it fails, the old mark stays as the old counts do
	git, err := w.Summary(ctx)
	if err != nil || r.Git != nil && *r.Git == git {
		return
	}
	s.ChangeInMemory(func(now *record.Record) {
		if now.Phase == r.Phase {
			now.Git = &git
		}
	})
	if r.Phase == record.Stopped {
		s.Flush()
	}
}

// UserCheckout returns the user's checkout of one repository. Its Dir is empty if there is none.
func (c *Checkouts) UserCheckout(src record.Source, repo int) workspace.UserCheckout {
	return workspace.UserCheckout{Host: c.Fleet.Host(cmp.Or(src.Machine, api.LocalMachine)), Dir: src.UserCheckouts(c.Fleet.Config())[repo]}
}
