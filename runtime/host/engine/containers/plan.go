package containers

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/docker/go-units"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
)

// plan decides what to create, and says where that falls short of spec.
func (e *Engine) plan(id driver.ID, spec engine.Spec, facts driver.Facts) (c driver.Container, notices []string, err error) {
	storage := cmp.Or(spec.Storage.Kind, engine.VolumeStorage)
	if spec.Network == engine.AllowlistNetwork {
		spec.Network = engine.NoNetwork
	}
	if err := e.checkChoices(spec.Network, storage); err != nil {
		return c, nil, err
	}
	c = driver.Container{
		ID:      id,
		Image:   spec.Image.WithDefaults(),
		Command: append([]string{engine.WorkerPath}, engine.SessionArgs(id.Session, engine.StateDir, engine.WorkerSocket)...),
		Network: spec.Network,
		Mounts:  []driver.Mount{{Source: workerDir(id), Destination: path.Dir(engine.WorkerPath)}},
	}
	c.Size, notices = e.limits(spec.Size, facts)
	if storage == engine.HelperStorage {
		source := filepath.Join(spec.Storage.Root, resource(id))
		c.Mounts = append(c.Mounts, driver.Mount{Source: source, Destination: engine.WorkspaceDir, Mode: driver.Direct})
	}
	for _, cache := range spec.Caches {
		mount := driver.Mount{Source: cache.Source, Destination: cache.Destination}
		if cache.Writable {
			mount.Mode = driver.Shared
		}
		c.Mounts = append(c.Mounts, mount)
	}

	attachments, err := engine.CheckMounts(e.traits.Kind, spec.Mounts)
	if err != nil {
		return c, nil, err
	}
	for _, a := range attachments {
		if info, err := os.Stat(a.Source); err != nil {
			return c, nil, fmt.Errorf("attach a directory of the target's machine: %w", err)
		} else if !info.IsDir() {
			return c, nil, fmt.Errorf("the attachment %s is not a directory: attach the one that holds it", a.Source)
		}
		mount := driver.Mount{Source: a.Source, Destination: a.Destination}
		if !a.ReadOnly {
			if why := e.whyNoOverlay(a.Source, cmp.Or(facts.Root, e.dir)); why != "" {
				notices = append(notices, fmt.Sprintf("%s is attached read-only: %s.", a.Source, why))
			} else {
				mount.Mode = driver.Overlay
			}
		}
		c.Mounts = append(c.Mounts, mount)
	}
	return c, notices, nil
}

func (e *Engine) checkChoices(network, storage string) error {
	switch {
	case !slices.Contains([]string{engine.PrivateNetwork, engine.NoNetwork, engine.HostNetwork}, network):
		return fmt.Errorf(`the network %q is unknown: choose "none", "host" or "allowlist", or leave it out`, network)
	case network == engine.HostNetwork && !e.traits.HostNetwork:
		return fmt.Errorf("%s can't share the host's network: remove that key from the target", e.traits.Title)
	case !slices.Contains([]string{engine.VolumeStorage, engine.LayerStorage, engine.HelperStorage}, storage):
		return fmt.Errorf("the workspace_storage %q is unknown: choose %s, %s or %s", storage, engine.VolumeStorage, engine.LayerStorage, engine.HelperStorage)
	case storage != engine.VolumeStorage && !e.traits.Storage:
		return fmt.Errorf("%s takes no workspace_storage: remove that key from the target", e.traits.Title)
	}
	return nil
}

// limits returns the part of size that the runtime can enforce. If asked for more, some runtimes
// fail and others silently ignore it.
func (e *Engine) limits(size api.Size, facts driver.Facts) (_ api.Size, notices []string) {
	var ignored []string
	if size.CPUs > 0 && !facts.LimitsCPU {
		size.CPUs, ignored = 0, append(ignored, "CPU")
	}
	if size.Memory > 0 && !facts.LimitsMemory {
		size.Memory, ignored = 0, append(ignored, "memory")
	}
	if len(ignored) > 0 {
		what := ignored[0] + " limit is"
		if len(ignored) > 1 {
			what = "CPU and memory limits are"
		}
		notices = append(notices, fmt.Sprintf("The %s ignored: %s lacks the cgroup controllers on this host. A rootless engine needs cgroup v2 with them delegated.", what, e.traits.Title))
	}
	if facts.CPUs > 0 && size.CPUs > facts.CPUs {
		size.CPUs = facts.CPUs
		notices = append(notices, fmt.Sprintf("The container gets %g CPUs, which is all that %s has.", facts.CPUs, e.traits.Title))
	}
	if facts.Memory > 0 && size.Memory > facts.Memory {
		size.Memory = facts.Memory
		notices = append(notices, fmt.Sprintf("The container gets %s of memory, which is all that %s has.", units.BytesSize(float64(facts.Memory)), e.traits.Title))
	}
	return size, notices
}

// whyNoOverlay says why source can't be the lower layer of an overlay that writes to upper. It
// returns "" if it can.
func (e *Engine) whyNoOverlay(source, upper string) string {
	if !e.traits.Overlays {
		return e.traits.Title + " has no overlays"
	}
	if name := unsupportedFilesystem(source); name != "" {
		return "an overlay is not safe on " + name
	}
	if resolved, err := filepath.EvalSymlinks(source); err == nil && (engine.Within(resolved, upper) || engine.Within(source, upper)) {
		return "it holds " + upper + ", where the overlay's writes would go"
	}
	return ""
}
