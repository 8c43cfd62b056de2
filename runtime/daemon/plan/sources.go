package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/forge"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// sources plans what a session takes from the user's project: its files, remotes, branch, issue and settings.
type sources struct {
	fleet     *fleet.Fleet
	registry  *registry.Registry
	checkouts *checkouts.Checkouts
	forges    *forge.Hosts
}

// planDirectory starts from a directory of the target's machine. A site with a disk
// of its own starts from the remote of a checkout on this machine.
func (so sources) planDirectory(ctx context.Context, p *Plan, dir string, isolated *bool) error {
	project, machine, err := so.inspect(ctx, p, dir)
	if err != nil {
		return err
	}
	fromRemote := p.Traits().OwnDisk
	p.OwnClone = !fromRemote && machine != p.Target.Machine
	// A session's clone goes when that stops, so nothing is cloned from it or into it.
	owners := so.registry.Live(func(r *record.Record) bool { return r.CloneHolds(machine, project.Dir) })
	if len(owners) > 0 && (isolated == nil || *isolated) {
		owner := owners[0]
		if owner.Source.Machine != machine {
			return fmt.Errorf("%s is the checkout of session %s: `mj fork %s` copies it", project.Dir, owner.Title, owner.ID)
		}
		p.Notices = append(p.Notices, fmt.Sprintf("this starts from the project of %s, without that session's work: `mj fork %s` would copy that", owner.Title, owner.ID))
		return so.planDirectory(ctx, p, path.Join(owner.Source.Top, strings.TrimPrefix(project.Dir, owner.Site.Clone())), new(true))
	}
	src := record.SourceOf(machine, project)
	switch {
	case fromRemote:
		if err := checkHasRemote(src); err != nil {
			return err
		}
		src.Dir, src.Subdir, isolated = src.Top, "", new(true)
	case p.OwnClone && isolated != nil && !*isolated:
		return fmt.Errorf("%s is not on %s, so a session there needs a copy of it: leave out --isolated=false", src.Dir, p.Target.Machine)
	case p.OwnClone:
		src.Dir, src.Subdir, isolated = src.Top, "", new(true)
		p.Notices = append(p.Notices, fmt.Sprintf("%s has no %s, so it gets a clone of the project on this computer", p.Target.Machine, dir))
	case machine != api.LocalMachine && !src.Committed:
		return fmt.Errorf("%s on %s is not a Git checkout with a commit, which an SSH target needs: clone the project there", src.Dir, machine)
	case isolated == nil:
		isolated = new(src.Committed && !project.Linked)
	case *isolated && !src.Committed:
		return fmt.Errorf("%s is not a Git checkout with a commit, so there is nothing to clone: commit first, or leave out --isolated", src.Dir)
	}
	p.Draft.Source, p.Draft.Project, p.Draft.Isolated = src, src.Dir, *isolated
	p.useProject(project)
	p.CanIsolate = src.Committed && !fromRemote && !p.OwnClone
	if *isolated {
		if p.Base = project.DefaultStart(); project.Upstream != "" {
			p.Base = project.Upstream + "/" + p.Base
		}
	}
	if !src.Committed {
		p.Notices = append(p.Notices, api.ReviewOff(src.Dir))
	}
	if fromRemote {
		_, err = so.planRemotes(ctx, p)
	}
	return err
}

// inspect finds the directory that a session starts from, and its machine. A path that an SSH
// machine lacks may be a project on this one.
func (so sources) inspect(ctx context.Context, p *Plan, dir string) (project wire.Project, machine string, err error) {
	if machine = p.Target.Machine; p.Traits().OwnDisk {
		machine = api.LocalMachine
	}
	project, err = wire.Inspect.Call(ctx, so.fleet.Host(machine), dir)
	if err == nil || machine == api.LocalMachine {
		return project, machine, err
	}
	if errors.Is(err, wire.ErrNoDir) {
		if local, err := wire.Inspect.Call(ctx, so.fleet.Host(api.LocalMachine), dir); err == nil && local.Head != "" {
			return local, api.LocalMachine, nil
		}
	}
	return project, machine, fmt.Errorf("on %s: %w", machine, err)
}

// useProject takes the user's checkout, and chooses where a clone of it would go.
func (p *Plan) useProject(project wire.Project) {
	src := &p.Draft.Source
	project.Clones.Dir = cmp.Or(src.Settings(p.Config).Clones, project.Clones.Dir)
	p.Contents.Project, src.Inode, src.ClonesDir = project, project.Inode, project.Clones.Dir
	p.UserBranches = project.Branches
}

// checkHasRemote says why a container could not clone this project.
func checkHasRemote(src record.Source) error {
	switch {
	case src.Bundle != "":
		return nil
	case !src.Committed:
		return fmt.Errorf("%s is not a Git checkout with a commit, so a container has nothing to clone: use a bare target on this machine", src.Dir)
	case !src.Networked:
		return fmt.Errorf("%s has no network remote for a container to clone: add one with `git remote add origin URL`, or use a bare target", src.Top)
	}
	return nil
}
