package site

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/probe"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/sizing"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitauth"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// A container site runs under one of its machine's engines. The host mounts the
// worker, the harness, mirrors of Git's objects and the build cache from its own cache.
type container struct{ hosted }

func layOutContainer(s *Site, req Request) {
	s.Spec = engine.Spec{
		Image: probe.Image(req.Target), Network: req.Target.Network, Size: req.Size, Mounts: req.Mounts, Storage: engine.Storage(req.Target.Storage),
	}
	for _, name := range req.Repositories {
		s.Checkouts = append(s.Checkouts, path.Join(engine.WorkspaceDir, name))
	}
}

// gitSettingsDir is outside the workspace, so no archive holds it.
const gitSettingsDir = engine.StateDir + "/git"

// Download pulls the image, and notes its CPU and id.
func (c container) Download(ctx context.Context, refresh bool) (Site, error) {
	image := c.at.Spec.Image
	if refresh {
		image = refreshed(image)
	}
	info, err := wire.Pull.Call(ctx, c.host(), wire.PullRequest{Engine: c.at.Place.Engine, Image: image, When: engine.AtLaunch})
	c.at.Arch, c.at.ImageID = info.Arch, info.ID
	return c.at, err
}

// refreshed returns the image with the policy that pulls it now, if it may be pulled at all.
func refreshed(image engine.Image) engine.Image {
	if image.Policy != engine.PullNever && !image.Local() {
		image.Policy = engine.PullAlways
	}
	return image
}

func (c container) Provision(ctx context.Context, options ProvisionOptions) (at Site, notices []string, err error) {
	rpc.Progress(ctx, "starting the container")
	err = c.withWorker(ctx, func(sum string) (err error) {
		at, notices, err = c.start(ctx, sum, options)
		return err
	})
	return at, notices, err
}

// withWorker calls use with the SHA-256 of the worker's build for the image's CPU. If
// the machine turns out to lack that build, it sends it and calls use again.
func (c container) withWorker(ctx context.Context, use func(sum string) error) error {
	build, err := c.Programs.For(ctx, "linux/"+c.at.Arch)
	if err != nil {
		return err
	}
	if err := use(build.SHA256); !errors.Is(err, wire.ErrNoWorker) {
		return err
	}
	program, err := os.Open(build.Path)
	if err != nil {
		return err
	}
	defer program.Close()
	if _, err := wire.PutWorker.Call(ctx, c.host(), build.SHA256, func(s *rpc.Stream) error {
		if _, err := io.Copy(s, program); err != nil {
			return err
		}
		return s.CloseWrite()
	}); err != nil {
		return fmt.Errorf("send mj-worker to %s: %w", c.at.Machine, err)
	}
	return use(build.SHA256)
}

// Clone brings the machine's mirrors up to date while the container starts.
func (c container) Clone(ctx context.Context, contents Contents, ready func() error) (protocol.Cloned, error) {
	return c.cloneFromMirrors(ctx, contents, ready, func(context.Context, string, *protocol.CloneBundleRequest) error { return nil })
}

// cloneFromMirrors calls deliver, with the mirrors' directory, to bring them within the worker's reach.
func (c container) cloneFromMirrors(ctx context.Context, contents Contents, ready func() error,
	deliver func(context.Context, string, *protocol.CloneBundleRequest) error) (none protocol.Cloned, err error) {
	if len(contents.Bundle.Repositories) == 0 {
		return none, errNoProject
	}
	credentials, err := contents.Credentials()
	if err != nil {
		return none, err
	}
	bundle := contents.Bundle
	bundle.Base = contents.Start
	mirrored, err := wire.Mirror.Call(ctx, c.Fleet.Host(c.at.MirrorMachine()), wire.MirrorRequest{Project: c.project, Bundle: bundle, Credentials: credentials, Git: contents.Fetch})
	if err != nil {
		return none, err
	}
	if err := ready(); err != nil {
		return none, err
	}
	req := c.cloneRequest(contents)
	if err := deliver(ctx, mirrored.Dir, &req); err != nil {
		return none, err
	}
	rpc.Progress(ctx, "cloning")
	cloned, err := protocol.CloneBundle.Call(ctx, c.Worker(), req)
	if err != nil {
		return none, err
	}
	notices, err := c.sendIncluded(ctx, contents)
	cloned.Notices = slices.Concat(mirrored.Notices, cloned.Notices, notices)
	return cloned, err
}

