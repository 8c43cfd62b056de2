// Package usage keeps what the harnesses report of each profile's allowance, and has a session go on when
// its limit resets. A session's own figures are in its record.
package usage

import (
	"context"
	"fmt"
	"log"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// An account is what is known of one profile's allowance.
type account struct {
	Windows []api.Window `json:"windows,omitempty"`
	Limit   *api.Limit   `json:"limit,omitempty"`
	Lifted  time.Time    `json:"lifted,omitzero"` // when a turn began that showed the limits before it to be over

	Claims map[string]claim `json:"claims,omitempty"` // by family; replaced, and never changed
}

// isLimitedBy reports whether a session's limit still says anything of the account.
func (acc account) isLimitedBy(l *api.Limit, now time.Time) bool {
	return l != nil && l.Since.After(acc.Lifted) && holdsUntil(*l).After(now)
}

// unknownResetPause is how long an allowance that is used up holds the queue, if its reset is unknown.
const unknownResetPause = 15 * time.Minute

// holdsUntil returns until when a limit keeps new work from its profile, or the zero time.
func holdsUntil(l api.Limit) time.Time {
	if l.Until.IsZero() && l.Period != api.ShortTerm {
		return l.Since.Add(unknownResetPause)
	}
	return l.Until
}

const table store.Table[account] = "usage"

// Accounts holds the accounts of all profiles. Each change reaches the registry's watchers as a change of
// the fleet, and so does each reset of a limit. It is safe for concurrent use.
type Accounts struct {
	store    *store.Store
	registry *registry.Registry
	config   func() *config.Config

	changing sync.Mutex // orders writes to the store; taken before mu

	mu        sync.Mutex // no other lock is taken under it
	byProfile map[string]account
}

// Open loads the accounts from the store.
func Open(db *store.Store, sessions *registry.Registry, cfg func() *config.Config) (*Accounts, error) {
	stored, err := table.All(db)
	if err != nil {
		return nil, fmt.Errorf("load the profiles' usage: %w", err)
	}
	return &Accounts{store: db, registry: sessions, config: cfg, byProfile: stored}, nil
}

func (a *Accounts) get(profile string) account {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byProfile[profile]
}

// LimitedUntil returns when the profile is worth another try, or the zero time if it is not limited now.
// It must not be called under the registry's lock.
func (a *Accounts) LimitedUntil(profile string) time.Time {
	if limit := a.limit(profile); limit != nil {
		return holdsUntil(*limit)
	}
	return time.Time{}
}

// SessionLimitedUntil is LimitedUntil for a session's own limit, which may hold no other session.
func (a *Accounts) SessionLimitedUntil(r record.Record) time.Time {
	if r.LeftLimitedProfile() || !a.get(r.Profile).isLimitedBy(r.Usage.Limit, time.Now()) {
		return time.Time{}
	}
	return holdsUntil(*r.Usage.Limit)
}

// limit looks at the sessions too, because a watcher may see a session's limit before AfterStatus has.
func (a *Accounts) limit(profile string) *api.Limit { return a.limitOf(profile, a.get(profile)) }

func (a *Accounts) limitOf(profile string, acc account) (last *api.Limit) {
	now := time.Now()
	trusted, untrusted := a.reports(profile, acc, now)
	for _, l := range slices.Concat([]*api.Limit{acc.Limit}, trusted, []*api.Limit{acc.believe(untrusted, now)}) {
		if acc.isLimitedBy(l, now) && outlasts(l, last) {
			last = l
		}
	}
	return last
}

// reports returns the limits of a profile's sessions. Of those behind a boundary, it has each family's longest.
func (a *Accounts) reports(profile string, acc account, now time.Time) (trusted []*api.Limit, untrusted map[string]*api.Limit) {
	untrusted = map[string]*api.Limit{}
	a.registry.EachLive(func(r *record.Record) {
		switch l := r.Usage.Limit; {
		case r.Usage.Profile != profile || !acc.isLimitedBy(l, now):
		case !r.Usage.Untrusted:
			trusted = append(trusted, l)
		case outlasts(l, untrusted[r.Family()]):
			untrusted[r.Family()] = l
		}
	})
	return trusted, untrusted
}

func outlasts(l, other *api.Limit) bool {
	return other == nil || holdsUntil(*l).After(holdsUntil(*other))
}

// nextReset returns the first reset of an account's limit after a time, or the zero time.
func (a *Accounts) nextReset(after time.Time) (first time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, acc := range a.byProfile {
		if acc.Limit != nil && holdsUntil(*acc.Limit).After(after) {
			first = earlier(first, holdsUntil(*acc.Limit))
		}
	}
	return first
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// AfterStatus takes in what a session's worker has said of its profile.
func (a *Accounts) AfterStatus(s *registry.Session, before record.Record) {
	r := s.Record()
	a.changing.Lock()
	defer a.changing.Unlock()
	was := a.get(r.Profile)
	next := was
	if r.Usage.Limit != nil && r.Usage.Untrusted {
		if r.Usage.Profile == r.Profile {
			_, reports := a.reports(r.Profile, was, time.Now())
			next = was.withClaim(r.Family(), *r.Usage.Limit, reports, time.Now())
		}
		r.Usage.Limit = a.limitOf(r.Profile, next)
	}
	next = next.after(r, before)
	if reflect.DeepEqual(was, next) {
		return
	}
	a.mu.Lock()
	a.byProfile[r.Profile] = next
	a.mu.Unlock()
	a.registry.AnnounceFleet()
	if err := table.Put(a.store, r.Profile, next); err != nil {
		log.Printf("record the usage of profile %s: %v", r.Profile, err)
	}
}

// after returns the account as it is after a change to one of its sessions.
func (acc account) after(r, before record.Record) account {
	now := time.Now()
	for _, w := range r.Usage.Windows {
		if slices.ContainsFunc(before.Usage.Windows, func(old api.Window) bool { return old.Period == w.Period && old.Seen.Equal(w.Seen) }) {
			continue
		}
		if w.Seen.After(now) { // by the clock of another machine
			w.Seen = now
		}
		others := slices.DeleteFunc(slices.Clone(acc.Windows), func(old api.Window) bool { return old.Period == w.Period && old.Seen.Before(w.Seen) })
		if !slices.ContainsFunc(others, func(old api.Window) bool { return old.Period == w.Period }) {
			acc.Windows = append(others, w)
		}
	}
	switch hit := r.Usage.Limit; {
	case r.Usage.Profile == r.Profile && acc.isLimitedBy(hit, now) && outlasts(hit, acc.Limit):
		acc.Limit = &api.Limit{Period: hit.Period, Since: earlier(hit.Since, now), Until: hit.Until} // no turn could lift one from the future
	case hit == nil && acc.Limit != nil && finishedTurnAfter(acc.Limit.Since, r, before): // as when the user has bought more
		acc.Limit, acc.Lifted = nil, earlier(before.Since, now)
	}
	return acc
}

// finishedTurnAfter reports whether the agent has just finished, without a failure, a turn that it began after a time.
func finishedTurnAfter(t time.Time, r, before record.Record) bool {
	return r.Turns > before.Turns && r.Detail == "" && before.Activity == api.Working && before.Since.After(t)
}

// Profiles returns the enabled profiles, with what is known of their allowances.
func (a *Accounts) Profiles() []api.Profile {
	all := []api.Profile{}
	for _, p := range harness.Profiles(a.config()) {
		if p.Disabled {
			continue
		}
		known, profile := api.Profile{Windows: a.get(p.ID).Windows}, api.Profile{ID: p.ID, Kind: p.Kind, Home: p.Home, Windows: []api.Window{}, Limit: a.limit(p.ID)}
		for _, period := range []api.Period{api.FiveHour, api.Weekly} {
			if w, ok := known.Window(period); ok {
				profile.Windows = append(profile.Windows, w)
			}
		}
		all = append(all, profile)
	}
	return all
}

// Report serves [api.ReadUsage].
func (a *Accounts) Report(context.Context, rpc.None) (api.UsageReport, error) {
	report := api.UsageReport{Profiles: a.Profiles(), Sessions: []api.SessionUsage{}}
	for _, s := range a.registry.List() {
		report.Sessions = append(report.Sessions, api.SessionUsage{ID: s.ID, Title: s.Title, Profile: s.Profile, State: s.State, Usage: s.Usage, Limit: s.Limit})
	}
	return report, nil
}
