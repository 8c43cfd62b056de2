package windows

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/tmux"
)

const (
	pace     = 25 * time.Millisecond // between two runs of tmux, so that a burst of changes is one batch
	patience = 5 * time.Second       // with a server that doesn't answer
)

// A Publisher keeps tmux servers up to date with the sessions. It runs tmux only
// when something that tmux shows has changed, and never makes its caller wait.
type Publisher struct {
	mj   Mj
	seen func(id string)
	wake chan struct{}

	mu       sync.Mutex
	sessions map[string]*shown
	servers  map[string]*totals // what each was last given, by socket; nil for nothing yet
}

// shown is the publisher's view of one session.
type shown struct {
	id     string
	at     Place
	look   look
	stale  bool // its pane doesn't show look yet
	notice notice
}

type totals struct {
	counts counts
	unread bool
}

// NewPublisher returns a publisher that calls seen, from goroutines of its own,
// when a person has had a session's unread work in view.
func (mj Mj) NewPublisher(seen func(id string)) *Publisher {
	return &Publisher{mj: mj, seen: seen, wake: make(chan struct{}, 1), sessions: map[string]*shown{}, servers: map[string]*totals{}}
}

// Handle serves the calls that tmux servers make.
func (p *Publisher) Handle(server *rpc.Server) {
	api.Seen.Handle(server, func(_ context.Context, ref api.Ref) (rpc.None, error) {
		p.seen(ref.Session)
		return rpc.None{}, nil
	})
	api.Greet.Handle(server, func(_ context.Context, caller api.Caller) (rpc.None, error) {
		p.change(func() { p.servers[caller.Socket] = nil })
		return rpc.None{}, nil
	})
	api.Leave.Handle(server, func(_ context.Context, caller api.Caller) (rpc.None, error) {
		p.change(func() { delete(p.servers, caller.Socket) })
		return rpc.None{}, nil
	})
}

// Update takes a session as it is now. The first sight of one gives no notice,
// so a new daemon repeats none.
func (p *Publisher) Update(s api.Session, at Place) {
	if s.State == api.Stopped {
		p.Remove(s.ID)
		return
	}
	p.change(func() {
		was, now := p.sessions[s.ID], lookOf(s)
		if was == nil {
			was = &shown{id: s.ID, look: now, stale: true}
			p.sessions[s.ID] = was
		}
		if at != was.at && at.Socket != "" {
			p.servers[at.Socket] = nil // it may be a new server on the same socket
		}
		was.notice = was.notice.after(was.look, now, s.Detail)
		was.stale = was.stale || now != was.look || at != was.at
		was.look, was.at = now, at
	})
}

// Remove forgets a session.
func (p *Publisher) Remove(id string) { p.change(func() { delete(p.sessions, id) }) }

func (p *Publisher) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Run publishes until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-due:
		}
		r := p.plan(time.Now())
		if due = nil; !r.next.IsZero() {
			due = time.After(time.Until(r.next))
		}
		p.publish(ctx, r)
		time.Sleep(pace)
	}
}

// A round is what is to be done now.
type round struct {
	batches map[string][]tmux.Command // by socket
	unread  []string                  // ids that may be in view already
	notices []shown
	next    time.Time // when a further notice is due
}

func (p *Publisher) plan(now time.Time) round {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := round{batches: map[string][]tmux.Command{}}
	var sum totals
	for _, s := range p.sessions {
		sum.counts.add(s.look)
		sum.unread = sum.unread || s.look.unread
		if s.stale && s.at.Pane != "" {
			r.batches[s.at.Socket] = append(r.batches[s.at.Socket], s.look.paint(s.at, s.id))
			if s.look.unread {
				r.unread = append(r.unread, s.id)
			}
		}
		s.stale = false
		switch due := s.notice.due; {
		case due.IsZero():
		case !due.After(now):
			r.notices = append(r.notices, *s)
			s.notice = notice{}
		case r.next.IsZero() || due.Before(r.next):
			r.next = due
		}
	}
	for socket, given := range p.servers {
		if given == nil || given.counts != sum.counts {
			r.batches[socket] = append(r.batches[socket], sum.counts.paint()...)
		}
		if given == nil || given.unread != sum.unread {
			r.batches[socket] = append(r.batches[socket], p.mj.watchForReader(sum.unread)...)
		}
		if len(r.notices) > 0 {
			r.batches[socket] = append(r.batches[socket], printWays)
		}
		p.servers[socket] = &sum
	}
	return r
}

func (p *Publisher) publish(ctx context.Context, r round) {
	var audiences []audience
	var mu sync.Mutex
	var all sync.WaitGroup
	for socket, batch := range r.batches {
		all.Go(func() {
			if a, ok := p.send(ctx, socket, batch); ok {
				mu.Lock()
				defer mu.Unlock()
				audiences = append(audiences, a)
			}
		})
	}
	all.Wait()
	for _, id := range r.unread {
		if inView(audiences, id) {
			p.seen(id)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := notify(ctx, audiences, r.notices); err != nil {
		slog.Warn("give notice", "err", err)
	}
}

// send runs a batch and learns who is looking. A server that has ended is
// forgotten.
func (p *Publisher) send(ctx context.Context, socket string, batch []tmux.Command) (audience, bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server := tmux.Server{Socket: socket}
	out, err := server.Batch(ctx, append(batch, tmux.ListClients("#{"+sessionOption+"}"))...)
	if errors.Is(err, tmux.ErrNoServer) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.servers[socket] != nil { // else a new one has come meanwhile
			delete(p.servers, socket)
		}
		return audience{}, false
	}
	if err != nil {
		slog.Warn("update tmux", "socket", socket, "err", err)
	}
	return audience{server: server, clients: tmux.Clients(out), ways: readWays(out)}, true
}
