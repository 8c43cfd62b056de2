package scenarios

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestTheSameAgentOutlivesItsWindowTmuxAndTheDaemon(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	w.Do(s.ID, "echo remember $((6*7))")
	for name, blow := range map[string]func(){
		"window":  func() { w.Run("kill-pane", "-t", w.Window(s.ID)) },
		"tmux":    func() { w.Kill(); w.Start() },
		"daemon":  w.KillDaemon,
		"stopped": func() { w.Mj("daemon", "stop") },
	} {
		blow()
		opened := rig.JSON[api.Session](w, "open", s.ID)
		if opened.PID != s.PID || opened.Status() != "idle" {
			t.Fatalf("after the %s: %+v, want pid %d", name, opened, s.PID)
		}
		w.WaitPane(*opened.Pane, "remember 42")
	}
	if windows := strings.Count(w.Run("list-panes", "-a", "-F", "#{@mj-session}"), s.ID); windows != 1 {
		t.Errorf("it has %d windows", windows)
	}
}

func TestARebootKeepsUnreadMarksAndSaysWhichTurnItCutOff(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	busy, done := w.New(project), w.New(project)
	w.Do(done.ID, "true")
	w.Mj("send", busy.ID, "read never")
	w.WaitStatus(busy.ID, "working")
	w.Mj("daemon", "stop") // so that the power cut comes after the daemon's last write
	w.Crash()
	w.Start()

	for _, id := range []string{busy.ID, done.ID} {
		w.Await(id, "the interruption", func(s api.Session) bool { return s.Interrupted })
	}
	w.Mj("restart", "--interrupted")
	if s := w.WaitStatus(busy.ID, "idle"); !s.CutOff || !strings.Contains(s.Detail, "cut off") {
		t.Errorf("the one that was working is %+v", s)
	}
	if s := w.WaitStatus(done.ID, "idle"); s.CutOff || !s.Unread {
		t.Errorf("the one that was done is %+v", s)
	}
	if s := w.Do(busy.ID, "true"); s.CutOff || s.Detail != "" {
		t.Errorf("after another turn it is %+v", s)
	}
}

func TestAfterARebootOneCommandBringsEverySessionBack(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	a, b, asleep := w.New(project), w.New(project), w.New(project)
	w.Do(a.ID, "echo unsaved >file")
	w.Mj("stop", asleep.ID)
	w.Crash()
	w.Start()

	for _, id := range []string{a.ID, b.ID} {
		w.Await(id, "the interruption", func(s api.Session) bool { return s.Interrupted && s.State == api.Running })
	}
	w.Refused("mj restart", "send", a.ID, "hello")
	if back := rig.JSON[[]api.Session](w, "restart", "--interrupted"); len(back) != 2 {
		t.Fatalf("restarted %+v", back)
	}
	w.Do(a.ID, "grep unsaved file")
	w.WaitPane(w.Window(b.ID), "agent ready")
	if s := w.Show(asleep.ID); s.State != api.Stopped {
		t.Errorf("the stopped one is %s", s.State)
	}
}

func TestASessionWhoseWorkerDiedStillStopsWithItsWork(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	w.Do(s.ID, "echo unsaved >file")
	for pid, command := range w.Processes() {
		if strings.Contains(command, "mj-worker session "+s.ID) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	w.Await(s.ID, "the interruption", func(s api.Session) bool { return s.Interrupted })
	w.Mj("stop", s.ID)
	if got := w.Read(rig.JSON[api.Session](w, "resume", s.ID).Cwd, "file"); got != "unsaved\n" {
		t.Errorf("file = %q", got)
	}
}

func TestRestartCuresAWorkerThatCannotBeReached(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	w.Mj("exec", s.ID, "--", "sh", "-c", "echo unsaved >file; ln -sf missing $MJ_WORKER_SOCKET")
	w.Refused("mj restart", "stop", s.ID)
	w.Mj("restart", s.ID)
	w.Do(s.ID, "grep unsaved file")
	if syscall.Kill(s.PID, 0) == nil {
		t.Error("the old agent still runs")
	}
}

func TestRestartBringsBackAConversationThatWentWithTheWorkersFiles(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	dir := w.Project("app")
	w.Configure(realProfile(t, w, model.Start(t), "claude", "claude", dir))
	s := launchReal(w, "claude", dir)
	takeTurn(w, s.ID, "[[say EARLIER]]")
	w.Mj("checkpoint", s.ID)
	w.Crash()
	if err := os.RemoveAll(filepath.Join(w.Data, "hosts")); err != nil {
		t.Fatal(err)
	}
	w.Start()
	w.Mj("restart", s.ID)
	w.WaitStatus(s.ID, "idle")
	w.Mj("send", s.ID, "[[recall]]")
	w.WaitScreen(s.ID, model.Recalled+" say:EARLIER")
}

func TestACloneThatTurnsUpAfterItsStopIsNeverDeleted(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	s := w.New(project)
	w.Mj("checkpoint", s.ID)
	w.Do(s.ID, "echo newer >file")
	w.Output(w.Program("sh", "-c", "cp -a .mj unmounted && rm -rf .mj"))
	w.Mj("stop", s.ID)
	w.Output(w.Program("mv", "unmounted", ".mj"))

	w.Refused("may hold newer work", "resume", s.ID)
	w.Configure("[projects.app]\npath = '~/app'\nclones = '~/elsewhere'")
	w.Refused("may hold newer work", "resume", s.ID)
	if got := w.Read(s.Cwd, "file"); got != "newer\n" {
		t.Fatalf("file = %q", got)
	}
	w.Output(w.Program("mv", s.Cwd, w.Path("rescued")))
	w.Mj("resume", s.ID)
}

func TestACheckpointThatNobodyWatchesSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	w.Do(s.ID, "echo huge >>.git/info/exclude; dd if=/dev/null of=huge bs=1048576 seek=2048")
	w.Await(s.ID, "the warning", func(s api.Session) bool { return strings.HasSuffix(s.Unarchived, "1 GiB: huge") })
	me := w.Attach()
	me.Prefix("g")
	me.WaitFor("! Left out of the checkpoint")
	w.Do(s.ID, "rm huge")
	me.WaitGone("Left out")
}

func TestACheckpointGoesOnWithoutWhatItMayNotReadAndAStopDoesNot(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.User(engines.User(t).UID))
	s := w.New(w.Project("app"))
	w.Do(s.ID, "echo work >file; mkdir -m 0 database")
	w.Mj("checkpoint", s.ID)
	if now := w.Show(s.ID); now.Archive == nil || !strings.HasSuffix(now.Unarchived, "unreadable: database") {
		t.Errorf("the session is %+v", now)
	}
	w.Refused("make it readable", "stop", s.ID)
}

func TestAContainersWindowNeedsNoDaemon(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	s := y.start()
	pane := y.Window(s.ID)
	y.WaitPane(pane, "agent ready")
	y.Mj("daemon", "stop")
	y.Run("send-keys", "-t", pane, "echo still $((6*7))", "Enter")
	y.WaitPane(pane, "still 42")
}

func TestANewDaemonGivesAStoppedSessionNoWindow(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		s := w.start()
		if w.Show(s.ID).Pane == nil {
			t.Fatal("it has no window to begin with")
		}
		w.Mj("stop", s.ID)
		w.Mj("daemon", "stop")
		if pane := w.Show(s.ID).Pane; pane != nil {
			t.Errorf("its pane is %s", *pane)
		}
	})
}
