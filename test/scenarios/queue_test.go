package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// wantQueue waits until the queue has these items. Each is a title, a state, and a part of the detail, with "|" between them.
func wantQueue(t *testing.T, w *rig.World, want ...string) (items []api.QueueItem) {
	t.Helper()
	matched := false
	defer func() {
		if !matched {
			t.Logf("the queue is %+v", items)
		}
	}()
	rig.Eventually(t, "the queue to be "+strings.Join(want, ", "), func() bool {
		items = rig.JSON[[]api.QueueItem](w, "queue")
		matched = slices.EqualFunc(items, want, func(it api.QueueItem, want string) bool {
			detail, ok := strings.CutPrefix(want, it.Title+"|"+string(it.State)+"|")
			return ok && strings.Contains(it.Detail, detail)
		})
		return matched
	})
	return items
}

// occupy keeps a scripted agent in a turn, until the function that it returns is called.
func occupy(w *rig.World, session string) (release func()) {
	w.Mj("send", session, "ask 'go on?'")
	w.WaitStatus(session, "waiting")
	return func() { w.Mj("keys", session, "Enter") }
}

// projectOnlyHere makes a project that the account of an SSH machine can't see, so a session there gets a clone of it.
func projectOnlyHere(w *rig.World) string {
	dir := w.Project("private/app")
	w.Output(w.Program("chmod", "700", filepath.Dir(dir)))
	return dir
}

func TestQueuedWorkKeepsItsOrderThroughAKillAndArrivesOnce(t *testing.T) {
	onEveryTargetAndACluster(t, func(t *testing.T, w *targetWorld) {
		w.configure("[limits]\nworking = 1")
		s := w.start()
		release := occupy(w.World, s.ID)
		for _, letter := range []string{"a", "b", "c", "c"} {
			w.Mj("send", "--queue", "--request-id", letter, s.ID, "echo "+letter+" >>log")
		}
		w.Refused("used for something else", "send", "--queue", "--request-id", "c", s.ID, "echo d >>log")
		later := w.Mj("new", "--queue", "--profile", "agent", "--target", w.target, "--cwd", w.project, "--title", "later", "echo 1 >>log")
		t.Cleanup(func() { w.Exec(w.Command("destroy", "--yes", later)) })
		w.Mj("send", "--queue", "later", "echo 2 >>log")
		w.Mj("queue", "move", "echo c >>log", "first")
		w.Mj("queue", "move", "echo 2 >>log", "2")
		w.Refused("nothing in the queue", "queue", "cancel", "echo a >>log", "echo z >>log")
		w.Mj("queue", "cancel", "echo b >>log")
		w.KillDaemon()
		wantQueue(t, w.World, "echo c >>log|queued|dialog", "echo 2 >>log|queued|has not started", "echo a >>log|queued|dialog", "later|queued|1 agent in a turn")
		w.Refused("still has work in the queue", "wait", later, "--timeout", "1ms")

		release()
		if status := w.Mj("wait", later, "--timeout", "2m"); status != "idle" || w.Show("later").ID != later {
			t.Errorf("%s is %s", later, status)
		}
		if first, second := w.sh(s.ID, "cat log"), w.sh(later, "cat log"); first != "c\na" || second != "1\n2" {
			t.Errorf("the agents got %q and %q", first, second)
		}
		wantQueue(t, w.World)
	})
}

