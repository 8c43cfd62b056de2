package site

import (
	"context"
	"errors"
	"path"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
)

// A bare site is a plain process on its machine. The worker, the harness and the
// user's caches are there already, and Git's objects are linked from the project.
type bare struct{ hosted }

func layOutBare(s *Site, req Request) {
	if req.Clone != "" {
		s.Checkouts = []string{req.Clone}
	}
	if s.Machine != api.LocalMachine {
		s.Place.Prefix = req.Machine.WorkspacePrefix
	}
}

func (b bare) Download(context.Context, bool) (Site, error) { return b.at, nil }

func (b bare) Provision(ctx context.Context, options ProvisionOptions) (Site, []string, error) {
	at, notices, err := b.start(ctx, "", options)
	if err == nil && options.OwnClone {
		at.Checkouts = []string{workspace.ClonesIn(at.StateDir).Of(at.Place.Session)}
	}
	return at, notices, err
}

func (b bare) Equip(_ context.Context, c Contents) ([]string, error) {
	return append(b.agentEnv(), c.Env...), nil
}

// Clone needs no worker, since the host does the work.
func (b bare) Clone(ctx context.Context, c Contents, _ func() error) (protocol.Cloned, error) {
	if c.Project.Top == "" {
		return protocol.Cloned{}, errNoProject
	}
	req := wire.CloneRequest{Source: c.Project, Session: b.at.Place.Session, Base: c.Start, Branch: c.Branch, Here: c.Here, Portable: c.Portable}
	if len(c.Fetch) > 0 {
		req.Env = c.Fetch[0].Env
	}
	return wire.Clone.Call(ctx, b.host(), req)
}

func (b bare) RestoreOptions(c Contents) workspace.RestoreOptions {
	sources := workspace.Sources{Spare: clone.SpareDir(c.Project.Clones)}
	if c.Project.GitDir != "" && !b.at.IsLocalBare() { // here the archive's own files are linked
		sources.Nearby.GitDirs = []string{c.Project.GitDir}
	}
	return workspace.RestoreOptions{Personal: workspace.SettingsForLocalRestore(c.Project), Sources: []workspace.Sources{sources}}
}

// PrepareNext makes spare checkouts.
func (b bare) PrepareNext(ctx context.Context, c Contents, _ func() string) error {
	if c.Project.Top == "" || b.at.Clone() == "" {
		return nil
	}
	_, err := wire.MakeSpare.Call(ctx, b.host(), wire.SpareRequest{Clones: c.Project.Clones, AnySize: c.Prepared})
	return err
}

// Files go through the host, so they are in reach without a worker.
func (b bare) Files() workspace.Workspace {
	w := b.files(b.host())
	if b.at.CloneIsInStateDir() {
		w.ParentDir = path.Dir(b.at.Clone())
	}
	return w
}

func (b bare) GitEnv() []string { return nil }

func (b bare) IsAway(_ context.Context, failure error) bool {
	return errors.Is(failure, machine.ErrUnreachable)
}

func (b bare) TearDown(ctx context.Context) (rest func(context.Context) error, err error) {
	files := b.Files()
	req := wire.RemoveBareRequest{Place: b.at.Place, Clones: files.Clones(), Sweep: b.at.CloneIsInStateDir()}
	if _, err := wire.RemoveBare.Call(ctx, b.host(), req); err != nil || req.Sweep {
		return nil, err
	}
	return files.Sweep, nil
}
