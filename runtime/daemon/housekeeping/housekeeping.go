// Package housekeeping measures what sessions, archives and caches take, and removes what has expired.
package housekeeping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/session"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// Disks serves `mj disk`.
type Disks struct{ *session.Manager }

// CollectHourly runs until ctx ends.
func (d Disks) CollectHourly(ctx context.Context) {
	for pause := time.Minute; background.Sleep(ctx, pause); pause = time.Hour {
		if err := d.collect(ctx, false); err != nil && ctx.Err() == nil {
			log.Printf("collect expired files: %v", err)
		}
	}
}

// collect removes expired trash, old archives, and idle caches and spares. Unless a
// person asked, it logs in to no machine that has no session.
func (d Disks) collect(ctx context.Context, asked bool) error {
	err := errors.Join(d.ExpireTrash(ctx), d.Checkouts.ForgetLandings(d.Registry.All), d.Archives.Collect(ctx, time.Now()))
	for _, machine := range d.Fleet.Fleet().Machines {
		if inUse := InUse(d.Registry, machine.ID); machine.Reachable && (asked || machine.ID == api.LocalMachine || len(inUse.Projects) > 0) {
			host := d.Fleet.Host(machine.ID)
			_, cachesErr := wire.CollectCaches.Call(ctx, host, inUse)
			_, volumesErr := wire.CollectVolumes.Call(ctx, host, inUse)
			_, outputsErr := wire.CollectOutputs.Call(ctx, host, rpc.None{})
			err = errors.Join(err, cachesErr, volumesErr, outputsErr, install.Collect(ctx, host))
		}
	}
	return err
}

// InUse returns what the sessions need of a machine's caches and spares.
func InUse(sessions *registry.Registry, machine string) (c wire.CollectRequest) {
	for _, r := range sessions.All() {
		if r.Site.Machine == machine && !slices.Contains(c.Projects, r.Source.Key) {
			c.Projects = append(c.Projects, r.Source.Key)
		}
		clones := &c.Unused
		if r.Phase.Listed() {
			clones = &c.Used
		}
		if r.Source.Machine == machine && r.Isolated && !slices.Contains(*clones, r.Source.Clones()) {
			*clones = append(*clones, r.Source.Clones())
		}
	}
	c.Unused = slices.DeleteFunc(c.Unused, func(clones wire.Clones) bool { return slices.Contains(c.Used, clones) })
	return c
}

// Measure serves [api.Disk]. It leaves out what can't be measured, as on a machine that is away.
func (d Disks) Measure(ctx context.Context, req api.DiskRequest) ([]api.Footprint, error) {
	if req.Collect {
		rpc.Progress(ctx, "collecting")
		if err := d.collect(ctx, true); err != nil {
			return nil, fmt.Errorf("collect: %w", err)
		}
	}
	rpc.Progress(ctx, "measuring")
	var mu sync.Mutex
	all := []api.Footprint{}
	add := func(f api.Footprint, err error) error {
		mu.Lock()
		defer mu.Unlock()
		if err == nil && f.Bytes > 0 {
			all = append(all, f)
		}
		return ctx.Err()
	}
	var measuring errgroup.Group
	measuring.SetLimit(8)
	records := d.Registry.All()
	for _, r := range records {
		if r.Phase.SiteHoldsWork() && r.Isolated && r.Activity != api.Unreachable {
			measuring.Go(func() error {
				size, err := protocol.Measure.Call(ctx, d.Checkouts.InUse(r).Dial, r.Site.Checkouts)
				return add(api.Footprint{Kind: "checkout", Name: r.Title, Session: r.ID, Machine: r.Site.Machine, Path: r.Cwd, Bytes: size}, err)
			})
		}
	}
	holdings, err := d.Archives.All()
	for _, h := range holdings {
		f := api.Footprint{Kind: "archive", Name: records[h.Header.Session].Title, Session: h.Header.Session, Machine: api.LocalMachine, Path: h.Ref.Path}
		if !h.Trashed.IsZero() {
			f.Kind, f.Expires = "trash", h.Trashed.Add(archive.TrashLife)
		}
		measuring.Go(func() (err error) {
			f.Bytes, err = h.Ref.Size()
			return add(f, err)
		})
	}
	measuring.Go(func() error {
		size, err := protocol.Measure.Call(ctx, d.Fleet.Host(api.LocalMachine), []string{string(d.Archives)})
		return add(api.Footprint{Kind: "store", Name: "all archives", Machine: api.LocalMachine, Path: string(d.Archives), Bytes: size}, err)
	})
	for _, machine := range d.Fleet.Fleet().Machines {
		if !machine.Reachable && machine.ID != api.LocalMachine {
			continue
		}
		measuring.Go(func() error {
			caches, _ := wire.ListCaches.Call(ctx, d.Fleet.Host(machine.ID), InUse(d.Registry, machine.ID).All())
			volumes, _ := wire.Volumes.Call(ctx, d.Fleet.Host(machine.ID), rpc.None{})
			outputs, _ := wire.ListOutputs.Call(ctx, d.Fleet.Host(machine.ID), rpc.None{})
			for _, f := range slices.Concat(caches, volumes, outputs) {
				f.Machine = machine.ID
				_ = add(f, nil) // its only error is returned below
			}
			return ctx.Err()
		})
	}
	err = errors.Join(err, measuring.Wait())
	slices.SortFunc(all, func(a, b api.Footprint) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
	return all, err
}
