package scenarios

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/usage"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// subscriberProfile is realProfile for an account that has usage limits.
func subscriberProfile(t *testing.T, w *rig.World, m *model.Server, id, kind, trusted string) string {
	t.Helper()
	return model.AsSubscriber(realProfile(t, w, m, id, kind, trusted))
}

func onClaudeAndCodex(t *testing.T, scenario func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range []string{"claude", "codex"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			scenario(t, kind)
		})
	}
}

// awaitReplies waits until a session has been billed for exactly so many replies of the scripted model.
func awaitReplies(w *rig.World, id string, replies int64) api.Session {
	want := api.Tokens{Input: replies * model.InputTokens, Output: replies * model.OutputTokens}
	return w.Await(id, "its tokens", func(s api.Session) bool { return s.Usage.Tokens != nil && *s.Usage.Tokens == want })
}

func profileUsage(w *rig.World, id string) (found api.Profile) {
	for _, p := range rig.JSON[api.UsageReport](w, "usage").Profiles {
		if p.ID == id {
			found = p
		}
	}
	return found
}

// timesToldToGoOn counts our prompts in the last conversation that the model was shown.
func timesToldToGoOn(m *model.Server) (most int) {
	for _, request := range m.Requests() {
		most = max(most, strings.Count(request, usage.Prompt))
	}
	return most
}

func TestALimitedSessionSaysSoAndGoesOnOnceThoughTheDaemonIsKilled(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, kind string) {
		w, m := rig.NewWorld(t), model.Start(t)
		dir := w.Project("app")
		profile := subscriberProfile(t, w, m, kind, kind, dir)
		w.Configure(profile)
		s := launchReal(w, kind, dir)
		takeTurn(w, s.ID, "[[say first]]")

		m.Limit(12 * time.Second)
		w.Mj("send", s.ID, "[[say second]]")
		s = rig.JSON[api.Session](w, "wait", s.ID, "--for", "limited,idle,waiting")
		if l := s.Limit; l == nil || l.Period != api.FiveHour || !l.Until.Equal(m.LimitedUntil()) || !l.Continues || s.Activity != api.Idle {
			t.Fatalf("it is %s, with the limit %+v; want one until %s", s.Activity, l, m.LimitedUntil())
		}
		if list := w.Mj("list"); time.Now().Before(m.LimitedUntil()) && !strings.Contains(list, "limited until ") {
			t.Errorf("mj list:\n%s", list)
		}
		w.KillDaemon()
		if l := profileUsage(w, kind).Limit; time.Now().Before(m.LimitedUntil()) && (l == nil || !l.Until.Equal(m.LimitedUntil())) {
			t.Errorf("a new daemon has the profile's limit as %+v", l)
		}
		rig.Eventually(t, "the prompt", func() bool { return timesToldToGoOn(m) > 0 })
		w.KillDaemon()
		if status := w.Mj("wait", s.ID); status != "idle" {
			t.Errorf("mj wait gave %s", status)
		}
		w.WaitScreen(s.ID, " second\n")
		takeTurn(w, s.ID, "[[say third]]")
		if s = awaitReplies(w, s.ID, 3); s.Limit != nil || timesToldToGoOn(m) != 1 || m.Replies() != 3 || profileUsage(w, kind).Limit != nil {
			t.Errorf("limit %+v, told %d times, %d replies", s.Limit, timesToldToGoOn(m), m.Replies())
		}
	})
}

func TestAReplyCountsOnceThroughForksAndResumes(t *testing.T) {
	onClaudeAndCodex(t, func(t *testing.T, kind string) {
		w, m := rig.NewWorld(t), model.Start(t)
		dir := w.Project("app")
		w.Configure(subscriberProfile(t, w, m, kind, kind, dir))
		s := launchReal(w, kind, dir)
		if out := w.Mj("usage", "--json"); !strings.Contains(out, `"windows":[]`) || !strings.Contains(out, `"tokens":null,"context":null`) {
			t.Errorf("before any reply: %s", out)
		}
		takeTurn(w, s.ID, "[[say first]]")
		awaitReplies(w, s.ID, 1)
		w.Await(s.ID, "its context", func(s api.Session) bool { c := s.Usage.Context; return c != nil && c.Used > 0 && c.Size > 100_000 })
		rig.Eventually(t, "the windows", func() bool { return len(profileUsage(w, kind).Windows) == 2 })
		if out := w.Mj("usage"); !strings.Contains(out, "12%, resets ") || !strings.Contains(out, "34%, resets ") {
			t.Errorf("mj usage:\n%s", out)
		}

		w.Mj("stop", s.ID)
		first := awaitReplies(w, s.ID, 1).Usage.CostUSD
		w.Mj("resume", s.ID)
		fork := w.Mj("fork", s.ID)
		for _, id := range []string{s.ID, fork} {
			w.WaitStatus(id, "idle")
			takeTurn(w, id, "[[say again]]")
			w.Mj("stop", id)
		}
		both, forked := awaitReplies(w, s.ID, 2).Usage.CostUSD, awaitReplies(w, fork, 1).Usage.CostUSD
		switch {
		case kind == "codex" && (first != nil || both != nil):
			t.Errorf("Codex makes no estimate, but its cost is %v", *both)
		case kind == "claude" && (*first <= 0 || *forked <= 0 || *forked > *first || math.Abs(*both-*first-*forked) > *forked*1.01):
			t.Errorf("the first turn cost %g, the fork's %g, and the first with the second %g", *first, *forked, *both)
		}
	})
}