// cloneRequest holds no password, since it goes into the container.
func (c container) cloneRequest(contents Contents) protocol.CloneBundleRequest {
	bundle := contents.Bundle
	bundle.Base, bundle.Repositories = contents.Start, slices.Clone(bundle.Repositories)
	for i, r := range bundle.Repositories {
		bundle.Repositories[i].URL, bundle.Repositories[i].PushURL = gitconfig.WithoutPassword(r.URL), gitconfig.WithoutPassword(r.PushURL)
	}
	return protocol.CloneBundleRequest{
		Bundle: bundle, Branch: contents.Branch, Git: contents.Git, Mirrors: wire.Mirrors, Spare: wire.SpareDir,
		Session: c.at.Place.Session, Env: slices.Concat(c.GitEnv(), c.targetEnv(contents)),
	}
}

// sendIncluded sends the files that .worktreeinclude names, if the user has agreed.
func (c container) sendIncluded(ctx context.Context, contents Contents) (notices []string, err error) {
	for i, top := range contents.LocalCheckouts {
		if top == "" {
			continue
		}
		names, err := clone.IncludedFiles(ctx, top)
		switch {
		case err != nil || len(names) == 0:
		case contents.CarryIgnored:
			err = workspace.SendIncluded(ctx, c.Worker(), top, names, contents.Bundle.Repositories[i].Dir)
		default:
			notices = append(notices, "what .worktreeinclude names in "+top+" stays out of the container: set carry_ignored = true for the project to send it")
		}
		if err != nil {
			return nil, err
		}
	}
	return notices, nil
}

func (c container) RestoreOptions(contents Contents) workspace.RestoreOptions {
	options := workspace.RestoreOptions{Personal: contents.Bundle.Personal}
	for _, r := range contents.Bundle.Repositories {
		files, objects := clone.SpareOf(wire.SpareDir, r)
		nearby := protocol.Nearby{GitDirs: []string{objects, path.Join(wire.Mirrors, clone.MirrorName(r))}, AreMirrors: true}
		options.Sources = append(options.Sources, workspace.Sources{Spare: files, Nearby: nearby})
	}
	return options
}

func (c container) Files() workspace.Workspace {
	w := c.files(c.Worker())
	w.ParentDir = engine.WorkspaceDir
	return w
}

func (c container) GitEnv() []string { return gitauth.InstalledEnv(gitSettingsDir) }

func (c container) IsAway(ctx context.Context, failure error) bool {
	if failure == nil || errors.Is(failure, machine.ErrUnreachable) {
		return failure != nil
	}
	report, err := wire.ProbeEngine.Call(ctx, c.host(), c.at.Place.Engine)
	return err == nil && !report.Available
}

func (c container) TearDown(ctx context.Context) (func(context.Context) error, error) {
	return nil, c.remove(ctx)
}

// A smokeTester is an [Environment] that can be tried without a session.
type smokeTester interface {
	smokeTest(ctx context.Context) (done string, notices []string, err error)
}

// SmokeTest makes and removes an environment on a target, as a launch there would, and says what it did.
func (s *Sites) SmokeTest(ctx context.Context, target config.Target) (done string, notices []string, err error) {
	tester, ok := s.Open(LayOut(Request{Target: target, Size: sizing.Minimum}), "").(smokeTester)
	if !ok {
		return "", nil, fmt.Errorf("%s has no containers", target.ID)
	}
	return tester.smokeTest(ctx)
}

func (c container) smokeTest(ctx context.Context) (done string, notices []string, err error) {
	if c.at, err = c.Download(ctx, false); err != nil {
		return "", nil, err
	}
	rpc.Progress(ctx, "trying a container on "+c.at.Target)
	err = c.withWorker(ctx, func(sum string) (err error) {
		notices, err = wire.Smoke.Call(ctx, c.host(), wire.StartRequest{Place: c.at.Place, Spec: c.at.Spec, Worker: sum})
		return err
	})
	if !c.at.Place.Engine.Traits().Overlays {
		return "made and removed a container; its attachment was read-only", notices, err
	}
	return "made and removed a container; its overlay kept a write from the source", notices, err
}
