// Package agent is the daemon's side of a session's agent: it stages the harness,
// follows what the worker says, keeps the logins fresh, and ends the agent.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/helpers"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/importer"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/login"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Agents is safe for concurrent use.
type Agents struct {
	Registry  *registry.Registry
	Sites     *site.Sites
	Planner   *plan.Planner
	Fleet     *fleet.Fleet
	Tasks     *background.Group
	Mj        windows.Mj
	Changes   ChangeStore
	CacheDir  string
	RescueDir string // where files that an agent wrote to its profile are kept

	// StatusChanged is called after a worker has said something, with the record as it was before.
	StatusChanged func(s *registry.Session, before record.Record)

	// ServeAgent answers the calls of a session's agent until ctx ends.
	ServeAgent func(ctx context.Context, s *registry.Session)

	logins login.Syncer

	mu        sync.Mutex
	followers map[string]*follower // by session id
}

// Worker returns the way to a session's worker.
func (a *Agents) Worker(r record.Record) rpc.Dialer {
	return a.Sites.Open(r.Site, r.Source.Key).Worker()
}

// Find returns the session that ref names if it has a worker, and the way to that.
func (a *Agents) Find(ref string) (*registry.Session, rpc.Dialer, error) {
	s, err := a.Registry.Find(ref)
	if err != nil {
		return nil, nil, err
	}
	r := s.Record()
	if r.Phase == record.Interrupted || r.Site.StateDir == "" {
		return nil, nil, r.NotRunning()
	}
	return s, a.Worker(r), nil
}

// Stage readies the harness and its helpers at the session's site, and returns the
// request that starts them. A session starts without review, rather than not at all.
func (a *Agents) Stage(ctx context.Context, p *plan.Plan, r record.Record) (req protocol.LaunchRequest, notices []string, err error) {
	req.Setup, req.Helpers.Headless = p.Commands.Setup, p.Headless
	changes, err := a.Changes.Load(r.ID)
	if err != nil {
		return req, nil, err
	}
	own := p.HarnessRequest(r)
	var unapproved []harness.Change
	own.Changes, unapproved = changes.splitFor(r.Site)
	launches := map[string]**harness.Launch{protocol.Eitri: &req.Helpers.Eitri, protocol.Explorer: &req.Helpers.Explorer, protocol.Gate: &req.Helpers.Gate}
	var staging errgroup.Group
	for _, role := range helpers.Roles(p.Config, r) {
		staging.Go(func() error {
			launch, err := a.StageHelper(ctx, p, r, role)
			if err == nil {
				*launches[role] = &launch
			} else if role == protocol.Gate {
				notices = []string{"its pushes will not be reviewed: " + err.Error()}
				return nil
			}
			return err
		})
	}
	if r.ImportFrom != "" {
		staging.Go(func() error { return a.importConversation(ctx, p, r) })
	}
	req.Harness, err = a.Sites.Open(r.Site, r.Source.Key).Stage(ctx, own)
	err = cmp.Or(err, staging.Wait())
	if len(unapproved) > 0 {
		notices = append(notices, fmt.Sprintf("settings that were changed behind a boundary are not in use here: `mj settings %s` shows them", r.ID))
	}
	return req, notices, err
}

func (a *Agents) importConversation(ctx context.Context, p *plan.Plan, r record.Record) error {
	c, err := importer.Find(p.Config, r.Conversation, r.ImportFrom)
	if err == nil {
		err = c.Send(ctx, p.Config, a.CacheDir, a.Worker(r), r.Cwd)
	}
	if err != nil {
		return fmt.Errorf("copy the conversation: %w", err)
	}
	return nil
}

// StageHelper gives Eitri the session's policy, and the other helpers the strictest.
func (a *Agents) StageHelper(ctx context.Context, p *plan.Plan, r record.Record, role string) (harness.Launch, error) {
	helper, err := helpers.Profile(p.Config, role, r.Profile)
	if err != nil {
		return harness.Launch{}, err
	}
	own := p.HarnessRequest(r)
	req := harness.Request{
		Instance: own.Instance, Dir: own.Dir, Roots: own.Roots, Policy: harness.Manual, ACP: true,
		Source: own.Source, SourceTop: own.SourceTop, RemoteSource: own.RemoteSource, Checkout: own.Checkout, CarrySecrets: own.CarrySecrets,
		CallerPath: own.CallerPath, BehindGateway: own.BehindGateway,
	}
	if helper.Kind == own.Profile.Kind {
		req.Project = own.Project
	}
	req.Profile, req.Helper = helper, role
	if role == protocol.Eitri {
		req.Policy = own.Policy
	}
	if helper.Kind.Facts().SingleRoot {
		req.Roots = nil
	}
	return a.Sites.Open(r.Site, r.Source.Key).Stage(ctx, req)
}

