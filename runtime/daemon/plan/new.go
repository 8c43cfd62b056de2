package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// New plans a new session.
func (pl *Planner) New(ctx context.Context, req api.NewRequest) (*Plan, error) {
	return pl.NewWithID(ctx, record.NewID(), req)
}

// FillDefaults settles the profile and the target of a request that will be planned later. It meets the
// refusals that need no machine.
func (pl *Planner) FillDefaults(req *api.NewRequest) (err error) {
	if len(req.Prompt) > api.LongestPrompt {
		return api.ErrLongPrompt
	}
	if req.Title, err = record.CleanTitle(req.Title); err != nil {
		return err
	}
	if _, err := pl.findImport(req); err != nil {
		return err
	}
	cfg, _, err := pl.Fleet.LaunchConfig()
	if err != nil {
		return err
	}
	req.Profile, req.Target = cmp.Or(req.Profile, pl.usualProfile(cfg)), cmp.Or(req.Target, pl.localTarget())
	_, err = harness.Find(cfg, req.Profile)
	return err
}

// NewWithID is New for a session whose id has been chosen already.
func (pl *Planner) NewWithID(ctx context.Context, id string, req api.NewRequest) (*Plan, error) {
	if len(req.Prompt) > api.LongestPrompt {
		return nil, api.ErrLongPrompt
	}
	imported, err := pl.findImport(&req)
	if err != nil {
		return nil, err
	}
	title, err := record.CleanTitle(req.Title)
	if err != nil {
		return nil, err
	}
	p, err := pl.begin(ctx, record.Record{
		ID: id, Title: title, Created: time.Now(), Profile: req.Profile, Target: req.Target,
		Size: req.Size, Mounts: req.Mounts, Prompt: req.Prompt, Council: req.Council, Allowlist: req.Allowlist, Model: req.Model,
	}, req.Caller)
	if err != nil {
		return nil, err
	}
	if req.Here && req.Isolated == nil {
		req.Isolated = new(true)
	}
	switch {
	case p.Traits().OwnDisk && req.Isolated != nil && !*req.Isolated:
		err = errors.New("a container always has a checkout of its own: leave out --isolated=false, or choose a bare target")
	case req.Allowlist && !p.Traits().Sandboxed:
		err = errors.New("only a container can be put on an allowlist: leave out --allowlist, or choose a container target")
	case req.Bundle != "":
		err = pl.sources.planBundle(ctx, p, req.Bundle)
	default:
		err = pl.sources.planDirectory(ctx, p, req.Dir, req.Isolated)
	}
	if err != nil {
		return nil, err
	}
	if err := p.planStart(req); err != nil {
		return nil, err
	}
	if err := pl.sources.planIssue(ctx, p, req.Issue); err != nil {
		return nil, err
	}
	if err := pl.sources.planBranch(p, req.Branch); err != nil {
		return nil, err
	}
	p.chooseCloneRoute(ctx)
	if err := p.planImport(imported); err != nil {
		return nil, err
	}
	for _, dir := range req.AddDirs {
		found, err := wire.FindDir.Call(ctx, pl.Fleet.Host(p.Target.Machine), dir)
		if err != nil && !p.Traits().OwnDisk {
			return nil, fmt.Errorf("--add-dir: %w", err)
		}
		p.Draft.AddDirs = append(p.Draft.AddDirs, found)
	}
	p.offerAnswer = req.AcceptPrepare
	return p, pl.finish(ctx, p)
}

// StartOver turns the plan of a resume into that of a first start, for a session that
// never got as far as an archive.
func (pl *Planner) StartOver(ctx context.Context, p *Plan) (err error) {
	src := p.Draft.Source
	p.OwnClone = false
	if src.Bundle != "" {
		err = pl.sources.planBundle(ctx, p, src.Bundle)
	} else {
		err = pl.sources.planDirectory(ctx, p, src.Dir, &p.Draft.Isolated)
	}
	p.Draft.Source.Start, p.Draft.Source.Here = src.Start, src.Here
	if p.Draft.ImportFrom == "" {
		p.Draft.Conversation = ""
	}
	if p.Draft.Source.BranchGiven = src.BranchGiven; src.BranchGiven {
		p.Draft.Source.SetBranch(src.Repos[0].Branch)
	}
	p.chooseCloneRoute(ctx)
	return err
}
