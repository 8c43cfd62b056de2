package plan

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/preferences"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// Commands are a project's prepare, setup and check.
type Commands struct {
	config.Commands

	// PrepareSubdir is where the prepare command runs, from the top of the checkout.
	PrepareSubdir string

	// Unapproved describes those that came with the repository and would run outside
	// a sandbox, until the user has agreed to them as they are now.
	Unapproved string
}

// A commandChooser finds a project's commands, and remembers what the user has said of them.
type commandChooser struct {
	fleet       *fleet.Fleet
	preferences *preferences.Preferences
}

// planCommands takes each command from config.toml, or else from the repository. It
// reads the user's own checkout, never a session's clone, so an agent can't write what runs next.
func (ch commandChooser) planCommands(ctx context.Context, p *Plan) error {
	defer func() { p.Contents.Prepared = p.Commands.Prepare != "" }()
	defer p.withholdSetup()
	src := p.Draft.Source
	project, projectDir := p.Config.LocateProject(cmp.Or(src.Bundle, src.Dir))
	own := project.Commands
	p.Commands = Commands{Commands: own}
	if own.Prepare != "" {
		p.Commands.PrepareSubdir = subdirOf(src.Top, projectDir)
	}
	if src.Dir == "" || own.Setup != "" && own.Check != "" && own.Prepare != "" && own.PrepareInputs != nil {
		return nil
	}
	file := path.Join(cmp.Or(src.Top, src.Dir), config.RepositoryFile)
	text, err := wire.ReadFile.Call(ctx, ch.fleet.Host(src.Machine), file)
	if err != nil || len(text) == 0 {
		return err
	}
	theirs, err := config.ParseRepository(text)
	if err != nil {
		return fmt.Errorf("in %s: %w", path.Dir(file), err)
	}
	var described string
	if own.Setup == "" && theirs.Setup != "" {
		p.Commands.Setup, described = theirs.Setup, "\n  setup: "+theirs.Setup
	}
	if own.Check == "" && theirs.Check != "" {
		p.Commands.Check, described = theirs.Check, described+"\n  check: "+theirs.Check
	}
	if own.Prepare == "" && theirs.Prepare != "" {
		p.Commands.Prepare, described = theirs.Prepare, described+"\n  prepare: "+theirs.Prepare
	}
	if own.PrepareInputs == nil {
		p.Commands.PrepareInputs = theirs.PrepareInputs
	}
	if !p.Traits().Sandboxed && ch.preferences.Get().Approved[src.Key] != described {
		p.Commands.Unapproved = described
	}
	return nil
}

// subdirOf returns the path from top to dir, or "" if dir is not below top.
func subdirOf(top, dir string) string {
	if subdir, isBelow := strings.CutPrefix(dir, top+"/"); isBelow && top != "" {
		return subdir
	}
	return ""
}

// Approve takes a request's answers, and asks about a child's boundary, missing guards and the repository's commands.
func (pl *Planner) Approve(p *Plan, consent api.Consent) error {
	p.Consent = consent
	if err := p.approveLeavingBoundary(); err != nil {
		return err
	}
	if err := p.ApproveMissingGuards(); err != nil {
		return err
	}
	if err := pl.commands.approve(p); err != nil {
		return err
	}
	return pl.commands.saveOfferAnswer(p)
}

func (ch commandChooser) approve(p *Plan) error {
	described := p.Commands.Unapproved
	if described == "" {
		return nil
	}
	if err := p.Consent.Ask("This repository's %s has commands that will run as you on %s, outside any container:%s", config.RepositoryFile, p.Target.ID, described); err != nil {
		return err
	}
	ch.preferences.Approve(p.Draft.Source.Key, described)
	p.Commands.Unapproved = ""
	return nil
}

// ApproveUntrustedFiles asks before files that were written behind a boundary get to
// run commands outside a sandbox. They are in dir, as worker sees it.
func (p *Plan) ApproveUntrustedFiles(ctx context.Context, worker rpc.Dialer, dir string) error {
	runners, err := profile.ProjectSettings(ctx, worker, dir)
	if p.Commands.Prepare != "" {
		runners = append(runners, "the prepare command")
	}
	if p.Commands.Setup != "" {
		runners = append(runners, "the setup command")
	}
	if p.Commands.Check != "" {
		runners = append(runners, "the check command")
	}
	if slices.ContainsFunc(p.gitSources, gitsetup.MayRunCheckoutFiles) {
		runners = append(runners, "your own Git hooks and settings, which may run or obey them")
	}
	if err != nil || len(runners) == 0 {
		return err
	}
	return p.Consent.Ask("The session's files were written in a container or on another machine. On %s they can run commands as you, through:\n  %s",
		p.Target.ID, strings.Join(runners, "\n  "))
}
