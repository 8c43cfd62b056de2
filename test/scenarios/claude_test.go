package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestEachTurnOfClaudeCodeCountsOnceIfTheModelAnswersInstantly(t *testing.T) {
	t.Parallel()
	u := newHarnessUser(t, bareWorld(t), "claude", []part{{"", map[string]string{"settings.json": hookJSON("Stop", "echo x >>stops")}}})
	u.model.Instant.Store(true)
	id := u.launchReady()
	const prompts = 5
	for range prompts {
		takeTurn(u.World, id, "hello")
	}
	if turns := rig.JSON[[]api.Turn](u.World, "turns", id); turns[len(turns)-1].Number != prompts {
		t.Errorf("%d prompts gave the turns %+v", prompts, turns[len(turns)-1])
	}
	rig.Eventually(t, "the user's own Stop hook, once for each turn", func() bool { return strings.Count(u.sh(id, "cat stops"), "x") == prompts })
}

func TestSettingsInAProfilesArgsCountBesideOurs(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		u := newHarnessUser(t, w, "claude", []part{{"", map[string]string{"team.json": hookJSON("Stop", "echo file >>stops")}}})
		for form, args := range map[string]string{
			"file":   `"--settings", "~/.claude/team.json"`,
			"inline": fmt.Sprintf("%q", "--settings="+hookJSON("Stop", "echo inline >>stops")),
		} {
			u.configure(u.profile + "args = [" + args + "]\n")
			id := u.launchReady()
			takeTurn(u.World, id, "hello")
			rig.Eventually(t, "the user's Stop hook", func() bool { return strings.Contains(u.sh(id, "touch stops; cat stops"), form) })
			u.Mj("send", id, "/hooks")
			u.WaitScreen(id, "4 hooks on 3 events") // three are ours
		}
	})
}

func TestAModelThatIsChosenAfterATurnAsksAndThenOutlastsARestart(t *testing.T) {
	t.Parallel()
	u := newHarnessUser(t, bareWorld(t), "claude", nil)
	id := u.launchReady()
	takeTurn(u.World, id, "hello")
	u.Mj("send", id, "/model sonnet")
	u.WaitScreen(id, "Switch model?")
	u.WaitStatus(id, "waiting")
	u.Mj("approve", rig.JSON[[]api.Approval](u.World, "approvals")[0].ID, "1")
	rig.Eventually(t, "the new model", func() bool { return strings.Contains(u.Mj("settings", id), `model = "sonnet"`) })
	u.Mj("restart", id)
	u.WaitStatus(id, "idle")
	takeTurn(u.World, id, "hello")
	if used := u.model.LastView().Model; !strings.Contains(used, "sonnet") {
		t.Errorf("it uses %s", used)
	}
}

func TestALongRequestIsWrappedBetweenWordsAt80Columns(t *testing.T) {
	t.Parallel()
	u := newHarnessUser(t, bareWorld(t), "claude", []part{{"", map[string]string{"settings.json": `{"permissions": {"defaultMode": "default"}}`}}})
	u.WaitStatus(u.launch("[[sh touch "+strings.Repeat("filename ", 10)+"last]]"), "waiting")
	me := u.Attach()
	me.Resize(80, 24)
	const resized = "until stty size | grep -q ' 80$'; do :; done; " // tmux tells a pane a moment later
	me.Enter(resized + "clear; " + strings.Join(u.Command("approvals").Args, " "))
	me.WaitFor("│ touch filename", "↪ filename filename filename last")
	me.Enter("clear")
	me.WaitGone("↪")
	me.Popup(u.Command("action", "approvals").Args...)
	me.WaitFor("Approvals", "↪ filename")
}
