package site

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/gateway"
	"github.com/tmux-mj/tmux-mj/runtime/gateway/gitproxy"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// An Environment acts on one site. Every method may be repeated after a crash.
// Each implementation decides how the worker, the harness, Git's objects and the
// build cache get there.
type Environment interface {
	// Download fetches what Provision would have to, and touches no session.
	Download(ctx context.Context, refresh bool) (Site, error)
	// CheckRoom returns api.ErrNoRoom if Provision would now have to wait for a quota.
	CheckRoom(ctx context.Context) error
	// Provision makes whatever is missing, and sees that a worker runs there. It keeps
	// the files that exist, and returns the site with the details that it learned.
	Provision(ctx context.Context, options ProvisionOptions) (at Site, notices []string, err error)
	// Equip readies a running worker for Git, starts the gateway, and returns the agent's variables.
	Equip(ctx context.Context, c Contents) (env []string, err error)
	// StartGateway replaces the gateway of a site that has been equipped, if its kind has one. The agent can go on running.
	StartGateway(ctx context.Context, c Contents) error

	// Clone makes new checkouts. It may begin before the site is provisioned and
	// equipped, and calls ready to wait for that.
	Clone(ctx context.Context, c Contents, ready func() error) (protocol.Cloned, error)
	// RestoreOptions returns what a restore needs to know of the project.
	RestoreOptions(c Contents) workspace.RestoreOptions
	// Stage brings a harness and a copy of its profile.
	Stage(ctx context.Context, req harness.Request) (harness.Launch, error)
	// PrepareNext does work that speeds up the project's next session. It may be slow. It can call
	// awaitResult to wait for the project's prepared dependencies, and get their recipe or "".
	PrepareNext(ctx context.Context, c Contents, awaitResult func() (recipe string)) error

	// Worker returns the way to the session's worker.
	Worker() rpc.Dialer
	// Gateway returns the way to the session's gateway. Without one, calls fail with gateway.ErrNeverStarted.
	Gateway() rpc.Dialer
	// Files returns the checkouts, without their base commits.
	Files() workspace.Workspace
	// GitEnv returns the variables with which Git there reaches its remotes.
	GitEnv() []string
	// IsAway reports whether a failure came from the machine or the engine being
	// away, perhaps for good.
	IsAway(ctx context.Context, failure error) bool
	// WhyInterrupted says what ended a worker that is gone.
	WhyInterrupted(ctx context.Context) string

	// Label keeps a text with the environment, out of the agent's reach, by which a
	// daemon that has lost its store can adopt it. ReadLabel returns nothing if there is none.
	Label(ctx context.Context, text []byte) error
	ReadLabel(ctx context.Context) ([]byte, error)

	// Halt ends the worker and keeps the files.
	Halt(ctx context.Context) error
	// TearDown removes the environment and its checkouts. If deleting files would take
	// long, it only frees their paths, and returns the function that does the rest.
	TearDown(ctx context.Context) (rest func(context.Context) error, err error)
}

// ProvisionOptions are the choices of [Environment.Provision].
type ProvisionOptions struct {
	TakenPorts []int // the first port of each other session on the machine
	OwnClone   bool  // the project is not on the machine, so its clone goes among the worker's files
	FailIfFull bool  // return api.ErrNoRoom in place of waiting for a quota
	MayGiveUp  bool  // count the site as away if it has long waited for anything but a quota
	Refresh    bool  // pull the image, where Download can't

	// For is what a new site is about to be filled with, so that it can take a spare of that. It may be nil.
	For *Contents

	// AtMost lowers the size of an environment that is made anew for each worker. Its zero fields lower nothing.
	AtMost api.Size

	// Waiting gets a function that ends the wait while Provision waits for something that may never happen, and nil afterwards.
	Waiting func(cancel func())
}

// Contents say what a site's checkouts are made from.
type Contents struct {
	Start  string // a branch, tag, commit or #pull-request; empty for the default branch
	Branch protocol.Branch
	Env    []string // the target's own variables

	// Git is the user's settings and hooks for each checkout, and Fetch is what our own fetches on the site's machine get.
	Git, Fetch []protocol.GitSetup

	// Project is the user's checkout, for a site that shares its disk.
	Project  wire.Project
	Here     bool // its uncommitted changes are copied too
	Portable bool // the clone will be sent to another site
	Prepared bool // it has a prepare command, so its next checkout is made ahead whatever its size

	// The rest is for a site with a disk of its own. It is never stored, since an
	// address may hold a password.
	Bundle         protocol.Bundle
	LocalCheckouts []string // the user's checkout of each repository, or ""
	Credentials    func() ([]protocol.Credential, error)
	Remotes        func(context.Context) ([]gitproxy.Remote, error) // those that the gateway serves; it may be nil
	AllowAllPushes bool
	CarryIgnored   bool // the files that .worktreeinclude names may go there

	// Gateway is for a sandboxed site, which fills in the key, the kind of network and the secrets.
	Gateway     gateway.Config
	HostSecrets []config.HostSecret // of the target and of each profile that may run there
}

