package session

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// commands are a project's setup and check.
type commands struct {
	config.Commands

	// unapproved describes those that came with the repository and would run on
	// a bare target, until the user has agreed to them as they are now.
	unapproved string
}

// settings returns what config.toml says of a session's project.
func (src source) settings(cfg *config.Config) config.Project {
	return cfg.ProjectOf(cmp.Or(src.Bundle, src.Dir))
}

// planCommands takes each command from config.toml, or else from the
// repository. It reads the user's own checkout, never a session's clone, so an
// agent can't write what runs next.
func (m *Manager) planCommands(ctx context.Context, p *plan) error {
	src := p.draft.Source
	own := src.settings(p.config).Commands
	p.commands = commands{Commands: own}
	if src.Dir == "" || own.Setup != "" && own.Check != "" {
		return nil
	}
	file := path.Join(cmp.Or(src.Top, src.Dir), config.RepositoryFile)
	text, err := wire.ReadFile.Call(ctx, m.host(src.Machine), file)
	if err != nil || len(text) == 0 {
		return err
	}
	theirs, err := config.ParseRepository(text)
	if err != nil {
		return fmt.Errorf("in %s: %w", path.Dir(file), err)
	}
	var described string
	if own.Setup == "" && theirs.Setup != "" {
		p.commands.Setup, described = theirs.Setup, "\n  setup: "+theirs.Setup
	}
	if own.Check == "" && theirs.Check != "" {
		p.commands.Check, described = theirs.Check, described+"\n  check: "+theirs.Check
	}
	if !p.container() && m.getHabits().Approved[src.Key] != described {
		p.commands.unapproved = described
	}
	return nil
}

// approve asks about the repository's commands, unless yes is the answer.
func (m *Manager) approve(p *plan, yes bool) error {
	if p.commands.unapproved == "" {
		return nil
	}
	if !yes {
		return api.ErrConfirm.Errorf("This repository's %s has commands that will run as you on %s, outside any container:%s",
			config.RepositoryFile, p.target.ID, p.commands.unapproved)
	}
	described := p.commands.unapproved
	m.learn(func(h *habits) { h.Approved = with(h.Approved, p.draft.Source.Key, described) })
	p.commands.unapproved = ""
	return nil
}