func TestUsageComesFromEveryTargetBesideTheUsersOwnStatusLine(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		u := newHarnessUser(t, w, "claude", nil)
		u.add("settings.json", `{"statusLine":{"type":"command","command":"grep -q context_window && echo my own line"}}`)
		w.configure(model.AsSubscriber(u.profile))
		u.model.Limit(time.Second)
		id := u.launch("[[say the work is done]]")
		w.WaitScreen(id, "my own line")
		s := awaitReplies(w.World, id, 1)
		rig.Eventually(t, "the cost and the windows", func() bool {
			s = w.Show(id)
			return s.Usage.CostUSD != nil && *s.Usage.CostUSD > 0 && len(profileUsage(w.World, "claude").Windows) == 2
		})
		if timesToldToGoOn(u.model) != 1 || s.Limit != nil {
			t.Errorf("it was told %d times to go on, and its limit is %+v", timesToldToGoOn(u.model), s.Limit)
		}
	})
}

func TestALimitInAContainerHoldsOnlyThatSessionsQueuedWork(t *testing.T) {
	t.Parallel()
	w := containerWorld(t)
	u := newHarnessUser(t, w, "codex", nil)
	w.configure(u.profile)
	u.model.Limit(time.Hour)
	id := u.launch("[[say first]]")
	w.WaitStatus(id, api.Limited)
	w.Mj("send", "--queue", id, "second")
	wantQueue(t, w.World, "second|queued|its agent is limited until")
	if limit := profileUsage(w.World, "codex").Limit; limit != nil {
		t.Errorf("the profile has the limit %+v", limit)
	}
}

func TestEveryListShowsALimitAndOneKeyMovesTheSessionToAnotherProfile(t *testing.T) {
	t.Parallel()
	w, work, home := rig.NewWorld(t, rig.Notices), model.Start(t), model.Start(t)
	dir := w.Project("app")
	w.Configure(realProfile(t, w, work, "work", "codex", dir) + realProfile(t, w, home, "home", "codex", dir))
	me := w.Attach()
	s := launchReal(w, "work", dir, "--title", "round prices")
	takeTurn(w, s.ID, "[[say first]]")
	work.Limit(time.Hour)
	w.Mj("send", s.ID, "[[say second]]")
	me.WaitFor("round prices is limited: 5-hour limit until ")
	w.WaitFormat(w.Window(s.ID), "#{@mj-state} #{@mj-glyph}", "limited ◷")

	b := pairBrowser(t, w)
	b.WaitFor("limited until ")
	b.Snap("web-limited")

	me.Prefix("N")
	me.WaitFor("New session", "limited until ", "usage unknown")
	me.Snap("usage-wizard")
	me.Press("Escape")
	me.WaitGone("New session")

	w.Mj("sidebar", "on")
	me.WaitFor("◷ limited until ")
	w.Mj("sidebar", "off")
	me.WaitGone("◷ limited until ")

	me.Prefix("g")
	me.WaitFor("1 limited", "limited until ", "move to home")
	me.Snap("usage-picker")
	me.Press("Escape")
	me.WaitGone("─ Sessions ")

	me.Prefix("A")
	me.WaitFor("Usage", "100%, resets ", "34%, resets ", "tokens 15 ", "cost unknown")
	me.Snap("usage-dashboard")
	me.Type(":")
	me.Enter("Usage and limits")
	me.WaitFor("TOKENS", "move to home")
	me.Snap("usage")
	if home.Replies() != 0 {
		t.Fatal("it moved by itself")
	}
	me.Press("C-y")
	s = awaitReplies(w, s.ID, 2)
	if s.Profile != "home" || s.Limit != nil || timesToldToGoOn(home) != 1 || profileUsage(w, "work").Limit == nil || profileUsage(w, "home").Limit != nil {
		t.Errorf("it has the profile %s and the limit %+v:\n%s", s.Profile, s.Limit, w.Mj("usage"))
	}
}

func TestALimitedSessionWaitsForItsUserIfGoingOnIsTurnedOff(t *testing.T) {
	t.Parallel()
	w, m := rig.NewWorld(t), model.Start(t)
	dir := w.Project("app")
	w.Configure("[usage]\ncontinue_after_limit = false\n" + realProfile(t, w, m, "codex", "codex", dir))
	s := launchReal(w, "codex", dir)
	m.Limit(time.Second)
	w.Mj("send", s.ID, "[[say first]]")
	w.Await(s.ID, "the reset", func(s api.Session) bool { return s.Detail != "" && s.Status() == "idle" })

	m.Limit(time.Hour)
	w.Mj("send", s.ID, "[[say second]]")
	if status := w.Mj("wait", s.ID); status != api.Limited || timesToldToGoOn(m) != 0 {
		t.Errorf("mj wait gave %s, and it was told %d times to go on", status, timesToldToGoOn(m))
	}
}
