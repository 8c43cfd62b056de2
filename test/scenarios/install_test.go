package scenarios

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// pathWithout returns a PATH that has the machine's programs but those named,
// and none of ours.
func pathWithout(t *testing.T, names ...string) rig.Option {
	dir := engines.Dir(t)
	for _, from := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(from)
		for _, entry := range entries {
			if name := entry.Name(); !slices.Contains(names, name) {
				_ = os.Symlink(filepath.Join(from, name), filepath.Join(dir, name)) // the first of a name wins
			}
		}
	}
	return rig.Env("PATH=" + dir)
}

// copyOfCheckout returns a repository that holds the sources as they are now.
func copyOfCheckout(w *rig.World) string {
	dir := w.Project("src/tmux-mj")
	copying := w.Program("sh", "-c", `tar -cf - go.mod go.sum .gitignore plugin.tmux scripts cmd keymap pane runtime state tmux | tar -xf - -C "$0"`, dir)
	copying.Dir = sandbox.Checkout()
	w.Output(copying)
	w.Commit(dir, "Copy")
	return dir
}

// waitForBuild allows for a build that takes longer than the rig would wait.
func waitForBuild(t *testing.T, w *rig.World) {
	t.Helper()
	pid := w.Run("show-options", "-gqv", "@mj-builder")
	w.Output(w.Program("sh", "-c", `while kill -0 "$0" 2>/dev/null; do sleep 0.1; done`, pid))
}

// doTheMainJob runs an agent from the keys, and stops and resumes it.
func doTheMainJob(t *testing.T, w *rig.World, me *rig.Client) api.Session {
	t.Helper()
	s := w.New(w.Project("app"), "--title", "task")
	me.Prefix("g")
	me.WaitFor("Sessions", "task")
	me.Press("Enter")
	me.WaitIn(w.Window(s.ID))
	me.WaitFor("agent ready")
	me.Enter("echo kept >work.txt")
	w.WaitFile(s.Cwd+"/work.txt", "kept")
	w.Mj("stop", s.ID)
	w.Mj("resume", s.ID)
	s = w.WaitStatus(s.ID, "idle")
	w.WaitFile(s.Cwd+"/work.txt", "kept")
	return s
}

// expectUpdate waits for the daemon of a new build, under which s must go on.
func expectUpdate(t *testing.T, w *rig.World, s api.Session, version string) {
	t.Helper()
	rig.Eventually(t, "the daemon of "+version, func() bool { return rig.JSON[api.Daemon](w, "daemon", "status").Version == version })
	if got := w.Mj("--version"); !strings.HasSuffix(got, version) {
		t.Errorf("mj --version: %s", got)
	}
	pane := w.Window(s.ID)
	w.Run("send-keys", "-t", pane, `echo "pid is $$."`, "Enter")
	w.WaitPane(pane, fmt.Sprintf("pid is %d.", s.PID))
}

func uninstall(t *testing.T, w *rig.World, s api.Session) {
	t.Helper()
	w.Mj("destroy", "--yes", s.ID)
	w.Mj("tmux-init", "--remove")
	w.Mj("daemon", "stop")
	waitUntilOnlyTmuxRuns(t, w)
	for _, line := range w.Settings() {
		if strings.Contains(line, "/mj") && strings.Contains(line, "run-shell") && !strings.Contains(line, "tpm") || strings.Contains(line, "@mj-") {
			t.Errorf("left in tmux: %s", line)
		}
	}
}

// Both builds here are of today's sources, so this tests only how tpm's update
// is noticed and built. update_test.go starts from the first release.
func TestTpmInstallsFromAGitURLAndRebuildsUnderALiveSession(t *testing.T) {
	t.Parallel()
	sandbox.NeedIsolation(t) // tpm tries GitHub if a clone fails
	tpm := filepath.Dir(sandbox.Need(t, "/usr/share/tmux-plugin-manager/tpm"))
	w := rig.NewWorld(t, pathWithout(t), rig.Notices)
	source := copyOfCheckout(w)
	conf := w.Write(".tmux.conf", "set -g @plugin 'file://"+source+"'\nrun-shell "+tpm+"/tpm\n")
	w.Bin = w.Path(".tmux/plugins/tmux-mj/bin")
	me := w.Tmux.Attach()
	w.Run("source-file", conf)
	w.Output(w.Program(tpm + "/bin/install_plugins"))
	w.Run("source-file", conf)
	me.WaitFor("mj: buil")
	waitForBuild(t, w)
	me.WaitFor("mj: built and ready")
	s := doTheMainJob(t, w, me)

	w.Run("source-file", conf)
	if w.Run("show-options", "-gqv", "@mj-builder") != "" {
		t.Error("it builds again with nothing changed")
	}

	w.Write(source+"/cmd/mj/newer.go", "package main\n")
	w.Commit(source, "Improve")
	w.Git(source, "tag", "v2")
	w.Output(w.Program(tpm+"/bin/update_plugins", "all"))
	w.Run("source-file", conf)
	waitForBuild(t, w)
	expectUpdate(t, w, s, "v2")
	uninstall(t, w, s)
}

// smallCheckout has the plugin's scripts, and sources that don't compile.
func smallCheckout(w *rig.World) (entry string) {
	w.Write("plugin/go.mod", "module example.com/plugin\n")
	w.Write("plugin/cmd/mj/main.go", "broken\n")
	w.Write("plugin/cmd/mj-worker/main.go", "broken\n")
	w.Write("plugin/scripts/build", w.Read(sandbox.Checkout(), "scripts/build"))
	return w.Write("plugin/plugin.tmux", w.Read(sandbox.Checkout(), "plugin.tmux"))
}

