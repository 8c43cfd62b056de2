package record

import (
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

var phases = []Phase{None, Provisioning, Forking, Launching, Running, Interrupted, Stopping, Stopped, Failed, Destroyed}

var events = []Event{Provision, Fork, Launch, Connect, Interrupt, Stop, Archive, Fail, Destroy, Recover, Adopt}

func TestTheWaysThroughThePhases(t *testing.T) {
	for name, c := range map[string]struct {
		from   Phase
		events []Event
		want   Phase
	}{
		"a start":                       {None, []Event{Provision, Launch, Connect}, Running},
		"a start that fails":            {None, []Event{Provision, Fail}, Failed},
		"a second try":                  {Failed, []Event{Provision, Launch, Connect}, Running},
		"a fork that fails":             {None, []Event{Fork, Fail}, Destroyed},
		"a stop":                        {Running, []Event{Stop, Archive}, Stopped},
		"a stop that is undone":         {Running, []Event{Stop, Interrupt, Launch, Connect}, Running},
		"a resume that fails":           {Stopped, []Event{Provision, Archive}, Stopped},
		"a reboot":                      {Running, []Event{Interrupt, Launch, Connect}, Running},
		"out of the trash":              {Stopped, []Event{Destroy, Recover}, Stopped},
		"an orphan":                     {None, []Event{Adopt}, Running},
		"no archive without a stop":     {Running, []Event{Archive}, Invalid},
		"no failure once an agent ran":  {Provisioning, []Event{Launch, Fail}, Invalid},
		"no second site":                {Running, []Event{Provision}, Invalid},
		"no status while it is stopped": {Stopping, []Event{Connect}, Invalid},
		"no resume from the trash":      {Destroyed, []Event{Provision}, Invalid},
		"no way out of a wrong step":    {Stopped, []Event{Launch, Provision}, Invalid},
	} {
		got := c.from
		for _, e := range c.events {
			got = got.Next(e)
		}
		if got != c.want {
			t.Errorf("%s ends in %q, want %q", name, got, c.want)
		}
	}
}

func TestASiteWithWorkIsGivenUpOnlyByAStopOrADestroy(t *testing.T) {
	for _, from := range phases {
		for _, e := range events {
			to := from.Next(e)
			if from.SiteHoldsWork() && !to.SiteHoldsWork() && to != Invalid && e != Destroy && (from != Stopping || e != Archive) {
				t.Errorf("%q takes a session from %q to %q", e, from, to)
			}
		}
	}
}

func TestARecordHasASiteExactlyWhenItsPhaseSaysSoAndIsStoredWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := Record{ID: "s"}
		for _, e := range rapid.SliceOfN(rapid.SampledFrom(events), 1, 40).Draw(t, "events") {
			if r.Phase.Next(e) == Invalid {
				continue
			}
			if r.Apply(e, ""); e == Provision || e == Fork || e == Adopt {
				r.SetSite(site.Site{Machine: "m"})
			}
			if r.Site.Exists() != (r.Phase.SiteHoldsWork() || r.Phase.IsProvisioning()) {
				t.Fatalf("in %q the site is %+v", r.Phase, r.Site)
			}
			if read, err := Decode(encode(r)); err != nil || !cmp.Equal(read, r) {
				t.Fatalf("%v\n%s", err, cmp.Diff(r, read))
			}
		}
	})
}

func TestAnEndedTurnIsUnreadAndMakesACheckpointDue(t *testing.T) {
	r := Record{Phase: Interrupted, Prompt: "go"}
	for i, c := range []struct {
		status            protocol.Status
		mustStore, unread bool
		due               int
	}{
		{protocol.Status{Launches: 1, Activity: api.Idle, PromptPending: true}, false, false, 0},
		{protocol.Status{Launches: 1, Activity: api.Working}, true, false, 0},
		{protocol.Status{Launches: 1, Activity: api.Idle, Turns: 1}, true, true, 1},
		{protocol.Status{Launches: 1, Activity: api.Working, Turns: 1}, true, false, 1}, // to know after a reboot that it was cut off
		{protocol.Status{Launches: 1, Activity: api.Waiting, Turns: 1}, false, false, 1},
		{protocol.Status{Launches: 1, Activity: api.Exited, Turns: 1}, true, false, 2},
	} {
		if mustStore := r.ApplyStatus(c.status); mustStore != c.mustStore || r.Unread != c.unread || r.CheckpointDue != c.due || r.Phase != Running {
			t.Errorf("after status %d: must store %v, %+v", i, mustStore, r)
		}
	}
}

func TestAnyPromptMakesAShortPlainTitle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := Record{Prompt: rapid.String().Draw(t, "prompt"), Project: "/src/app"}
		if title := r.DefaultTitle(); title == "" || len([]rune(title)) > 32 || strings.ContainsFunc(title, unicode.IsControl) {
			t.Fatalf("%q", title)
		}
	})
}

func TestATaskIsCutBetweenSentencesOrWords(t *testing.T) {
	for prompt, want := range map[string]string{
		"": "",
		"\n Round prices to the cent, and commit\nThen test.":                         "Round prices to the cent, and commit",
		"Round prices to the cent. The totals are off by one when a discount applies": "Round prices to the cent",
		strings.Repeat("word ", 20):                                                   strings.Repeat("word ", 13) + "word…",
		strings.Repeat("語", 80):                                                       strings.Repeat("語", 71) + "…",
	} {
		if got := (Record{Prompt: prompt}).DefaultTask(); got != want {
			t.Errorf("the task of %q is %q, want %q", prompt, got, want)
		}
	}
}

func TestABranchIsNotNamedWithAPartOfAWord(t *testing.T) {
	title := Record{Prompt: "Round the totals in the checkout to the cent"}.DefaultTitle()
	for title, want := range map[string]string{title: "mj/round-the-totals-in-the", title + " · codex": "mj/round-the-totals-in-the-codex", "語語…": "mj/語語"} {
		if got := (Record{Title: title}).BranchFromTitle(); got != want {
			t.Errorf("the branch of %q is %q, want %q", title, got, want)
		}
	}
}
