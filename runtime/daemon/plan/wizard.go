package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/importer"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// A Wizard answers the pages that come before a start: what there is to choose from, and what the choices would do.
type Wizard struct {
	Planner  *Planner
	Profiles func() []api.Profile // the enabled ones, with their usage
}

// Choices serves [api.ListChoices].
func (w Wizard) Choices(context.Context, rpc.None) (api.Choices, error) {
	w.Planner.Fleet.Reload()
	cfg, earlier := w.Planner.Fleet.Config(), w.Planner.preferences.Get()
	return api.Choices{Profiles: w.Profiles(), Bundles: slices.Sorted(maps.Keys(cfg.Bundles)), Recent: earlier.Recent, Last: earlier.Last, Fleet: w.Planner.Room.Capacity()}, nil
}

// Targets serves [api.Targets].
func (w Wizard) Targets(ctx context.Context, req api.TargetsRequest) (_ api.Fleet, err error) {
	w.Planner.Fleet.Reload()
	switch {
	case req.Refresh && req.Machine != "":
		err = w.Planner.Fleet.Refresh(ctx, req.Machine)
	case req.Refresh:
		err = w.Planner.Fleet.Refresh(ctx)
	default:
		_, _ = w.Planner.Fleet.Survey(ctx, api.LocalMachine) // a failure shows in the result
	}
	if hasEarlier, broken := w.Planner.Fleet.ConfigError(); !hasEarlier {
		err = broken
	}
	return w.Planner.Room.Capacity(), err
}

// CompletePath serves [api.CompletePath].
func (w Wizard) CompletePath(ctx context.Context, req api.PathRequest) ([]string, error) {
	machine := api.LocalMachine
	if target, found := w.Planner.Fleet.Settings(req.Target); found && !site.TraitsOf(target).OwnDisk {
		machine = target.Machine
	}
	return wire.CompletePath.Call(ctx, w.Planner.Fleet.Host(machine), req.Prefix)
}

// PreviewNew serves [api.PlanNew].
func (w Wizard) PreviewNew(ctx context.Context, req api.NewRequest) (api.Plan, error) {
	p, err := w.Planner.New(ctx, req)
	if err != nil {
		return api.Plan{}, err
	}
	w.describeLocalWork(ctx, p)
	if req.AcceptPrepare == nil {
		w.Planner.commands.offerPrepare(ctx, p)
	}
	p.Title = cmp.Or(p.Draft.Title, p.Draft.DefaultTitle())
	return p.Plan, nil
}

// PreviewResume serves [api.PlanResume].
func (w Wizard) PreviewResume(ctx context.Context, req api.ResumeRequest) (api.Plan, error) {
	return w.preview(ctx, req, w.Planner.Resume)
}

// PreviewFork serves [api.PlanFork].
func (w Wizard) PreviewFork(ctx context.Context, req api.ResumeRequest) (api.Plan, error) {
	return w.preview(ctx, req, w.Planner.Fork)
}

func (w Wizard) preview(ctx context.Context, req api.ResumeRequest, plan func(context.Context, record.Record, api.ResumeRequest) (*Plan, error)) (api.Plan, error) {
	s, err := w.Planner.registry.Find(req.Session)
	if err != nil {
		return api.Plan{}, err
	}
	r := s.Record()
	p, err := plan(ctx, r, req)
	if err != nil {
		return api.Plan{}, err
	}
	if r.Archive != nil {
		p.Ignored, err = workspace.WithheldFiles(*r.Archive, workspace.Zone{Machine: p.Target.Machine, Container: p.Traits().Sandboxed})
	}
	if errors.Is(err, archive.ErrDamaged) { // the resume itself offers an earlier one
		err = nil
	}
	return p.Plan, err
}

// describeLocalWork tells the review page what --here would take. A launch does not wait for that.
func (w Wizard) describeLocalWork(ctx context.Context, p *Plan) {
	src, project := p.Draft.Source, p.Contents.Project
	if !p.Draft.Isolated || project.Top == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	work, _ := wire.CountLocalWork.Call(ctx, w.Planner.Fleet.Host(cmp.Or(src.Machine, api.LocalMachine)), project) // the page works without it
	var parts []string
	if work.Commits > 0 {
		parts = append(parts, phrase.Count(work.Commits, "commit"))
	}
	if work.Files > 0 {
		parts = append(parts, phrase.Count(work.Files, "uncommitted file"))
	}
	if len(parts) == 0 {
		return
	}
	what, branch := strings.Join(parts, " and "), cmp.Or(project.Branch, "your HEAD")
	if p.Here = branch + ", with " + what; !src.Here && src.Start == "" && !src.BranchGiven {
		p.Notices = append(p.Notices, fmt.Sprintf("starting from %s leaves behind your %s on %s", p.Base, what, branch))
	}
}

// Conversations serves [api.PastConversations].
func (w Wizard) Conversations(_ context.Context, q api.PastQuery) ([]api.PastConversation, error) {
	w.Planner.Fleet.Reload()
	return importer.List(w.Planner.Fleet.Config(), q)
}
