package scenarios

import (
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// arrive waits until a wizard has taken the user to a new session, the nth.
func arrive(t *testing.T, w *rig.World, me *rig.Client, n int) (newest api.Session) {
	t.Helper()
	rig.Eventually(t, "another session", func() bool { return len(w.List()) == n })
	for _, s := range w.List() {
		if s.Created.After(newest.Created) {
			newest = s
		}
	}
	me.WaitIn(w.Window(newest.ID))
	me.WaitGone("╭─")
	return w.WaitStatus(newest.ID, "idle")
}

func TestTheWizardCompletesAPathAndEnterAloneRepeatsIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	dir := w.Project("code/my app")
	me := w.Attach()

	me.Prefix("N")
	me.WaitFor("New session")
	me.Enter("agent")
	me.Enter("localhost")
	me.WaitFor("this pane")
	me.Type("~/cod")
	me.WaitFor("▌ ~/code/")
	me.Press("Tab", "m")
	me.WaitFor("▌ ~/code/my app/")
	me.Press("Enter")
	me.WaitFor("[x] Create isolated checkout")
	me.Press("Tab")
	me.Enter("by hand")
	if s := arrive(t, w, me, 1); s.Title != "by hand" || s.Project != dir || !s.Isolated {
		t.Errorf("got %+v", s)
	}

	me.Prefix("N")
	me.WaitFor("New session")
	me.Press("Enter", "Enter", "Enter", "Enter")
	if s := arrive(t, w, me, 2); s.Profile != "agent" || s.Project != dir {
		t.Errorf("got %+v", s)
	}

	me.Prefix("N")
	me.WaitFor("New session")
	me.Press("Enter", "Enter", "Enter")
	me.Click("[x] Create isolated checkout")
	me.WaitFor("[ ] Create isolated checkout")
	me.Press("Enter")
	if s := arrive(t, w, me, 3); s.Isolated || s.Cwd != dir {
		t.Errorf("got %+v", s)
	}
}

func TestTmuxKeysThatBeginWithEscapeNeverStallAPopup(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Conf("set -s escape-time 500")) // as in tmux before 3.5
	me := w.Attach()
	me.Prefix("N")
	me.WaitFor("New session")
	me.Type("agent")
	for _, key := range []string{"M-]", "M-X", "M-^", "M-_"} {
		me.Press("Enter")
		me.WaitFor("agent  ›  Target")
		me.Press(key, "Enter")
		me.WaitFor("this pane")
		me.Press("Escape", "Escape")
		me.WaitFor("Profile  ›  Target")
	}
}

func TestTheReviewPageExplainsAMissingDirectoryAndAPlainFolder(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Write("notes/todo.txt", "milk")
	me := w.Attach()

	me.Prefix("N")
	me.WaitFor("New session")
	me.Enter("agent")
	me.Enter("localhost")
	me.Enter("~/nowhere")
	me.WaitFor("× ", "Approvals")
	me.Press("Escape")
	me.WaitFor("this pane")
	me.Enter("~/notes/")
	me.WaitFor("needs a Git commit", "review is off")
	me.Press("Enter")
	if s := arrive(t, w, me, 1); s.Isolated || s.Cwd != w.Path("notes") {
		t.Errorf("got %+v", s)
	}
}

func TestTheWizardOffersAHarnessOnceItHasAHome(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Write(w.Path(w.Config, "config.toml"), "")
	me := w.Attach()
	me.Prefix("N")
	me.WaitFor("No agent found")
	me.Press("Escape")
	me.WaitGone("New session")

	w.Write(".codex/auth.json", "{}")
	me.Prefix("N")
	me.WaitFor("~/.codex")
}
