package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// fakeInstall notes in node_modules/made which lock file it had, where it ran, and for which path.
const fakeInstall = `rm -rf node_modules; mkdir node_modules; test -t 1 && how=window || how=ahead
echo $(cat package-lock.json) $how $PWD >node_modules/made; echo $(ps -o nice= -p $$ 2>/dev/null || cut -d' ' -f19 /proc/$$/stat) >node_modules/priority`

// pushLock gives the project's default branch a lock file with that text.
func (w *targetWorld) pushLock(text string) {
	w.git("-c", "alias.write=!echo "+text+" >package-lock.json; echo {} >package.json; echo node_modules >.gitignore", "write")
	w.git("add", ".")
	w.git("commit", "-qm", "Lock")
	if w.git("remote") != "" {
		w.git("push", "-q", "origin", "HEAD:main")
	}
}

func (w *targetWorld) configurePrepare(script, more string) {
	w.configure(fmt.Sprintf("[projects.app]\npath = %q\nprepare = '''%s'''\n%s", w.project, script, more))
}

// awaitReady waits until the target's machine has a ready entry other than the last, and returns its manifest.
func (w *targetWorld) awaitReady(last string) (manifest string) {
	w.t.Helper()
	rig.Eventually(w.t, "a result to be made ahead", func() bool {
		files, _ := filepath.Glob(filepath.Join(w.targetCache(), "prepared/ready-*/manifest.json"))
		return slices.ContainsFunc(files, func(file string) bool {
			text, _ := os.ReadFile(file) // it may have been replaced
			manifest = string(text)
			return manifest != "" && manifest != last
		})
	})
	return manifest
}

func (w *targetWorld) wantMade(s api.Session, want string) {
	w.t.Helper()
	if got := w.sh(s.ID, "cat node_modules/made"); got != want+" "+s.Cwd {
		w.t.Fatalf("the dependencies are %q, want %q for %s", got, want, s.Cwd)
	}
}

func TestALaterSessionHasItsOwnFreshDependenciesMadeAhead(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		w.pushLock("v1")
		w.configurePrepare(fakeInstall+"\necho \"$XDG_CACHE_HOME\" >node_modules/cache", "setup = 'cat node_modules/made >>setups'")
		first := w.start()
		w.wantMade(first, "v1 window")
		w.sh(first.ID, "echo edited >node_modules/made")
		ready := w.awaitReady("")

		second := w.start()
		w.wantMade(second, "v1 ahead")
		if got := w.sh(second.ID, "test $(cat node_modules/priority) -ge 10; wc -l <setups | tr -d ' '; git status --porcelain"); got != "1\n?? setups" {
			t.Errorf("the runs of setup and Git's status: %q", got)
		}
		if w.engine != nil {
			w.sh(second.ID, `test "$(cat node_modules/cache)" != "$XDG_CACHE_HOME"`) // which agents can write to
		} else {
			ready = w.awaitReady(ready) // the second has used that one up
		}
		w.sh(second.ID, "echo edited >>node_modules/made")
		third := w.start()
		if w.wantMade(third, "v1 ahead"); w.engine == nil {
			ready = w.awaitReady(ready)
		}

		w.pushLock("v2")
		w.wantMade(w.start(), "v2 window")
		w.awaitReady(ready)
		if strays := rig.JSON[[]api.Found](w.World, "recover"); len(strays) > 0 {
			t.Errorf("left over: %+v", strays)
		}
	})
}

func TestASyncSaysWhenItLeavesTheDependenciesBehind(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		w.pushLock("v1")
		w.configurePrepare(fakeInstall, "")
		s := w.start()
		w.teammatePushes("other", "1")
		if said := w.Exec(w.Command("sync", s.ID)); said.Code != 0 || said.Stderr != "" {
			t.Errorf("a sync that changed no input said %+v", said)
		}
		w.teammatePushes("package-lock.json", "v2")
		if said := w.Exec(w.Command("sync", s.ID)); !strings.Contains(said.Stderr, "changed package-lock.json, so the dependencies may be out of date") {
			t.Errorf("a sync that changed the lock file said %+v", said)
		}
		w.Mj("restart", "--yes", s.ID)
		w.WaitStatus(s.ID, "idle")
		w.wantMade(s, "v2 window")
	})
}

