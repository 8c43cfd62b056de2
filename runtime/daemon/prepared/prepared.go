// Package prepared gives a new site its dependencies without a wait. It makes the result of a
// project's prepare command ahead of need, and keeps what builds made from a stop until the resume.
// All of that only saves time: the worker runs the command whenever a checkout lacks its result.
package prepared

import (
	"context"
	"encoding/hex"
	"fmt"
	"log"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// Outputs is the daemon's side of the machines' caches of build outputs. It is safe for concurrent use.
type Outputs struct {
	Registry *registry.Registry
	Planner  *plan.Planner
	Sites    *site.Sites
	Tasks    *background.Group
	Scratch  ScratchSites
	CacheDir string

	collecting background.Coalescer
	making     sync.Map // of *sync.Mutex, by machine, so that each makes one result at a time
}

func (o *Outputs) host(at site.Site) rpc.Dialer { return o.Sites.Fleet.Host(at.Machine) }

// recipe returns a hash of all that a result depends on but the checkout's files. The hash has a
// secret key, since the target's variables may be secrets.
func (o *Outputs) recipe(p *plan.Plan, at site.Site) string {
	return hex.EncodeToString(o.Sites.GatewayKey.Derive(fmt.Sprintf("prepare %q %q %q %+v",
		[]string{p.Draft.Source.Key, p.Commands.PrepareSubdir, at.Target, string(at.Place.Engine), at.ImageID, at.Spec.Network, p.Commands.Prepare},
		p.Commands.PrepareInputs, slices.Sorted(slices.Values(p.Contents.Env)), at.Spec.Mounts))[:16])
}

// Command returns what the worker at a site is to prepare, or nil. A directory that is used directly is the user's to prepare.
func (o *Outputs) Command(p *plan.Plan, at site.Site) *protocol.PrepareCommand {
	if p.Commands.Prepare == "" || len(at.Checkouts) == 0 {
		return nil
	}
	return &protocol.PrepareCommand{
		Script: p.Commands.Prepare, Subdir: p.Commands.PrepareSubdir, Inputs: p.Commands.PrepareInputs, Recipe: o.recipe(p, at), Checkouts: at.Checkouts,
	}
}

// launchRequest returns the parts of a launch at a site that the prepare command's environment comes from.
func (o *Outputs) launchRequest(p *plan.Plan, at site.Site, agentEnv []string) protocol.LaunchRequest {
	req := protocol.LaunchRequest{Env: agentEnv, Prepare: o.Command(p, at)}
	req.Harness.Dir, req.Harness.Source = p.Draft.Source.Cwd(at), p.Draft.Source.Dir
	req.Helpers.Checkouts = o.Sites.Open(at, p.Draft.Source.Key).Files().Checkouts
	if at.IsLocalBare() {
		req.CallerEnv = p.Caller.Env
	}
	return req
}

var sessionID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{12}$`) })

// TakeID gives the draft of a new session the id that a result was made ahead for, if there is one.
// On a bare target the id is in the clone's path, and a virtualenv works only where it was made.
// Call it once the plan is approved, and before anything else has the id.
func (o *Outputs) TakeID(ctx context.Context, p *plan.Plan) {
	at := p.Site()
	if p.Commands.Prepare == "" || !p.Draft.Isolated || at.Traits().OwnDisk {
		return
	}
	id, err := wire.ClaimOutputs.Call(ctx, o.host(at), o.recipe(p, at))
	if err != nil || !sessionID().MatchString(id) {
		return
	}
	if _, known := o.Registry.All()[id]; !known { // another machine's word is not trusted
		p.Draft.ID = id
	}
}

// Deliver gives a site whose agent has not started what its last stop kept, or else a result that
// was made ahead. from is the archive that it was restored from, if any. Deliver returns the key of the
// result that the site needs, if it learned that.
func (o *Outputs) Deliver(ctx context.Context, p *plan.Plan, at site.Site, from *archive.Ref, agentEnv []string) (key string, notices []string) {
	if !at.Traits().CachesOutputs || len(at.Checkouts) == 0 {
		return "", nil
	}
	use := func(id wire.OutputsID) bool {
		used, err := wire.UseOutputs.Call(ctx, o.host(at), wire.UseOutputsRequest{OutputsID: id, Place: at.Place, Checkouts: at.Checkouts})
		if err != nil {
			notices = append(notices, "its dependencies could not be taken from the cache: "+err.Error())
		}
		if used.Failure != "" {
			notices = append(notices, "the prepare command could not be run ahead, so each session runs it: "+printable(used.Failure))
		}
		if used.Dropped {
			o.collectSoon(at.Machine)
		}
		return used.Dropped
	}
	if from != nil && use(keptID(at, *from)) {
		return "", notices
	}
	req := o.launchRequest(p, at, agentEnv)
	if req.Prepare == nil {
		return "", notices
	}
	key, err := protocol.PrepareKey.Call(ctx, o.Sites.Open(at, p.Draft.Source.Key).Worker(), req)
	if err == nil && key != "" { // otherwise the launch runs the command
		rpc.Progress(ctx, "fetching the prepared dependencies")
		use(wire.OutputsID{Recipe: req.Prepare.Recipe, Key: key})
	}
	return key, notices
}

// printable keeps the lines of a command's output, and quotes those with control characters.
func printable(output string) string {
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		lines[i] = phrase.Printable(line)
	}
	return strings.Join(lines, "\n  ")
}

// keptID ties what a stop keeps to its archive and image. So it is not given back after an undo,
// after work on another machine, or in a newer image.
func keptID(at site.Site, sealed archive.Ref) wire.OutputsID {
	return wire.OutputsID{Key: fmt.Sprint(sealed.SHA256, " ", at.Place.Engine, " ", at.ImageID)}
}

// keepTimeout is the longest that a stop waits for a container to send its outputs.
const keepTimeout = 2 * time.Minute

// Keep takes the outputs that a stop left out of its archive, before the site is removed. r is the
// record after the stop.
func (o *Outputs) Keep(ctx context.Context, r record.Record, at site.Site, outputs []protocol.Output) error {
	if !at.Traits().CachesOutputs || len(at.Checkouts) == 0 || len(outputs) == 0 {
		return nil
	}
	rpc.Progress(ctx, "keeping what builds made")
	defer o.collectSoon(at.Machine)
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	defer cancel()
	_, err := wire.SaveOutputs.Call(ctx, o.host(at), wire.SaveOutputsRequest{
		OutputsID: keptID(at, *r.Archive), Place: at.Place, Name: r.Title, Outputs: protocol.Outputs{Checkouts: at.Checkouts, Paths: outputs},
	})
	return err
}

// Drop gives up what a stop kept for a session, in the background. It logs in to no machine for
// that, since the entry expires in any case.
func (o *Outputs) Drop(r record.Record) {
	for _, machine := range o.Sites.Fleet.Fleet().Machines {
		if machine.ID == r.Machine && machine.Reachable && r.Isolated {
			o.Tasks.Go(func(ctx context.Context) {
				if _, err := wire.DropOutputs.Call(ctx, o.Sites.Fleet.Host(r.Machine), r.ID); err == nil {
					o.collectSoon(r.Machine)
				}
			})
		}
	}
}

// collectSoon brings a machine's cache under its cap, in the background.
func (o *Outputs) collectSoon(machine string) {
	o.collecting.Run(o.Tasks, machine, func(ctx context.Context) {
		if _, err := wire.CollectOutputs.Call(ctx, o.Sites.Fleet.Host(machine), rpc.None{}); err != nil && ctx.Err() == nil {
			log.Printf("collect the build outputs on %s: %v", machine, err)
		}
	})
}

func nameOfResult(p *plan.Plan) string {
	return fmt.Sprintf("the next session of %s on %s", path.Base(p.Draft.Project), p.Target.ID)
}
