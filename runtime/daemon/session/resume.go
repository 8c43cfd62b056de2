package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
)

// Resume serves [api.Resume].
func (m *Manager) Resume(ctx context.Context, req api.ResumeRequest) (api.Outcome, error) {
	return m.Operate(ctx, req.Session, "resume", func(ctx context.Context, op *Operation) error {
		switch r := op.Record(); {
		case r.Activity == api.Unreachable:
			return fmt.Errorf("%s may still be running on %s, which is unreachable: wait for it, or start from its last checkpoint with `mj fork %s --target TARGET`", r.Title, r.Machine, r.ID)
		case r.Phase == record.Interrupted && !changesSettings(req):
			if _, err := op.Fleet.Target(ctx, r.Target); err != nil {
				return err
			}
			return op.restart(ctx, req.Caller, req.Consent)
		case r.Site.Exists() && r.Phase != record.Interrupted:
			return fmt.Errorf("%s is %s: `mj open` shows it, and `mj move` takes it elsewhere", r.Title, r.Phase.State())
		case r.Phase == record.Stopped: // its user stopped it, so it does not go on by itself
			op.Session.ChangeInMemory(func(r *record.Record) { r.Usage.EndLimit() })
		}
		return op.relocate(ctx, req)
	})
}

func changesSettings(req api.ResumeRequest) bool {
	return req.Target != "" || req.Profile != "" || req.Mounts != nil || req.Size != api.Size{}
}

// Move serves [api.Move].
func (m *Manager) Move(ctx context.Context, req api.ResumeRequest) (api.Outcome, error) {
	if !changesSettings(req) {
		return api.Outcome{}, errors.New("say what is to change, with --target, --profile, --mount, --cpus or --memory")
	}
	return m.Operate(ctx, req.Session, "move", func(ctx context.Context, op *Operation) error { return op.relocate(ctx, req) })
}

// Configure serves [api.Configure]: it sets the size and attachments of the session's next container.
func (m *Manager) Configure(ctx context.Context, req api.ResumeRequest) (api.Outcome, error) {
	return m.Operate(ctx, req.Session, "change of settings", func(ctx context.Context, op *Operation) error {
		p, err := op.Planner.Resume(ctx, op.Record(), api.ResumeRequest{Size: req.Size, Mounts: req.Mounts})
		if err != nil {
			return err
		}
		op.report(p)
		return op.Session.ChangeOnDisk(func(r *record.Record) { r.Size, r.Mounts = p.Draft.Size, p.Draft.Mounts })
	})
}

// approve meets the questions that the plan for a new site raises.
func (op *Operation) approve(ctx context.Context, p *plan.Plan, consent api.Consent) error {
	if err := op.Planner.Approve(p, consent); err != nil {
		return err
	}
	if err := op.Agents.ApproveChanges(ctx, p, op.Record()); err != nil {
		return err
	}
	// The restore asks this in any case, but only after much has been done.
	if r := op.Record(); r.Site.Exists() && !r.Site.IsLocalBare() && !p.Traits().Sandboxed && !r.Site.SameAs(p.Site()) && r.Activity != api.Unreachable {
		if err := p.ApproveUntrustedFiles(ctx, op.Agents.Worker(r), r.Cwd); errors.Is(err, api.ErrConfirm) {
			return err
		}
	}
	op.report(p)
	return nil
}

// relocate stops the session if it has a site, and starts it as req says. All that can
// be checked of the destination is checked before the agent is disturbed.
func (op *Operation) relocate(ctx context.Context, req api.ResumeRequest) error {
	r := op.Record()
	p, err := op.Planner.Resume(ctx, r, req)
	if err == nil {
		err = op.approve(ctx, p, req.Consent)
	}
	if err == nil {
		err = checkNoOrphanAt(ctx, op, p.Site())
	}
	if err != nil {
		return err
	}
	leavesDirect := p.Draft.Isolated && !r.Isolated
	if r.Site.Exists() {
		op.siteOptions.AtMost = req.Size // an interrupted session may no longer fit at its old size
		// Two machines may share the directory of a bare site, but never a container's disk.
		isApart := r.Site.Traits().OwnDisk && op.Fleet.Hardware(r.Site.Machine) != op.Fleet.Hardware(p.Target.Machine)
		if _, err = op.environment(p.Site()).Download(ctx, false); err == nil {
			err = op.Stop(ctx, StopOptions{direct: leavesDirect, keepOutputs: r.Site.SameAs(p.Site()), keepSite: isApart})
		}
		if err == nil && isApart { // the archive is verified, so the old site can go while the new one is made
			var removal sync.WaitGroup
			defer removal.Wait()
			removal.Go(func() { op.removeLeftoversOrSaySo(ctx, r.Site.Machine) })
		}
	} else if err = op.verifyArchive(ctx, req.Consent); err == nil && leavesDirect && r.Archive != nil {
		err = op.archiveDirectCheckout(ctx)
	}
	if err != nil {
		return err
	}
	p.Draft.TakeWork(op.Record())
	if p.Draft.Archive == nil {
		if err := op.Planner.StartOver(ctx, p); err != nil {
			return err
		}
		return starter{op, p}.provision(ctx, record.Provision, starter.clone)
	}
	if err = (starter{op, p}).provision(ctx, record.Provision, starter.restore); err != nil && r.Site.Exists() && !op.Record().Site.Exists() {
		return fmt.Errorf("%w; it is stopped, and `mj resume %s` brings it back on %s", err, r.ID, r.Target)
	}
	return err
}

// checkNoOrphanAt refuses a site that the session had before the store lost track of it,
// since making that anew would overwrite its files.
func checkNoOrphanAt(ctx context.Context, op *Operation, at site.Site) error {
	r := op.Record()
	if op.Sites.Includes(r.Sites(), at) {
		return nil
	}
	label, err := op.environment(at).ReadLabel(ctx)
	if err == nil && len(label) > 0 {
		return fmt.Errorf("%s is still on %s, perhaps with newer work than its archive: `mj recover %s` adopts that", r.Title, at.Target, r.ID)
	} else if err != nil {
		return fmt.Errorf("check whether %s is still on %s: %w", r.Title, at.Target, err)
	}
	return nil
}
