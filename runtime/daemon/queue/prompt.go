package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// agentPause is the wait before an idle agent that refused a prompt is asked again, since nothing
// signals that a draft has been cleared. A change of the agent's status ends it early.
const agentPause = 10 * time.Second

func agentRefused(cause error) error {
	return &notNow{cause: cause, wait: func(ctx context.Context) { background.Sleep(ctx, agentPause) }}
}

func (d Daemon) sendPrompt(ctx context.Context, it item, inDoubt bool) error {
	if inDoubt {
		return d.sendAgain(ctx, it)
	}
	s, _, err := d.Agents.Find(it.Prompt.Session)
	if err != nil {
		return agentRefused(err)
	}
	if r := s.Record(); r.Activity == api.Unknown { // a new daemon may not have heard from its worker yet
		if status, err := d.Agents.ReadStatus(ctx, r); err != nil {
			return agentRefused(err)
		} else if status.IsInTurn() {
			return agentRefused(errors.New(agentIsWorking))
		}
	}
	if s.Record().Launches != it.Attempt.Launches { // the stored attempt must name the agent that gets the prompt
		return &notNow{cause: errors.New("its agent was restarted")}
	}
	switch _, err = d.Terminals.Send(ctx, *it.Prompt); {
	case errors.Is(err, rpc.ErrLost):
		return d.sendAgain(ctx, it)
	case isRefusal(err), errors.Is(err, protocol.ErrNoAgent),
		errors.Is(err, machine.ErrUnreachable), errors.Is(err, engine.ErrNotRunning), errors.Is(err, engine.ErrGone):
		return agentRefused(err)
	}
	return err
}

func isRefusal(err error) bool {
	return errors.Is(err, protocol.ErrDialog) || errors.Is(err, protocol.ErrDraft)
}

var errAgentGone = errors.New("the agent is gone")

// sendAgain repeats a prompt that may have arrived. Only the worker that got the first try can tell.
func (d Daemon) sendAgain(ctx context.Context, it item) error {
	s, err := d.Registry.Find(it.Prompt.Session)
	if err != nil {
		return errNoSession
	}
	var sent protocol.Sent
	err = d.untilAnswered(ctx, s, func(r record.Record) (err error) {
		if r.Launches != it.Attempt.Launches {
			return errAgentGone
		}
		req := protocol.SendRequest{Text: it.Prompt.Text, RequestID: it.Prompt.RequestID, Files: it.Prompt.Files}
		sent, err = protocol.SendOnce.Call(ctx, d.Agents.Worker(r), req)
		return err
	})
	switch {
	case isRefusal(err):
		return agentRefused(err)
	case err != nil:
		return fmt.Errorf("it was cut short, and may have arrived: look at `mj capture %s` before a retry (%w)", s.ID, err)
	case !sent.Repeated:
		s.ChangeInMemory(func(r *record.Record) {
			if r.Turns == it.Attempt.Turns && r.Activity != api.Working {
				r.Prompted = time.Now()
			}
		})
	}
	return nil
}

// untilAnswered repeats a call of a session's worker for as long as that is out of reach.
func (d Daemon) untilAnswered(ctx context.Context, s *registry.Session, call func(record.Record) error) error {
	for ctx.Err() == nil {
		r := s.Record()
		if r.Phase.State() != api.Running {
			return errAgentGone
		}
		if err := call(r); !fleet.IsConnectionError(err) {
			return err
		}
		d.Fleet.WaitToRetry(ctx, r.Site.Machine)
	}
	return context.Cause(ctx)
}
