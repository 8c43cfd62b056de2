package scenarios

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// The tests whose names begin with TestTmux also run on the oldest tmux and the newest.

func TestTmuxShowsAnAgentAgainAfterItsWindowAndItsServerAreKilled(t *testing.T) {
	t.Parallel()
	rig.Variants(t, func(t *testing.T, variant rig.Option) {
		w := rig.NewWorld(t, variant)
		me := w.Attach()
		shell := me.Pane()
		dir := w.Project(`it's "a" $dir \ #{pid};`)
		const prompt = `printf '%s\n' 'a\b "c" $d; #{e}' >prompt.txt`
		id := w.Output(w.In(shell, w.Command("new", "--profile", "agent", "--cwd", dir, "--title", "task", prompt)))
		s := w.Show(id)
		w.WaitFile(s.Cwd+"/prompt.txt", `a\b "c" $d; #{e}`)
		w.WaitFormat(w.Window(id), "#{session_name}", "main")
		if me.Pane() != shell {
			t.Fatal("a script moved the focus")
		}

		me.Enter("mj open task")
		me.WaitIn(w.Window(id))
		me.WaitFor("agent ready")
		w.Run("kill-pane", "-t", me.Pane())
		me.WaitIn(shell)
		me.Prefix("g")
		me.WaitFor("Sessions", "task")
		me.Press("Enter")
		me.WaitGone("Sessions")
		me.WaitFor("agent ready")

		w.Kill()
		w.Start()
		me = w.Attach()
		me.Enter("mj open task")
		me.WaitFor("agent ready")
		me.Enter(`echo "pid is $$."`)
		me.WaitFor(fmt.Sprintf("pid is %d.", s.PID))
	})
}

func TestTmuxShowsTitlesAsGivenAndStopClosesOnlyItsOwnWindow(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Opinionated, rig.Conf("set -g window-status-format '<#W>'"))
	me := w.Attach()
	me.Resize(200, 30)
	titles := []string{"api", "api-2", "v1.2", "a:b", "-x", "x;", "#1", "#[fg=red]", "#(id)", "漢字"}
	var panes []string
	for _, title := range titles {
		panes = append(panes, w.Window(w.Output(w.In(me.Pane(), w.Command("new", "--profile", "agent", "--title="+title)))))
		me.WaitFor("<○ " + title + ">")
	}
	for i, title := range titles {
		w.Mj("stop", "--", title)
		me.WaitGone(" " + title + ">")
		if left := w.Panes(); !slices.Equal(left[1:], panes[i+1:]) {
			t.Fatalf("after stopping %q the panes are %v, want %v", title, left[1:], panes[i+1:])
		}
	}
}

func TestTmuxMovesOnlyTheClientThatOpenedThePopup(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Home, "--title", "task")
	me, other := w.Attach(), w.AttachTo("other")
	theirs := other.Pane()
	me.Prefix("g")
	me.WaitFor("task")
	other.Enter("echo $((6*7))") // which makes theirs the client that tmux would guess
	other.WaitFor("42")
	me.Press("Enter")
	me.WaitIn(w.Window(s.ID))
	if other.Pane() != theirs {
		t.Error("the other client moved")
	}
}

func TestTmuxCommandsStillRunFromTheKeyOfItsPrompt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	me := w.Attach()
	w.AttachTo("other")
	me.Prefix(":")
	me.WaitFor("Palette")
	me.Type(`rename-window "in #{session_name}"`)
	me.WaitFor("tmux command")
	me.Press("Enter")
	w.WaitFormat(me.Pane(), "#{window_name}", "in main")
}

func TestTmuxGetsOnlyKeysHoweverOftenThePluginLoadsAndLosesThemOnRemoval(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Opinionated)
	before := w.Settings()
	w.Mj("tmux-init")
	once := w.Settings()
	for _, line := range once {
		if !slices.Contains(before, line) && !strings.Contains(line, "--tmux-session") && !strings.Contains(line, " mj: ") {
			t.Errorf("loading set: %s", line)
		}
	}
	w.Mj("tmux-init")
	w.Mj("tmux-init")
	if diff := cmp.Diff(once, w.Settings()); diff != "" {
		t.Errorf("loading again:\n%s", diff)
	}

	s := w.New(w.Home)
	w.Do(s.ID, "true")
	w.WaitFormat("main", "#{mj_status}", "✓1")
	w.Mj("destroy", "--yes", s.ID)
	w.Mj("tmux-init", "--remove")
	w.Mj("daemon", "stop")
	if diff := cmp.Diff(before, w.Settings()); diff != "" {
		t.Errorf("after removal:\n%s", diff)
	}
	waitUntilOnlyTmuxRuns(t, w)
}

