package scenarios

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestACommentInTheDiffReachesTheAgentAndTheWorkLands(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	dir := w.Project("app")
	s := w.New(dir, "--title", "big")
	w.Do(s.ID, "seq 50000 >numbers; git add numbers; git commit -qm Numbers; printf 'one\\n\\033[2Jtwo\\n' >words")
	w.Mj("send", s.ID, "echo listen''ing; mj-worker status idle; cat >"+w.Path("heard"))
	w.WaitScreen(s.ID, "listening")
	w.WaitStatus(s.ID, "idle")
	me := w.Attach()

	findInPicker(me, "big")
	me.Press("C-d")
	me.WaitFor("Changes in big", "2 files +50002", "A  numbers", "A  words")
	me.Press("G")
	me.WaitFor("50000 + 50000", "2 + �[2Jtwo")
	me.Snap("diff")
	me.Press("k", "c")
	me.WaitFor("Comment on words:1")
	me.Snap("comment")
	me.Enter("spell it out")
	me.WaitFor("send 1 comment")
	me.Press("C-c") // by mistake
	me.WaitGone("Changes in big")
	w.KillDaemon()
	findInPicker(me, "big")
	me.Press("C-d")
	me.WaitFor("send 1 comment")
	me.Press("c")
	me.WaitFor("Comment on numbers")
	me.Enter("too many")
	me.WaitFor("send 2 comments", "✎")
	me.Press("S")
	me.WaitFor("Send 2 comments to big")
	me.Snap("comments")
	me.Press("Enter")
	w.WaitFile(w.Path("heard"), "About words:1, \"one\": spell it out\n\nAbout numbers: too many")
	me.WaitFor("Sent 2 comments to big")
	me.Press("j")
	me.WaitFor("c comment")
	me.WaitGone("✎")

	w.Mj("stop", s.ID)
	me.Press("C-c")
	me.WaitGone("Changes in big")
	findInPicker(me, "big")
	me.Press("C-d")
	me.WaitFor("A  words")
	me.Press("L")
	me.WaitFor("Land big", "mj/big")
	me.Press("Space")
	me.WaitFor("Into      main", "Merge branch 'mj/big'")
	me.Snap("land")
	me.Press("Enter")
	me.WaitFor("Landed 2 commits on main")
	if !strings.HasPrefix(w.Read(dir, "words"), "one\n") {
		t.Error("the uncommitted file was not merged")
	}
}

func TestAForkAndAShellBesideItStartFromThePicker(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"), "--title", "first")
	w.Do(s.ID, "echo inherited >work.txt")
	me := w.Attach()

	findInPicker(me, "first")
	me.Press("C-f")
	me.WaitFor("Fork first")
	me.Press("Enter", "Enter", "Enter")
	fork := arrive(t, w, me, 2)

	palette(me, "shell beside")
	me.Press("Enter")
	w.WaitFormat(w.Window(fork.ID), "#{window_panes}", "2")
	me.WaitGone("╭─")
	me.Enter(`cat work.txt; echo "in $MJ_SESSION"`)
	me.WaitFor("inherited", "in "+fork.ID)
}

func TestThreeAgentsRaceOnThreeTargetsAndOneKeyLandsTheWinner(t *testing.T) {
	t.Parallel()
	docker, podman := engines.Start(t, "docker"), engines.Start(t, "podman")
	y := &yard{World: rig.NewWorld(t, rig.Env(docker.Env...)), t: t, forge: engines.NewForge(t, "")}
	app, _ := y.published("app")
	y.Configure(rig.AgentProfile("a", "echo 41 >answer") + rig.AgentProfile("b", "printf '42\\nsure\\n' >answer") + rig.AgentProfile("c", "") +
		docker.Target(t, "docker", api.LocalMachine, engines.Image, "host") + podman.Target(t, "far-podman", "far", engines.Image, "host") +
		fmt.Sprintf("[projects.app]\npath = %q\ncheck = 'grep 42 answer'\n", app))
	y.Mj("new", "--cwd", app, "--title", "answer", "--profile", "a,b,c", "--target", "localhost,docker,far-podman")
	racers := map[string]api.Session{}
	for _, s := range y.List() {
		racers[s.Profile] = s
		t.Cleanup(func() { y.Mj("destroy", "--yes", s.ID) })
	}
	y.WaitStatus(racers["a"].ID, "idle")
	y.Refused("`grep 42 answer` exited with 1", "check", racers["a"].ID)
	me := y.Attach()

	palette(me, "compare")
	me.Press("Enter")
	me.WaitFor("3 agents in ~/app", "localhost", "docker", "far-podman")
	me.Until("every verdict", regexp.MustCompile(`(?s)a .* 1 +\+1 +× failed.* b .* 1 +\+2 +✓ passed.* c .* 0 +× failed`).MatchString)
	me.Press("G", "Tab")
	me.WaitFor("grep 42 answer", "No such file")
	me.Snap("race")
	me.Press("k", "w")
	me.WaitFor("2 other agents will be stopped")
	me.Press("Space", "Space", "Enter")
	me.WaitFor("stopped 2 other agents")

	if got := y.Git(app, "show", "main:answer"); got != "42\nsure" {
		t.Errorf("main has the answer %q", got)
	}
	if winner := y.Show(racers["b"].ID); winner.State != api.Running {
		t.Errorf("the winner is %s", winner.State)
	}
	for profile, left := range map[string]string{"a": "?? answer", "c": ""} {
		y.WaitStatus(racers[profile].ID, "stopped")
		y.Mj("resume", racers[profile].ID)
		y.expect(racers[profile].ID, "git status --short", left)
	}
}
