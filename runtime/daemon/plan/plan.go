// Package plan works out what starting a session would do. Making a plan changes
// nothing, and meets every refusal that can be foreseen. A wizard's review page and
// the operation itself use the same plan, so they can't disagree.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/forge"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/preferences"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// A Planner makes plans. It puts the steps in order, and its parts do those that ask a machine.
type Planner struct {
	Fleet *fleet.Fleet
	Room  Room

	registry    *registry.Registry
	preferences *preferences.Preferences
	sources     sources
	commands    commandChooser
}

// NewPlanner returns a planner that reads these parts of the daemon.
func NewPlanner(machines *fleet.Fleet, sessions *registry.Registry, choices *preferences.Preferences, files *checkouts.Checkouts, forges *forge.Hosts) *Planner {
	return &Planner{
		Fleet: machines, Room: Room{machines, sessions, choices}, registry: sessions, preferences: choices,
		sources: sources{machines, sessions, files, forges}, commands: commandChooser{machines, choices},
	}
}

// A Plan is a session as it will be, and all that starting its agent takes.
type Plan struct {
	api.Plan // what the review page shows
	Draft    record.Record

	Caller      api.Caller
	Consent     api.Consent
	Config      *config.Config
	Target      config.Target
	Profile     harness.Profile
	Permissions harness.Policy
	Commands    Commands
	Contents    site.Contents

	FailIfFull   bool         // the caller does the waiting, if the target has no room
	Headless     bool         // the agent is driven over ACP, and has no window
	ForkOf       *archive.Ref // the origin's archive, which the draft must never name as its own
	OwnClone     bool         // the bare target does not have the project, so the clone goes among the worker's files
	SendsClone   bool         // the first checkout is made on this machine, and sent to the site
	CarryIgnored bool         // a restore may take ignored files across a boundary
	UserBranches []string     // of the user's checkouts; the session's own branch gets another name

	WithheldSetup  string // the prepare and setup commands, if they may not run for a child
	leavesBoundary bool   // the site allows a child more than its parent had

	gitSources   []wire.Project // the user's checkout of each repository
	projectSetup harness.ProjectSetup
	gaps         []harness.Gap

	installs bool // it has a prepare or setup command

	offerAnswer *bool // the request's answer to PrepareOffer, if both exist

	lastSize api.Size // of its last container, which is not a new choice
}

// begin starts a plan for a draft that names its profile and target, or leaves them to the defaults.
func (pl *Planner) begin(ctx context.Context, draft record.Record, caller api.Caller) (p *Plan, err error) {
	p = &Plan{Draft: draft, Caller: caller}
	if p.Config, p.Warnings, err = pl.Fleet.LaunchConfig(); err != nil {
		return nil, err
	}
	if p.Draft.Profile == "" {
		p.Draft.Profile = pl.usualProfile(p.Config)
	}
	if p.Config.Profiles[p.Draft.Profile].Disabled {
		return nil, fmt.Errorf("profile %s is disabled: enable it in Settings → Profiles", p.Draft.Profile)
	}
	if p.Target, err = pl.Fleet.Target(ctx, cmp.Or(draft.Target, pl.localTarget())); err != nil {
		return nil, err
	}
	p.chooseNetwork()
	return p, p.resolveProfile()
}

func (pl *Planner) localTarget() string { return pl.Fleet.TargetOf(api.LocalMachine, config.Bare) }

// Relaunch plans a new agent for a session that keeps its site, whatever has become
// of its target's settings.
func (pl *Planner) Relaunch(ctx context.Context, r record.Record, caller api.Caller) (p *Plan, err error) {
	p = &Plan{Draft: r, Caller: caller}
	if p.Config, p.Warnings, err = pl.Fleet.LaunchConfig(); err != nil {
		return nil, err
	}
	p.Target, _ = pl.Fleet.Settings(r.Site.Target)
	if p.Target.Machine != r.Site.Machine || p.Target.Kind != string(r.Site.Place.Engine) {
		p.Target = config.NewTarget(r.Site.Target, string(r.Site.Place.Engine), r.Site.Machine)
	}
	if err := p.resolveProfile(); err != nil {
		return nil, err
	}
	p.keepNetwork()
	if err := pl.sources.tryRemotes(ctx, p); err != nil {
		return nil, err
	}
	if err := p.planGateway(); err != nil {
		return nil, err
	}
	if err := pl.sources.planGit(ctx, p); err != nil {
		return nil, err
	}
	if err := pl.commands.planCommands(ctx, p); err != nil {
		return nil, err
	}
	return p, pl.sources.planSetup(ctx, p)
}

// resolveProfile looks up the profile, the target's secrets and the permission policy.
func (p *Plan) resolveProfile() (err error) {
	if p.Profile, err = harness.Find(p.Config, p.Draft.Profile); err != nil {
		return err
	}
	if p.Contents.Env, err = p.Config.Resolve(p.Target.Environment); err != nil {
		return err
	}
	p.Draft.Harness, p.Draft.Target, p.Draft.Machine = string(p.Profile.Kind), p.Target.ID, p.Target.Machine
	p.Permissions = harness.Guardian
	if p.Traits().Sandboxed || p.Target.Permissions == config.Yolo {
		p.Permissions = harness.Unconstrained
	}
	p.keepBoundary()
	p.Policy = p.Permissions.Describe(p.Profile.Kind)
	if p.Draft.Council != "" {
		if err := p.planCouncil(); err != nil {
			return err
		}
	}
	if warning := p.Permissions.Warning(p.Profile.Kind); warning != "" && !p.Traits().Sandboxed {
		p.Warnings = append(p.Warnings, warning)
	}
	return nil
}

