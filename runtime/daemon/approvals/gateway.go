package approvals

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/gateway"
	"github.com/tmux-mj/tmux-mj/state/hostname"
)

func isGatewayID(id string) bool { return strings.HasPrefix(id, gateway.Who+":") }

// requestsOf leaves out what a worker passes off as its gateway's.
func requestsOf(r *record.Record) []api.Approval {
	fromWorker := slices.DeleteFunc(slices.Clone(r.Approvals), func(a api.Approval) bool { return isGatewayID(a.ID) || a.Who == gateway.Who })
	return append(fromWorker, r.GatewayRequests...)
}

// answerGateway goes to the gateway itself, and never through the container.
func (in *Inbox) answerGateway(ctx context.Context, d api.Decision) (api.Approval, error) {
	open, d, err := in.resolve(d)
	if err != nil {
		return open, err
	}
	s, err := in.Registry.Find(d.Session)
	if err != nil {
		return open, err
	}
	// A lasting answer is stored first, so that it holds for the next gateway even if this one dies now.
	if host := hostname.Pattern(open.Text); open.Tool == gateway.HostTool {
		switch d.Choices[0] {
		case gateway.ChoiceSession:
			err = s.ChangeOnDisk(func(r *record.Record) { r.ApprovedHosts = append(slices.Clip(r.ApprovedHosts), host) })
		case api.ChoiceAlways:
			err = in.approveForProject(s, host)
		}
	}
	if err != nil {
		return open, err
	}
	return gateway.Decide.Call(ctx, in.Agents.Gateway(s.Record()), d)
}

// approveForProject adds a host to the project's entry in config.toml, and tells the gateways of its other sessions.
func (in *Inbox) approveForProject(s *registry.Session, host hostname.Pattern) error {
	src, fleet := s.Record().Source, in.Agents.Fleet
	cfg, _, err := fleet.LaunchConfig()
	if err == nil {
		err = cfg.ApproveHost(src.Bundle, src.Dir, host)
	}
	if err != nil {
		return fmt.Errorf("allow %s for the project: %w", host, err)
	}
	fleet.Reload()
	for _, other := range in.Registry.Live(func(r *record.Record) bool {
		return r.ID != s.ID && r.Site.HasAllowlist() && r.Source.Bundle == src.Bundle && r.Source.Dir == src.Dir
	}) {
		in.Agents.Tasks.Go(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			if _, err := gateway.Approve.Call(ctx, in.Agents.Gateway(other), host); err != nil {
				log.Printf("session %s will ask about %s itself: %v", other.ID, host, err)
			}
		})
	}
	return nil
}
