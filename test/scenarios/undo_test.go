package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/keymap"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// wantTurns checks the rows of `mj turns`, each given as its number, kind, counts and marks.
func wantTurns(t *testing.T, w *rig.World, session string, want ...string) []api.Turn {
	t.Helper()
	turns := rig.JSON[[]api.Turn](w, "turns", session)
	var got []string
	for _, turn := range turns {
		row := fmt.Sprint(turn.Number, " ", turn.Kind)
		if c := turn.Changes; c != nil {
			row += fmt.Sprintf(" %d +%d -%d", c.Files, c.Added, c.Deleted)
		}
		if !turn.Checkpoint {
			row += " no checkpoint"
		}
		if turn.Undone {
			row += " undone"
		}
		if turn.Current {
			row += " current"
		}
		got = append(got, row)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the turns are\n%q, want\n%q\n%s", got, want, w.Mj("turns", session))
	}
	return turns
}

func TestUndoTakesBackFilesAndGitStateAndCanBeUndone(t *testing.T) {
	onEveryTargetAndACluster(t, func(t *testing.T, w *targetWorld) {
		s := w.start()
		const describeStart = "git for-each-ref; git status --short --ignored; ls"
		atStart := w.sh(s.ID, describeStart)
		takeTurn(w.World, s.ID, strings.ReplaceAll(workOfEveryKind, "\n", ";"))
		afterFirst := w.sh(s.ID, describeWork)
		takeTurn(w.World, s.ID, "git stash drop -q; git tag -d mark; git checkout -qb other; echo 6 >>untracked; git mv README.md moved; git add .; git commit -qm Second; echo other >.env")
		afterSecond := w.sh(s.ID, strings.ReplaceAll(describeWork, "git stash show -p;", ""))

		turns := wantTurns(t, w.World, s.ID, "0 start", "1 turn 4 +6 -0", "2 turn 2 +1 -0 current")
		if !strings.HasPrefix(turns[2].Prompt, "git stash drop") {
			t.Errorf("the last prompt is %q", turns[2].Prompt)
		}
		last := w.Mj("diff", s.ID, "--turn", "last")
		if !strings.Contains(last, "rename to moved") || !strings.HasSuffix(last, " 5\n+6") || strings.Contains(last, "kept") || strings.Contains(last, ".env") {
			t.Errorf("the last turn's diff is\n%s", last)
		}

		if undone := rig.JSON[api.Undone](w.World, "undo", s.ID); undone.To != 1 || undone.Before != 3 || undone.Session.State != api.Running {
			t.Fatalf("the undo gives %+v", undone)
		}
		if got := w.sh(s.ID, describeWork); got != afterFirst {
			t.Errorf("after the undo it has\n%s\nand had\n%s", got, afterFirst)
		}
		w.Mj("undo", s.ID)
		if got := w.sh(s.ID, describeStart); got != atStart {
			t.Errorf("after the second undo it has\n%s\nand had\n%s", got, atStart)
		}
		w.Refused("no turn to take back", "undo", s.ID)
		w.Refused("has no turn 9", "undo", s.ID, "--to", "9")

		w.Mj("stop", s.ID)
		w.Mj("undo", s.ID, "--to", "3")
		w.Mj("disk", "--collect")
		if got := w.Mj("diff", s.ID, "--turn", "2"); got != last || w.Show(s.ID).State != api.Stopped {
			t.Errorf("once stopped, the diff of turn 2 is\n%s", got)
		}
		w.resume(s.ID)
		if got := w.sh(s.ID, strings.ReplaceAll(describeWork, "git stash show -p;", "")); got != afterSecond {
			t.Errorf("with the undo undone it has\n%s\nand had\n%s", got, afterSecond)
		}
		takeTurn(w.World, s.ID, "rm moved")
		wantTurns(t, w.World, s.ID, "0 start", "1 turn 4 +6 -0", "2 turn 2 +1 -0", "3 before-undo 0 +0 -0",
			"4 before-undo 0 +0 -0 undone", "5 before-undo 0 +0 -0 undone", "6 turn 1 +0 -1 current")
	})
}

func TestPromptsThatFollowAtOnceEachGetTheirOwnCheckpoint(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	w.Configure(fmt.Sprintf("[projects.app]\npath = %q\nsetup = 'echo ready >by-setup'\n", project))
	id := w.Mj("new", "--profile", "agent", "--cwd", project, "echo 1 >1")
	w.Mj("wait", id)
	for _, name := range []string{"2", "3"} {
		takeTurn(w, id, "echo x >"+name+" # "+strings.Repeat("long ", 200))
	}
	w.Mj("stop", id)
	turns := wantTurns(t, w, id, "0 start", "1 turn 1 +1 -0", "2 turn 1 +1 -0", "3 turn 1 +1 -0 current")
	if turns[1].Prompt != "echo 1 >1" || len([]rune(turns[3].Prompt)) != 200 {
		t.Errorf("the prompts are %+v", turns)
	}
	if got := w.Mj("diff", id); !strings.Contains(got, "by-setup") {
		t.Errorf("the setup command did not run:\n%s", got)
	}
}

