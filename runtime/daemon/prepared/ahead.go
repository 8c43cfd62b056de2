package prepared

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// MakeAhead readies, in the background, what the project's next session on the target of p can take: a spare, and
// a result. p is the approved plan of s, which has just started and needed the result with that key.
func (o *Outputs) MakeAhead(s *registry.Session, p *plan.Plan, key string) {
	at, next := s.Record().Site, *p
	var recipe string
	if o.Command(p, at) != nil {
		recipe = o.recipe(p, at)
	}
	o.Tasks.Go(func(ctx context.Context) {
		awaitResult := sync.OnceValue(func() string {
			if err := o.makeResult(ctx, s, next, wire.OutputsID{Recipe: recipe, Key: key}); err != nil && ctx.Err() == nil {
				log.Printf("prepare %s: %v", nameOfResult(p), err)
			}
			return recipe
		})
		if err := o.Sites.Open(at, p.Draft.Source.Key).PrepareNext(ctx, p.Contents, awaitResult); err != nil && ctx.Err() == nil {
			log.Printf("make a spare for %s: %v", nameOfResult(p), err)
		}
		if key != "" {
			awaitResult()
		}
	})
}

// makeResult waits until s has run the command itself, if it must, and does nothing if that failed.
func (o *Outputs) makeResult(ctx context.Context, s *registry.Session, next plan.Plan, needed wire.OutputsID) error {
	r := s.WaitUntil(ctx, func(r record.Record) bool { return r.Detail != protocol.PrepareDetail })
	awaitAgent(ctx, s)
	if isNew := next.Draft.Archive == nil && next.ForkOf == nil; !isNew || needed.Key == "" || r.Detail == string(protocol.ErrPrepareFailed) {
		return nil
	}
	next.Draft.ID = record.NewID()
	c := &next.Contents
	c.Start, c.Branch, c.Here = "", protocol.Branch{}, false
	c.Project.Clones.Project = "" // so it has no spare checkout to take, and leaves those to sessions
	return o.makeUnlessReady(ctx, &next, needed)
}

// awaitAgent leaves the machine to an agent until it has started. Some agents never say that they have.
func awaitAgent(ctx context.Context, s *registry.Session) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	s.WaitUntil(ctx, func(r record.Record) bool { return r.Activity != api.Unknown && r.Detail != protocol.SetupDetail })
}

func (o *Outputs) makeUnlessReady(ctx context.Context, p *plan.Plan, needed wire.OutputsID) error {
	at := p.Site()
	lock, _ := o.making.LoadOrStore(at.Machine, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	if ready, err := wire.HasOutputs.Call(ctx, o.host(at), needed); ready || err != nil {
		return err
	}
	if at.Traits().Sized {
		at.Spec.Size.CPUs = min(at.Spec.Size.CPUs, 1) // a priority counts only within one container
	}
	if at.Place.Engine.Traits().HardMemory {
		if err := o.Planner.Room.Check(ctx, p, p.Draft.Size); err != nil {
			return err
		}
	}
	scratch := &scratchSite{Project: p.Draft.Source.Key, Site: at}
	if err := o.Scratch.add(*scratch); err != nil {
		return err
	}
	saved, err := o.makeAt(ctx, p, scratch)
	// A session will get the scratch site's id, so the result is published only when nothing of that site is left.
	if removal := o.removeScratch(ctx, *scratch); removal != nil {
		o.Tasks.Go(func(ctx context.Context) { o.removeScratchWhenReachable(ctx, *scratch) })
		return errors.Join(err, removal)
	}
	if saved {
		_, err = wire.PublishOutputs.Call(ctx, o.host(at), at.Place.Session)
	}
	o.collectSoon(at.Machine)
	return err
}

// makeAt runs the command at a scratch site, and reports whether it saved a result or a failure as that site's entry.
func (o *Outputs) makeAt(ctx context.Context, p *plan.Plan, scratch *scratchSite) (saved bool, err error) {
	agentEnv, err := o.provision(ctx, p, scratch)
	if err != nil {
		return false, err
	}
	at, worker := scratch.Site, o.open(*scratch).Worker()
	req := o.launchRequest(p, at, agentEnv)
	save := wire.SaveOutputsRequest{Place: at.Place, Name: nameOfResult(p), Outputs: protocol.Outputs{Checkouts: at.Checkouts}}
	save.Recipe = req.Prepare.Recipe
	if save.Key, err = protocol.PrepareKey.Call(ctx, worker, req); err != nil || save.Key == "" {
		return false, err
	}
	// The session may have started from other inputs than the default branch has.
	if ready, err := wire.HasOutputs.Call(ctx, o.host(at), save.OutputsID); ready || err != nil {
		return false, err
	}
	save.Outputs.Paths, err = protocol.PrepareAhead.Call(ctx, worker, req)
	if err == nil {
		_, err = wire.SaveOutputs.Call(ctx, o.host(at), save)
	}
	if err != nil && !fleet.IsConnectionError(err) {
		save.Failure = fmt.Sprintf("%.4000s", err)
		_, err = wire.SaveOutputs.Call(ctx, o.host(at), save)
	}
	return err == nil, err
}

// provision gives a scratch site the worker, network, variables and checkouts that a session would have.
func (o *Outputs) provision(ctx context.Context, p *plan.Plan, scratch *scratchSite) (agentEnv []string, err error) {
	at, err := o.open(*scratch).Download(ctx, false)
	if err != nil {
		return nil, err
	}
	if at, _, err = o.Sites.Open(at, scratch.Project).Provision(ctx, site.ProvisionOptions{OwnClone: p.OwnClone}); err != nil {
		return nil, err
	}
	scratch.Site = at
	env := o.open(*scratch)
	if agentEnv, err = env.Equip(ctx, p.Contents); err != nil {
		return nil, err
	}
	// Agents can write to the project's build cache, and nothing that they wrote may reach the result.
	for i, pair := range agentEnv {
		agentEnv[i] = strings.Replace(pair, "="+wire.BuildCache, "="+engine.StateDir+"/cache", 1)
	}
	if p.OwnClone {
		return agentEnv, o.sendClone(ctx, p, env)
	}
	_, err = env.Clone(ctx, p.Contents, func() error { return nil })
	return agentEnv, err
}

// sendClone fills a site whose machine lacks the project, through an archive that is thrown away.
func (o *Outputs) sendClone(ctx context.Context, p *plan.Plan, to site.Environment) (err error) {
	id, contents := p.Draft.ID, p.Contents
	dir := filepath.Join(o.CacheDir, wire.ViewsDir, "prepare-"+id) // if we are killed, it is collected with the views
	defer func() { err = errors.Join(err, disk.RemoveAll(dir)) }()
	contents.Project.Clones, contents.Portable = wire.Clones{Dir: dir}, true
	local := o.Sites.Open(site.LocalBare(id, contents.Project.Clones.Of(id)), p.Draft.Source.Key)
	cloned, err := local.Clone(ctx, contents, nil)
	if err != nil {
		return err
	}
	source, destination := local.Files(), to.Files()
	store := archive.Store(filepath.Join(dir, "archives"))
	source.Checkouts, source.Store, destination.Store = cloned.Checkouts, store, store
	captured, err := source.Checkpoint(ctx, workspace.CaptureOptions{})
	if err != nil {
		return err
	}
	options := to.RestoreOptions(p.Contents)
	options.CarryIgnored, options.IsStart = p.CarryIgnored, true
	_, err = destination.Restore(ctx, captured.Archive, options)
	return err
}
