package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Restart serves [api.Restart].
func (m *Manager) Restart(ctx context.Context, req api.RestartRequest) (api.Outcome, error) {
	return m.Operate(ctx, req.Session, "restart", func(ctx context.Context, op *Operation) error {
		switch r := op.Record(); {
		case r.Phase == record.Failed:
			return op.relocate(ctx, api.ResumeRequest{Caller: req.Caller, Consent: req.Consent})
		case r.Phase.State() != api.Running:
			return r.NotRunning()
		case req.Upgrade && r.Site.Traits().Sandboxed:
			return upgrade(ctx, op, req)
		}
		return op.restart(ctx, req.Caller, req.Consent)
	})
}

// upgrade is a move to a new container of the same target.
func upgrade(ctx context.Context, op *Operation, req api.RestartRequest) error {
	r := op.Record()
	if err := req.Ask("%s gets a new container, from the refreshed image. Its workspace and conversation are kept. "+
		"All else that it wrote is lost: installed packages, its home directory, and changes to attachments.", r.Title); err != nil {
		return err
	}
	p, err := op.Planner.Resume(ctx, r, api.ResumeRequest{})
	if err != nil {
		return err
	}
	if _, err := op.environment(p.Site()).Download(ctx, true); err != nil {
		return err
	}
	op.siteOptions.Refresh = true
	return op.relocate(ctx, api.ResumeRequest{Caller: req.Caller, Consent: req.Consent})
}

// restart gives the session a new worker, of this build, and a new agent, on the files that it has.
func (op *Operation) restart(ctx context.Context, caller api.Caller, consent api.Consent) error {
	r := op.Record()
	p, err := op.Planner.Relaunch(ctx, r, caller)
	if err == nil {
		err = op.Planner.Approve(p, consent)
	}
	if err == nil && r.Phase == record.Interrupted && r.Site.Traits().Sized { // its room was free for others meanwhile
		err = op.Planner.Room.Check(ctx, p, r.Site.Spec.Size)
	}
	isNewWorker := r.Phase == record.Interrupted
	if err == nil && isNewWorker { // a start that failed may have left one
		err = op.environment(r.Site).Halt(ctx)
	}
	if err == nil {
		err = op.EnsureWorker(ctx)
	}
	if err != nil {
		return err
	}
	op.report(p)
	if checkoutIsLost(ctx, op.Checkouts.Own(r, r.Site), r.Activity != api.Exited) {
		return op.relocate(ctx, api.ResumeRequest{Caller: caller, Consent: consent}) // from its last archive
	}
	ctx = op.detachedContext(ctx) // the caller may be the agent that is about to end
	op.Agents.Unfollow(op.Session)
	op.Session.ChangeInMemory(func(r *record.Record) { r.Apply(record.Launch, "") })
	if err := (starter{op, p}).replaceWorker(ctx, isNewWorker); err != nil {
		switch {
		case op.Record().Phase != record.Launching:
		case fleet.IsConnectionError(err): // the old agent may still run, which only its worker can tell
			op.Session.ChangeInMemory(func(r *record.Record) {
				r.Apply(record.Connect, err.Error())
				r.Activity = api.Unreachable
			})
			op.Agents.Follow(op.Session)
		default:
			op.markInterrupted(err.Error())
		}
		return err
	}
	op.openWindow(ctx, caller)
	return nil
}

// checkoutIsLost gives a worker that may hang little time, since a restart is the cure for that.
func checkoutIsLost(ctx context.Context, w workspace.Workspace, mayHang bool) bool {
	if mayHang {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
	}
	return errors.Is(w.Preflight(ctx, nil), protocol.ErrCheckoutMissing)
}

// replaceWorker does not insist that the old worker answers. The new one ends whatever the old one leaves running.
// A worker that is new and answers is kept.
func (s starter) replaceWorker(ctx context.Context, isNew bool) error {
	r := s.op.Record()
	noAnswer := s.op.EndAgent(ctx, 0)
	if errors.Is(noAnswer, machine.ErrUnreachable) {
		return noAnswer
	} else if noAnswer == nil && r.Site.IsLocalBare() {
		// The shell that started the session may have exported keys that this caller lacks.
		earlier, _ := protocol.CallerEnv.Call(ctx, s.op.Agents.Worker(r), rpc.None{})
		s.plan.Caller.Env = append(earlier, s.plan.Caller.Env...)
	}
	if !isNew || noAnswer != nil {
		rpc.Progress(ctx, "replacing the worker")
		if err := s.op.environment(r.Site).Halt(ctx); err != nil {
			return fmt.Errorf("end the worker: %w", err)
		}
		if _, err := s.op.startWorker(ctx, r.Site, s.op.siteOptions); err != nil {
			return err
		}
	}
	if noAnswer != nil {
		s.op.Notice(s.op.Agents.RescueProfile(ctx, r)...)
		s.op.saveSettings(ctx)
	}
	if err := s.op.restoreLostConversation(ctx); err != nil {
		return err
	}
	if r.Site.IsLocalBare() { // its agent is told which pane it is in
		s.op.openWindow(ctx, api.Caller{Socket: s.plan.Caller.Socket, Pane: s.plan.Caller.Pane, Session: s.plan.Caller.Session})
	}
	return s.relaunch(ctx)
}

// restoreLostConversation brings back the archived conversation if the worker has none,
// as when its container was removed and its workspace was not.
func (op *Operation) restoreLostConversation(ctx context.Context) error {
	r := op.Record()
	if r.Archive == nil || r.Conversation == "" {
		return nil
	}
	if have, err := op.conversation(ctx); err != nil || len(have.Paths) > 0 {
		return err
	}
	w := op.Checkouts.Own(r, r.Site)
	w.Checkouts, w.ParentDir, w.Conversation.Dir = nil, "", profile.NewHome(r.Site.StateDir).RestoreDir()
	_, err := w.Restore(ctx, *r.Archive, workspace.RestoreOptions{Meta: r.ArchiveMeta()})
	return err
}

// relaunch starts an agent in the worker that the session has.
func (s starter) relaunch(ctx context.Context) error {
	agentEnv, err := s.op.environment(s.op.Record().Site).Equip(ctx, s.plan.Contents)
	if err != nil {
		return err
	}
	launch, err := s.stage(ctx, agentEnv)
	if err != nil {
		return err
	}
	return s.launch(ctx, launch)
}
