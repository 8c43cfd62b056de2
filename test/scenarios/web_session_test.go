package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// inView is JavaScript for whether the last element of a selector that holds a text can be seen, up to its end.
func inView(selector, text string) string {
	return fmt.Sprintf(`[[...document.querySelectorAll(%q)].findLast(e => e.textContent.includes(%q))].every(e => {
		const {left, right, bottom} = e.getBoundingClientRect()
		return right <= innerWidth && e.contains(document.elementFromPoint(left + 6, bottom - 6))
	})`, selector, text)
}

func TestATapNeverAnswersACardThatHasComeUnderTheFinger(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	one, two := w.New(project, "--title", strings.Repeat("a long title ", 5)), w.New(project, "--title", "two")
	first, _ := askLeave(t, w, one.ID, "Bash", "make test")
	second, _ := askLeave(t, w, two.ID, "Bash", "make deploy")
	b := pairBrowser(t, w)
	spot := b.Find(cardOf(first), "Approve")
	b.Until(inView(cardOf(first)+" hgroup p", "eitri asks to use Bash") + ` && [...document.querySelectorAll("hgroup p")].every(p => p.scrollWidth <= p.clientWidth)`)

	// Answered elsewhere, the first card keeps its place. One that comes and goes after it shows that time has passed.
	w.Mj("deny", first)
	passing, _ := askLeave(t, w, two.ID, "Read", "notes")
	b.WaitFor("No longer asked", "notes")
	w.Mj("deny", passing)
	b.WaitGone("notes")
	b.Tap(spot)
	b.Snap("web-settled")

	// Once it is cleared away, the second card is at the spot. A press that began as it arrived does nothing.
	clearButton := b.Find(cardOf(first), "Clear")
	b.Eval(`addEventListener("pointerdown", () => window.tooSoon = document.querySelector("article .moving") !== null)`)
	resume := b.HoldTimers()
	b.Tap(clearButton)
	b.Press(spot)
	resume()
	if b.Eval("tooSoon") != "true" {
		t.Fatal("the card that moved takes taps at once")
	}
	if now := b.Find(cardOf(second), "Approve"); now != spot {
		t.Fatalf("its button is at %v, and the finger at %v", now, spot)
	}
	b.Release(spot)

	deny := b.Find(cardOf(second), "Deny") // which it would no longer offer
	b.HoldTimers()
	b.Tap(deny)
	b.WaitFor("Answered: Deny")
}

func TestThePageKeepsTheDialogAndTheFocusInViewAndSaysWhoElseWaits(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	one, two := w.New(project, "--title", "one"), w.New(project, "--title", "two")
	b := pairBrowser(t, w)
	b.WaitFor("one", "two")
	b.Eval(`sessions.lastElementChild.focus()`)
	w.Do(one.ID, `seq 300; printf 'word %.0s' $(seq 14); echo END`)
	b.WaitFor("idle, unread")
	b.Until(`document.activeElement === sessions.firstElementChild && document.activeElement.hash == "#` + one.ID + `"`)

	b.Click("one")
	w.Await(one.ID, "the mark to clear", func(s api.Session) bool { return !s.Unread })
	b.Until(inView("#lines div", "word END") + ` && parseFloat(getComputedStyle(lines).fontSize) >= 13`)
	b.Click("Earlier output")
	b.WaitFor("\n1\n2\n3\n")
	b.Click("Back to the live screen")

	w.Mj("send", one.ID, `ask "Pick $((1+1))"; echo "picked $answer"`)
	askLeave(t, w, one.ID, "Bash", strings.Repeat("make\n", 8))
	b.WaitFor("eitri asks", "shows a dialog")
	b.Snap("web-two-cards")
	b.Until(inView("#lines div", "Pick 2"))
	w.Mj("send", two.ID, "ask 'Go on?'")
	b.WaitFor("1 other waiting")

	for _, key := range []string{"4", "2", "Enter"} {
		b.Tap(b.Find("#keys", key))
	}
	b.WaitFor("picked 42")
	b.Snap("web-keys")
	b.Click("1 other waiting")
	b.Until(`title.textContent == "two"`)
}

// believe is JavaScript that changes the page's state, until the server says otherwise.
func believe(fields string) string { return `import("./state.js").then(s => s.change(` + fields + `))` }

func TestThePagesKeysAnswerOnlyTheDialogThatItShows(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "fix login")
	b := pairBrowser(t, w)
	b.Click("fix login")
	w.Mj("send", s.ID, `ask "Deploy?"; echo "answered $((1+1))"`)
	b.Until(`document.querySelector("article .text")?.textContent.includes("\nDeploy?")`)
	dialog := w.Mj("approvals", "--json")

	b.Eval(believe(`{approvals: []}`)) // as before the news has come
	b.Tap(b.Find("#keys", "Enter"))
	b.WaitFor("nothing was done")

	b.Eval(believe(`{approvals: [{id: "gateway:a", who: "gateway", session: "` + s.ID + `", summary: "example.test"}, ...` + dialog + `]}`))
	b.Tap(b.Find("#keys", "Enter"))
	b.WaitFor("answered 2")
}

