// Package host is the process that acts for the daemon on one machine: it probes, drives the
// engines and keeps the caches. It holds no state that a new host process would miss.
package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/host/conflicts"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/containers"
	"github.com/tmux-mj/tmux-mj/runtime/host/land"
	"github.com/tmux-mj/tmux-mj/runtime/host/onto"
	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

type host struct {
	dirs       dirs.Dirs
	owner      string
	data       string // this owner's directory under dirs.Data
	sockets    string
	self       string // the path of this program
	containers map[engine.Kind]engine.Engine
	links      workerLinks
	ports      portRanges
}

// Serve answers one owner's daemon on conn until that or ctx ends.
func Serve(ctx context.Context, d dirs.Dirs, owner string, conn io.ReadWriteCloser) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	sockets, err := d.Sockets()
	if err != nil {
		return err
	}
	if err := extendPath(d.Home); err != nil {
		return err
	}
	stopWatching, err := linkSSHAgent(filepath.Join(sockets, "agent-"+owner))
	if err != nil {
		return fmt.Errorf("link to the ssh-agent: %w", err)
	}
	defer stopWatching()
	h := &host{
		dirs: d, owner: owner, data: ownerDir(d, owner), sockets: sockets, self: self,
		links: workerLinks{life: ctx, byPlace: map[wire.Place]*sharedLink{}}, ports: portRanges{first: map[string]int{}},
	}
	h.containers = containers.All(owner, h.data, sockets)
	return wire.Serve(ctx, h.server(), conn)
}

func (h *host) server() *rpc.Server {
	s := new(rpc.Server)
	wire.Probe.Handle(s, h.probe)
	wire.ProbeEngine.Handle(s, h.probeEngine)
	wire.Diagnose.Handle(s, diagnose)
	wire.CompletePath.Handle(s, h.completePath)
	wire.FindDir.Handle(s, h.findDir)
	wire.UseSSHAgent.Handle(s, useSSHAgent)
	wire.ReadFile.Handle(s, readFile)
	wire.Pull.Handle(s, h.pull)
	wire.PutWorker.Handle(s, h.putWorker)
	wire.Smoke.Handle(s, h.smoke)
	wire.Volumes.Handle(s, h.volumes)
	wire.CollectVolumes.Handle(s, h.collectVolumes)
	wire.MakeSpareVolume.Handle(s, h.makeSpareVolume)
	wire.Start.Handle(s, h.start)
	wire.Halt.Handle(s, h.halt)
	wire.Remove.Handle(s, h.remove)
	wire.RemoveBare.Handle(s, h.removeBare)
	wire.Annotate.Handle(s, h.annotate)
	wire.Note.Handle(s, h.note)
	wire.List.Handle(s, h.list)
	wire.DialWorker.Handle(s, h.dialWorker)
	wire.StartGateway.Handle(s, h.startGateway)
	wire.DialGateway.Handle(s, h.dialGateway)
	workspace.Serve(s)
	project.Serve(s, h.dirs)
	h.outputsCache().Serve(s)
	land.Serve(s)
	onto.Serve(s)
	conflicts.Serve(s, h.dirs.Cache)
	wire.Push.Handle(s, land.Pusher{CacheDir: h.dirs.Cache}.Push)
	install.ServeHost(s, h.dirs.Cache)
	profile.ServeHost(s, h.dirs.Cache, h.workerOf)
	return s
}