func TestAMachineWithoutTheProjectPreparesAheadToo(t *testing.T) {
	t.Parallel()
	w := sshWorld(t)
	local := *w
	local.project, local.remote = w.Project("private/app"), nil
	if err := os.Chmod(w.Path("private"), 0o700); err != nil { // so the other account does not have that path
		t.Fatal(err)
	}
	local.pushLock("v1")
	local.configurePrepare(fakeInstall, "")
	w.wantMade(local.start(), "v1 window")
	ready := w.awaitReady("")
	s := local.start()
	w.wantMade(s, "v1 ahead")
	w.Mj("stop", s.ID)
	w.resume(s.ID)
	w.wantMade(s, "v1 ahead")
	w.awaitReady(ready)
}

func TestAResumeHasWhatBuildsMadeAndLosingThatLosesOnlyTime(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		w.pushLock("v1")
		w.configurePrepare(fakeInstall, "prepare_inputs = ['own.lock']") // which the default branch lacks, so nothing is made ahead
		s := w.start()
		w.sh(s.ID, "echo 1 >own.lock")
		w.Mj("restart", s.ID)
		w.WaitStatus(s.ID, "idle")
		stopAndResume := func(between func()) string {
			w.sh(s.ID, "touch node_modules/own")
			w.Mj("stop", s.ID)
			between()
			w.resume(s.ID)
			w.wantMade(s, "v1 window")
			return w.sh(s.ID, "test -f node_modules/own && echo kept || echo remade")
		}
		if got := stopAndResume(func() {
			all := rig.JSON[[]api.Footprint](w.World, "disk", "--collect")
			if !slices.ContainsFunc(all, func(f api.Footprint) bool { return f.Kind == "prepared" && f.Session == s.ID && f.Cap == 20<<30 }) {
				t.Errorf("mj disk lists %+v", all)
			}
			wantIn(t, w.Exec(w.Command("disk")).Stderr, "prepared: at most 20")
		}); got != "kept" {
			t.Errorf("after a plain resume they were %s", got)
		}
		if got := stopAndResume(func() { w.Output(w.Program("sh", "-c", `rm -r "$0"/prepared/session-*`, w.targetCache())) }); got != "remade" {
			t.Errorf("without the cache they were %s", got)
		}
		w.sh(s.ID, "echo 2 >own.lock")
		if got := stopAndResume(func() {}); got != "remade" {
			t.Errorf("with a changed input they were %s", got)
		}
		w.Mj("stop", s.ID)
		w.Mj("destroy", "--yes", s.ID)
		rig.Eventually(t, "what was kept to go", func() bool {
			left, _ := filepath.Glob(filepath.Join(w.targetCache(), "prepared/*-*"))
			return left == nil
		})
	})
}

func TestAnUndoDoesNotGiveBackWhatALaterTurnDidToTheDependencies(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.pushLock("v1")
	w.configurePrepare(fakeInstall, "")
	s := w.start()
	w.Do(s.ID, "echo broken >node_modules/made; touch work")
	w.Mj("stop", s.ID)
	w.Mj("undo", s.ID, "--yes")
	w.resume(s.ID)
	w.wantMade(s, "v1 window")
	w.awaitReady("")
}

func TestAFailedPrepareShowsItsOutputAndIsNotRunAheadAgain(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.pushLock("v1")
	w.configurePrepare(`if test -t 1; then test -f ~/mended || { echo no such package; exit 3; }; else echo run >>~/ahead; echo no terminal; exit 4; fi`, "")
	start := []string{"new", "--profile", "agent", "--cwd", w.project}
	s := w.WaitStatus(w.Mj(start...), "exited")
	if w.WaitScreen(s.ID, "no such package"); s.Detail != "the prepare command failed" || *s.ExitCode != 3 {
		t.Errorf("got %+v", s)
	}
	w.Write("mended", "")
	w.Mj("restart", s.ID)
	w.WaitStatus(s.ID, "idle")

	w.start()
	failure := w.awaitReady("")
	for range 2 {
		got := w.Exec(w.Command(start...))
		wantIn(t, got.Stderr, "exited with 4", "no terminal")
		w.WaitStatus(strings.TrimSpace(got.Stdout), "idle")
	}
	before := w.Read("ahead")
	w.pushLock("v2")
	w.start()
	if w.awaitReady(failure); w.Read("ahead") != before+"run\n" || before != "run\n" {
		t.Errorf("it ran ahead %q times for one lock file, and %q for two", before, w.Read("ahead"))
	}
}