func TestTmuxSaysToItsFirstClientWhyThePluginCannotBeBuilt(t *testing.T) {
	t.Parallel()
	for program, want := range map[string]string{"go": "Go is not on", "git": "Git is not on"} {
		t.Run("no "+program, func(t *testing.T) {
			w := rig.NewWorld(t, pathWithout(t, program))
			w.Run("run-shell", smallCheckout(w))
			w.Tmux.Attach().WaitFor("mj: can't build: " + want)
		})
	}
	t.Run("read-only", func(t *testing.T) {
		w := rig.NewWorld(t, rig.User(engines.User(t).UID))
		w.Write("tools/go", "#!/bin/sh\n") // the machine's may be out of this user's reach
		entry := smallCheckout(w)
		w.Output(w.Program("chmod", "-R", "a-w", "plugin"))
		w.Run("run-shell", "PATH=$HOME/tools:$PATH "+entry)
		w.Tmux.Attach().WaitFor("mj: can't build: its folder is read-only")
	})
	t.Run("old tmux", func(t *testing.T) {
		w := rig.NewWorld(t)
		w.Write("tools/tmux", "#!/bin/sh\n[ \"$1\" != -V ] || exec echo tmux 3.1c\nPATH=${PATH#*:} exec tmux \"$@\"\n")
		w.Run("run-shell", "PATH=$HOME/tools:$PATH "+smallCheckout(w))
		w.Tmux.Attach().WaitFor("install tmux 3.2 or newer")
	})
}

func TestAFailedBuildIsReportedAndThePreviousOneGoesOn(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Output(w.Program("sh", "-c", `mkdir -p plugin/bin && cp "$0/mj" "$0/mj-worker" plugin/bin && touch -t 202001010000 plugin/bin/*`, w.Bin))
	me := w.Tmux.Attach()
	w.Run("run-shell", smallCheckout(w))
	me.WaitFor("mj: the build failed")
	w.WaitFile("plugin/bin/build.log", "main.go")
	if log := w.Run("show-messages"); strings.Contains(log, "message: mj: ") {
		t.Errorf("a tmux message would have frozen an open popup:\n%s", log)
	}
	me.Prefix("g")
	me.WaitFor("No sessions yet")
}

func TestOneCommandOpensTmuxWithThePluginFromACheckout(t *testing.T) {
	t.Parallel()
	sandbox.Slow(t)
	w := rig.NewWorld(t, pathWithout(t))
	checkout := copyOfCheckout(w)
	w.Output(w.Program(checkout + "/scripts/build")) // the part that may outlast the rig's patience
	w.Kill()
	me := rig.NewTerminal(t, w.Program(checkout+"/scripts/run"))
	me.WaitFor("N starts a session")
	w.Run("set", "-g", "assume-paste-time", "0") // we type faster than a person
	me.Press("C-b", "g")
	me.WaitFor("No sessions yet")
}

// release builds the archive for this machine, and returns it.
func release(t *testing.T, version string) string {
	dist := engines.Dir(t)
	cmd := exec.Command(filepath.Join(sandbox.Checkout(), "scripts/release"), runtime.GOOS+"/"+runtime.GOARCH)
	cmd.Env = append(os.Environ(), "MJ_DIST="+dist, "MJ_VERSION="+version)
	engines.Output(t, cmd)
	engines.Output(t, exec.Command("sh", "-c", `cd "$0" && sha256sum --check SHA256SUMS`, dist))
	return filepath.Join(dist, "tmux-mj-"+version+"-"+runtime.GOOS+"-"+runtime.GOARCH+".tar.gz")
}

func TestAReleaseArchiveUpdatesTheFirstReleaseForAnOrdinaryUserWithoutGo(t *testing.T) {
	t.Parallel()
	sandbox.Slow(t)
	w := rig.NewWorld(t, rig.User(engines.NewAccount(t, "sh").UID), pathWithout(t, "go"), rig.Notices)
	w.Output(w.Program("sh", "-c", `mkdir -p bin tmux-mj/bin && cp -p "$0"/mj "$0"/mj-worker tmux-mj/bin && ln -s ../tmux-mj/bin/mj bin/`, download.Release(t)))
	w.Bin = w.Path("bin")
	w.Run("run-shell", "~/bin/mj tmux-init")
	s := doTheMainJob(t, w, w.Tmux.Attach())

	w.Output(w.Program("tar", "-xzf", release(t, "v2")))
	for file, want := range map[string]string{"man/man1/mj.1": `mj tmux\-init`, "completions/_mj": "#compdef mj", "docs/keys.md": "# Keys"} {
		w.WaitFile("tmux-mj/"+file, want)
	}
	w.Run("run-shell", "~/tmux-mj/plugin.tmux")
	expectUpdate(t, w, s, "v2")
	w.Mj("restart", s.ID) // now with the archive's own worker
	w.Do(s.ID, "grep kept work.txt")
	uninstall(t, w, s)
}

func TestACloneRunsForAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.User(engines.NewAccount(t, "sh").UID), pathWithout(t, "go"))
	admin := rig.NewWorld(t)
	clone := filepath.Join(engines.Dir(t), "tmux-mj")
	admin.Git(".", "clone", "-q", "file://"+copyOfCheckout(admin), clone)
	admin.Output(admin.Program("cp", "-R", admin.Bin, clone+"/bin")) // Go's caches here are not this user's to use
	w.Bin = clone + "/bin"
	w.Run("run-shell", clone+"/plugin.tmux")
	doTheMainJob(t, w, w.Tmux.Attach())
}