func TestAQueuedSessionGetsItsCallersVariablesAndTheStoreDoesNot(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	const profile = "[profiles.keyed]\nkind = 'shell'\nenvironment = { KEY = { from_secret = 'KEY' } }\n"
	if err := os.Chmod(w.Write(w.Path(w.Config, "secrets.toml"), "KEY = 'from-the-secrets'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.Configure("[limits]\nworking = 0\n" + profile)
	w.Daemon()
	cmd := w.Command("new", "--pool", "localhost", "--profile", "keyed", "--cwd", w.Project("app"), "--title", "keyed")
	cmd.Env = append(cmd.Env, "TOKEN=from-the-caller")
	id := w.Output(cmd)
	wantQueue(t, w, "keyed|queued|paused")
	w.Configure(profile)
	w.Mj("wait", id, "--for", "running,idle")
	if got := w.Mj("exec", id, "--", "sh", "-c", "echo $TOKEN $KEY"); got != "from-the-caller from-the-secrets" {
		t.Errorf("the agent has %q", got)
	}
	files, _ := filepath.Glob(w.Path(w.Data, "mj.sqlite3*"))
	var stored string
	for _, file := range files {
		stored += w.Read(file)
	}
	if !strings.Contains(stored, `"state":"queued"`) || strings.Contains(stored, "from-the-") {
		t.Errorf("%q lack the item, or hold a secret", files)
	}
}

func TestAQueuedSessionGetsNoVariableOfTheShellThatStartsTheNextDaemon(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Configure("[limits]\nworking = 0")
	run := func(variables string, args ...string) string {
		cmd := w.Command(args...)
		cmd.Env = append(cmd.Env, strings.Fields(variables)...)
		return w.Output(cmd)
	}
	id := run("SHARED=same DATABASE=staging", "new", "--queue", "--profile", "agent", "--cwd", w.Project("app"))
	w.KillDaemon()
	run("SHARED=same DATABASE=production TOKEN=another-projects", "list")
	w.Configure("")
	w.Mj("wait", id, "--for", "idle")
	if got := w.Mj("exec", id, "--", "sh", "-c", "echo $SHARED $DATABASE $TOKEN"); got != "same" {
		t.Errorf("the agent has %q", got)
	}
}

func TestAQueuedItemThatFailsSaysWhyAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Notices)
	w.Configure("[limits]\nworking = 0")
	me := w.Attach()
	app, moved, scripted := w.Project("app"), w.Project("moved"), w.Project("scripted")
	doomed := w.New(app)
	queue := func(dir string) string {
		return w.Mj("new", "--queue", "--profile", "agent", "--cwd", dir, "--title", filepath.Base(dir), "echo done >>log")
	}
	w.Refused("nowhere", "new", "--queue", "--profile", "agent", "--cwd", w.Path("nowhere"))
	w.Refused("there is no target", "new", "--pool", "localhost,typo", "--profile", "agent", "--cwd", app)
	w.Refused("each of its targets once", "new", "--pool", "localhost,localhost", "--profile", "agent", "--cwd", app)
	w.Refused("can't be queued", "new", "--queue", "--count", "2", "--profile", "agent", "--cwd", app)
	w.Refused("no session has", "send", "--queue", "nobody", "hello")
	w.Mj("send", "--queue", doomed.ID, "hello")
	ids := []string{queue(moved), queue(scripted), queue(app)}

	w.Mj("destroy", "--yes", doomed.ID)
	me.WaitFor("hello failed in the queue")
	w.Output(w.Program("mv", moved, moved+".away"))
	w.Write(scripted+"/.mj.toml", "setup = 'echo set up >>log'\n")
	w.Configure("[limits]\nworking = 1")
	w.Mj("wait", ids[2])
	w.KillDaemon()
	wantQueue(t, w, "hello|failed|destroyed", "moved|failed|"+moved, "scripted|failed|echo set up")
	w.Refused("failed in the queue", "wait", ids[0])
	if all := w.List(); len(all) != 1 {
		t.Errorf("the sessions are %+v", all)
	}

	w.Output(w.Program("mv", moved+".away", moved))
	w.Mj("queue", "retry", "moved")
	w.Refused("pass --yes", "queue", "retry", "scripted")
	w.Mj("queue", "retry", "scripted", "--yes")
	for i, want := range []string{"done\n", "set up\ndone\n", "done\n"} {
		w.Mj("wait", ids[i])
		if got := w.Read(w.Show(ids[i]).Cwd, "log"); got != want {
			t.Errorf("session %d got %q", i, got)
		}
	}
	if cancelled := rig.JSON[[]api.QueueItem](w, "queue", "cancel", "--failed"); len(cancelled) != 1 || cancelled[0].Prompt != "hello" {
		t.Errorf("cancelled %+v", cancelled)
	}
	wantQueue(t, w)
}

func TestQueuedWorkWaitsForAMachineAndAPoolGoesRoundIt(t *testing.T) {
	t.Parallel()
	host, link := engines.BareSSH(t).Relayed(t)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far"))
	app := projectOnlyHere(w)
	s := w.New(app, "--target", "far")
	link.Refuse(true)
	w.WaitStatus(s.ID, "unreachable")

	w.Mj("send", "--queue", s.ID, "echo back >>log")
	there := w.Mj("new", "--queue", "--target", "far", "--profile", "agent", "--cwd", app, "--title", "there", "true")
	t.Cleanup(func() { w.Exec(w.Command("destroy", "--yes", there)) })
	anywhere := w.Mj("new", "--pool", "far,localhost", "--profile", "agent", "--cwd", app, "true")
	if w.Mj("wait", anywhere); w.Show(anywhere).Target != "localhost" {
		t.Errorf("got %+v", w.Show(anywhere))
	}
	wantQueue(t, w, "echo back >>log|queued|unreachable", "there|queued|machine far is unreachable")

	link.Refuse(false)
	w.Mj("targets", "--refresh")
	w.Mj("wait", there)
	w.Mj("wait", s.ID)
	if got := w.Mj("exec", s.ID, "--", "cat", "log"); got != "back" {
		t.Errorf("the agent got %q", got)
	}
}

