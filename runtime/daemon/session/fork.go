package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/agent"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

// Fork serves [api.Fork]. It holds the origin's lock only until that is archived.
func (m *Manager) Fork(ctx context.Context, req api.ResumeRequest) (api.Outcome, error) {
	title, err := record.CleanTitle(req.Title)
	if err != nil {
		return api.Outcome{}, err
	}
	var p *plan.Plan
	origin, err := m.Operate(ctx, req.Session, "fork", func(ctx context.Context, op *Operation) (err error) {
		if p, err = op.Planner.Fork(ctx, op.Record(), req); err != nil {
			return err
		}
		if err = op.approve(ctx, p, req.Consent); err == nil {
			err = archiveForFork(ctx, op, p)
		}
		p.Draft.TakeWork(op.Record())
		return err
	})
	if err != nil {
		return api.Outcome{}, err
	}
	changes, err := m.Agents.Changes.Load(origin.Session.ID)
	if err != nil {
		return api.Outcome{}, err
	}
	s := m.Registry.Get(p.Draft.ID)
	p.Draft.Source.BranchGiven = false
	if title != "" {
		p.Draft.Task = ""
	}
	p.Draft.Title, p.ForkOf, p.Draft.Archive = s.ClaimTitle(cmp.Or(title, origin.Session.Title)), p.Draft.Archive, nil
	return m.OperateOn(ctx, s, "start", func(ctx context.Context, op *Operation) error {
		op.notices, op.warnings = origin.Notices, origin.Warnings
		return starter{op, p}.provisionCopy(ctx, changes, starter.restoreOnOwnBranch)
	})
}

// provisionCopy starts a fork or a child with some changed settings, and leaves nothing of it if that fails.
func (s starter) provisionCopy(ctx context.Context, changes agent.Changes, fill filler) error {
	err := s.op.Agents.Changes.Save(s.op.Session.ID, changes)
	if err == nil {
		err = s.provision(ctx, record.Fork, fill)
	}
	if err != nil && !s.op.Record().Site.Exists() {
		return errors.Join(err, s.op.discardFork(ctx))
	}
	return err
}

// restoreOnOwnBranch is the filler of a fork.
func (s starter) restoreOnOwnBranch(ctx context.Context, ready func() error) (err error) {
	if err := s.restore(ctx, ready); err != nil {
		return err
	}
	r := s.op.Record()
	w := s.op.Checkouts.Own(r, r.Site)
	for i, c := range w.Checkouts {
		req := protocol.SwitchBranchRequest{Dir: c.Dir, Name: s.plan.Contents.Branch.Name, Session: r.ID}
		if w.Checkouts[i].Branch, err = protocol.SwitchBranch.Call(ctx, w.Dial, req); err != nil {
			return err
		}
	}
	return s.setBases(w.Checkouts)
}

// archiveForFork sees that the origin's archive is as new as can be had.
func archiveForFork(ctx context.Context, op *Operation, p *plan.Plan) error {
	r := op.Record()
	if r.Site.Exists() {
		op.siteOptions.MayGiveUp = r.Archive != nil
		// A session also reads unreachable for a moment when only its worker has died.
		if err := op.checkpoint(ctx, p.Draft.Isolated); !op.environment(r.Site).IsAway(ctx, err) || r.Archive == nil || !r.Isolated {
			return err
		}
		op.noticef("%s is unreachable, so this starts from its checkpoint of %s", r.Target, r.Archive.Created.Local().Format(time.DateTime))
	} else if r.Archive == nil {
		return r.NotRunning()
	}
	if err := op.verifyArchive(ctx, p.Consent); err != nil || p.Draft.Isolated == r.Isolated {
		return err
	}
	return op.archiveDirectCheckout(ctx)
}

// discardFork leaves nothing in the trash of a fork that never ran, since all that it has is its origin's.
func (op *Operation) discardFork(ctx context.Context) error {
	if err := op.Archives.Erase(op.Session.ID); err != nil {
		return fmt.Errorf("delete the archives of the fork that did not start: %w", err)
	}
	return op.Discard(ctx)
}
