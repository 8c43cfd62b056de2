package scenarios

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestListsShowChildrenUnderTheirParentAndAStopOffersToStopThem(t *testing.T) {
	t.Parallel()
	w := &targetWorld{World: rig.NewWorld(t), t: t, target: "localhost"}
	w.project = w.Project("app")
	w.allowChildren("")
	parent := w.startParent()
	tests := w.startChild(parent.ID, "tests", "echo x >x")
	w.start("--title", "newer")
	docs := w.startChild(parent.ID, "docs", "ask 'May I publish the docs?'")
	inOrder := func(text string) bool { // the waiting child takes its family to the top
		return regexp.MustCompile(`(?s)lead.*└ ` + docs.Title + `.*└ ` + tests.Title + `.*newer`).MatchString(text)
	}
	if list := w.Mj("list"); !inOrder(list) {
		t.Errorf("mj list prints\n%s", list)
	}
	t.Run("on a phone", func(t *testing.T) {
		phone := pairBrowser(t, w.World)
		phone.Until(`[...document.querySelectorAll("#sessions a")].map((a) => a.children[1].textContent.slice(0, 4) + a.offsetLeft).join() == "lead12,docs36,test36,newe12"`)
		phone.Snap("web-children")
	})
	dashboard := rig.NewTerminal(t, w.Command())
	dashboard.Until("the family", inOrder)
	dashboard.Snap("dashboard-children")
	dashboard.Close()
	me := w.Attach()
	w.Mj("sidebar", "on")
	me.Until("the family", inOrder)
	me.Snap("sidebar-children")
	w.Mj("sidebar", "off")
	me.WaitGone("└ docs")

	me.Prefix("g")
	me.Until("the family", inOrder)
	me.Snap("picker-children")
	me.Press("C-x")
	me.WaitFor("Stop lead?")
	me.Press("Enter")
	me.WaitFor("Stop 2 child sessions too?", docs.Title+". The agent is in the middle of a turn")
	me.Snap("stop-children")
	me.Press("Enter")
	w.WaitStatus(tests.ID, "stopped")
	w.WaitStatus(docs.ID, "stopped")

	w.Mj("resume", tests.ID)
	w.Mj("resume", parent.ID)
	wantIn(t, w.Exec(w.Command("stop", parent.ID)).Stderr, "1 child session left running, until `mj stop "+tests.ID)
	w.Mj("resume", parent.ID)
	shell := rig.NewTerminal(t, w.Program("sh", "-c", `"$0" stop lead; read -r _`, w.Bin+"/mj"))
	shell.WaitFor("Stop 1 child session too?", tests.Title)
	shell.Enter("y")
	shell.WaitFor("stopped " + tests.Title)
	w.Mj("resume", tests.ID)
	if out := w.Mj("destroy", parent.ID, "--yes", "--children"); !strings.Contains(out, "stopped "+tests.Title) {
		t.Errorf("it printed %q", out)
	}
}

func TestARaceAndTheWindowOfAnExitedParentOfferToStopItsChildren(t *testing.T) {
	t.Parallel()
	w := &targetWorld{World: rig.NewWorld(t), t: t, target: "localhost"}
	w.project = w.Project("app")
	w.allowChildren("")
	me := w.Attach()
	w.Mj("new", "--cwd", w.project, "--title", "answer", "--profile", "agent,helper")
	racers, children := map[string]string{}, map[string]string{}
	for _, s := range w.List() {
		w.WaitStatus(s.ID, "idle")
		racers[s.Profile], children[s.Profile] = s.ID, w.startChild(s.ID, "kid", "true").ID
	}
	w.sh(racers["agent"], "touch won; git add won; git commit -qm Won")
	palette(me, "compare")
	me.Press("Enter")
	me.WaitFor("2 agents in ~/app")
	me.Press("w")
	me.WaitFor("1 other agent will be stopped")
	me.Press("Enter")
	me.WaitFor("Stop 1 child session too?")
	me.Press("Enter")
	w.WaitStatus(children["helper"], "stopped")

	pane := w.Window(racers["agent"])
	w.Run("send-keys", "-t", pane, "exit 3", "Enter")
	w.WaitPane(pane, "exited with code 3")
	w.Run("send-keys", "-t", pane, "X")
	w.WaitPane(pane, "Stop 1 child session too?")
	w.Run("send-keys", "-t", pane, "y")
	w.WaitStatus(children["agent"], "stopped")
	w.WaitStatus(racers["agent"], "stopped")
}

func TestSettingsAllowsAProfileForChildrenAndThePickerOffersToStopThoseOfMarkedSessions(t *testing.T) {
	t.Parallel()
	w := containerWorld(t)
	w.configure(childProfile("helper"))
	parent := w.startParent()
	w.childRefused("only one of [agent]", parent.ID, "new", "--profile", "helper", "true")
	me := openSettings(w.World, "General")
	me.Click("Child sessions")
	me.WaitFor("An agent can start other agents")
	me.Press("Enter")
	me.WaitFor("─ Child sessions ")
	me.Press("Tab", "Tab", "Tab")
	me.Type("helper")
	me.WaitFor("helper")
	me.Snap("settings-children")
	me.Press("Enter")
	w.WaitFile(w.Config+"/config.toml", "child_profiles")

	w.startChild(parent.ID, "marked", "true")
	other := w.startChild(parent.ID, "other", "true")
	me = w.Attach()
	me.Prefix("g")
	for _, title := range []string{"lead", "marked"} {
		me.WaitFor(" 3/3")
		me.Type(title)
		me.WaitFor(" 1/3")
		me.Press("Tab", "C-u")
	}
	me.WaitFor("stop 2", " 3/3")
	me.Press("C-x")
	me.WaitFor("Stop 2 sessions?")
	me.Press("Enter")
	me.WaitFor("Stop 1 child session too?", "• "+other.Title)
	me.Press("Escape")
	me.WaitFor("Stopped 2 sessions")
	w.WaitStatus(other.ID, "idle")
}
