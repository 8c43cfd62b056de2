// Package race gives one task to several sessions, and runs the check that compares their work.
package race

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/session"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// Races serves the calls of a race.
type Races struct{ *session.Manager }

// Race serves [api.Race].
func (rs Races) Race(ctx context.Context, req api.RaceRequest) ([]api.Outcome, error) {
	plans, err := rs.plan(ctx, req)
	if err != nil {
		return nil, err
	}
	outcomes, failures := make([]api.Outcome, len(plans)), make([]error, len(plans))
	var starts sync.WaitGroup
	for i, p := range plans {
		starts.Go(func() {
			if outcomes[i], failures[i] = rs.Start(ctx, p); failures[i] != nil {
				outcomes[i].Warnings = append(outcomes[i].Warnings, fmt.Sprintf("%s on %s: %v", p.Draft.Profile, p.Target.ID, failures[i]))
			}
		})
	}
	starts.Wait()
	if !slices.Contains(failures, nil) {
		return nil, failures[0]
	}
	return outcomes, nil
}

// plan plans every session before any starts, so that a refusal starts none.
func (rs Races) plan(ctx context.Context, req api.RaceRequest) ([]*plan.Plan, error) {
	profiles, targets := req.Profiles, req.Targets
	if len(profiles) == 0 {
		profiles = []string{req.New.Profile}
	}
	if len(targets) == 0 {
		targets = []string{req.New.Target}
	}
	models := req.Models
	switch {
	case len(models) == 0:
		models = []string{req.New.Model}
	case len(profiles) == 1:
		profiles = slices.Repeat(profiles, len(models))
	case len(models) > 1 && len(models) != len(profiles):
		return nil, errors.New("give one model for each profile, in the same order, or several models for one profile")
	}
	count := max(req.Count, 1)
	if len(profiles) == 1 && count == 1 {
		count = len(targets)
	}
	if count > api.MostRacers || count*len(profiles) > api.MostRacers {
		return nil, fmt.Errorf("a race has at most %d sessions: lower --count", api.MostRacers)
	}
	if req.New.Isolated != nil && !*req.New.Isolated {
		return nil, errors.New("racers need checkouts of their own: leave out --isolated=false")
	}
	if req.New.Branch != "" {
		return nil, errors.New("racers need branches of their own: leave out --branch, and name them with --title")
	}
	req.New.Isolated = new(true)
	plans, id := make([]*plan.Plan, count*len(profiles)), record.NewID()
	var planning errgroup.Group
	for i, target := range spread(len(plans), targets, rs.Planner.Room.FreeMemory) {
		planning.Go(func() (err error) {
			one := req.New
			one.Profile, one.Target = profiles[i%len(profiles)], target
			one.Model = models[i%len(models)]
			if settings, _ := rs.Fleet.Settings(target); len(targets) > 1 && !site.TraitsOf(settings).Sized {
				one.Size, one.Mounts = api.Size{}, nil // those are for the other targets
			}
			plans[i], err = rs.Planner.New(ctx, one)
			return err
		})
	}
	if err := planning.Wait(); err != nil {
		return nil, err
	}
	for _, p := range plans {
		if err := rs.Planner.Approve(p, req.New.Consent); err != nil {
			return nil, err
		}
	}
	for _, p := range plans {
		p.Draft.Race, p.Caller.Client = id, ""
		rs.Outputs.TakeID(ctx, p)
		p.Draft.Task = cmp.Or(p.Draft.Subject(), p.Draft.DefaultTask())
		p.Draft.Title = rs.Registry.Get(p.Draft.ID).ClaimTitle(cmp.Or(p.Draft.Title, p.Draft.DefaultTitle()) + " · " + cmp.Or(p.Draft.Model, p.Draft.Profile))
	}
	return plans, nil
}

// spread gives n sessions to targets: first one to each, and then the rest in proportion to their room.
func spread(n int, targets []string, room func(string) float64) (chosen []string) {
	rooms, given := map[string]float64{}, map[string]int{}
	for _, target := range targets {
		rooms[target] = max(room(target), 1)
	}
	for range n {
		next := slices.MinFunc(targets, func(a, b string) int {
			return cmp.Or(cmp.Compare(float64(given[a])/rooms[a], float64(given[b])/rooms[b]), cmp.Compare(rooms[b], rooms[a]))
		})
		given[next]++
		chosen = append(chosen, next)
	}
	return chosen
}

// checkOutput is how much of the end of a check's output is kept.
const checkOutput = 16 << 10

// RunCheck serves [api.RunCheck].
func (rs Races) RunCheck(ctx context.Context, ref api.Ref) (result api.CheckResult, err error) {
	s, worker, err := rs.Agents.Find(ref.Session)
	if err != nil {
		return result, err
	}
	p, err := rs.Planner.Relaunch(ctx, s.Record(), api.Caller{})
	switch {
	case err != nil:
		return result, err
	case p.Commands.Check == "":
		return result, api.ErrNoCheck.Errorf("the project has no check command: set one in Settings → Projects, or in its %s", config.RepositoryFile)
	case p.Commands.Unapproved != "":
		return result, api.ErrNoCheck.Errorf("%s has changed since you agreed to it: restart the session to see how", config.RepositoryFile)
	}
	var output []byte
	began := time.Now()
	result.ExitCode, err = protocol.Exec.Call(ctx, worker, protocol.ExecRequest{Argv: []string{"sh", "-c", p.Commands.Check}}, func(stream *rpc.Stream) error {
		err := stream.CloseWrite()
		for frame := range protocol.Frames(stream) {
			output = append(output, frame.Data...)
			output = output[max(0, len(output)-checkOutput):]
		}
		return err
	})
	result.Command, result.Output, result.Took = p.Commands.Check, string(output), time.Since(began)
	return result, err
}
