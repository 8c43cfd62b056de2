package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// StopOptions are the choices of a stop.
type StopOptions struct {
	leave  []string // globs of ignored files not to archive
	spare  int      // a pid in the session to leave alive
	direct bool     // archive a checkout that is used directly, too

	keepOutputs bool // it may resume on this target, so keep what builds made
	keepSite    bool // the caller removes the leftovers
}

// Stop serves [api.Stop].
func (m *Manager) Stop(ctx context.Context, req api.StopRequest) (api.Outcome, error) {
	m.Registry.CancelWait(req.Session)
	return m.Operate(ctx, req.Session, "stop", func(ctx context.Context, op *Operation) error {
		if !op.Record().Site.Exists() {
			return nil
		}
		defer m.Checkouts.CountSoon(op.Session)
		return op.Stop(ctx, StopOptions{leave: req.Leave, spare: req.From, keepOutputs: true})
	})
}

// Stop takes a session from its site to a verified archive. If any step before that
// fails, the files go back and the agent comes back.
func (op *Operation) Stop(ctx context.Context, options StopOptions) error {
	before := op.Record()
	if before.Phase.IsProvisioning() {
		op.undoStart(ctx, "it was stopped while it was starting")
		return nil
	}
	err := op.checkCanStop(ctx, options)
	if before.Phase == record.Running && (errors.Is(err, engine.ErrNotRunning) || errors.Is(err, engine.ErrGone)) { // its worker has only just died
		op.Agents.Unfollow(op.Session)
		if op.Record().Phase == record.Running {
			op.markInterrupted(err.Error())
		}
		return op.Stop(ctx, options)
	} else if err != nil {
		return op.undoStop(ctx, before, err)
	}
	op.Agents.Unfollow(op.Session)
	if err := op.Session.ChangeOnDisk(func(r *record.Record) {
		r.Apply(record.Stop, "")
		r.Leave = options.leave
	}); err != nil {
		if op.Record().Phase == record.Running {
			op.Agents.Follow(op.Session)
		}
		return op.undoStop(ctx, before, err)
	}
	if err := op.endAndArchive(ctx, options); err != nil {
		return op.undoStop(ctx, before, err)
	}
	if !options.keepSite {
		op.removeLeftoversOrSaySo(ctx, before.Site.Machine)
	}
	return nil
}

// checkCanStop meets the refusals of a stop while the agent runs undisturbed.
func (op *Operation) checkCanStop(ctx context.Context, options StopOptions) error {
	r := op.Record()
	if inside := op.Registry.Live(func(other *record.Record) bool {
		return other.ID != r.ID && !other.Site.Traits().OwnDisk && r.CloneHolds(other.Site.Machine, other.Cwd)
	}); len(inside) > 0 {
		return fmt.Errorf("session %s (%s) works inside this one's checkout, which a stop deletes: stop that one first", inside[0].Title, inside[0].ID)
	}
	if err := op.EnsureWorker(ctx); err != nil {
		return err
	}
	if !r.Site.IsLocalBare() { // nothing runs Git here on its files unasked, so they are counted there
		var counting sync.WaitGroup
		defer counting.Wait()
		counting.Go(func() { op.Checkouts.CountIn(ctx, op.Session, op.Checkouts.InUse(r)) })
	}
	if err := op.filesToArchive(options.direct).Preflight(ctx, options.leave); !errors.Is(err, protocol.ErrCheckoutMissing) || !r.Isolated {
		return err
	}
	return nil
}

// EndAgent ends the agent, but for the process with the pid spare. It then keeps what the agent
// leaves in its profile, and runs the functions in meanwhile at the same time.
func (op *Operation) EndAgent(ctx context.Context, spare int, meanwhile ...func() error) error {
	if !op.Record().Site.IsLocalBare() {
		spare = 0 // a pid of this machine means nothing there
	}
	if err := op.Agents.End(ctx, op.Session, spare); err != nil {
		return err
	}
	var calls errgroup.Group
	for _, call := range meanwhile {
		calls.Go(call)
	}
	calls.Go(func() error {
		op.Notice(op.Agents.Collect(ctx, op.Session)...)
		return nil
	})
	op.saveSettings(ctx)
	return calls.Wait()
}

// saveSettings keeps for the session's next agent the settings that were changed under the last.
func (op *Operation) saveSettings(ctx context.Context) {
	changed, err := op.Agents.EndRun(ctx, op.Record())
	if op.changedSettings = append(op.changedSettings, changed...); err != nil {
		op.noticef("the settings that were changed in the session were not all saved: %v", err)
	}
}

func (op *Operation) endAndArchive(ctx context.Context, options StopOptions) error {
	w := op.filesToArchive(options.direct)
	if err := op.EndAgent(ctx, options.spare, func() (err error) {
		w.Conversation, err = op.conversation(ctx)
		return err
	}); err != nil {
		return err
	}
	rpc.Progress(ctx, "archiving")
	r := op.Record()
	steps := beginStepCheckpoint(ctx, op)
	sealed, err := w.Seal(ctx, workspace.CaptureOptions{Meta: r.ArchiveMeta(), Leave: options.leave, Steps: steps.filesRead})
	if err != nil {
		return err
	}
	op.verified = sealed.Archive
	op.Notice(sealed.Notices...)
	for _, source := range r.Site.WritableAttachments() {
		op.noticef("what the agent wrote to the attachment of %s is not archived, and goes with the container", source)
	}
	err = op.Session.ChangeOnDisk(func(r *record.Record) {
		r.Archive, r.Leave, r.Unarchived, r.CheckpointDue = &sealed.Archive, nil, "", 0
		r.Steps = record.Steps{}
		if sealed.Missing && r.Site.Clone() != "" {
			r.Site.Checkouts = nil // if it turns up again, it is not ours to delete
		}
		if r.Isolated && r.Site.IsLocalBare() {
			r.Git = nil // until it is counted from the archive
		}
		r.Apply(record.Archive, "")
	})
	if err == nil && options.keepOutputs && !sealed.Missing {
		keepOutputs(ctx, op, r.Site, sealed.Rebuilt)
	}
	return err
}

// undoStop returns the cause, with what became of the session. One that is out of reach
// stays Stopping, and is stopped when its machine is back.
func (op *Operation) undoStop(ctx context.Context, before record.Record, cause error) error {
	r := op.Record()
	if r.Phase != record.Stopping {
		return cause
	}
	if before.Phase == record.Stopping && ctx.Err() != nil {
		return cause // the operation that cancelled this one will see to it
	}
	ctx = op.detachedContext(ctx)
	if err := op.EnsureWorker(ctx); fleet.IsConnectionError(err) || ctx.Err() != nil {
		return fmt.Errorf("%w; nothing was torn down, and the stop goes on when %s answers", cause, r.Machine)
	} else if err != nil {
		cause = errors.Join(cause, err)
	}
	cause = errors.New(cause.Error()) // the machine is in reach again, whatever kind of error that was
	op.markInterrupted("it could not be stopped: " + cause.Error())
	if before.Activity == api.Exited {
		return fmt.Errorf("%w; nothing was torn down", cause)
	}
	p, err := op.Planner.Relaunch(ctx, op.Record(), api.Caller{})
	if err == nil {
		p.Commands.Prepare, p.Commands.Setup = "", "" // the files are as the agent left them
		err = op.EndAgent(ctx, 0)
	}
	if err == nil {
		err = starter{op, p}.relaunch(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w; nothing was torn down, but the agent did not come back: %s", cause, err.Error())
	}
	return fmt.Errorf("%w; nothing was torn down, and the agent is back", cause)
}
