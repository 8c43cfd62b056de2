package scenarios

import (
	"os"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/puppet"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestFindingsGoFromThePaletteToTheAgent(t *testing.T) {
	w, project := puppetWorld(t, "review.profile = 'critic'", puppet.Profile("critic", "say work.txt:1 lacks a test"))
	s := w.New(project, "--title", "task")
	w.Do(s.ID, "echo work >work.txt")
	me := w.Attach()
	findInPicker(me, "task")
	me.Press("Enter")
	me.WaitIn(w.Window(s.ID))
	me.WaitGone("╭─")
	me.Enter("echo listen''ing; mj-worker status idle; cat >" + w.Path("heard"))
	me.WaitFor("listening")

	palette(me, "/review")
	me.Press("Enter")
	me.WaitFor("Review of task", "work.txt:1 lacks a test", "s send to the agent")
	me.Snap("review")
	me.Press("s")
	me.WaitFor("Sent the findings to task")
	w.WaitFile("heard", "work.txt:1 lacks a test")
}

func TestTheInboxOpensFromThePaletteAndFromTheDashboard(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "task")
	me := w.Attach()
	_, allowed := askLeave(t, w, s.ID, "Bash", "make test")

	palette(me, "approvals")
	me.Press("Enter")
	me.WaitFor("─ Approvals ", "make test", "y approve")
	me.Press("y")
	me.WaitFor("No agent is waiting")
	if !<-allowed {
		t.Error("y denied the request")
	}
	me.Press("Escape")
	me.WaitGone("─ Approvals ")

	me.Prefix("A")
	me.WaitFor("Targets")
	dashboard := me.Pane()
	w.Mj("send", s.ID, "ask Sure")
	me.WaitFor("^y answer")
	me.Press("C-y")
	me.WaitFor("go to its window")
	me.Press("Enter")
	me.WaitIn(w.Window(s.ID))
	w.WaitPane(dashboard, "Targets")
}

func TestTheDiskPageSaysWhatItsCleanUpFreed(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "task")
	for _, letter := range strings.Split("abcdef", "") {
		w.Write(w.Path(s.Cwd, "data"), strings.Repeat(letter, 2<<20))
		w.Mj("checkpoint", s.ID)
	}
	me := w.Attach()

	palette(me, "disk")
	me.Press("Enter")
	me.WaitFor("─ Disk use ", "checkout", "archive")
	me.Snap("disk")
	me.Press("C-r")
	me.WaitFor("✓ Freed ")
	me.Press("C-r")
	me.WaitFor("Nothing has expired")
}

func TestASessionOnAnSSHMachineIsForkedToThisOneFromThePicker(t *testing.T) {
	t.Parallel()
	host := engines.BareSSH(t)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far"))
	s := w.New(host.Account.Project(t), "--target", "far", "--title", "remote")
	w.Do(s.ID, "echo inherited >work.txt")
	me := w.Attach()

	findInPicker(me, "remote")
	me.Press("C-f")
	me.WaitFor("Fork remote")
	me.Snap("fork")
	me.Press("Enter")
	me.Enter("localhost")
	me.WaitFor("enter fork")
	me.Press("Enter")
	fork := arrive(t, w, me, 2)
	if fork.Machine != api.LocalMachine || !strings.HasPrefix(fork.Cwd, w.Home) || w.Read(fork.Cwd, "work.txt") != "inherited\n" {
		t.Errorf("the fork is %+v", fork)
	}
	w.Do(s.ID, "grep inherited work.txt")
}

func TestGitCredentialsAreSwitchedInAContainersForm(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	const box = "[targets.box]\nkind = 'docker'\n"
	w.Configure(box)
	before := w.Read(config.Path(w.Dirs))
	me := openSettings(w, "Runtimes")
	me.WaitFor("box")
	me.Enter("box")
	me.Click("[x] let the agent push")
	me.WaitFor("[ ] let the agent push")
	me.Press("Enter")
	me.WaitFor("Saved box")
	wantConfig(t, w, strings.Replace(before, box, box+"git_credentials = false\n", 1))

	me.Press("Enter")
	me.Click("[ ] let the agent push")
	me.WaitFor("[x] let the agent push")
	me.Press("Enter")
	me.WaitFor("Saved box")
	wantConfig(t, w, before)
}

func TestAPopupPutsTwoQuestionsInTurn(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	s := w.New(project, "--title", "task")
	w.Do(s.ID, "echo first >file")
	w.Mj("checkpoint", s.ID)
	w.Write(w.Path(s.Cwd, "later"), "")
	if err := os.Truncate(rig.JSON[api.Session](w, "stop", s.ID).Archive.Path, 100); err != nil {
		t.Fatal(err)
	}
	w.Write(w.Path(project, ".mj.toml"), "setup = 'touch ~/ready'\n")
	me := w.Attach()

	findInPicker(me, "task")
	me.Press("Enter")
	me.WaitFor("Resume task")
	me.Press("Enter", "Enter", "Enter")
	me.WaitFor("setup: touch ~/ready", "y go ahead")
	me.Press("y")
	me.WaitFor("Resuming from", "y go ahead")
	me.Snap("question")
	if now := w.Show(s.ID); now.State != api.Stopped {
		t.Fatalf("one answer served both questions: the session is %s", now.State)
	}
	me.Press("y")
	me.WaitFor("newest archive is damaged", "enter ok")
	me.Snap("notice")
	me.Press("Enter")
	arrive(t, w, me, 1)
	w.WaitFile(w.Path(s.Cwd, "file"), "first")
	w.Read("ready")
}

func TestANoticeThatComesAsAPopupOpensDoesNotFreezeIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Notices)
	s := w.New(w.Project("app"), "--title", "asker")
	me := w.Attach()
	w.Output(w.Program("mkfifo", "gate"))
	me.Popup("sh", "-c", `echo opening; cat "$0"; exec mj action picker --client "$1"`, w.Path("gate"), me.Name)
	me.WaitFor("opening")

	w.Mj("send", s.ID, "ask Sure")
	rig.Eventually(t, "tmux to show the notice", func() bool { return strings.Contains(w.Run("show-messages"), "asker needs you") })
	w.Output(w.Program("sh", "-c", ": >gate"))
	me.WaitFor("─ Sessions ")
	w.Mj("rename", s.ID, "still live")
	me.WaitFor("─ still live ")
}

func TestARefreshThatEndsUnderAPopupReportsInItsFooter(t *testing.T) {
	t.Parallel()
	host, link := engines.BareSSH(t).Relayed(t)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far"))
	w.Mj("targets", "--refresh")
	me := w.Attach()
	link.Pause()
	me.Prefix("R")
	me.WaitFor("Refreshing targets")
	me.Prefix("g")
	me.WaitFor("No sessions yet")
	link.Resume()
	me.Until("the summary in the footer", func(screen string) bool { return onOneLine(screen, "╰─", " available") })
}
