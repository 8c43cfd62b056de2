package usage

import (
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

type noPublisher struct{}

func (noPublisher) Update(api.Session, windows.Place) {}
func (noPublisher) Remove(string)                     {}

// hitBy returns the accounts after the session "limited" has hit a limit of the profile "work".
func hitBy(limit api.Limit) *Accounts {
	r := record.Record{
		ID: "limited", Phase: record.Running, Profile: "work", Usage: record.Usage{Profile: "work", Limit: &limit},
		Site: site.Site{Machine: api.LocalMachine, Place: wire.Place{Engine: engine.Bare}},
	}
	a := &Accounts{registry: registry.New(nil, noPublisher{}), byProfile: map[string]account{"work": account{}.after(r, record.Record{})}}
	a.registry.Get(r.ID).ChangeInMemory(func(now *record.Record) { *now = r })
	return a
}

func finishTurn(a *Accounts) {
	a.byProfile["work"] = a.get("work").after(record.Record{Profile: "work", Turns: 1}, record.Record{Activity: api.Working, Since: time.Now().Add(time.Millisecond)})
}

func TestATurnThatSucceedsFreesTheProfileWhileAnotherSessionStillWaits(t *testing.T) {
	a := hitBy(api.Limit{Period: api.Weekly, Since: time.Now().Add(-time.Minute), Until: time.Now().Add(time.Hour)})
	waiting := a.registry.Live(func(*record.Record) bool { return true })
	if len(waiting) != 1 || a.LimitedUntil("work").IsZero() {
		t.Fatalf("%d sessions wait, and the profile is limited until %s", len(waiting), a.LimitedUntil("work"))
	}
	finishTurn(a)
	a.byProfile["work"] = a.get("work").after(waiting[0], waiting[0])
	if until := a.LimitedUntil("work"); !until.IsZero() {
		t.Errorf("it is limited until %s", until)
	}
}

func TestALimitFromTheFutureDoesNotOutliveItsSessionAndAGoodTurn(t *testing.T) {
	a := hitBy(api.Limit{Period: api.Weekly, Since: time.Now().Add(24 * time.Hour), Until: time.Now().Add(48 * time.Hour)})
	a.registry = registry.New(nil, noPublisher{})
	finishTurn(a)
	if until := a.LimitedUntil("work"); !until.IsZero() {
		t.Errorf("it is limited until %s", until)
	}
}

func TestAnAllowanceWithNoKnownResetHoldsTheQueueForAWhile(t *testing.T) {
	since := time.Now().Add(-time.Minute)
	for period, want := range map[api.Period]time.Time{api.OtherPeriod: since.Add(unknownResetPause), api.ShortTerm: {}} {
		if got := hitBy(api.Limit{Period: period, Since: since}).LimitedUntil("work"); !got.Equal(want) {
			t.Errorf("%s: it is held until %s, want %s", period, got, want)
		}
	}
}

func TestTwoAgentsThatMakeUpALimitHoldTheProfileOnceAndBriefly(t *testing.T) {
	began := time.Now().Add(-time.Hour)
	a := &Accounts{registry: registry.New(nil, noPublisher{}), byProfile: map[string]account{}}
	report := func(id string, at time.Time) {
		limit := api.Limit{Period: api.Weekly, Since: at, Until: at.Add(100 * time.Hour)}
		a.registry.Get(id).ChangeInMemory(func(r *record.Record) {
			*r = record.Record{ID: id, Phase: record.Running, Profile: "work", Usage: record.Usage{Profile: "work", Limit: &limit, Untrusted: true}}
			r.Site = site.Site{Machine: "far", Place: wire.Place{Engine: engine.Bare}}
		})
		a.byProfile["work"] = a.get("work").withClaim(id, limit, nil, at)
	}
	now := time.Now()
	for _, at := range []time.Time{began, now} { // to say it again does not help
		report("first", at)
		report("second", at)
		if until := a.LimitedUntil("work"); !until.IsZero() {
			t.Fatalf("after an hour it is held until %s", until)
		}
	}
	report("third", now)
	if until := a.LimitedUntil("work"); !until.Equal(now.Add(2 * firstHold)) {
		t.Errorf("a third report holds it until %s", until)
	}
}

func TestAClaimThatHasExpiredDoesNotHoldTheProfileAgain(t *testing.T) {
	now := time.Now()
	long := &api.Limit{Period: api.Weekly, Since: now, Until: now.Add(1000 * time.Hour)}
	// The first agent claims a short limit, makes it a long one, and then says no more.
	acc := account{}.withClaim("first", api.Limit{Period: api.FiveHour, Since: now, Until: now.Add(time.Hour)}, nil, now)
	now = now.Add(shortestClaim + time.Minute)
	reports := map[string]*api.Limit{"first": long, "second": long}
	acc = acc.withClaim("second", *long, reports, now)
	now = now.Add(time.Hour)
	if limit := acc.believe(reports, now); acc.isLimitedBy(limit, now) {
		t.Errorf("an hour after the last report, it is held for %s more", limit.Until.Sub(now))
	}
}
