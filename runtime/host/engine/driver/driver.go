// Package driver is what a container runtime must do for package containers to
// make an engine of it. Policy is decided there, once; a driver only translates.
package driver

import (
	"context"
	"io"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// A Driver controls one runtime. It is cheap to make, and connects when used. It never touches
// anything that lacks the ID's labels.
type Driver interface {
	// Probe fails with an *Unavailable when it knows the fix.
	Probe(ctx context.Context) (Facts, error)

	// Image fails with ErrNoImage unless the image is here for its platform.
	Image(ctx context.Context, image engine.Image) (engine.ImageInfo, error)

	// Pull downloads what has changed of the image.
	Pull(ctx context.Context, image engine.Image, progress func(done, total int64)) error

	// Check returns nil if the container runs, and engine.ErrNotRunning or
	// engine.ErrGone if that is certain.
	Check(ctx context.Context, id ID) error

	// Create makes a container that is gone, reusing what an earlier try left.
	Create(ctx context.Context, c Container) error

	// Start runs a container that is not running.
	Start(ctx context.Context, id ID) error

	// Exec runs a command in the container, on the streams returned. Closing
	// them ends its input.
	Exec(ctx context.Context, id ID, argv []string) (io.ReadWriteCloser, error)

	// Stop sends a running container SIGTERM, and after Grace SIGKILL.
	Stop(ctx context.Context, id ID) error

	// Delete kills the container, if there is one, and removes all that Create
	// and Start made outside its Dir.
	Delete(ctx context.Context, id ID) error

	// Sessions returns the session label of everything with the owner's label.
	Sessions(ctx context.Context, owner string) ([]string, error)
}

// A CacheKeeper is a Driver that may keep a Shared mount's files itself, in place
// of its source directory.
type CacheKeeper interface {
	// Caches returns their sizes, by that directory.
	Caches(ctx context.Context, owner string) (map[string]int64, error)

	// CollectCaches removes those whose directory is gone.
	CollectCaches(ctx context.Context, owner string) error
}

// ErrNoImage means that the runtime has no copy of an image.
const ErrNoImage rpc.Code = "the image is missing"

// Grace is how many seconds a worker has to end its agent and exit.
const Grace = 10

// DroppedCapabilities are those of a runtime's default set that an agent has
// no use for.
var DroppedCapabilities = []string{"CAP_MKNOD", "CAP_NET_RAW"}

// Facts is what a probe learns of a runtime that works.
type Facts struct {
	Version      string
	CPUs         float64 // of its VM; zero if it has this machine's
	Memory       int64   // likewise
	LimitsCPU    bool
	LimitsMemory bool
	Root         string // where it keeps an overlay's writes, if not in a Container's Dir
}

// Unavailable says why a runtime can't be used and what to do about it.
type Unavailable struct {
	Reason, Fix string
	Absent      bool // it was never installed
}

func (u *Unavailable) Error() string { return u.Reason + ": " + u.Fix }

// A Container is a session's environment with every decision made. Its Command
// runs as root, in engine.WorkspaceDir.
type Container struct {
	ID
	Image   engine.Image
	Command []string
	Network string
	Size    api.Size // only the limits that the runtime enforces
	Mounts  []Mount

	// VolumeOf is the ID whose volume is the workspace: the container's own, or a spare's. Delete of that ID removes
	// the volume. It is zero if the workspace is no volume.
	VolumeOf ID
}

// A Mount shows a directory of this machine, without what is mounted under it.
type Mount struct {
	Source, Destination string
	Mode                Mode
}

// A Mode says what becomes of writes to a Mount.
type Mode int

// The modes of a Mount.
const (
	ReadOnly Mode = iota
	Overlay       // kept beside the source until Delete
	Direct        // reach the source
	Shared        // reach every container with that source, which is a cache
)