func waitUntilOnlyTmuxRuns(t *testing.T, w *rig.World) {
	t.Helper()
	rig.Eventually(t, "the last process of tmux-mj to end", func() bool {
		for _, command := range w.Processes() {
			if program, _, _ := strings.Cut(command, " "); strings.HasPrefix(filepath.Base(program), "mj") {
				return false
			}
		}
		return true
	})
}

func TestTmuxWithAStaleEnvironmentDoesNotPassItToAnAgent(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Env("CLAUDECODE=1"))
	w.Write("tools/late", "#!/bin/sh\necho \"late: key=$KEY nested=$CLAUDECODE.\"\nexec cat\n")
	w.Configure("[profiles.late]\nkind = 'command'\ncommand = ['late']\n")
	w.Refused("late", "new", "--profile", "late") // and the daemon now has the server's environment

	me := w.Attach()
	me.Enter("export PATH=$HOME/tools:$PATH KEY=fresh; mj new --profile late --title second && mj open second")
	me.WaitFor("late: key=fresh nested=.")
}

func TestTmuxWindowFindsTheDaemonOfTheShellThatOpenedIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	me := w.Attach()
	me.Enter("export XDG_DATA_HOME=$HOME/elsewhere; mj open $(mj new --profile agent)")
	me.WaitFor("agent ready")
}

func TestTmuxTellsOfAQuestionAndOfFinishedWorkAndEverySurfaceAgrees(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Notices, rig.Conf("set -g status-right '<#{mj_status}>'"))
	me := w.Attach()
	shell := me.Pane()
	id := w.Output(w.In(shell, w.Command("new", "--profile", "agent", "--title", "task")))
	pane := w.Window(id)
	agree := func(glyph, status string) {
		t.Helper()
		w.WaitStatus(id, status)
		w.WaitFormat(pane, "#{window_name} #{@mj-state}", glyph+" task "+status)
		me.Press("C-l") // past any message
		me.WaitFor("<" + glyph + "1>")
	}
	agree("○", "idle")

	w.Mj("send", id, "ask Deploy?; read -r _")
	me.WaitFor("! task needs you")
	rig.Eventually(t, "the bell", func() bool { return me.Bells() > 0 })
	agree("!", "waiting")
	me.Prefix("a")
	me.WaitIn(pane)
	me.WaitFor("Deploy?")
	me.Enter("yes")
	w.WaitStatus(id, "working")
	me.WaitFor("<◐1>")

	me.Prefix("l")
	me.WaitIn(shell)
	w.Run("send-keys", "-t", pane, "Enter")
	me.WaitFor("✓ task is done")
	agree("✓", "idle")
	me.Prefix("l") // with a key of tmux's own
	me.WaitFor("<○1>")
	if w.Show(id).Unread {
		t.Error("it is still unread")
	}
}

func TestTmuxStatusLineComesBackInANewServer(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Conf("set -g status-right '<#{mj_status}>'"))
	w.New(w.Home)
	w.Kill()
	w.Start()
	w.Attach().WaitFor("<○1>")
}

func TestIdleSessionsAddNothingToTheRunsOfTmux(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Notices)
	w.Write("spy/tmux", "#!/bin/sh\necho \"$*\" >>\"$HOME/runs\"\nPATH=${PATH#*:} exec tmux \"$@\"\n")
	w.Env = append(w.Env, "PATH="+w.Path("spy")+":"+w.Getenv("PATH"))
	var id string
	for range 12 {
		id = w.New(w.Home).ID
	}
	w.WaitFormat("main", "#{mj_status}", "○12")
	w.Write("runs", "")
	w.Mj("send", id, "read -r _")
	w.WaitFormat("main", "#{mj_status}", "◐1 ○11")
	if runs := w.Read("runs"); runs == "" || strings.Count(runs, "\n") > 2 {
		t.Errorf("one change ran tmux this often:\n%s", runs)
	}
}

func TestANoticeGoesToAnOpenPopupAndNotOverIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Notices)
	s := w.New(w.Home, "--title", "task")
	me, other := w.Attach(), w.AttachTo("other")
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	for text, err := range api.Intercept.Events(ctx, w.Daemon(), api.Caller{Socket: w.Socket, Client: me.Name}) {
		if err != nil {
			t.Fatal(err)
		}
		if text == "✓ task is done" {
			break
		}
		w.Do(s.ID, "true")
	}
	other.WaitFor("task is done")
	me.Enter("echo $((6*7))")
	me.WaitFor("42")
	if strings.Contains(me.Raw(), "is done") {
		t.Error("the client got a message too")
	}
}