func TestAheadOfNeedPrepareHasTheTargetsSecretAndNetworkAndItsOutputHidesTheSecret(t *testing.T) {
	t.Parallel()
	w := containerWorld(t)
	w.pushLock("v1")
	w.Write(".config/tmux-mj/secrets.toml", "TOKEN = 'dummy-registry-token'\n")
	w.toml = w.engine.Target(t, w.target, api.LocalMachine, engines.Image, "none") + "environment.TOKEN = { from_secret = 'TOKEN' }\n"
	w.configurePrepare(`test -t 1 || { echo "$TOKEN was refused, on" $(ls /sys/class/net); exit 4; }`, "")
	w.start()
	if failure := w.awaitReady(""); !strings.Contains(failure, "[secret] was refused, on ") || strings.Contains(failure, "eth") || strings.Contains(failure, "docker0") {
		t.Errorf("the cache holds %s", failure)
	}
}

func TestARepositorysPrepareNeedsConsentAndLeavesADirectCheckoutAlone(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.Write(w.Path(w.project, ".mj.toml"), "prepare = 'touch ~/ran'\n")
	w.pushLock("v1")
	w.Refused("prepare: touch ~/ran", "new", "--profile", "agent", "--cwd", w.project)
	w.start("--yes", "--isolated=false")
	absent(t, w.Path("ran"))
	w.start()
	w.Read("ran")
	w.awaitReady("")
}

func TestAnAgentDoesNotStartUnaskedWithoutAGuardThatIsADependency(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.pushLock("v1")
	u := newHarnessUser(t, w, "claude", []part{{"", map[string]string{"settings.json": hookJSON("PreToolUse", "$CLAUDE_PROJECT_DIR/node_modules/guard")}}})
	w.Write(w.Path(w.project, "node_modules/guard"), "#!/bin/sh\n")
	start := []string{"new", "--profile", "claude", "--cwd", w.project}
	w.Refused("lacks node_modules/guard", start...)

	prepare := func(script string) {
		w.configure(fmt.Sprintf("%s[projects.app]\npath = %q\nprepare = %q\n", u.profile, w.project, script))
	}
	prepare("true")
	s := w.WaitStatus(w.Mj(start...), "exited")
	w.WaitScreen(s.ID, "node_modules/guard")
	prepare("mkdir node_modules; touch node_modules/guard")
	w.Mj("restart", s.ID)
	w.WaitStatus(s.ID, "idle")
	w.awaitReady("")
}

func TestTheNextDaemonRemovesTheScratchSiteOfOneThatWasKilled(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		w.pushLock("v1")
		// Ahead, it runs for as long as it is left to.
		w.configurePrepare(`test -t 1 || exec sh -c 'while sleep 1; do :; done' "installing for $MJ_SESSION in $PWD"`, "")
		s := w.start()
		var scratch api.Session
		rig.Eventually(t, "the command to run ahead", func() bool {
			entries, _ := os.ReadDir(filepath.Join(w.Data, "preparing"))
			for _, entry := range entries {
				scratch = api.Session{ID: entry.Name(), Title: "the scratch site"}
				out := w.Exec(w.Program("ps", "-axww", "-o", "pid=,args=")).Stdout
				for line := range strings.Lines(out) {
					if _, dir, found := strings.Cut(line, "installing for "+scratch.ID+" in "); found {
						scratch.Cwd = strings.TrimSpace(dir)
						_, err := fmt.Sscan(line, &scratch.PID)
						return err == nil
					}
				}
			}
			return w.engine != nil && scratch.ID != "" && w.engine.Leftovers(t, scratch.ID) != nil
		})
		if strays := rig.JSON[[]api.Found](w.World, "recover"); len(strays) > 0 {
			t.Errorf("a scratch site in use is taken for an orphan: %+v", strays)
		}
		w.KillDaemon()
		w.Do(s.ID, "true")
		rig.Eventually(t, "the scratch site to go", func() bool {
			_, err := os.Stat(filepath.Join(w.Data, "preparing", scratch.ID))
			return err != nil
		})
		w.wantRemoved(scratch)
	})
}

