package scenarios

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestSetupRunsAfterCreateAndResumeWithPortsOfItsOwn(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	w.Configure(fmt.Sprintf("[projects.app]\npath = %q\nsetup = 'echo $MJ_SESSION $MJ_PORT $MJ_PORT_LAST >>setups'\n", project))
	a, b := w.New(project), w.New(project)
	ports := func(s api.Session) (first, last int) {
		if _, err := fmt.Sscanf(w.Read(s.Cwd, "setups"), s.ID+" %d %d", &first, &last); err != nil {
			t.Fatal(err)
		}
		return first, last
	}
	aFirst, aLast := ports(a)
	if bFirst, bLast := ports(b); aFirst >= aLast || aFirst <= bLast && bFirst <= aLast {
		t.Errorf("the ranges are %d-%d and %d-%d", aFirst, aLast, bFirst, bLast)
	}
	w.Mj("stop", a.ID)
	w.Mj("resume", a.ID)
	w.WaitStatus(a.ID, "idle")
	if runs := strings.Count(w.Read(a.Cwd, "setups"), a.ID); runs != 2 {
		t.Errorf("setup ran %d times", runs)
	}
}

func TestARepositorysSetupIsAskedAboutOnceAndAgainWhenItChanges(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	w.Write(w.Path(project, ".mj.toml"), "setup = 'touch ~/first'\n")
	w.Commit(project, "Add a setup")
	start := []string{"new", "--profile", "agent", "--cwd", project}

	w.Refused("touch ~/first", start...)
	if _, err := os.Stat(w.Path("first")); err == nil || len(w.List()) != 0 {
		t.Fatal("it went ahead unasked")
	}
	s := w.New(project, "--yes")
	w.Read("first")
	w.New(project)

	w.Do(s.ID, `echo "setup = 'touch ~/planted'" >.mj.toml`)
	w.Mj("restart", s.ID)
	w.WaitStatus(s.ID, "idle")
	if _, err := os.Stat(w.Path("planted")); err == nil {
		t.Error("the agent's own setup ran")
	}
	w.Write(w.Path(project, ".mj.toml"), "setup = 'touch ~/second'\n")
	w.Refused("touch ~/second", start...)
}

func TestAForkHasTheSameFilesAndGoesItsOwnWay(t *testing.T) {
	t.Parallel()
	for _, isolated := range []string{"--isolated=true", "--isolated=false"} {
		t.Run(isolated, func(t *testing.T) {
			t.Parallel()
			w := rig.NewWorld(t)
			s := w.New(w.Project("app"), isolated)
			w.Do(s.ID, "echo one >committed; git add .; git commit -qm one; echo two >staged; git add .; echo three >untracked")
			twin := rig.JSON[api.Session](w, "fork", s.ID)
			if twin.ID == s.ID || twin.Cwd == s.Cwd || twin.Title == s.Title || w.Show(s.ID).PID != s.PID {
				t.Fatalf("the fork of %+v is %+v", s, twin)
			}
			for _, question := range [][]string{{"rev-parse", "HEAD"}, {"status", "--porcelain"}} {
				if got, want := w.Git(twin.Cwd, question...), w.Git(s.Cwd, question...); got != want {
					t.Errorf("git %v: %q, want %q", question, got, want)
				}
			}
			w.Do(twin.ID, "echo mine >untracked")
			if got := w.Read(s.Cwd, "untracked"); got != "three\n" {
				t.Errorf("the original now has %q", got)
			}
			w.Mj("destroy", s.ID, "--yes")
			w.Mj("stop", twin.ID)
			if got := w.Read(rig.JSON[api.Session](w, "resume", twin.ID).Cwd, "untracked"); got != "mine\n" {
				t.Errorf("the fork came back with %q", got)
			}
		})
	}
}

