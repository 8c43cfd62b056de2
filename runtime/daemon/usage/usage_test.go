package usage

import (
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/harness/meter"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// says applies a worker's status to a record and an account.
func says(acc *account, r *record.Record, status protocol.Status) {
	before := *r
	r.ApplyStatus(status)
	*acc = acc.after(*r, before)
}

func running() *record.Record {
	return &record.Record{Phase: record.Running, Profile: "work", Site: site.Site{Machine: api.LocalMachine, Place: wire.Place{Engine: engine.Bare}}}
}

func idleWith(turns int, report meter.Report) protocol.Status {
	return protocol.Status{Activity: api.Idle, Turns: turns, Usage: report}
}

func TestTheNewestReportOfAWindowCountsUntilItResets(t *testing.T) {
	var acc account
	now := time.Now()
	report := func(percent float64, age, left time.Duration) protocol.Status {
		return idleWith(1, meter.Report{Windows: []api.Window{{Period: api.FiveHour, Percent: percent, Seen: now.Add(-age), Resets: now.Add(left)}}})
	}
	says(&acc, running(), report(40, time.Minute, time.Hour))
	says(&acc, running(), report(10, time.Hour, time.Hour))
	says(&acc, running(), report(-5, 0, time.Hour))
	if w, _ := (api.Profile{Windows: acc.Windows}).Window(api.FiveHour); w.Percent != 40 {
		t.Errorf("the window is %+v", w)
	}
	says(&acc, running(), report(90, time.Second, -time.Second))
	if w, known := (api.Profile{Windows: acc.Windows}).Window(api.FiveHour); known {
		t.Errorf("after its reset the window is %+v", w)
	}
}

func TestALimitOutlastsItsAgentAndStaysWithTheProfileThatHitIt(t *testing.T) {
	var acc, other account
	r, limit := running(), &api.Limit{Period: api.Weekly, Since: time.Now().Add(-time.Minute), Until: time.Now().Add(time.Hour)}
	says(&acc, r, idleWith(1, meter.Report{Run: "first", Limit: limit}))
	says(&acc, r, idleWith(0, meter.Report{Run: "restarted"}))
	if s := r.Public(); s.Status() != api.Limited || !dueAt(*r, attempt{}).Equal(limit.Until) {
		t.Fatalf("after a restart it is %s", s.Status())
	}

	r.Profile = "home"
	says(&other, r, idleWith(0, meter.Report{Run: "moved"}))
	if r.Public().Limit != nil || dueAt(*r, attempt{}).After(time.Now()) || other.Limit != nil || acc.Limit == nil {
		t.Fatalf("after a move: %+v, and the accounts %+v and %+v", r.Usage, acc, other)
	}

	second := running()
	says(&acc, second, protocol.Status{Activity: api.Working, InTurn: true, Since: time.Now()})
	says(&acc, second, idleWith(1, meter.Report{}))
	if acc.Limit != nil {
		t.Error("the profile is still limited after a turn that succeeded")
	}
}

func TestAnAgentThatIsRefusedAgainAfterTheResetIsNotPromptedAtOnce(t *testing.T) {
	r, now := running(), time.Now()
	says(new(account), r, idleWith(2, meter.Report{Limit: &api.Limit{Since: now, Until: now.Add(-time.Second)}}))
	if due := dueAt(*r, attempt{limit: now.Add(-time.Hour), at: now}); !due.Equal(now.Add(refusedAgainDelay)) {
		t.Errorf("it is due in %s", due.Sub(now))
	}
}

func TestALimitFromAContainerHoldsItsProfileOnlyAsLongAsAnotherFamilyAgrees(t *testing.T) {
	db, err := store.Open(t.TempDir() + "/store")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	a := &Accounts{store: db, registry: registry.New(nil, noPublisher{}), byProfile: map[string]account{}}
	report := func(id string, until time.Time, ancestors ...string) {
		s := a.registry.Get(id)
		s.ChangeInMemory(func(r *record.Record) {
			*r = *running()
			r.ID, r.Site.Place.Engine, r.Child.Ancestors = id, engine.Docker, ancestors
			r.ApplyStatus(idleWith(1, meter.Report{Limit: &api.Limit{Period: api.OtherPeriod, Since: time.Now(), Until: until}}))
		})
		a.AfterStatus(s, record.Record{})
		if own := a.SessionLimitedUntil(s.Record()); !own.Equal(until) {
			t.Errorf("%s itself is held until %s", id, own)
		}
	}
	month, soon := time.Now().Add(30*24*time.Hour), time.Now().Add(firstHold/2)
	report("liar", month)
	report("its child", month, "liar")
	if until := a.LimitedUntil("work"); !until.IsZero() {
		t.Errorf("one family holds the profile until %s", until)
	}
	report("honest", soon)
	a.registry = registry.New(nil, noPublisher{}) // the limit outlasts those sessions
	if until := a.LimitedUntil("work"); !until.Equal(soon) {
		t.Errorf("two families hold it until %s, want %s", until, soon)
	}
}