func TestTheWizardOffersTheUsualPrepareCommandOnce(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	me := w.Attach()
	review := func(dir string) string {
		me.Prefix("N")
		me.WaitFor("New session")
		me.Enter("agent")
		me.Enter("localhost")
		me.WaitFor("this pane")
		me.Type(dir)
		me.WaitFor("▌ " + dir)
		me.Press("Enter")
		return me.WaitFor("[x] Create isolated checkout")
	}
	for _, name := range []string{"web", "api"} {
		dir := w.Project(name)
		w.Write(w.Path(dir, "package.json"), `{"scripts": {"prepare": "touch installed"}}`)
		w.Write(w.Path(dir, "package-lock.json"), `{"lockfileVersion": 3, "packages": {"": {}}}`)
		w.Commit(dir, "Lock")
	}
	sandbox.Need(t, "npm")
	const offer = "[ ] Run `npm ci` ahead"

	review("~/api")
	me.WaitFor(offer)
	me.Snap("wizard-prepare")
	me.Press("Enter")
	absent(t, w.Path(arrive(t, w, me, 1).Cwd, "installed"))
	if screen := review("~/api"); strings.Contains(screen, "npm ci") {
		t.Errorf("it is offered again:\n%s", screen)
	}
	me.Press("Enter")
	arrive(t, w, me, 2)

	review("~/web")
	me.Click(offer)
	me.WaitFor("[x] Run `npm ci` ahead")
	me.Press("Enter")
	w.Read(arrive(t, w, me, 3).Cwd, "installed")
	if config := w.Read(".config/tmux-mj/config.toml"); strings.Count(config, `prepare = "npm ci"`) != 1 || !strings.Contains(config, "[projects.web]") {
		t.Errorf("the config is:\n%s", config)
	}
}

func TestOnAClusterPrepareRunsInTheWindowBeforeTheAgent(t *testing.T) {
	sandbox.Slow(t)
	t.Parallel()
	w := kubernetesWorld(t)
	w.pushLock("v1")
	w.configurePrepare(fakeInstall, "")
	s := w.start()
	w.wantMade(s, "v1 window")
	w.Mj("stop", s.ID)
	w.wantMade(w.resume(s.ID), "v1 window")
	absent(t, filepath.Join(w.Data, "preparing"))
}

func TestPrepareRunsWhereItsProjectIsAndNotWhereTheAgentIs(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		w.git("-c", "alias.write=!mkdir -p web/src; echo web >web/package-lock.json; touch web/src/main.js", "write")
		w.pushLock("top")
		top := w.project
		w.project += "/web/src"
		w.configure(fmt.Sprintf("[projects.app]\npath = %q\nprepare = '''%s'''", top, fakeInstall))
		made := func(s api.Session, dir string) string {
			return w.sh(s.ID, "cut -d' ' -f1,2 $(git rev-parse --show-toplevel)/"+dir+"/node_modules/made")
		}
		if got := made(w.start(), "."); got != "top window" {
			t.Errorf("the dependencies at the top are %q", got)
		}
		w.awaitReady("")
		w.project = top + "/web"
		later := w.start()
		if got := made(later, "."); got != "top ahead" {
			t.Errorf("a session in another directory has %q", got)
		}

		if w.engine != nil {
			return // a container's project is always the whole checkout
		}
		w.configure(fmt.Sprintf("[projects.web]\npath = %q\nprepare = '''%s'''", w.project, fakeInstall))
		w.project += "/src"
		if got := made(w.start(), "web"); got != "web window" {
			t.Errorf("the inner project's dependencies are %q", got)
		}
	})
}