// Only returns the contents of one of the checkouts.
func (c Contents) Only(i int) Contents {
	if i < len(c.Bundle.Repositories) {
		c.Bundle.Repositories, c.LocalCheckouts = c.Bundle.Repositories[i:i+1], c.LocalCheckouts[i:i+1]
	}
	if i < len(c.Git) {
		c.Git, c.Fetch = c.Git[i:i+1], c.Fetch[i:i+1]
	}
	if i > 0 {
		c.Start = ""
	}
	return c
}

var errNoProject = errors.New("its project is not on that machine: resume it on a target that has the project")

// Sites opens environments.
type Sites struct {
	Fleet    *fleet.Fleet
	Programs *machine.Programs
	Archives archive.Store

	GatewayKey gateway.Key // from which each session's is derived

	offlineClusters sync.Map // of *atomic.Bool, by machine; see install.Pod
}

// Open returns the environment at a site, for a session of the project with that key.
func (s *Sites) Open(at Site, project string) Environment {
	return kindOf(at.Place.Engine).open(hosted{s, at, project})
}

// Includes reports whether at is one of a session's sites, perhaps by another way to the same host.
func (s *Sites) Includes(sites []Site, at Site) bool {
	return slices.ContainsFunc(sites, func(own Site) bool {
		return own.Place.Engine == at.Place.Engine && s.Fleet.Hardware(own.Machine) == s.Fleet.Hardware(at.Machine)
	})
}

// hosted is the part of an Environment that a machine's host process does for every engine.
type hosted struct {
	*Sites
	at      Site
	project string
}

func (h hosted) host() rpc.Dialer { return h.Fleet.Host(h.at.Machine) }

// Worker dials one on this machine directly, unless it is in a virtual machine or has ended.
func (h hosted) Worker() rpc.Dialer {
	viaHost := wire.DialWorker.Dialer(h.host(), h.at.Place)
	if h.at.Machine != api.LocalMachine || h.at.Socket == "" {
		return viaHost
	}
	return rpc.Unix(h.at.Socket).Or(viaHost)
}

// Stage has the host install the harness in the machine's cache.
func (h hosted) Stage(ctx context.Context, req harness.Request) (harness.Launch, error) {
	return profile.Stage(ctx, h.host(), h.Worker(), req)
}

func (h hosted) CheckRoom(context.Context) error { return nil }

func (h hosted) WhyInterrupted(context.Context) string {
	return "its worker is gone, as after a reboot"
}

func (h hosted) Label(ctx context.Context, text []byte) error {
	_, err := wire.Annotate.Call(ctx, h.host(), wire.Environment{Place: h.at.Place, Note: text})
	return err
}

func (h hosted) ReadLabel(ctx context.Context) ([]byte, error) {
	return wire.Note.Call(ctx, h.host(), h.at.Place)
}

func (h hosted) Halt(ctx context.Context) error {
	_, err := wire.Halt.Call(ctx, h.host(), h.at.Place)
	return err
}

func (h hosted) remove(ctx context.Context) error {
	_, err := wire.Remove.Call(ctx, h.host(), h.at.Place)
	return err
}

// start has the host run a worker. For a container, worker is the SHA-256 of its build.
func (h hosted) start(ctx context.Context, worker string, options ProvisionOptions) (Site, []string, error) {
	at := h.at
	req := wire.StartRequest{Place: at.Place, Spec: at.Spec, Worker: worker, Project: h.project, Port: at.Port, Taken: options.TakenPorts}
	if options.For != nil {
		req.SpareKey = h.spareKey(*options.For)
	}
	started, err := wire.Start.Call(ctx, h.host(), req)
	if err == nil {
		at.StateDir, at.Socket, at.Port = started.StateDir, started.Socket, started.Port
	}
	return at, started.Notices, err
}

func (h hosted) files(dial rpc.Dialer) workspace.Workspace {
	w := workspace.Workspace{
		Dial: dial, Store: h.Archives, Project: h.project, Session: h.at.Place.Session,
		Zone: workspace.Zone{Machine: h.at.Machine, Container: h.at.Traits().Sandboxed},
	}
	for _, dir := range h.at.Checkouts {
		w.Checkouts = append(w.Checkouts, protocol.Checkout{Dir: dir})
	}
	return w
}

// agentEnv returns the variables that an agent has on every kind of site.
func (h hosted) agentEnv() []string {
	env := []string{fmt.Sprint("MJ_PORT=", h.at.Port), fmt.Sprint("MJ_PORT_LAST=", h.at.Port+wire.Ports-1)}
	if len(h.at.Checkouts) > 0 { // without its .git, Git must not find a repository further up
		env = append(env, "GIT_CEILING_DIRECTORIES="+path.Dir(h.at.Checkouts[0]))
	}
	return env
}
