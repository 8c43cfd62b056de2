// Package children answers what an agent may ask of the daemon, which is only about sessions that it has started.
//
// Everything here is reached from behind a boundary. A handler knows its session from the connection, finds
// a child only among that session's own, and builds each request to the rest of the daemon itself.
package children

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/listing"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/session"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/terminal"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Children is safe for concurrent use.
type Children struct {
	Manager   *session.Manager
	Listing   listing.Listing
	Terminals *terminal.Terminals

	mu       sync.Mutex
	families map[string]*family // by [record.Record.Family]
}

// A parent serves the calls of one session's agent.
type parent struct {
	*Children
	session *registry.Session
}

func (p parent) handle(server *rpc.Server) {
	protocol.ChildProfiles.Handle(server, p.profiles)
	protocol.StartChild.Handle(server, p.start)
	protocol.ListChildren.Handle(server, p.list)
	protocol.PromptChild.Handle(server, p.prompt)
	protocol.WaitForChild.Handle(server, p.wait)
	protocol.ReadChild.Handle(server, p.read)
	protocol.DiffChild.Handle(server, p.diff)
	protocol.MergeChild.Handle(server, p.merge)
	protocol.StopChild.Handle(server, p.stop)
}

// Serve answers the calls of a session's agent until ctx ends.
func (c *Children) Serve(ctx context.Context, s *registry.Session) {
	p := parent{c, s}
	p.finishPendingMerge(ctx)
	var server rpc.Server
	p.handle(&server)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Minute) {
		if err := p.serveConnection(ctx, &server); errors.Is(err, rpc.ErrUnknownMethod) || !background.Sleep(ctx, pause) {
			return
		}
	}
}

func (p parent) serveConnection(ctx context.Context, server *rpc.Server) error {
	conn, err := protocol.ServeAgent.Open(ctx, p.Manager.Agents.Worker(p.session.Record()), rpc.None{})
	if err != nil {
		return err
	}
	defer conn.Close()
	mux, err := rpc.Demultiplex(conn)
	if err != nil {
		return err
	}
	// Only the end of the connection cancels the handlers. So when the daemon stops,
	// the agent sees a lost connection and asks the next one, and does not see a failure.
	return server.Serve(context.WithoutCancel(ctx), limitCalls(mux))
}

// children returns the session's own, oldest first.
func (p parent) children() []record.Record {
	own := slices.DeleteFunc(p.Manager.Registry.OfProject(p.session.Record().Source.Key), func(r record.Record) bool { return r.Parent() != p.session.ID })
	slices.SortFunc(own, func(a, b record.Record) int { return a.Created.Compare(b.Created) })
	return own
}

// find gives the same error for another's session as for one that does not exist.
func (p parent) find(ref string) (*registry.Session, error) {
	id, err := registry.Match(ref, "`mj child list` shows the children of this session", func(yield func(id, title string) bool) {
		for _, r := range p.children() {
			if r.Title != ref {
				r.Title = strings.TrimSuffix(r.Title, plan.TitleSuffix(r.ID))
			}
			if !yield(r.ID, r.Title) {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return p.Manager.Registry.Find(id)
}

// findWithin is find for a call by which anything passes between the two sessions.
func (p parent) findWithin(ref string) (*registry.Session, error) {
	child, err := p.find(ref)
	if err != nil {
		return nil, err
	}
	r := child.Record()
	if r.Phase == record.Forking {
		return nil, r.NotRunning()
	}
	cfg, _, err := p.Manager.Fleet.LaunchConfig()
	if err != nil {
		return nil, err
	}
	return child, plan.CheckWithinParent(cfg, p.session.Record(), r)
}

func describe(s api.Session) protocol.Child {
	return protocol.Child{ID: s.ID, Title: s.Title, Profile: s.Profile, Status: s.Status(), Detail: s.Detail, Limit: s.Limit, Git: s.Git, Merged: s.Landed != nil}
}

func (p parent) list(context.Context, rpc.None) ([]protocol.Child, error) {
	all := []protocol.Child{}
	for _, r := range p.children() {
		all = append(all, describe(r.Public()))
	}
	return all, nil
}
