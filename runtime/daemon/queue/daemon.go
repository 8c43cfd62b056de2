package queue

import (
	"context"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/listing"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/session"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/terminal"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/usage"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
)

// A Daemon is the other parts of the daemon, through which the queue sees sessions and delivers its items.
type Daemon struct {
	*session.Manager
	Listing   listing.Listing
	Terminals *terminal.Terminals
	Publisher *windows.Publisher
	Accounts  *usage.Accounts
}

func (d Daemon) load() load {
	l := load{limit: d.Fleet.Config().Limits.Working, working: map[string]string{}}
	if hasEarlier, err := d.Fleet.ConfigError(); !hasEarlier {
		l.paused = "the queue is paused by " + err.Error()
	} else if d.Registry.Draining() {
		l.paused = errStopping.Error()
	}
	now := time.Now()
	d.Registry.EachLive(func(r *record.Record) {
		takes, until := takesRoom(r, now)
		if !until.IsZero() {
			l.expires(until)
		}
		if takes {
			l.working[r.ID] = r.Machine
		}
		if takes && r.Activity == api.Unreachable {
			l.unreachable++
		}
	})
	return l
}

// resetLead is how long before its limit resets a session takes its room back, so that no queued item is quicker.
const resetLead = time.Second

// takesRoom reports whether a session's agent is in a turn, or about to begin one. If the time
// is not zero, the answer changes then.
func takesRoom(r *record.Record, now time.Time) (takes bool, until time.Time) {
	switch {
	case r.Phase.State() == api.Starting:
		return r.Prompt != "", time.Time{}
	case r.Phase != record.Running, r.Activity == api.Exited, r.Activity == api.Unreachable && r.Usage.Limit != nil && !r.InTurn:
		return false, time.Time{}
	case r.Usage.Limit != nil && !r.Usage.Limit.Until.IsZero() && r.Activity != api.Waiting && (r.InTurn || !r.Usage.NeedsUser()): // it will go on by itself
		if back := r.Usage.Limit.Until.Add(-resetLead); now.Before(back) && !r.LeftLimitedProfile() {
			return false, back
		}
		return true, time.Time{}
	case r.Activity == api.Working, r.Activity == api.Waiting, r.Activity != api.Idle && (r.InTurn || r.Prompt != ""):
		return true, time.Time{}
	}
	if until = r.Prompted.Add(listing.PromptDelay); now.Before(until) {
		return true, until
	}
	return false, time.Time{}
}

func (d Daemon) agent(id string) (agent, bool) {
	r := d.Registry.Lookup(id)
	a := agent{title: r.Title, profile: r.Profile, machine: r.Machine, launches: r.Launches, turns: r.Turns, limitedUntil: d.Accounts.SessionLimitedUntil(r)}
	switch {
	case !r.Phase.Listed():
		return a, false
	case r.Phase != record.Running:
		a.notReady = r.NotRunning().Error()
	case r.Activity == api.Working:
		a.notReady = agentIsWorking
	case r.Activity == api.Waiting:
		a.notReady = "its agent waits for you at a dialog"
	case r.Activity == api.Unreachable:
		a.notReady = "its agent is unreachable"
	case r.Activity == api.Exited:
		a.notReady = "its agent has exited: `mj restart " + id + "` brings it back"
	default:
		if s, err := d.Registry.Find(id); err == nil && s.Busy() {
			a.notReady = "an operation on its session is under way"
		}
	}
	return a, true
}

func (d Daemon) limitedUntil(profile string) time.Time { return d.Accounts.LimitedUntil(profile) }

func (d Daemon) capacity(target string) (machine string, free float64) {
	settings, _ := d.Fleet.Settings(target) // the attempt reports one that is gone
	return settings.Machine, d.Planner.Room.FreeMemory(target)
}

func (d Daemon) reportCounts() { d.Registry.AnnounceFleet() }

func (d Daemon) reportFailure(title, cause string) {
	d.Publisher.Announce(title + " failed in the queue: " + cause)
}

func (d Daemon) deliver(ctx context.Context, it item, inDoubt bool) (err error) {
	if it.Prompt != nil {
		err = d.sendPrompt(ctx, it, inDoubt)
	} else {
		err = d.startSession(ctx, it, inDoubt)
	}
	if err != nil && d.Registry.Draining() {
		return errStopping
	}
	if s, gone := d.Registry.Find(it.session()); err == nil && gone == nil && (it.Prompt != nil || it.New.Prompt != "" || it.New.Issue != 0) {
		awaitTurn(ctx, s, it.Attempt.Turns)
	}
	return err
}

// awaitTurn returns when the store says that a session has begun a turn after so many, or when none is to be
// expected. Until then only the stored item would tell a new daemon that this room is taken.
func awaitTurn(ctx context.Context, s *registry.Session, turns int) {
	defer s.Flush()
	settled := func(r record.Record) bool {
		return r.Phase != record.Running || r.Turns != turns || r.Activity != api.Idle && r.Activity != api.Unknown
	}
	s.WaitUntil(ctx, func(r record.Record) bool { return settled(r) || r.Prompt == "" || r.Detail != "" }) // a first prompt waits for its agent
	ctx, cancel := context.WithTimeout(ctx, listing.PromptDelay)
	defer cancel()
	s.WaitUntil(ctx, settled)
}