func TestTurnsWithNoCheckpointBetweenThemAreListedAsSuch(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	// The first turn's end and the second's start are reported while no daemon can take a checkpoint.
	w.Mj("send", s.ID, "ask first; echo 1 >1; mj-worker status idle; mj-worker status working; echo 2 >2; ask second")
	w.WaitStatus(s.ID, "waiting")
	pane := w.Window(s.ID)
	w.WaitPane(pane, "first\n")
	w.Mj("daemon", "stop")
	w.Run("send-keys", "-t", pane, "Enter")
	w.WaitPane(pane, "\nsecond")
	rig.Eventually(t, "the second turn", func() bool { return len(rig.JSON[[]api.Turn](w, "turns", s.ID)) == 3 })
	w.Refused("All of them are taken back", "undo", s.ID)
	w.Refused("middle of a turn", "undo", s.ID, "--to", "0")
	w.Run("send-keys", "-t", pane, "Enter")
	w.WaitStatus(s.ID, "idle")

	wantTurns(t, w, s.ID, "0 start", "1 turn no checkpoint", "2 turn 2 +2 -0 current")
	w.Refused("next turn began too soon", "undo", s.ID, "--to", "1")
	w.Refused("next turn began too soon", "diff", s.ID, "--turn", "1")
	if r := w.Exec(w.Command("diff", s.ID, "--turn", "2")); !strings.Contains(r.Stderr, "includes the changes since 0") {
		t.Errorf("the diff gives %+v", r)
	}
	w.Mj("undo", s.ID, "--yes")
	absent(t, w.Path(s.Cwd, "1"))
}

func TestASyncIsNoPartOfATurnAndCanBeUndone(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	s := w.New(project)
	takeTurn(w, s.ID, "echo 1 >mine; git add .; git commit -qm Mine")
	w.Mj("sync", s.ID) // which finds nothing new
	w.Write("app/theirs", "a\nb\n")
	w.Commit(project, "Theirs")
	w.Mj("sync", s.ID)
	takeTurn(w, s.ID, "echo 2 >>mine")
	w.Mj("stop", s.ID)
	w.Write("app/theirs", "a\nb\nc\n")
	w.Commit(project, "More")
	w.Mj("sync", s.ID)
	wantTurns(t, w, s.ID, "0 start", "1 turn 1 +1 -0", "2 sync 1 +2 -0", "3 turn 1 +1 -0", "4 sync 1 +1 -0 current")

	w.Mj("undo", s.ID, "--to", "2")
	w.Mj("undo", s.ID)
	w.Mj("resume", s.ID)
	absent(t, w.Path(s.Cwd, "theirs"))
	if got := w.Mj("diff", s.ID); !strings.HasSuffix(got, "@@\n+1") || strings.Contains(got, "theirs") {
		t.Errorf("the diff is\n%s", got)
	}
}

func TestUndoGoesBackToBeforeAMove(t *testing.T) {
	t.Parallel()
	w := containerWorld(t)
	w.configure("")
	s := w.New(w.project)
	t.Cleanup(func() { w.Exec(w.Command("destroy", "--yes", s.ID)) })
	takeTurn(w.World, s.ID, "echo .env >.gitignore; echo KEY=dummy >.env; echo here >file")
	w.Mj("move", s.ID, "--target", w.target)
	takeTurn(w.World, s.ID, "echo there >file; echo true >.git/hooks/pre-commit")
	wantTurns(t, w.World, s.ID, "0 start", "1 turn 2 +2 -0", "2 turn 1 +1 -1 current")

	w.Mj("undo", s.ID)
	if got := w.sh(s.ID, "cat file; test ! -e .env"); got != "here" || w.Show(s.ID).Target != w.target {
		t.Errorf("the file has %q", got)
	}
	w.Mj("move", s.ID, "--target", "localhost")
	w.Refused("written in a container", "undo", s.ID, "--to", "2")
	w.Mj("undo", s.ID, "--to", "2", "--yes")
	if got := w.sh(s.ID, "cat file .env; test ! -e .git/hooks/pre-commit"); got != "there\nKEY=dummy" {
		t.Errorf("the files have %q", got)
	}
}

