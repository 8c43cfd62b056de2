package moby

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
)

// Create implements [driver.Driver].
func (d *Driver) Create(ctx context.Context, c driver.Container) error {
	api, err := d.api()
	if err != nil {
		return err
	}
	if err := os.WriteFile(socketRecord(c.ID), []byte(d.lastSocket()), 0o600); err != nil {
		return err
	}
	host := &container.HostConfig{
		NetworkMode: container.NetworkMode(c.Network),
		CapDrop:     driver.DroppedCapabilities,
		// SELinux would let a container read our mounts only if we relabelled the user's files.
		SecurityOpt: []string{"no-new-privileges", "label=disable"},
		Resources:   container.Resources{NanoCPUs: int64(c.Size.CPUs * 1e9), Memory: c.Size.Memory},
	}
	if c.Network == engine.PrivateNetwork {
		host.NetworkMode = d.privateNetwork
	}
	if c.VolumeOf != (driver.ID{}) {
		name := c.VolumeOf.Name() + "-workspace"
		if _, err := d.volume(ctx, name, c.VolumeOf.Labels(), nil); err != nil {
			return err
		}
		host.Binds = append(host.Binds, name+":"+engine.WorkspaceDir)
	}
	for i, m := range c.Mounts {
		if err := d.mount(ctx, host, c.ID, fmt.Sprint(c.Name(), "-", i), m); err != nil {
			return err
		}
	}
	platform, err := platformOf(c.Image)
	if err != nil {
		return err
	}
	_, err = api.ContainerCreate(ctx, client.ContainerCreateOptions{
		Name:       c.Name(),
		HostConfig: host,
		Platform:   platform,
		Config: &container.Config{
			Image:       c.Image.Name,
			Entrypoint:  c.Command[:1],
			Cmd:         c.Command[1:],
			User:        "0:0",
			WorkingDir:  engine.WorkspaceDir,
			Labels:      c.Labels(),
			StopSignal:  "SIGTERM",
			StopTimeout: new(0), // Podman waits this long even when told to remove by force
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
	})
	return err
}

// mount adds m to host. The names of any volumes that it needs begin with name.
func (d *Driver) mount(ctx context.Context, host *container.HostConfig, id driver.ID, name string, m driver.Mount) error {
	switch {
	case m.Mode == driver.Overlay:
		bind, err := d.overlay(ctx, id, name, m)
		host.Binds = append(host.Binds, bind)
		return err
	case m.Mode == driver.Shared && d.cacheVolumes:
		name = fmt.Sprintf("mj-cache-%.6x", sha256.Sum256([]byte(id.Owner+m.Source)))
		host.Binds = append(host.Binds, name+":"+m.Destination)
		_, err := d.volume(ctx, name, map[string]string{driver.OwnerLabel: id.Owner, cacheLabel: m.Source}, nil)
		return err
	}
	host.Mounts = append(host.Mounts, mount.Mount{
		Type: mount.TypeBind, Source: m.Source, Target: m.Destination, ReadOnly: m.Mode == driver.ReadOnly,
		BindOptions: &mount.BindOptions{NonRecursive: true}, // what is mounted under it would stay writable
	})
	return nil
}

// overlay keeps the writes in volumes: those are on a Linux filesystem even in
// a Mac's VM, and the engine can delete them whoever owns the files.
func (d *Driver) overlay(ctx context.Context, id driver.ID, name string, m driver.Mount) (bind string, err error) {
	upper, err := d.volume(ctx, name+"-upper", id.Labels(), nil)
	if err != nil {
		return "", err
	}
	work, err := d.volume(ctx, name+"-work", id.Labels(), nil)
	if err != nil {
		return "", err
	}
	layers := "upperdir=" + upper + ",workdir=" + work
	if d.bindOverlays {
		return m.Source + ":" + m.Destination + ":O," + layers, nil
	}
	options := map[string]string{"type": "overlay", "device": "overlay", "o": "lowerdir=" + m.Source + "," + layers}
	_, err = d.volume(ctx, name, id.Labels(), options)
	return name + ":" + m.Destination + ":nocopy", err
}

// volume makes a volume, or finds ours of that name, and returns its path on
// the engine's filesystem.
func (d *Driver) volume(ctx context.Context, name string, labels, options map[string]string) (string, error) {
	api, err := d.api()
	if err != nil {
		return "", err
	}
	// After Docker restarts, creating a volume that exists returns it without its labels.
	if _, err := api.VolumeCreate(ctx, client.VolumeCreateOptions{Name: name, Driver: "local", Labels: labels, DriverOpts: options}); err != nil {
		return "", fmt.Errorf("create the volume %s: %w", name, err)
	}
	found, err := api.VolumeInspect(ctx, name, client.VolumeInspectOptions{})
	if err != nil {
		return "", fmt.Errorf("inspect the volume %s: %w", name, err)
	}
	for label, value := range labels {
		if found.Volume.Labels[label] != value {
			return "", fmt.Errorf("the volume %s lacks the label %s=%s, so it was neither used nor changed. It may hold work: "+
				"`mj fork SESSION` continues from the last checkpoint in a new volume", name, label, value)
		}
	}
	return found.Volume.Mountpoint, nil
}

func socketRecord(id driver.ID) string { return filepath.Join(id.Dir, "socket-path") }

// notFound explains a container that was not found. If the user has switched to another Docker
// daemon since it was made, it may still exist, with work in it.
func (d *Driver) notFound(id driver.ID) error {
	if made, _ := os.ReadFile(socketRecord(id)); d.manyDaemons && len(made) > 0 && string(made) != d.lastSocket() {
		return fmt.Errorf("%s was made by the daemon at %s, and the one in use is at %s: switch back, and run `mj daemon stop`", id.Name(), made, d.lastSocket())
	}
	return engine.ErrGone
}
