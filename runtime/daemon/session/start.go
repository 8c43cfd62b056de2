package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// New serves [api.New].
func (m *Manager) New(ctx context.Context, req api.NewRequest) (api.Outcome, error) {
	p, err := m.Planner.New(ctx, req)
	if err == nil {
		err = m.Planner.Approve(p, req.Consent)
	}
	if err != nil {
		return api.Outcome{}, err
	}
	if req.SaveSize && p.Traits().Sized {
		m.Preferences.RememberSize(m.Fleet.Hardware(p.Target.Machine), p.Size)
	}
	m.Outputs.TakeID(ctx, p)
	outcome, err := m.Start(ctx, p)
	if s, gone := m.Registry.Find(p.Draft.ID); err != nil && gone == nil && s.Public().State == api.Failed {
		err = fmt.Errorf("%w\nIt stays in the list as failed: `mj resume %s` tries again, and `mj destroy %[2]s` removes it", err, s.ID)
	}
	return outcome, err
}

// Start makes the new session of a plan. One that fails stays in the list, with the
// reason and its prompt, unless it was cancelled.
func (m *Manager) Start(ctx context.Context, p *plan.Plan) (api.Outcome, error) {
	s := m.Registry.Get(p.Draft.ID)
	if p.Draft.Title == "" {
		p.Draft.Title, p.Draft.Task = s.ClaimTitle(p.Draft.DefaultTitle()), p.Draft.DefaultTask()
	}
	return m.OperateOn(ctx, s, "start", func(ctx context.Context, op *Operation) error {
		op.report(p)
		err := starter{op, p}.provision(ctx, record.Provision, starter.clone)
		if err == nil {
			m.Preferences.RememberStart(p.Draft)
		} else if r := op.Record(); r.Phase == record.None || (ctx.Err() != nil || errors.Is(err, api.ErrConfirm)) && !r.Site.Exists() {
			return errors.Join(err, op.Discard(ctx))
		}
		return err
	})
}

// A starter carries out the plan of an operation: it makes the site, fills it, and starts the agent.
type starter struct {
	op   *Operation
	plan *plan.Plan
}

// A filler puts a session's files at its site. ready waits for the site's worker,
// and a filler that needs none may go ahead without it.
type filler func(s starter, ctx context.Context, ready func() error) error

// provision gives a session that has no site the one in its plan, and starts the agent
// there. If it fails before the agent can have run, it leaves the session as it found it.
func (s starter) provision(ctx context.Context, event record.Event, fill filler) error {
	if err := s.op.useCallersSSHAgent(ctx, s.plan.Caller); err != nil {
		return err
	}
	if err := s.recordSite(ctx, event); err != nil {
		return err
	}
	var window sync.WaitGroup
	window.Go(func() {
		if !s.plan.Headless {
			s.op.openWindow(ctx, api.Caller{Socket: s.plan.Caller.Socket, Pane: s.plan.Caller.Pane, Session: s.plan.Caller.Session})
		}
	})
	launch, err := s.build(ctx, fill)
	var neededResult string
	if window.Wait(); err == nil {
		neededResult = s.deliverOutputs(ctx, launch)
		err = s.launch(ctx, launch)
	}
	switch {
	case err == nil:
		if s.plan.Caller.Client != "" {
			s.op.openWindow(ctx, s.plan.Caller)
		}
		s.op.Outputs.MakeAhead(s.op.Session, s.plan, neededResult)
	case s.op.Record().Phase.IsProvisioning():
		if ctx.Err() != nil {
			err = errors.New("it was cancelled")
		}
		s.op.undoStart(ctx, err.Error())
	}
	return err
}