func TestAQueuedPromptWaitsForADraftAndForAStoppedSession(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	w.Mj("keys", s.ID, "a", "s", "k")
	w.Mj("send", "--queue", s.ID, "echo once >>log")
	wantQueue(t, w, "echo once >>log|queued|input is not empty")
	w.Mj("stop", s.ID)
	wantQueue(t, w, "echo once >>log|queued|mj resume")
	w.Mj("resume", s.ID)
	w.Mj("wait", s.ID)
	if got := w.Read(s.Cwd, "log"); got != "once\n" {
		t.Errorf("the agent got %q", got)
	}
}

func TestThePopupsQueueReorderAndCancelWork(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Configure("[limits]\nworking = 0")
	s := w.New(w.Project("app"), "--title", "fix-login")
	me := w.Attach()
	me.Resize(100, 30)
	closed := func() { me.WaitGone("╭─") }

	me.Prefix("N")
	me.WaitFor("New session")
	me.Press("Enter", "Enter", "Enter")
	me.WaitFor("[x] Create isolated checkout")
	me.Type("echo new >>log")
	me.Click("[ ] Wait until there is room")
	me.WaitFor("[x] Wait until there is room", "enter queue")
	me.Snap("wizard-queue")
	me.Press("Enter")
	me.WaitFor("is number 1 in the queue")
	closed()

	me.Prefix("g")
	me.WaitFor("fix-login", "1 queued")
	me.Press("C-s")
	me.WaitFor("^q queue")
	me.Type("echo first >>log")
	me.Snap("send-or-queue")
	me.Press("C-q")
	me.WaitFor("is number 2 in the queue", "2 queued")
	me.Press("?")
	me.Enter("queue a prompt")
	me.WaitFor("Queue for fix-login")
	me.Enter("echo never >>log")
	me.WaitFor("is number 3 in the queue")
	me.Press("Escape")
	closed()
	w.Mj("send", "--queue", s.ID, "echo second >>log")

	palette(me, "show the queue")
	me.Press("Enter")
	me.WaitFor("─ Queue ", "4/4", "agent on localhost", "session fix-login", "the queue is paused")
	me.Snap("queue")
	me.Type("\x1b[1;3B") // Alt and Down
	me.Until("the new order", func(screen string) bool { return onOneLine(screen, "▌ 2", "echo new") })
	me.Type("never")
	me.WaitFor("1/4")
	me.Press("C-x")
	me.WaitFor("Cancel echo never >>log?")
	me.Press("y")
	me.WaitFor("Cancelled echo never", "0/3")
	me.Press("C-u", "Escape")
	closed()
	items := wantQueue(t, w, "echo first >>log|queued|", "echo new >>log|queued|", "echo second >>log|queued|")

	me.Prefix("s")
	me.WaitFor("this computer")
	me.Click("General")
	me.WaitFor("0 agents in a turn at once")
	me.Enter("queue")
	me.WaitFor("0 pauses the queue")
	fillField(me, "At once", "two")
	me.Press("Enter")
	me.WaitFor("not a whole number")
	me.Snap("settings-queue")
	fillField(me, "At once", "2")
	me.Press("Enter")
	w.WaitFile(config.Path(w.Dirs), "working = 2\n")
	w.Mj("wait", s.ID)
	w.Mj("wait", items[1].ID)
	if old, added := w.Read(s.Cwd, "log"), w.Read(w.Show(items[1].ID).Cwd, "log"); old != "first\nsecond\n" || added != "new\n" {
		t.Errorf("the agents got %q and %q", old, added)
	}
}

func TestAQueuedSessionWaitsWhileItsTargetIsDisabled(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Configure("[targets.here]\nkind = 'bare'\nenabled = false")
	id := w.Mj("new", "--queue", "--target", "here", "--profile", "agent", "--cwd", w.Project("app"), "--title", "task", "true")
	wantQueue(t, w, "task|queued|disabled")
	w.Configure("[targets.here]\nkind = 'bare'")
	w.Mj("wait", id, "--timeout", "25s") // which is less than the time between tries
}
