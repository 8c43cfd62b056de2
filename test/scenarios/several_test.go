package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestCommandsTakeSeveralSessions(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	for _, title := range []string{"one", "two", "three"} {
		w.New(project, "--title", title)
	}
	wantRunning := func(want ...string) {
		t.Helper()
		var got []string
		for _, s := range w.List() {
			if s.State == api.Running {
				got = append(got, s.Title)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("%q are running, want %q", got, want)
		}
	}

	w.Refused("no session", "stop", "one", "nobody")
	if r := w.Refused("--all", "stop", "one", "--all"); r.Code != 2 {
		t.Errorf("a name with --all gives exit code %d", r.Code)
	}
	wantRunning("one", "three", "two")

	if got := w.Mj("stop", "one", "two", w.Show("one").ID); got != "stopped one\nstopped two" {
		t.Errorf("stop printed %q", got)
	}
	wantRunning("three")

	if r := w.Refused("mj: one is stopped", "restart", "one", "three"); r.Code != 1 || r.Stdout != "restarted three\n" {
		t.Errorf("a failure of one session gives %+v", r)
	}
	if got := rig.JSON[[]api.Session](w, "stop", "--all"); len(got) != 1 || got[0].Title != "three" || got[0].State != api.Stopped {
		t.Errorf("stop --all gives %+v", got)
	}
	if got := w.Mj("restart", "--all", "--json"); got != "[]" {
		t.Errorf("with nothing to do, restart --all printed %q", got)
	}

	if question := w.Refused("--yes", "destroy", "--all").Stderr; !strings.Contains(question, "two (stopped)") || len(w.List()) != 3 {
		t.Errorf("destroy --all did not list the sessions and wait: %s", question)
	}
	w.Mj("destroy", "--all", "--yes")
	if left := w.List(); len(left) > 0 {
		t.Errorf("destroy --all left %+v", left)
	}
}

func TestThePickerActsOnItsMarkedSessions(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	for _, title := range []string{"spared", "plain", "worked"} {
		w.New(project, "--title", title)
	}
	w.Mj("exec", "worked", "--", "touch", "unsaved")
	me := w.Attach()
	me.Prefix("g")
	mark := func(titles ...string) {
		for _, title := range titles {
			me.WaitFor(" 3/3")
			me.Type(title)
			me.WaitFor(" 1/3")
			me.Press("Tab", "C-u")
		}
	}
	mark("plain", "worked")
	me.WaitFor("stop 2", " 3/3")
	me.Snap("picker-marks")
	me.Press("C-x")
	me.WaitFor("Stop 2 sessions?", "• plain", "• worked")
	me.Snap("picker-marks-stop")
	me.Press("Enter")
	me.WaitFor("Stopped 2 sessions")

	mark("plain", "worked")
	me.Press("C-k")
	me.WaitFor("Destroy 2 sessions?")
	me.Press("y")
	me.WaitFor("worked has work that exists nowhere else")
	if left := w.List(); len(left) != 2 {
		t.Errorf("before the answer, these are left: %+v", left)
	}
	me.Press("y")
	me.WaitFor("Destroyed 2 sessions")
	if left := w.List(); len(left) != 1 || left[0].Title != "spared" || left[0].State != api.Running {
		t.Errorf("these are left: %+v", left)
	}
}