// recordSite stores that the site in a plan is about to be made.
func (s starter) recordSite(ctx context.Context, event record.Event) error {
	if err := s.op.removeLeftovers(ctx, s.plan.Target.Machine); err != nil {
		return err
	}
	if s.plan.Draft.Isolated && s.plan.Draft.Archive == nil {
		if !s.plan.Draft.Source.BranchGiven {
			s.op.Session.ClaimBranch(&s.plan.Draft, s.plan.UserBranches)
		}
		s.plan.Contents.Branch = protocol.Branch{Name: s.plan.Draft.Source.Repos[0].Branch, Exact: s.plan.Draft.Source.BranchGiven}
	}
	var previous *record.Record
	if r := s.op.Record(); r.Phase != record.None {
		if err := s.checkClonePathsFree(ctx, r); err != nil {
			return err
		}
		r.Leftovers = nil
		previous = &r
	}
	return s.op.Session.ChangeOnDisk(func(r *record.Record) {
		r.TakeSettings(s.plan.Draft)
		r.Apply(event, "")
		r.SetSite(s.plan.Site())
		r.Previous = previous
	})
}

// checkClonePathsFree refuses to go on if there are files where the session's clone
// will be or last was, since they may be newer than its archive.
func (s starter) checkClonePathsFree(ctx context.Context, r record.Record) error {
	at := s.plan.Site()
	if at.Clone() == "" {
		return nil
	}
	if last := r.LastClone(); last != "" && r.Machine == at.Machine {
		at.Checkouts = append(at.Checkouts, last)
	}
	return s.op.environment(at).Files().CheckVacant(ctx)
}

// openWindow only tells of a failure, since a session runs well enough without a window.
func (op *Operation) openWindow(ctx context.Context, caller api.Caller) {
	if err := op.Windows.OpenWindow(op.detachedContext(ctx), op.Session, caller); err != nil {
		op.noticef("it has no window (%v): `mj open %s` tries again", err, op.Session.ID)
	}
}

// build makes the environment, the files and the staged profile, side by side.
func (s starter) build(ctx context.Context, fill filler) (launch protocol.LaunchRequest, err error) {
	if engine.Kind(s.plan.Target.Kind).Traits().HardMemory { // a launch beside ours may have taken the room
		if err := s.op.Planner.Room.Check(ctx, s.plan, s.plan.Draft.Size); err != nil {
			return launch, err
		}
	}
	steps, ctx := errgroup.WithContext(ctx)
	var agentEnv []string
	ready := sync.OnceValue(func() (err error) {
		agentEnv, err = s.readySite(ctx)
		return err
	})
	steps.Go(func() error { return fill(s, ctx, ready) })
	steps.Go(func() (err error) {
		if err = ready(); err == nil {
			launch, err = s.stage(ctx, agentEnv)
		}
		return err
	})
	err = steps.Wait()
	return launch, err
}

// readySite makes the environment with its worker, and returns the agent's variables.
func (s starter) readySite(ctx context.Context) (agentEnv []string, err error) {
	at, err := s.op.environment(s.op.Record().Site).Download(ctx, false)
	if err == nil {
		options := s.op.siteOptions
		options.OwnClone, options.FailIfFull, options.For = s.plan.OwnClone, s.plan.FailIfFull, &s.plan.Contents
		at, err = s.op.startWorker(ctx, at, options)
	}
	if err != nil {
		return nil, err
	}
	s.op.Session.ChangeInMemory(func(r *record.Record) { r.SetSite(at) })
	return s.op.environment(at).Equip(ctx, s.plan.Contents)
}

// startWorker sees that a worker runs at a site, and returns the site with its details.
func (op *Operation) startWorker(ctx context.Context, at site.Site, options site.ProvisionOptions) (site.Site, error) {
	options.Waiting = op.Session.SetWaiting
	op.Registry.EachLive(func(r *record.Record) {
		if r.Site.Machine == at.Machine && r.Site.Port != 0 {
			options.TakenPorts = append(options.TakenPorts, r.Site.Port)
		}
	})
	at, notices, err := op.environment(at).Provision(ctx, options)
	op.Notice(notices...)
	return at, err
}

