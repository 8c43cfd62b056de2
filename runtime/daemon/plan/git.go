package plan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
)

// planGit chooses the Git settings and hooks of the session's checkouts, and names those that can't follow.
// It fails only if this computer's host is lost, since another try would find them.
func (so sources) planGit(ctx context.Context, p *Plan) error {
	src := p.Draft.Source
	if !p.Draft.Isolated {
		return nil
	}
	machine := cmp.Or(src.Machine, api.LocalMachine)
	inspect := func(dir string) (wire.Project, error) { return wire.Inspect.Call(ctx, so.fleet.Host(machine), dir) }
	isLost := func(err error) bool { return machine == api.LocalMachine && fleet.IsConnectionError(err) }
	var projects []wire.Project
	for _, top := range src.UserCheckouts(p.Config) {
		project, err := p.Contents.Project, error(nil)
		if top == "" || project.Top != top { // a repository that the user has no checkout of gets their global settings
			project, err = inspect(cmp.Or(top, "/"))
		}
		if isLost(err) {
			return err
		} else if err != nil {
			p.Notices = append(p.Notices, fmt.Sprintf("Git in the session may lack your settings and hooks: %v", err))
			return nil
		}
		if !p.isBesideSource() || p.Draft.Phase != record.None { // a new clone beside the user's checkout sets up its own submodules
			if err := gitsetup.InspectSubmodules(&project, inspect); isLost(err) {
				return err
			} else if err != nil {
				p.Notices = append(p.Notices, fmt.Sprintf("Git in a submodule may lack your settings and hooks: %v", err))
			}
		}
		projects = append(projects, project)
	}
	p.gitSources = projects
	p.Notices = append(p.Notices, p.chooseGitSetup()...)
	return nil
}

// isBesideSource reports whether the session can see the user's checkout.
func (p *Plan) isBesideSource() bool {
	return p.Target.Machine == cmp.Or(p.Draft.Source.Machine, api.LocalMachine) && !p.Traits().OwnDisk
}

func (p *Plan) chooseGitSetup() (notices []string) {
	src, c := p.Draft.Source, &p.Contents
	mirrorMachine := p.Site().MirrorMachine()
	untrusted := src.Untrusted && !p.Traits().Sandboxed
	c.Git, c.Fetch = nil, nil
	for _, project := range p.gitSources {
		var setup protocol.GitSetup
		if p.isBesideSource() {
			setup = gitsetup.ForSameMachine(project, untrusted)
		} else {
			env := environ.List{"PATH=" + environ.List(p.Caller.Env).Get("PATH") + ":" + os.Getenv("PATH")}
			var left, guards []string
			setup, left, guards = gitsetup.ForElsewhere(project, untrusted, env)
			notices = append(notices, left...)
			for _, text := range guards {
				_, warnings := p.AddGaps([]harness.Gap{{Text: text, Guard: true}})
				p.Warnings = append(p.Warnings, warnings...)
			}
		}
		fetch := protocol.GitSetup{Settings: setup.Settings, Files: setup.Files}
		if mirrorMachine == cmp.Or(src.Machine, api.LocalMachine) {
			fetch = gitsetup.ForMirror(project)
		}
		if mirrorMachine == api.LocalMachine {
			fetch.Env = gitsetup.CallersFetchEnv(p.Caller.Env)
		}
		c.Git, c.Fetch = append(c.Git, setup), append(c.Fetch, fetch)
	}
	return notices
}

// Distrust changes the plan for files that turn out to come from a container or another machine.
// It returns the notices that this adds.
func (p *Plan) Distrust() (notices []string) {
	p.Draft.Source.Untrusted = true
	return slices.DeleteFunc(p.chooseGitSetup(), func(notice string) bool { return slices.Contains(p.Notices, notice) })
}
