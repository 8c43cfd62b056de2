// Package engine is how a host gives a session worker somewhere to run: a
// plain process, or a container of one of four kinds. It links no engine's
// client; those are in its subpackages.
package engine

import (
	"cmp"
	"context"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// An Engine runs the workers of one owner on this machine. It never touches
// what lacks that owner's mark. Methods are safe for concurrent use on
// different sessions, and any of them may be repeated after a crash at any point.
type Engine interface {
	// Probe says whether sessions can start here. It is cheap.
	Probe(ctx context.Context) Report

	// Start makes whatever of the session's environment is missing and sees
	// that a worker runs in it. An existing environment is kept as it is,
	// files and all. Notices say where the result falls short of spec.
	Start(ctx context.Context, spec Spec) (notices []string, err error)

	// Connect returns a link to the session's worker, which is listening.
	// Closing the link leaves the worker running. The error is ErrNotRunning
	// or ErrGone only when that is certain.
	Connect(ctx context.Context, session string) (rpc.Link, error)

	// Socket is where the session's worker listens on this machine, if it does.
	Socket(session string) string

	// Halt ends the worker and keeps the environment.
	Halt(ctx context.Context, session string) error

	// Remove ends the worker and deletes all that Start made.
	Remove(ctx context.Context, session string) error

	// List returns the sessions that anything is left of.
	List(ctx context.Context) ([]string, error)
}

// Images is also implemented by every engine that runs containers.
type Images interface {
	// Pull downloads the image if its policy says so for that occasion, and reports progress. It joins
	// a pull that is under way.
	Pull(ctx context.Context, image Image, when Occasion) (ImageInfo, error)
}

// The errors of Connect that say for certain what happened to a worker.
const (
	ErrNotRunning rpc.Code = "the session's worker is not running"
	ErrGone       rpc.Code = "the session's environment is gone"
)

// A Kind names an engine as config.toml does.
type Kind string

// The kinds of engine.
const (
	Bare       Kind = "bare"
	Podman     Kind = "podman"
	Docker     Kind = "docker"
	Containerd Kind = "containerd"
	Apple      Kind = "apple-container"
)

// A Report is the answer to a probe.
type Report struct {
	Kind      Kind   `json:"kind"`
	Installed bool   `json:"installed"`
	Available bool   `json:"available"`
	Version   string `json:"version,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Fix       string `json:"fix,omitempty"`
}

// A Spec describes a session's environment. Bare reads only the first two fields.
type Spec struct {
	Session string `json:"session"`
	Worker  string `json:"worker"` // mj-worker on this machine, built for where it will run

	Image   Image       `json:"image,omitzero"`
	Network string      `json:"network,omitempty"` // "none", "host", "allowlist", or empty for a private one with a way out
	Size    api.Size    `json:"size,omitzero"`
	Mounts  []api.Mount `json:"mounts,omitempty"`
	Caches  []Cache     `json:"caches,omitempty"`
	Storage Storage     `json:"storage,omitzero"`
	Pod     Pod         `json:"pod,omitzero"`

	// Spare names the spare volume that a new environment takes as its workspace, if there is one.
	Spare Spare `json:"-"`
}

// A Spare names a volume that was filled ahead of need, and that no agent has seen.
type Spare struct {
	Project string
	Key     string // a hash of all that its files depend on
}

// UsesVolume reports whether the workspace would be a volume on an engine of that kind.
func (s Spec) UsesVolume(kind Kind) bool {
	return kind.Traits().Volumes && cmp.Or(s.Storage.Kind, VolumeStorage) == VolumeStorage
}

// A Cache is a directory of ours on this machine, bound into a container.
type Cache struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Writable    bool   `json:"writable,omitempty"`
}

// Storage is what backs WorkspaceDir under Podman.
type Storage struct {
	Kind   string   `json:"kind,omitempty"` // podman-volume (the default), container-layer or host-helper
	Root   string   `json:"root,omitempty"`
	Helper []string `json:"helper,omitempty"`
}

// An Image is what a container is made from.
type Image struct {
	Name     string `json:"name"`
	Platform string `json:"platform,omitempty"`
	Policy   string `json:"policy,omitempty"` // auto (the default), always, newer, missing or never
}

// ImageInfo describes an image that is present.
type ImageInfo struct {
	ID   string `json:"id"`
	Arch string `json:"arch"` // as GOARCH
}

// An Occasion is a moment at which a pull policy is consulted.
type Occasion string

// The occasions for a pull.
const (
	AtLaunch  Occasion = "launch"
	AtStartup Occasion = "startup"
	Hourly    Occasion = "hourly"
)

// Places inside every container. The two directories are writable by the
// worker and outlast Halt.
const (
	WorkerPath     = "/opt/mj/bin/mj-worker"
	HandoverSocket = "/opt/mj/bin/hatch"   // where the host hands the worker a listening socket
	GatewaySocket  = "/opt/mj/bin/gateway" // where the worker hands its gateway a listening socket
	StateDir       = "/var/lib/mj"
	WorkspaceDir   = "/workspace"
	WorkerSocket   = StateDir + "/socket"
)

// SessionArgs are the arguments of mj-worker that make it a session's worker.
func SessionArgs(session, stateDir, socket string) []string {
	return []string{"session", session, stateDir, socket}
}

// BridgeArgs are the arguments of mj-worker that serve an [rpc.Mux] on its
// standard streams and pass each call to the worker of that container.
func BridgeArgs() []string { return []string{"bridge", WorkerSocket} }