func (s starter) stage(ctx context.Context, agentEnv []string) (protocol.LaunchRequest, error) {
	launch, notices, err := s.op.Agents.Stage(ctx, s.plan, s.op.Record())
	s.op.Notice(notices...)
	if err != nil {
		return launch, err
	}
	// Only a running worker can tell which programs its target lacks.
	notices, warnings := s.plan.AddGaps(launch.Harness.Gaps)
	s.op.Notice(notices...)
	s.op.warnings = append(s.op.warnings, warnings...)
	if err := s.plan.ApproveMissingGuards(); err != nil {
		return launch, err
	}
	s.op.Session.ChangeInMemory(func(r *record.Record) { r.MissingGuards = s.plan.Draft.MissingGuards })
	launch.Env, launch.Prepare = agentEnv, s.op.Outputs.Command(s.plan, s.op.Record().Site)
	return launch, nil
}

// launch starts the agent in a worker that has none. After its first step there is no
// way back but a stop, so it goes on if the caller leaves.
func (s starter) launch(ctx context.Context, req protocol.LaunchRequest) error {
	s.setUpGit(ctx)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	ctx = s.op.detachedContext(ctx)
	needsStart, start := !s.plan.Headless && needsStartStep(s.op), record.NewStep(archive.Start)
	if err := s.op.Session.ChangeOnDisk(func(r *record.Record) {
		r.Apply(record.Launch, r.Detail)
		if needsStart {
			r.Steps.Add(start)
		}
		r.Turns, r.Leave, r.Launches = 0, nil, r.Launches+1
		r.ImportFrom = ""
		if !s.plan.Headless {
			r.Boundary = s.plan.Boundary(r.Site)
		}
	}); err != nil {
		return err
	}
	r := s.op.Record()
	req.HoldPrompts, req.HoldFirst = r.Isolated, len(r.Steps.Ended) > 0
	req.Helpers.Checkouts = s.op.Checkouts.InUse(r).Checkouts
	if r.Site.IsLocalBare() {
		req.CallerEnv, req.Env = s.plan.Caller.Env, append(req.Env, paneEnv(r.Window, s.plan.Caller.Env)...)
	}
	var labelling sync.WaitGroup
	defer labelling.Wait()
	if err := s.op.Agents.AllowOwnBranches(ctx, r); err != nil {
		s.op.noticef("a push to the session's branch may need your approval: %v", err)
	}
	labelling.Go(func() {
		if err := s.op.environment(r.Site).Label(ctx, r.Label()); err != nil {
			s.op.noticef("`mj recover` could not adopt this session if the store were lost: %v", err)
		}
	})
	status, err := protocol.Launch.Call(ctx, s.op.Agents.Worker(r), req)
	if err != nil {
		s.op.markInterrupted(err.Error())
		if errors.Is(err, rpc.ErrLost) {
			s.op.Agents.Follow(s.op.Session) // the agent may be running after all
		}
		return fmt.Errorf("start the agent: %w; its files are kept for `mj restart %s`", err, r.ID)
	}
	s.op.Session.ChangeInMemory(func(r *record.Record) {
		r.Apply(record.Connect, "")
		if r.Turns = status.Turns; r.Prompt != "" {
			r.Prompted = time.Now()
		}
		r.ApplyStatus(status)
	})
	s.op.Agents.Follow(s.op.Session)
	s.op.Session.Flush()
	if !s.plan.Headless { // whose end looks at its changes in any case
		s.op.Checkouts.CountSoon(s.op.Session)
	}
	return nil
}

// undoStart gives up a site at which no agent has run. The session is again as it was
// before, or Failed if it has no archive to go back to. why is empty if no agent was meant to run.
func (op *Operation) undoStart(ctx context.Context, why string) {
	machine := op.Record().Site.Machine
	op.Session.ChangeInMemory(func(r *record.Record) {
		if r.Previous != nil {
			previous := *r.Previous
			previous.Archive = r.Archive // a restore may have written a newer one
			r.TakeSettings(previous)
		}
		switch {
		case r.Archive == nil || r.Phase == record.Forking:
			r.Apply(record.Fail, why)
		case why == "":
			r.Apply(record.Archive, "")
		default:
			r.Apply(record.Archive, "it did not resume: "+why)
		}
	})
	op.Session.Flush() // if the disk is full, the stored phase leads a new daemon here too
	op.removeLeftoversOrSaySo(ctx, machine)
}
