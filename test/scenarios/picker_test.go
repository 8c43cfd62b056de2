package scenarios

import (
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// findInPicker opens the picker and filters it down to one session.
func findInPicker(me *rig.Client, filter string) {
	me.Prefix("g")
	me.WaitFor("─ Sessions ")
	me.Type(filter)
	me.WaitFor(" 1/")
}

func TestThePickerPutsWhoNeedsYouFirstAndMovesOnlyItsOwnClient(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Opinionated)
	dir := w.Project("app")
	asker, quiet := w.New(dir, "--title", "[red]v1.2 #{x}"), w.New(dir, "--title", "quiet")
	me, other := w.Attach(), w.AttachTo("elsewhere")
	home := other.Pane()

	me.Prefix("g")
	me.WaitFor("quiet", "[red]v1.2 #{x}", "agent ready")
	w.Mj("send", asker.ID, "ask May I $((6*7))")
	screen := me.WaitFor("! waiting", "1 waiting")
	if strings.Index(screen, "[red]v1.2") > strings.Index(screen, "quiet") {
		t.Errorf("the waiting session is not first:\n%s", screen)
	}
	me.Type("v12")
	me.WaitFor("May I 42")
	other.Type("x")
	me.Press("Enter")
	me.WaitIn(w.Window(asker.ID))
	me.WaitGone("─ Sessions ")
	if other.Pane() != home {
		t.Error("the other client moved")
	}

	me.Prefix("g")
	me.Click("idle     quiet")
	me.WaitFor("─ quiet ")
	me.Click("enter open")
	me.WaitIn(w.Window(quiet.ID))
}

func TestThePickerSendsRenamesStopsResumesAndDestroys(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "first")
	me := w.Attach()

	findInPicker(me, "first")
	me.Press("C-s")
	me.Enter("echo kept >work.txt")
	me.WaitFor("Sent to first", "+1")
	me.Press("C-e", "C-a")
	me.Enter("the ")
	me.WaitFor("─ the first ")

	me.Press("C-x")
	me.WaitFor("Stop the first?")
	me.Press("Enter")
	me.WaitFor("Stopped the first", "■ stopped", "verified")

	me.Press("Enter")
	me.WaitFor("Resume the first", "▌ agent")
	me.Press("Enter", "Enter", "Enter")
	w.WaitStatus(s.ID, "idle")
	me.WaitIn(w.Window(s.ID))
	me.WaitGone("Resume the first")
	w.WaitFile(w.Path(w.Show(s.ID).Cwd, "work.txt"), "kept")

	findInPicker(me, "first")
	me.Press("C-k", "y")
	me.WaitFor("go ahead") // work.txt is nowhere else
	me.Snap("destroy")
	me.Press("y")
	me.WaitFor("No sessions yet", "Destroyed the first")
	me.Snap("picker-empty")
	me.Press("C-c")
	me.WaitGone("No sessions yet")

	palette(me, "recover")
	me.Press("Enter")
	me.WaitFor("▌ the first", "trash")
	me.Snap("recover")
	me.Press("Enter")
	rig.Eventually(t, "its return", func() bool { return len(w.List()) == 1 })
}

func TestANoticeShowsInAnOpenPopupWithoutFreezingIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Notices)
	s := w.New(w.Project("app"), "--title", "asker")
	me := w.Attach()
	me.Prefix("g")
	me.WaitFor("agent ready")
	w.Mj("send", s.ID, "ask Sure")
	me.WaitFor("╰─ ! asker needs you")
	w.Mj("rename", s.ID, "still live")
	me.WaitFor("─ still live ")
}

func TestTheStopKeyActsOnThisWindowAndSaysSoWhereThereIsNone(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Fish)
	s := w.New(w.Project("app"), "--title", "mine")
	me := w.Attach()
	me.Prefix("a")
	me.WaitFor("No session needs you")

	w.Mj("send", s.ID, "ask Sure")
	w.WaitStatus(s.ID, "waiting")
	me.Prefix("a")
	me.WaitIn(w.Window(s.ID))
	me.Prefix("X")
	me.WaitFor("Stop mine?", "middle of a turn")
	me.Press("y")
	w.WaitStatus(s.ID, "stopped")
	me.WaitFor("Stopped mine")

	other := w.Attach()
	other.Prefix("X")
	other.WaitFor("no session in this pane")
}

func TestOneKeyBringsBackEverySessionAfterAPowerCut(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	dir := w.Project("app")
	sessions := []api.Session{w.New(dir), w.New(dir)}
	w.Do(sessions[0].ID, "echo kept >work.txt")
	w.Crash()
	w.Start()

	me := w.Attach()
	me.Prefix("g")
	me.WaitFor("2 interrupted", "restart all")
	me.Snap("interrupted")
	me.Press("C-a")
	me.WaitFor("Bring back 2 sessions?")
	me.Press("Enter")
	me.WaitFor("Brought back 2 sessions")
	for _, s := range sessions {
		w.WaitStatus(s.ID, "idle")
	}
	w.Do(sessions[0].ID, "grep -q kept work.txt")
}
