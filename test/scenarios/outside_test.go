package scenarios

import (
	"testing"

	"github.com/tmux-mj/tmux-mj/test/rig"
)

// plainShell is a terminal with a shell in it, and no tmux.
func plainShell(t *testing.T, w *rig.World) *rig.Terminal {
	term := rig.NewTerminal(t, w.Program("sh", "-i"))
	term.WaitFor("$")
	return term
}

func TestOpenFromOutsideTmuxStartsAServerAndAttaches(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Kill()
	w.New(w.Project("app"), "--title", "task")
	w.Kill()
	me := plainShell(t, w)

	me.Enter("mj open task; echo left with $?")
	me.WaitFor("agent ready", "[mj]")
	me.Enter("echo $((6*7))")
	me.WaitFor("42")
	w.Run("detach-client", "-s", "mj")
	me.WaitFor("left with 0")
}

func TestAttachShowsAnAgentWithNoTmuxUntilItStops(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "task")
	me := plainShell(t, w)

	me.Enter("mj attach task; echo left with $?")
	me.WaitFor("agent ready")
	me.Enter("echo $((6*7))")
	me.WaitFor("42")
	w.WaitPane(w.Window(s.ID), "42")
	w.Mj("stop", s.ID)
	me.WaitFor("left with 0")
}

func TestTheDashboardOutsideTmuxLendsItsTerminalAndTakesItBack(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "task")
	w.Kill()
	me := plainShell(t, w)
	visit := func() {
		t.Helper()
		me.Press("Enter")
		me.WaitFor("agent ready", "[mj]")
		w.Run("detach-client", "-s", "mj")
		me.WaitFor("Targets")
	}

	me.Enter("mj; echo left with $?")
	me.WaitFor("Targets", "task", "agent ready")
	visit()

	w.Mj("send", s.ID, "ask Sure")
	me.WaitFor("^y answer")
	me.Press("C-y")
	me.WaitFor("go to its window")
	visit()

	me.Press("C-c")
	me.WaitFor("left with 0")
}
