package work

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// A destination is a request to land, with its defaults filled in.
type destination struct {
	protocol.LandOptions
	machine  string
	repo     int
	isSource bool // the session came from this checkout
}

func (wk Work) destination(r record.Record, req api.LandRequest) (to destination, err error) {
	if !r.Source.Committed {
		return to, errNoCommit(r)
	}
	if err := r.RefuseChild(); err != nil {
		return to, err
	}
	if to.repo, err = r.Source.RepoIndex(req.Repo); err != nil {
		return to, err
	}
	source, sourceMachine := r.Source.UserCheckouts(wk.Fleet.Config())[to.repo], cmp.Or(r.Source.Machine, api.LocalMachine)
	to.machine, to.LandOptions = api.LocalMachine, protocol.LandOptions{
		Dir: cmp.Or(req.Dir, source, req.Here), Branch: cmp.Or(req.Branch, r.OwnBranch(to.repo)), How: cmp.Or(req.How, api.AsBranch),
		Uncommitted: req.Uncommitted, Session: r.ID, Title: r.Subject(), Message: req.Message,
	}
	if req.Branch == "" {
		to.OtherBranch = to.Branch + "-" + r.ID[:4]
	}
	switch {
	case req.Dir == "" && !r.Isolated:
		return to, fmt.Errorf("%s works directly in %s, so its work is there already: name another checkout with --into DIR", r.Title, source)
	case to.Dir == "":
		return to, fmt.Errorf("%s came from no checkout of %s on this machine: name one with `mj land %s --into DIR`", r.Title, r.Source.Repos[to.repo].Name, r.ID)
	case req.Dir == "":
		to.machine = sourceMachine
	}
	to.isSource = to.Dir == source && to.machine == sourceMachine
	return to, nil
}

// PlanLand serves [api.PlanLand].
func (wk Work) PlanLand(ctx context.Context, req api.LandRequest) (plan api.LandPlan, err error) {
	s, err := wk.Registry.Find(req.Session)
	if err != nil {
		return plan, err
	}
	wk.Checkouts.FollowMoves(ctx, s)
	to, err := wk.destination(s.Record(), req)
	if err != nil {
		return plan, err
	}
	plan, err = wire.PlanLand.Call(ctx, wk.Fleet.Host(to.machine), to.LandOptions)
	plan.Machine, plan.Title = to.machine, to.Title
	return plan, err
}

// Land serves [api.Land].
func (wk Work) Land(ctx context.Context, req api.LandRequest) (landed api.Landed, err error) {
	if !slices.Contains([]api.Landing{"", api.AsBranch, api.AsMerge, api.AsSquash}, req.How) {
		return landed, fmt.Errorf("%q is no way to land: choose branch, merge or squash", req.How)
	}
	err = wk.Read(ctx, req.Session, func(r record.Record, w workspace.Workspace) error {
		to, err := wk.destination(r, req)
		if err != nil {
			return err
		}
		if landed, err = wk.landWhole(ctx, w, to); err != nil {
			return err
		}
		landed.Machine = to.machine
		wk.Checkouts.Comparer.Soon(r, false) // it may have moved the target of every session
		if req.Repo == "" && len(r.Source.Repos) > 1 {
			landed.Notices = append(landed.Notices, "that was the primary repository: land the others with --repo NAME")
		}
		wk.mark(ctx, r, w, to, landed)
		if to.isSource {
			return nil
		}
		return wk.Checkouts.RememberLanding(r.ID, landed.Dir)
	})
	return landed, err
}

// mark records a landing in the session, which was r before it.
func (wk Work) mark(ctx context.Context, r record.Record, w workspace.Workspace, to destination, landed api.Landed) {
	s, err := wk.Registry.Find(r.ID)
	if err != nil || !r.Isolated {
		return
	}
	s.ChangeInMemory(func(now *record.Record) { now.ApplyLanding(to.repo, to.How, landed) })
	if len(r.Source.Repos) > 1 || s.Record().Turns != r.Turns {
		_ = wk.Checkouts.IdentifyWork(ctx, s, w) // the work has landed, and the next count tries again
	}
	s.Flush()
}