func TestUndoNeverRestoresIntoADirectoryThatIsUsedDirectly(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	s := w.New(project, "--isolated=false")
	takeTurn(w, s.ID, "echo mine >file")
	w.Refused("works directly in", "undo", s.ID, "--yes")
	w.Refused("works directly in", "undo", s.ID, "--yes", "--to", "0")
	if w.Read(project, "file") != "mine\n" || w.Show(s.ID).PID != s.PID {
		t.Error("the refused undo changed something")
	}
	fork := w.Mj("fork", s.ID, "--title", "second try")
	takeTurn(w, "second try", "echo more >>file")
	wantTurns(t, w, fork, "0 start", "1 turn 1 +1 -0 current")
}

func TestUndoTakesBackARealAgentsConversation(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"claude", "codex"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, m := rig.NewWorld(t), model.Start(t)
			dir := w.Project("app")
			w.Configure(realProfile(t, w, m, kind, kind, dir))
			s := launchReal(w, kind, dir)
			m.Release("apples")
			takeTurn(w, s.ID, "[[hold apples]]")
			if last := w.Mj("log", s.ID, "--last", "1"); !strings.Contains(last, model.Done) {
				t.Errorf("when the turn has ended, its last message is %q", last)
			}
			w.Mj("turns", s.ID)                                              // it waits for the checkpoint, which typing does not
			w.Run("send-keys", "-t", w.Window(s.ID), "-l", "[[hold pears]]") // typed, so only the transcript has it
			w.WaitScreen(s.ID, "pears")
			rig.Eventually(t, "the typed turn", func() bool { // Codex drops an Enter that follows other keys closely
				w.Run("send-keys", "-t", w.Window(s.ID), "Enter")
				return w.Show(s.ID).Activity == api.Working
			})
			m.Release("pears")
			w.WaitStatus(s.ID, "idle")
			if turns := wantTurns(t, w, s.ID, "0 start", "1 turn 0 +0 -0", "2 turn 0 +0 -0 current"); turns[2].Prompt != "[[hold pears]]" {
				t.Errorf("the typed prompt is listed as %q", turns[2].Prompt)
			}

			recall := func(undo ...string) string {
				w.Mj(append([]string{"undo", s.ID}, undo...)...)
				w.WaitStatus(s.ID, "idle")
				takeTurn(w, s.ID, "[[recall]]")
				return w.WaitScreen(s.ID, model.Recalled)
			}
			if screen := recall(); strings.Count(screen, "apples") < 2 || strings.Contains(screen, "pears") || !strings.Contains(screen, model.Done) {
				t.Errorf("after the undo it shows\n%s", screen)
			}
			if screen := recall("--to", "0"); strings.Contains(screen, "apples") {
				t.Errorf("back at the start it shows\n%s", screen)
			}
		})
	}
}

func TestATurnIsReadAndUndoneFromTheDiffPopup(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "prices")
	takeTurn(w, s.ID, "echo good >first")
	takeTurn(w, s.ID, "echo bad >second")
	me := w.Attach()
	me.Prefix("g")
	me.WaitFor("prices")
	me.Press("Enter")
	me.WaitIn(w.Window(s.ID))
	me.Prefix("V")
	me.WaitFor("Changes in prices", "+ good", "+ bad")
	me.Press("t")
	me.WaitFor("Turns of prices", "echo bad >second", "(before the first turn)")
	me.Press("Enter")
	if screen := me.WaitFor("Turn 2 of prices", "+ bad"); strings.Contains(screen, "+ good") {
		t.Errorf("the turn's diff shows\n%s", screen)
	}
	me.Snap("turn-diff")
	me.Press("q")
	me.WaitFor("Turns of prices")
	me.Press("u")
	me.WaitFor("Undo the last turn of prices?")
	me.Snap("undo")
	me.Press("Enter")
	me.WaitFor("is back at turn 1", "undone")
	absent(t, w.Path(s.Cwd, "second"))

	me.Press("g")
	me.WaitFor("go back to 3")
	me.Snap("turns")
	me.Press("b", "Enter")
	me.WaitFor("is back at turn 3")
	w.WaitFile(w.Path(s.Cwd, "second"), "bad")
	me.Press("C-c")
	me.WaitIn(w.Window(s.ID))
	me.WaitFor("agent ready")
}

func TestTmuxLeavesTheDefaultKeysOfDiffLandAndTheInboxFree(t *testing.T) {
	t.Parallel()
	stock := rig.StartTmux(t)
	for _, id := range []keymap.ID{keymap.Diff, keymap.Land, keymap.Approvals} {
		action, err := keymap.Find(id)
		if err != nil || action.Key == "" {
			t.Fatalf("%s has no key: %v", id, err)
		}
		for line := range strings.Lines(stock.Run("list-keys", "-T", "prefix")) {
			if words := strings.Fields(line); words[slices.Index(words, "prefix")+1] == action.Key {
				t.Errorf("the key of %s is taken: %s", id, line)
			}
		}
	}
}
