package agent

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/gateway"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Gateway returns the way to a session's gateway.
func (a *Agents) Gateway(r record.Record) rpc.Dialer {
	return a.Sites.Open(r.Site, r.Source.Key).Gateway()
}

// followGateway keeps a record in step with the session's gateway, if it has one, until ctx ends. A gateway that dies
// is restarted on its own machine. If that machine's supervisor was killed too, a new one is started from here.
func (a *Agents) followGateway(ctx context.Context, s *registry.Session) {
	const firstPause = 100 * time.Millisecond
	apply := func(status gateway.Status, ended bool) {
		s.ChangeInMemory(func(r *record.Record) {
			if ctx.Err() == nil { // otherwise another follower may have begun
				r.GatewayRequests, r.Hosts = status.Requests, gateway.MergeHosts(r.Hosts, status.Hosts...)
				r.GatewayEnded = ended
			}
		})
		storeOwnBranches(s, status)
	}
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, time.Minute) {
		for status, err := range gateway.Watch.Events(ctx, a.Gateway(s.Record()), rpc.None{}) {
			switch {
			case err == nil:
				pause = firstPause
			case errors.Is(err, gateway.ErrNeverStarted):
				return
			case errors.Is(err, gateway.ErrKilled):
				if err := a.restartGateway(ctx, s); err != nil && ctx.Err() == nil {
					log.Printf("session %s: %v", s.ID, err)
				}
			}
			apply(status, errors.Is(err, gateway.ErrEnded))
		}
		background.Sleep(ctx, pause)
	}
}

// storeOwnBranches keeps the session's branches for the gateway of its next container.
func storeOwnBranches(s *registry.Session, status gateway.Status) {
	if r := s.Record(); r.AddOwnBranches(status.Branches) {
		s.ChangeInMemory(func(r *record.Record) { r.AddOwnBranches(status.Branches) })
		s.Flush()
	}
}

// collectOwnBranches asks the gateway once more, since no follower may have heard of the agent's last push.
func (a *Agents) collectOwnBranches(ctx context.Context, s *registry.Session) {
	for status := range gateway.Watch.Events(ctx, a.Gateway(s.Record()), rpc.None{}) { // after a failure, a push only has to be approved
		storeOwnBranches(s, status)
		return
	}
}

func (a *Agents) restartGateway(ctx context.Context, s *registry.Session) error {
	r := s.Record()
	p, err := a.Planner.Relaunch(ctx, r, api.Caller{})
	if err != nil {
		return fmt.Errorf("read the settings for a new gateway: %w", err)
	}
	return a.Sites.Open(r.Site, r.Source.Key).StartGateway(ctx, p.Contents)
}

// AllowOwnBranches tells a session's gateway, if it has one, which branches are the session's.
func (a *Agents) AllowOwnBranches(ctx context.Context, r record.Record) error {
	byCheckout := map[string]string{}
	for i, dir := range r.Site.Checkouts {
		if i < len(r.Source.Repos) {
			byCheckout[dir] = r.Source.Repos[i].Branch
		}
	}
	_, err := gateway.OwnBranches.Call(ctx, a.Gateway(r), byCheckout)
	if err == nil && len(r.OwnBranches) > 0 {
		_, err = gateway.AddBranches.Call(ctx, a.Gateway(r), r.OwnBranches)
	}
	if !errors.Is(err, gateway.ErrNeverStarted) {
		return err
	}
	return nil
}
