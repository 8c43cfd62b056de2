package session

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Checkpoint serves [api.Checkpoint].
func (m *Manager) Checkpoint(ctx context.Context, ref api.Ref) (api.Outcome, error) {
	return m.Operate(ctx, ref.Session, "checkpoint", func(ctx context.Context, op *Operation) error {
		if r := op.Record(); r.Phase.State() != api.Running {
			return r.NotRunning()
		}
		return op.checkpoint(ctx, false)
	})
}

// filesToArchive returns the session's own checkouts, or with direct also the user's that it works in.
func (op *Operation) filesToArchive(direct bool) workspace.Workspace {
	r := op.Record()
	if direct {
		return op.Checkouts.InUse(r)
	}
	return op.Checkouts.Own(r, r.Site)
}

// checkpoint archives a session that has a site.
func (op *Operation) checkpoint(ctx context.Context, direct bool) (err error) {
	if err := op.EnsureWorker(ctx); err != nil {
		return err
	}
	steps := beginStepCheckpoint(ctx, op)
	defer steps.finish(ctx)
	var saving sync.WaitGroup
	defer saving.Wait()
	saving.Go(func() { _, _ = op.Agents.SaveChanges(ctx, op.Record()) }) // the agent may be writing a file just now, and its end saves them again
	w := op.filesToArchive(direct)
	if w.Conversation, err = op.conversation(ctx); err != nil {
		return err
	}
	return op.capture(ctx, w, steps)
}

// archiveDirectCheckout adds to a stopped session's archive the checkout that it used
// directly, so that it can go on in a copy.
func (op *Operation) archiveDirectCheckout(ctx context.Context) error {
	return op.capture(ctx, op.filesToArchive(true), &stepCheckpoint{record: op.Record()})
}

func (op *Operation) capture(ctx context.Context, w workspace.Workspace, steps *stepCheckpoint) error {
	r := steps.record
	captured, err := w.Checkpoint(ctx, workspace.CaptureOptions{Meta: r.ArchiveMeta(), Steps: steps.filesRead})
	if err != nil {
		return err
	}
	op.Notice(captured.Notices...)
	gaps := strings.Join(captured.Gaps, ". ") // for the list, since nobody may be watching this
	if r.Archive != nil && r.Archive.Path == captured.Archive.Path && r.CheckpointDue == 0 && r.Unarchived == gaps && len(steps.ended) == 0 {
		return nil
	}
	return op.Session.ChangeOnDisk(func(now *record.Record) {
		now.Archive, now.Unarchived, now.CheckpointDue = &captured.Archive, gaps, now.CheckpointDue-r.CheckpointDue
		now.Steps.Remove(steps.ended)
	})
}

func (op *Operation) conversation(ctx context.Context) (workspace.Conversation, error) {
	r := op.Record()
	paths, err := protocol.Conversation.Call(ctx, op.Agents.Worker(r), rpc.None{})
	if err != nil {
		return workspace.Conversation{}, fmt.Errorf("find the agent's conversation: %w", err)
	}
	return workspace.Conversation{Dir: profile.NewHome(r.Site.StateDir).Dir(), Paths: paths}, nil
}

// EnsureWorker sees that the session has a worker and its files in place, whatever was cut short.
func (op *Operation) EnsureWorker(ctx context.Context) error {
	r := op.Record()
	if r.Phase == record.Running {
		return nil
	}
	if _, err := op.startWorker(ctx, r.Site, op.siteOptions); err != nil {
		return err
	}
	return op.Checkouts.Own(r, r.Site).PutBack(ctx)
}