// endTimeout is well over what a worker gives an agent to exit.
const endTimeout = 20 * time.Second

// withEndTimeout limits the wait for a worker that hangs.
func withEndTimeout(ctx context.Context, session string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, endTimeout, fmt.Errorf("the worker does not answer: `mj restart %s` replaces it", session))
}

// End ends the agent's whole process tree, but for the process with the pid spare, and records its last conversation.
func (a *Agents) End(ctx context.Context, s *registry.Session, spare int) error {
	rpc.Progress(ctx, "ending the agent")
	ctx, cancel := withEndTimeout(ctx, s.ID)
	defer cancel()
	status, err := protocol.End.Call(ctx, a.Worker(s.Record()), protocol.EndRequest{Spare: spare})
	if err != nil {
		return fmt.Errorf("end the agent: %w", err)
	}
	s.ChangeInMemory(func(r *record.Record) {
		r.ApplyUsage(status)
		r.ApplyConversation(status)
	})
	return nil
}

// Collect keeps the logins of an agent that has ended, the skills that it wrote and the names of the branches that it created.
func (a *Agents) Collect(ctx context.Context, s *registry.Session) (notices []string) {
	r := s.Record()
	ctx, cancel := withEndTimeout(ctx, s.ID)
	defer cancel()
	var rescued []string
	var collecting sync.WaitGroup
	collecting.Go(func() { rescued = a.RescueProfile(ctx, r) })
	collecting.Go(func() { a.collectOwnBranches(ctx, s) })
	for _, instance := range a.instances(r) {
		if err := a.logins.Collect(ctx, a.Worker(r), instance); err != nil {
			notices = append(notices, fmt.Sprintf("the login of profile %s was not copied back: %v", instance.Profile.ID, err))
		}
	}
	collecting.Wait()
	return append(notices, rescued...)
}

// RescueProfile keeps what the agent wrote to its copy of the profile.
func (a *Agents) RescueProfile(ctx context.Context, r record.Record) (notices []string) {
	instance, err := a.ownInstance(r)
	if err != nil { // there is no profile to compare it with
		return nil
	}
	dir := filepath.Join(a.RescueDir, time.Now().Format("2006-01-02-150405-")+r.ID)
	names, err := profile.Rescue(ctx, a.Worker(r), instance, dir)
	if len(names) > 0 {
		notices = append(notices, fmt.Sprintf("what the agent wrote to its copy of the profile, such as %q, is saved in %s: copy it into %s to keep using it", names[0], dir, instance.Profile.Home))
	}
	if err != nil {
		notices = append(notices, "what the agent wrote to its copy of the profile was not all saved: "+err.Error())
	}
	return notices
}

// WithLogin keeps an instance's login fresh while use runs, and copies it back afterwards.
func (a *Agents) WithLogin(ctx context.Context, worker rpc.Dialer, instance harness.Instance, use func() error) error {
	attached, detach := context.WithCancel(ctx)
	var attaching sync.WaitGroup
	defer attaching.Wait()
	defer detach()
	attaching.Go(func() { _ = a.logins.Attach(attached, worker, instance) }) // Collect makes up for a failure
	err := use()
	return cmp.Or(err, a.logins.Collect(a.Tasks.Context(), worker, instance))
}

func (a *Agents) ownInstance(r record.Record) (harness.Instance, error) {
	own, err := harness.Find(a.Fleet.Config(), r.Profile)
	return harness.Instance{Session: r.ID, Target: api.Target{Kind: string(r.Site.Place.Engine), Machine: r.Site.Machine}, Profile: own, UserCheckout: r.Source.LocalTop(), ChosenModel: r.Model}, err
}

// instances returns the session's agent and its helpers, but for those whose profile is gone.
func (a *Agents) instances(r record.Record) (all []harness.Instance) {
	instance, err := a.ownInstance(r)
	if err == nil {
		all = append(all, instance)
	}
	cfg := a.Fleet.Config()
	for _, role := range helpers.Roles(cfg, r) {
		if helper, err := helpers.Profile(cfg, role, r.Profile); err == nil {
			instance.Profile, instance.Helper = helper, role
			all = append(all, instance)
		}
	}
	return all
}
