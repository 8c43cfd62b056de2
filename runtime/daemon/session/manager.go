// Package session runs the operations that change where a session is: start, stop,
// resume, fork and destroy. It also finishes or undoes those that an earlier daemon
// began. docs/durability.md gives the invariants.
package session

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/agent"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/preferences"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/prepared"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/presence"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// ErrCutShort means that an operation lost its connection to a host or a worker.
const ErrCutShort rpc.Code = "cut short"

// Services are what operations act through.
type Services struct {
	Registry    *registry.Registry
	Planner     *plan.Planner
	Sites       *site.Sites
	Agents      *agent.Agents
	Checkouts   *checkouts.Checkouts
	Windows     *presence.Tracker
	Fleet       *fleet.Fleet
	Preferences *preferences.Preferences
	Outputs     *prepared.Outputs
	Archives    archive.Store
	Tasks       *background.Group
}

// A Manager runs operations, one at a time for each session.
type Manager struct {
	Services

	mu          sync.Mutex // taken before the registry's lock
	reconciling map[*registry.Session]bool
}

// NewManager returns a manager that has taken over no session yet.
func NewManager(services Services) *Manager {
	return &Manager{Services: services, reconciling: map[*registry.Session]bool{}}
}

// An Operation holds a session's lock, and collects what to tell the user.
type Operation struct {
	*Services
	Session *registry.Session

	verified    archive.Ref           // the last archive whose every payload it has checked
	siteOptions site.ProvisionOptions // for each site that it provisions

	mu                sync.Mutex
	notices, warnings []string
	changedSettings   []string
}

// Operate runs a person's operation on the listed session that ref names.
func (m *Manager) Operate(ctx context.Context, ref, doing string, run func(context.Context, *Operation) error) (api.Outcome, error) {
	s, err := m.Registry.Find(ref)
	if err != nil {
		return api.Outcome{}, err
	}
	return m.OperateOn(ctx, s, doing, func(ctx context.Context, op *Operation) error {
		if !op.Record().Phase.Listed() {
			return api.ErrNoSession.Errorf("%s was destroyed meanwhile", ref)
		}
		m.Checkouts.FollowMoves(ctx, s)
		return run(ctx, op)
	})
}

// OperateOn is Operate for a session that need not be listed.
func (m *Manager) OperateOn(ctx context.Context, s *registry.Session, doing string, run func(context.Context, *Operation) error) (api.Outcome, error) {
	unlock, err := s.Lock(ctx, doing, nil)
	if err != nil {
		return api.Outcome{}, err
	}
	defer m.Reconcile(s)
	defer unlock()
	op := &Operation{Services: &m.Services, Session: s}
	err = run(op.withProgressInDetail(ctx), op)
	if !op.Record().Site.Exists() {
		m.Windows.CloseWindow(s)
	}
	if errors.Is(err, rpc.ErrLost) { // which to the caller would mean this daemon
		err = ErrCutShort.Errorf("the %s was cut short: %v", doing, err)
	}
	return api.Outcome{Session: s.Public(), Notices: slices.Compact(op.notices), Warnings: op.warnings, ChangedSettings: op.changedSettings}, err
}

// inBackground runs work that nobody is waiting for. It is cancelled for the sake of
// any operation that somebody is waiting for.
func (m *Manager) inBackground(ctx context.Context, s *registry.Session, doing string, run func(*Operation, context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unlock, err := s.Lock(ctx, doing, cancel)
	if err != nil {
		return err
	}
	defer unlock()
	if err = run(&Operation{Services: &m.Services, Session: s}, ctx); err != nil && ctx.Err() == nil && !fleet.IsConnectionError(err) {
		log.Printf("session %s: %s: %v", s.ID, doing, err)
	}
	return err
}

// Record returns the session's record as it is now.
func (op *Operation) Record() record.Record { return op.Session.Record() }

// Notice adds lines to what the user is told.
func (op *Operation) Notice(notices ...string) {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.notices = append(op.notices, notices...)
}

func (op *Operation) noticef(format string, args ...any) { op.Notice(fmt.Sprintf(format, args...)) }

// report passes on what a plan has to say.
func (op *Operation) report(p *plan.Plan) {
	op.Notice(p.Notices...)
	op.warnings = append(op.warnings, p.Warnings...)
}

func (op *Operation) environment(at site.Site) site.Environment {
	return op.Sites.Open(at, op.Record().Source.Key)
}

// withProgressInDetail makes each step also the Detail of a session that is starting or stopping.
func (op *Operation) withProgressInDetail(ctx context.Context) context.Context {
	return rpc.WithProgress(ctx, func(line string) {
		rpc.Progress(ctx, line)
		op.Session.ChangeInMemory(func(r *record.Record) {
			if state := r.Phase.State(); state == api.Starting || state == api.Stopping {
				r.Detail = line
			}
		})
	})
}

// detachedContext is for steps that must be finished even if the caller has left, such as an undo.
func (op *Operation) detachedContext(ctx context.Context) context.Context {
	return rpc.WithProgress(op.Tasks.Context(), func(line string) { rpc.Progress(ctx, line) })
}

// markInterrupted records that the session has its files but no agent.
func (op *Operation) markInterrupted(why string) {
	op.Session.ChangeInMemory(func(r *record.Record) { r.Apply(record.Interrupt, why) })
	op.Session.Flush()
}
