package session

import (
	"context"
	"errors"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
)

// TakeOver goes on from where the last daemon stopped. It waits a moment for the workers
// on this machine, so that the first answers that we give are true.
func (m *Manager) TakeOver(ctx context.Context, stored []record.Record) {
	var local []<-chan struct{}
	for _, r := range stored {
		s := m.Registry.Get(r.ID)
		mayHaveAgent := r.Phase.Next(record.Connect) != record.Invalid
		if mayHaveAgent {
			r.Phase = r.Phase.Next(record.Connect)
			if !r.Site.IsLocalBare() {
				r.Activity = api.Unknown
			}
		}
		s.ChangeInMemory(func(now *record.Record) { *now = r })
		if mayHaveAgent {
			if answered := m.Agents.Follow(s); r.Site.Machine == api.LocalMachine {
				local = append(local, answered)
			}
		}
		m.Windows.CheckWindow(s)
		m.Reconcile(s)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, answered := range local {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
}

// AfterStatus does what a new status of a session's worker calls for.
func (m *Manager) AfterStatus(s *registry.Session, before record.Record) {
	m.Reconcile(s)
	if now := s.Record(); now.Turns > before.Turns || before.Activity == api.Working && now.Activity != api.Working {
		m.Checkouts.CountSoon(s)
	}
}

// unfinishedOn returns the machine on which a record asks for something to be done, or "".
func unfinishedOn(r record.Record) (machine string) {
	switch {
	case r.Phase == record.Stopping, r.Phase.IsProvisioning(), r.NeedsCheckpoint():
		return r.Site.Machine
	case len(r.Leftovers) > 0:
		return r.Leftovers[0].Machine
	}
	return ""
}

// Reconcile finishes or undoes whatever the session's record says is unfinished. It does
// that in the background, however long the machine is away.
func (m *Manager) Reconcile(s *registry.Session) {
	machine := m.claimUnfinished(s, false)
	if machine == "" {
		return
	}
	m.Tasks.Go(func(ctx context.Context) {
		for pause := time.Second; machine != ""; machine = m.claimUnfinished(s, true) {
			if s.Record().NeedsCheckpoint() {
				m.delayCheckpoint(ctx, s)
			}
			switch err := m.inBackground(ctx, s, "clean-up", (*Operation).finishUnfinished); {
			case fleet.IsConnectionError(err):
				m.Fleet.WaitToRetry(ctx, machine)
			case err != nil && !errors.Is(err, context.Canceled):
				background.Sleep(ctx, pause)
				pause = min(2*pause, 10*time.Minute)
			}
		}
	})
}

// delayCheckpoint lets a person who is quick to answer go first. The checkpoint of a turn's end can't wait.
func (m *Manager) delayCheckpoint(ctx context.Context, s *registry.Session) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	s.WaitUntil(ctx, record.Record.CanCheckpointStep)
}

// claimUnfinished returns the machine of a session's unfinished work, unless another
// goroutine is seeing to that. holding says whether the caller is that goroutine.
func (m *Manager) claimUnfinished(s *registry.Session, holding bool) (machine string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reconciling[s] != holding {
		return ""
	}
	if machine = unfinishedOn(s.Record()); machine == "" || m.Registry.Draining() || m.Tasks.Context().Err() != nil {
		delete(m.reconciling, s)
		return ""
	}
	m.reconciling[s] = true
	return machine
}

func (op *Operation) finishUnfinished(ctx context.Context) error {
	switch r := op.Record(); {
	case r.Phase == record.Stopping:
		return op.Stop(ctx, StopOptions{leave: r.Leave, keepOutputs: true})
	case r.Phase.IsProvisioning():
		if op.undoStart(ctx, "the daemon ended while it was starting"); r.Phase == record.Forking {
			return op.discardFork(ctx)
		}
	case r.NeedsCheckpoint():
		if err := op.checkpoint(ctx, false); err != nil {
			if ctx.Err() == nil && !fleet.IsConnectionError(err) {
				op.Session.ChangeInMemory(func(r *record.Record) { r.Unarchived = "The last checkpoint failed: " + err.Error() })
				op.Session.Flush()
			}
			return errors.Join(err, op.removeLeftovers(ctx, ""))
		}
	}
	return op.removeLeftovers(ctx, "")
}