func TestThePageHidesNoPartOfARequest(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "fix login")
	b := pairBrowser(t, w)
	for _, text := range []string{"delete a/**/b and c/**/d", "call f(**a, **b)", "2**3 and 4**5", "``` then drop the table"} {
		if shown := b.Eval(fmt.Sprintf(`import("./text.js").then(t => t.prose(%q).textContent)`, text)); shown != text {
			t.Errorf("a plan's %q is shown as %q", text, shown)
		}
	}

	b.Click("fix login")
	first, _ := askLeave(t, w, s.ID, "Bash", strings.Repeat("make\n", 60))
	approve := b.Find(cardOf(first), "Approve")
	b.HoldTimers()
	b.Tap(approve)
	b.WaitFor("Answered")
	b.Eval(believe(`{approvals: [{id: "eitri:a", who: "eitri", session: "` + s.ID + `", text: "rm -r build\n" + "make\n".repeat(60)}]}`))
	b.Until(inView("article hgroup p", "eitri asks"))
}

func TestThePageStartsRestartsAndResumesASessionAndShowsItsDiff(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	w.Mj("stop", w.New(project, "--title", "earlier").ID)
	w.Write(project+"/.mj.toml", "setup = 'touch prepared'\n")
	w.Git(project, "add", ".mj.toml")
	w.Git(project, "commit", "-qm", "Add a setup command")
	b, link := pairThroughLink(t, serveWeb(t, w))
	b.WaitFor("earlier", "stopped")

	b.Click("New session")
	b.Fill("#first-prompt", "echo 'hello <b>' >greeting")
	b.Snap("web-new")
	b.Click("Start")
	b.WaitFor("has commands that will run as you", "touch prepared")
	b.Snap("web-consent")
	link.repliesLost.Store(1)
	b.Click("Agree")
	b.WaitFor("agent ready")
	s := w.Show(b.Eval("location.hash.slice(1)"))
	w.WaitFile(s.Cwd+"/greeting", "hello")
	w.Read(s.Cwd, "prepared")
	if all := w.List(); len(all) != 2 {
		t.Errorf("the sessions are %+v", all)
	}
	b.Click("Diff")
	b.WaitFor("greeting", "+hello <b>")
	b.Snap("web-diff")

	b.Click("Restart")
	b.Tap(b.Find("dialog", "Restart"))
	w.Await(s.ID, "a new agent", func(now api.Session) bool { return now.Status() == "idle" && now.PID != s.PID })
	w.Mj("stop", s.ID)
	b.WaitFor("It is stopped", "+hello <b>")
	b.Click("Resume")
	b.Click("Screen")
	sendPrompt(b, "cat greeting")
	b.WaitFor("\nhello <b>")
}

func TestThePageSaysThatARebootCutATurnOff(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "busy")
	w.Mj("send", s.ID, "read never")
	w.WaitStatus(s.ID, "working")
	w.Mj("daemon", "stop") // so that the power cut comes after the daemon's last write
	w.Crash()
	w.Start()

	b := pairBrowser(t, w)
	b.Click("busy")
	b.WaitFor("Its turn was cut off")
	b.Snap("web-cut-off")
	b.Click("Restart")
	b.WaitFor("idle", "Its last turn was cut off")
	sendPrompt(b, "true")
	b.WaitGone("cut off")
}

func TestAConversationWithClaudeIsReadAndInterruptedOnThePage(t *testing.T) {
	t.Parallel()
	w, m := rig.NewWorld(t), model.Start(t)
	project := w.Project("app")
	w.Configure(realProfile(t, w, m, "claude", "claude", project))
	s := launchReal(w, "claude", project, "--title", "round prices")
	b := pairBrowser(t, w)
	b.Click("round prices")
	b.WaitFor("no message yet")

	const answer = "Prices are now rounded **half to even** in `total()`, so the sum of an invoice no longer drifts by a cent when it has many lines."
	sendPrompt(b, "Round the prices."+strings.Repeat(" [[sh pwd]]", 52)+" [[sh git status]] [[say "+answer+"]]")
	b.Until(inView(".agent .prose", "half to even in total(), so") + ` && parseFloat(getComputedStyle(messages).fontSize) >= 16`)
	sendPrompt(b, "Now add a test [[hold test]]")
	<-m.Holding("test")
	b.WaitFor("working")
	b.Until(inView(".user .prose", "Now add a test"))
	b.Snap("web-chat")
	b.Click("Interrupt")
	w.WaitStatus(s.ID, "idle")
	b.Click("Screen")
	b.WaitFor("Ran 53 shell commands")
	b.Snap("web-screen")

	w.Mj("stop", s.ID)
	b.Click("Chat")
	b.Reload()
	b.WaitFor("It is stopped", "git status")
	if strings.Contains(b.Text(), "Round the prices") {
		t.Error("the whole conversation came at once")
	}
	b.Click("Earlier messages")
	b.WaitFor("Round the prices")
	b.Until(`document.querySelectorAll(".tool").length == 53`)
}
