package windows_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a server, and an mj that prints how it was run and stays.
func start(t *testing.T, options ...rig.Option) (*rig.Tmux, windows.Mj) {
	tm := rig.StartTmux(t, append([]rig.Option{rig.Notices}, options...)...)
	tm.Adopt()
	program := filepath.Join(t.TempDir(), "mj")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\necho \"mj $* in $XDG_DATA_HOME\" | tee -a \"$0.log\"\nexec cat\n"), 0o755))
	return tm, windows.Mj{Program: program, Env: []string{"XDG_DATA_HOME=/data"}}
}

func session(id string, activity api.Activity) api.Session {
	return api.Session{ID: id, Title: "task " + id, State: api.Running, Activity: activity}
}

func open(t *testing.T, mj windows.Mj, caller api.Caller, s api.Session) windows.Place {
	t.Helper()
	at, err := mj.Open(t.Context(), caller, s)
	must(t, err)
	return at
}

func TestAWindowOpensInTheCallersSessionAndMovesNobody(t *testing.T) {
	rig.Variants(t, func(t *testing.T, variant rig.Option) {
		tm, mj := start(t, variant)
		me := tm.Attach()
		here := me.Pane()
		tm.AttachTo("used-later")
		at := open(t, mj, api.Caller{Socket: tm.Socket, Pane: here}, session("a1", api.Idle))
		tm.WaitPane(at.Pane, "mj attach a1 in /data")
		tm.WaitFormat(at.Pane, "#{session_name} #{@mj-session} #{window_name}", "main a1 ○ task a1")
		if me.Pane() != here {
			t.Error("the focus moved")
		}
		must(t, windows.Focus(t.Context(), at, "a1", me.Name))
		me.WaitIn(at.Pane)
		must(t, windows.Close(t.Context(), at, "a1"))
		me.WaitIn(here)
	})
}

func TestWindowsFromOutsideShareOneSessionOfAServerThatIsStartedForThem(t *testing.T) {
	tm, mj := start(t)
	tm.Kill()
	var all sync.WaitGroup
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		all.Go(func() {
			if at, err := mj.Open(t.Context(), api.Caller{}, session(id, api.Idle)); err != nil || at.Socket != tm.Socket {
				t.Errorf("%+v, %v", at, err)
			}
		})
	}
	all.Wait()
	if got := tm.Run("list-sessions", "-F", "#{session_name} #{session_windows}"); got != "mj 5" {
		t.Errorf("sessions: %q", got)
	}
}

func TestClosingTheLastWindowOfOurSessionDetachesNobody(t *testing.T) {
	tm, mj := start(t)
	me := tm.Attach()
	here := me.Pane()
	tm.Run("set-option", "-t", "main", "destroy-unattached", "off", ";", "set-option", "-g", "destroy-unattached", "on")
	at := open(t, mj, api.Caller{}, session("a1", api.Idle))
	must(t, windows.Focus(t.Context(), at, "a1", me.Name))
	must(t, windows.Close(t.Context(), at, "a1"))
	me.WaitIn(here)
}

func TestAPaneIdThatANewServerReusedIsLeftAlone(t *testing.T) {
	tm, mj := start(t)
	at := open(t, mj, api.Caller{}, session("a1", api.Idle))
	tm.Kill()
	must(t, windows.Close(t.Context(), at, "a1"))
	tm.Start()
	tm.Run("new-window", "-d", "-n", "○ task a1") // as tmux-resurrect would
	me := tm.Attach()
	if err := windows.Focus(t.Context(), at, "a1", me.Name); !errors.Is(err, windows.ErrGone) {
		t.Errorf("Focus: %v", err)
	}
	must(t, windows.Close(t.Context(), at, "a1"))
	p, _ := publish(t, mj)
	p.Update(session("a1", api.Working), at)
	tm.WaitFormat("main", "#{mj_status}", "◐1")
	if !slices.Contains(tm.Panes(), at.Pane) || tm.Format(at.Pane, "#{window_name}#{@mj-state}") != "○ task a1" {
		t.Error("the user's pane was touched")
	}
}

func TestThereIsOneDashboardWindow(t *testing.T) {
	tm, mj := start(t)
	me := tm.Attach()
	caller := api.Caller{Socket: tm.Socket, Pane: me.Pane(), Session: "$0", Client: me.Name}
	for range 2 {
		must(t, mj.Dashboard(t.Context(), caller))
		me.WaitFor("mj  in /data")
		tm.Run("select-window", "-t", caller.Pane)
	}
	if panes := tm.Panes(); len(panes) != 2 {
		t.Errorf("panes: %v", panes)
	}
}

func TestTmuxResurrectSavesOnlyWindowsThatTheUserHasAPaneIn(t *testing.T) {
	tm, mj := start(t)
	caller := api.Caller{Socket: tm.Socket, Session: "$0"}
	open(t, mj, caller, session("alone", api.Idle))
	tm.Run("split-window", "-t", open(t, mj, caller, session("split", api.Idle)).Pane)
	const (
		ours   = "pane\tmain\t1\t0\t:\t0\nwindow\tmain\t1\t:name\t0\n"
		theirs = "pane\tmain\t0\t1\t:*\t0\npane\tmain\t2\t0\t:\t0\npane\tother\t1\t0\t:\t0\nstate\tmain\t1\n"
	)
	layout := filepath.Join(t.TempDir(), "layout.txt")
	must(t, os.WriteFile(layout, []byte(ours+theirs), 0o600))
	must(t, windows.RemoveFromLayout(t.Context(), tm.Socket, layout))
	if got, _ := os.ReadFile(layout); string(got) != theirs {
		t.Errorf("left:\n%s", got)
	}
}