func TestARaceGivesOnePromptToEachProfile(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	w.Configure(fmt.Sprintf("[projects.app]\npath = %q\ncheck = 'cat answer; grep -q right answer'\n", project) +
		rig.AgentProfile("good", "mine=right") + rig.AgentProfile("bad", "mine=wrong"))
	w.Refused("nobody", "new", "--profile", "good,nobody", "--cwd", project)
	if started := w.List(); len(started) != 0 {
		t.Fatalf("a refused race started %+v", started)
	}

	racers := rig.JSON[[]api.Session](w, "new", "--profile", "good,bad", "--count", "2", "--cwd", project, "echo $mine >answer")
	var results []string
	for _, s := range racers {
		w.Mj("wait", s.ID)
		result, err := api.RunCheck.Call(t.Context(), w.Daemon(), api.Ref{Session: s.Title})
		if err != nil || s.Race == "" || s.Race != racers[0].Race {
			t.Fatalf("%+v: %v", s, err)
		}
		results = append(results, fmt.Sprint(s.Profile, " ", result.ExitCode, " ", result.Output))
	}
	if want := []string{"good 0 right\n", "bad 1 wrong\n", "good 0 right\n", "bad 1 wrong\n"}; !slices.Equal(results, want) {
		t.Errorf("results: %q", results)
	}
}

func TestASessionResumesAfterItsSourceIsDeleted(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	s := w.New(project)
	w.Do(s.ID, "echo kept >file")
	w.Mj("stop", s.ID)
	rig.Eventually(t, "the source to go", func() bool { return os.RemoveAll(project) == nil })
	for range 2 {
		w.Mj("resume", s.ID)
		w.Do(s.ID, "grep kept file && git fsck && test -f README.md")
		w.Mj("stop", s.ID)
	}
	if _, err := os.Stat(project); err == nil {
		t.Error("the source's path was made again")
	}
}

func TestABrokenConfigKeepsTheLastGoodOneInForce(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Home)
	w.Configure("[targets.box]\nknid = 'bare'\n")
	if got := w.Exec(w.Command("new", "--profile", "agent")); got.Code != 0 || !strings.Contains(got.Stderr, "config.toml:2") {
		t.Errorf("with a last good config: %+v", got)
	}
	if got := w.Exec(w.Command("doctor")); got.Code != 1 || !strings.Contains(got.Stdout, "kind") {
		t.Errorf("doctor: %+v", got)
	}
	w.Mj("daemon", "stop")
	w.Refused("config.toml:2", "new", "--profile", "shell")
	w.Mj("stop", s.ID) // which needs no config
}

func TestADisabledTargetIsRefusedButItsSessionsGoOn(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Home)
	w.Configure("[targets.localhost]\nkind = 'bare'\nenabled = false\n")
	w.Refused("disabled", "new", "--profile", "agent")
	w.Mj("restart", s.ID)
	w.Do(s.ID, "true")
	w.Mj("stop", s.ID)
	w.Refused("disabled", "resume", s.ID)
	for _, target := range rig.JSON[[]api.Target](w, "targets", "--refresh") {
		if target.Kind == "bare" && (target.Available || target.Fix == "") {
			t.Errorf("targets lists %+v", target)
		}
	}
}

func TestASessionStartedInsideAnothersCheckoutIsNotDeletedWithIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	outer := w.New(project)
	beside := w.New(outer.Cwd)
	if beside.Project != project || strings.HasPrefix(beside.Cwd, outer.Cwd) {
		t.Errorf("it is in %s, of %s", beside.Cwd, beside.Project)
	}
	inside := w.New(outer.Cwd, "--isolated=false")
	w.Refused(inside.ID, "stop", outer.ID)
	w.Mj("stop", inside.ID)
	w.Mj("stop", outer.ID)
	w.Do(beside.ID, "test -f README.md")
}

func TestAFirstPromptWaitsOutAFailedSetupAndIsGivenOnce(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	w.Configure(fmt.Sprintf("[projects.app]\npath = %q\nsetup = 'test -f ~/mended'\n", project))
	s := w.WaitStatus(w.Mj("new", "--profile", "agent", "--cwd", project, "echo asked >>log"), "exited")
	w.Write("mended", "")
	for range 2 {
		w.Mj("restart", s.ID)
		w.WaitFile(w.Path(s.Cwd, "log"), "asked")
		w.Do(s.ID, "true")
	}
	if got := w.Read(s.Cwd, "log"); got != "asked\n" {
		t.Errorf("log = %q", got)
	}
}
