package plan

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/gateway/gitproxy"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// primaryFirst returns a bundle's repositories, the primary one first.
func primaryFirst(bundle config.Bundle) []config.Repository {
	i := slices.IndexFunc(bundle.Repositories, func(r config.Repository) bool { return r.ID == bundle.Primary })
	return slices.Concat(bundle.Repositories[i:i+1], bundle.Repositories[:i], bundle.Repositories[i+1:])
}

// planBundle starts from a configured bundle.
func (so sources) planBundle(ctx context.Context, p *Plan, id string) error {
	bundle, ok := p.Config.Bundles[id]
	switch {
	case !ok:
		return fmt.Errorf("there is no bundle %q in %s: add it in Settings → Projects", id, p.Config.File)
	case !p.Traits().OwnDisk:
		return fmt.Errorf("a bundle is for a container, and %s is bare: choose a container target, or a directory with --cwd", p.Target.ID)
	}
	src := record.Source{Key: disk.Key(id, "bundle "+id), Bundle: id, Committed: true, Networked: true}
	for _, member := range primaryFirst(bundle) {
		src.Repos = append(src.Repos, record.Repo{Name: member.Destination})
	}
	p.Draft.Source, p.Draft.Project, p.Draft.Isolated = src, id, true
	projects, err := so.planRemotes(ctx, p)
	if err == nil && primaryFirst(bundle)[0].Local != "" {
		p.Contents.Project = projects[0]
	}
	if err == nil && len(projects) == 1 && bundle.Repositories[0].Local != "" {
		src.Machine, src.Dir, src.Top, src.Inode = api.LocalMachine, projects[0].Top, projects[0].Top, projects[0].Inode
		p.Draft.Source = src
	}
	return err
}

// planRemotes finds the addresses of the repositories, for a site with a disk of its own.
func (so sources) planRemotes(ctx context.Context, p *Plan) (projects []wire.Project, err error) {
	src, c := p.Draft.Source, &p.Contents
	repositories := []config.Repository{{Local: src.Top, Destination: src.Repos[0].Name}}
	if bundle, ok := p.Config.Bundles[src.Bundle]; ok {
		repositories = primaryFirst(bundle)
	} else if src.Bundle != "" {
		return nil, fmt.Errorf("bundle %s is no longer in %s", src.Bundle, p.Config.File)
	}
	c.Bundle, c.LocalCheckouts = protocol.Bundle{}, nil
	c.AllowAllPushes, c.CarryIgnored = p.Target.AllowAllPushes, src.Settings(p.Config).CarryIgnored
	c.Credentials = sync.OnceValues(func() ([]protocol.Credential, error) {
		return workspace.FindCredentials(context.WithoutCancel(ctx), c.Bundle, p.Config.GitHub.SessionTokenPath, projects...)
	})
	c.Remotes = func(ctx context.Context) ([]gitproxy.Remote, error) {
		if !p.Target.GitCredentials {
			return nil, nil
		}
		credentials, err := c.Credentials()
		if err != nil {
			return nil, err
		}
		return workspace.FindRemotes(ctx, workspace.RemoteSources{
			Bundle: c.Bundle, Credentials: credentials, Checkouts: projects, Fetch: c.Fetch,
			TokenFile: p.Config.GitHub.SessionTokenPath, Env: slices.Concat(c.Env, p.Profile.Env),
			MirrorHost: so.fleet.Host(p.Site().MirrorMachine()), Project: p.Draft.Source.Key,
		})
	}
	for _, member := range repositories {
		project, err := c.Project, error(nil)
		if project.Top == "" || project.Top != member.Local {
			project, err = wire.Inspect.Call(ctx, so.fleet.Host(api.LocalMachine), cmp.Or(member.Local, "/"))
		}
		if member.Local == "" {
			project.URL, project.PushURL = member.URL, ""
		} else if err == nil {
			err = checkHasRemote(record.SourceOf(api.LocalMachine, project))
		}
		if err != nil {
			return nil, fmt.Errorf("repository %s: %w", member.Destination, err)
		}
		if projects = append(projects, project); len(projects) == 1 {
			c.Bundle.Personal = project.Personal
		}
		p.UserBranches = append(p.UserBranches, project.Branches...)
		c.LocalCheckouts = append(c.LocalCheckouts, member.Local)
		c.Bundle.Repositories = append(c.Bundle.Repositories,
			protocol.Repository{URL: project.URL, PushURL: project.PushURL, Dir: path.Join(engine.WorkspaceDir, member.Destination)})
	}
	return projects, nil
}

// tryRemotes is planRemotes for a session that has its files already, and needs the remotes only to push.
// It fails only if the host is lost, since another try would find them.
func (so sources) tryRemotes(ctx context.Context, p *Plan) error {
	if !p.Traits().OwnDisk {
		return nil
	}
	if _, err := so.planRemotes(ctx, p); fleet.IsConnectionError(err) {
		return err
	} else if err != nil {
		p.Contents.Remotes = nil
		p.Notices = append(p.Notices, fmt.Sprintf("the agent gets no Git credentials: %v", err))
	}
	return nil
}
