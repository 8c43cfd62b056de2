package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/preferences"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/sizing"
)

// Room compares what the machines have with what their sessions take.
type Room struct {
	fleet       *fleet.Fleet
	registry    *registry.Registry
	preferences *preferences.Preferences
}

func (room Room) planSize(ctx context.Context, p *Plan) error {
	survey, err := room.fleet.Survey(ctx, p.Target.Machine)
	if err != nil {
		return err
	}
	remembered := room.preferences.Get().Sizes[room.fleet.Hardware(p.Target.Machine)]
	chosen, fallback := p.Draft.Size, api.Size{CPUs: cmp.Or(p.lastSize.CPUs, p.Target.CPUs), Memory: cmp.Or(p.lastSize.Memory, p.Target.Memory)}
	size, notices, err := sizing.Resolve(chosen, fallback, remembered, survey.Capacity)
	if err != nil {
		return err
	}
	others := room.committed(p.Target.Machine, p.Draft.ID)
	warnings, err := sizing.Admit(engine.Kind(p.Target.Kind), size, survey.Capacity, others)
	p.Draft.Size, p.lastSize, p.Size, p.Suggested = size, size, size, sizing.Suggest(fallback, remembered, survey.Capacity)
	p.Free = sizing.Free(survey.Capacity, sizing.Sum(others...))
	p.Notices, p.Warnings = append(p.Notices, notices...), append(p.Warnings, warnings...)
	return err
}

// Check says whether a site of that size still fits beside the other sessions.
func (room Room) Check(ctx context.Context, p *Plan, size api.Size) error {
	planned := p.Draft.Size
	defer func() { p.Draft.Size = planned }()
	p.Draft.Size, p.lastSize = size, size
	return room.planSize(ctx, p)
}

// committed returns the sizes of the live sites on a machine's physical host, but for one session's.
func (room Room) committed(machine, except string) (sizes []api.Size) {
	hardware := room.fleet.Hardware(machine)
	for _, r := range room.registry.Live(func(r *record.Record) bool {
		return r.Site.Traits().Sized && r.Phase != record.Interrupted && r.ID != except
	}) {
		if room.fleet.Hardware(r.Site.Machine) == hardware {
			sizes = append(sizes, r.Site.Spec.Size)
		}
	}
	return sizes
}

// Capacity returns the last check of every machine, with what sessions have taken of it.
func (room Room) Capacity() api.Fleet {
	all := room.fleet.Fleet()
	for i, machine := range all.Machines {
		all.Machines[i].Committed = sizing.Sum(room.committed(machine.ID, "")...)
	}
	return all
}

// FreeMemory returns how much memory a target's machine has neither in use nor promised.
func (room Room) FreeMemory(target string) float64 {
	settings, _ := room.fleet.Settings(target)
	var left []float64
	for _, q := range room.fleet.Quota(settings.Machine) {
		if strings.HasSuffix(q.Resource, "memory") {
			left = append(left, q.Limit-q.Used)
		}
	}
	if left != nil {
		return slices.Min(left)
	}
	for _, machine := range room.Capacity().Machines {
		if machine.ID == settings.Machine {
			return float64(sizing.Budget(machine.Capacity).Memory - max(machine.Committed.Memory, machine.Used.Memory))
		}
	}
	return 0
}