// Traits returns those of the planned site.
func (p *Plan) Traits() site.Traits { return site.TraitsOf(p.Target) }

// Site returns the site that the plan calls for.
func (p *Plan) Site() site.Site {
	r := p.Draft
	req := site.Request{Session: r.ID, Target: p.Target, Machine: p.Config.Machines[p.Target.Machine], Size: r.Size, Mounts: r.Mounts, Repositories: r.Source.RepoNames()}
	if r.Isolated && !p.OwnClone {
		req.Clone = r.Source.Clones().Of(r.ID)
	}
	return site.LayOut(req)
}

func (pl *Planner) usualProfile(cfg *config.Config) string {
	enabled := slices.DeleteFunc(harness.Profiles(cfg), func(p config.Profile) bool { return p.Disabled })
	last := pl.preferences.Get().Last.Profile
	if len(enabled) == 0 || slices.ContainsFunc(enabled, func(p config.Profile) bool { return p.ID == last }) {
		return last
	}
	return enabled[0].ID
}

// finish completes a plan whose draft has its source.
func (pl *Planner) finish(ctx context.Context, p *Plan) (err error) {
	live := 0
	pl.registry.EachLive(func(*record.Record) { live++ })
	if live >= api.MostLive {
		return api.ErrNoRoom.Errorf("%d sessions are live, which is the limit: stop some", live)
	}
	if err := p.Site().Check(); err != nil {
		return err
	}
	if p.Draft.Mounts, err = engine.CheckMounts(engine.Kind(p.Target.Kind), p.Draft.Mounts); err != nil {
		return err
	}
	for _, mount := range p.Draft.Mounts {
		if _, err := wire.FindDir.Call(ctx, pl.Fleet.Host(p.Target.Machine), mount.Source); err != nil {
			return fmt.Errorf("attach to %s: %w", p.Target.ID, err)
		}
	}
	switch {
	case p.Traits().OwnDisk && len(p.Draft.AddDirs) > 0:
		return errors.New("--add-dir is for a bare target: attach a directory to a container with --mount")
	case p.Traits().Sized:
		err = pl.Room.planSize(ctx, p)
	case p.Draft.Size != api.Size{}:
		return fmt.Errorf("%s is a bare target, which has no size: leave out --cpus and --memory, or choose a container target", p.Target.ID)
	}
	if err != nil {
		return err
	}
	if err := p.HarnessRequest(p.Draft).Check(); err != nil {
		return err
	}
	if err := p.planGateway(); err != nil {
		return err
	}
	p.Project, p.Isolated, p.Contents.Start = p.Draft.Project, p.Draft.Isolated, p.Draft.Source.Start
	if err := pl.sources.planGit(ctx, p); err != nil {
		return err
	}
	if err := pl.commands.planCommands(ctx, p); err != nil {
		return err
	}
	pl.commands.takeOfferAnswer(ctx, p)
	return pl.sources.planSetup(ctx, p)
}

// HarnessRequest says what the harness is to start with, in the session that r describes.
func (p *Plan) HarnessRequest(r record.Record) harness.Request {
	req := harness.Request{
		Instance: harness.Instance{Session: r.ID, Target: api.Target{Kind: p.Target.Kind, Machine: p.Target.Machine}, Profile: p.Profile, UserCheckout: r.Source.LocalTop(), ChosenModel: r.Model},
		Dir:      r.Cwd, Roots: slices.Clone(r.AddDirs),
		Policy: p.Permissions, Conversation: r.Conversation, Previous: r.Author, Prompt: r.Prompt, ACP: p.Headless, Model: r.Model,
	}
	req.Source, req.SourceTop, req.RemoteSource = r.Source.Dir, r.Source.Top, r.Source.Dir != "" && r.Source.Machine != api.LocalMachine
	req.Project, req.CarrySecrets = p.projectSetup, p.CarryIgnored || r.Source.Settings(p.Config).CarryIgnored
	req.Installs = p.installs
	req.ChildrenSkill = !p.Headless && CheckCanHaveChildren(p.Config, r) == nil
	req.CallerPath, req.BehindGateway = environ.List(p.Caller.Env).Get("PATH"), p.Allowlist || len(p.Contents.HostSecrets) > 0
	if r.Isolated {
		req.Checkout = cmp.Or(strings.TrimSuffix(r.Cwd, "/"+r.Source.Subdir), "/") // a new session's plan has no directory yet
	}
	if checkouts := p.Site().Checkouts; len(checkouts) > 1 {
		req.Roots = append(req.Roots, checkouts[1:]...)
	}
	for _, mount := range r.Mounts {
		req.Roots = append(req.Roots, mount.Destination)
	}
	return req
}
