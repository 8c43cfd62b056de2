package scenarios

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A targetWorld is a world with one target, and a project that can run there.
type targetWorld struct {
	*rig.World
	t       *testing.T
	target  string // its id
	toml    string // its tables in config.toml
	project string // the user's checkout, which has an origin

	remote *engines.Account // who owns the project, on an SSH target
	engine *engines.Runtime // on a container target

	namespace *engines.Namespace // on a Kubernetes target
}

// onEveryTarget runs a scenario on a bare, an SSH and a container target, in parallel.
func onEveryTarget(t *testing.T, scenario func(*testing.T, *targetWorld)) {
	t.Parallel()
	for name, newWorld := range map[string]func(*testing.T) *targetWorld{"bare": bareWorld, "ssh": sshWorld, "container": containerWorld} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.configure("")
			scenario(t, w)
		})
	}
}

// onEveryTargetAndACluster is onEveryTarget, and among the slow tests also runs the scenario on Kubernetes.
func onEveryTargetAndACluster(t *testing.T, scenario func(*testing.T, *targetWorld)) {
	onEveryTarget(t, scenario)
	t.Run("kubernetes", func(t *testing.T) {
		sandbox.Slow(t)
		t.Parallel()
		scenario(t, kubernetesWorld(t))
	})
}

func kubernetesWorld(t *testing.T) *targetWorld {
	w := newClusterWorld(t)
	w.namespace.AddVolumes(10)
	w.git("remote", "set-url", "origin", engines.NewForge(t, "").Publish(t, w.project)) // which takes a push without a password
	return w.targetWorld
}

func bareWorld(t *testing.T) *targetWorld {
	w := &targetWorld{World: rig.NewWorld(t), t: t, target: "localhost"}
	w.project = w.Project("app")
	w.Origin(w.project)
	return w
}

func sshWorld(t *testing.T) *targetWorld {
	account := engines.NewAccount(t, "bash")
	host := engines.BareSSH(t).As(t, account)
	w := &targetWorld{World: rig.NewWorld(t), t: t, target: "far", toml: host.Machine("far"), project: account.Project(t), remote: &account}
	origin := filepath.Join(account.Home, "origin.git")
	w.git("clone", "-q", "--bare", ".", origin)
	w.addOrigin(origin)
	return w
}

func containerWorld(t *testing.T) *targetWorld { return worldOn(t, engines.Start(t, "docker")) }

func worldOn(t *testing.T, docker engines.Runtime) *targetWorld {
	w := &targetWorld{World: rig.NewWorld(t, rig.Env(docker.Env...)), t: t, target: "box", engine: &docker}
	w.toml = docker.Target(t, w.target, api.LocalMachine, engines.Image, "host")
	w.project = w.Project("app")
	w.addOrigin(engines.NewForge(t, "").Publish(t, w.project))
	return w
}

func (w *targetWorld) addOrigin(url string) {
	w.git("remote", "add", "origin", url)
	w.git("fetch", "-q")
	w.git("remote", "set-head", "origin", "main")
}

// configure makes config.toml hold toml, the target and the profile "agent".
func (w *targetWorld) configure(toml string) { w.Configure(toml + "\n" + w.toml) }

// start is [rig.World.New] for the project on the target.
func (w *targetWorld) start(flags ...string) api.Session {
	w.t.Helper()
	return w.New(w.project, append([]string{"--target", w.target}, flags...)...)
}

// git runs Git in the user's checkout, as its owner.
func (w *targetWorld) git(args ...string) string {
	w.t.Helper()
	if w.remote == nil {
		return w.Git(w.project, args...)
	}
	return engines.Output(w.t, w.remote.Command("git", append([]string{"-C", w.project}, args...)...))
}

// sh runs a script beside a session's agent, and returns what it printed.
func (w *targetWorld) sh(session, script string) string {
	w.t.Helper()
	return w.Mj("exec", session, "--", "sh", "-ec", script)
}

// targetCache returns the cache directory of the target's machine.
func (w *targetWorld) targetCache() string {
	if w.remote == nil {
		return w.Cache
	}
	return filepath.Join(w.remote.Home, ".cache/tmux-mj")
}

// wantRemoved checks that the agent of s is gone, with its checkout or container.
func (w *targetWorld) wantRemoved(s api.Session) {
	w.t.Helper()
	if w.namespace != nil {
		if left := w.namespace.Leftovers(s.ID); left != nil {
			w.t.Errorf("left behind: %q", left)
		}
	} else if w.engine == nil {
		absent(w.t, s.Cwd)
		if syscall.Kill(s.PID, 0) == nil { // an SSH machine shares the sandbox's processes
			w.t.Errorf("the agent of %s still runs", s.Title)
		}
	} else if left := w.engine.Leftovers(w.t, s.ID); left != nil {
		w.t.Errorf("left behind: %q", left)
	}
}

// withStoreClosed calls change with the store's path, while no daemon runs. It
// ends the tmux server for that time, because a session's window would start one.
func (w *targetWorld) withStoreClosed(change func(store string)) {
	w.t.Helper()
	w.Kill()
	rig.Eventually(w.t, "the windows to end", func() bool {
		return !strings.Contains(fmt.Sprint(w.Processes()), "/mj attach ")
	})
	daemon, err := api.Hello.Call(w.t.Context(), w.Daemon(), rpc.None{})
	if err != nil {
		w.t.Fatal(err)
	}
	w.Mj("daemon", "stop")
	rig.Eventually(w.t, "the daemon to end", func() bool { return syscall.Kill(daemon.PID, 0) != nil })
	change(filepath.Join(w.Data, "mj.sqlite3"))
	w.Start()
}

func (w *targetWorld) loseStore() {
	w.t.Helper()
	w.withStoreClosed(func(store string) { w.Output(w.Program("rm", store)) })
}

// workOfEveryKind is a script that leaves a commit, a tag, a second branch, a
// stash, and staged, unstaged, untracked and ignored files.
const workOfEveryKind = `echo .env >.gitignore; echo 1 >kept; git add .; git commit -qm Unpushed; git tag mark; git branch side
	echo 2 >>kept; git stash -q
	echo 3 >>kept; git add kept; echo 4 >>kept
	echo 5 >untracked; chmod +x untracked; ln -s kept link; echo KEY=dummy >.env`

// describeWork is a script that prints all of workOfEveryKind, and no path of the checkout.
const describeWork = `git symbolic-ref HEAD; git for-each-ref refs/heads refs/tags refs/stash; git log --format='%H %s'
	git stash list; git stash show -p; git status --short --ignored; git ls-files -s; git diff
	cat untracked .env; test -x untracked; readlink link`

// A workedSession is a session with workOfEveryKind, as it was when that was done.
type workedSession struct {
	api.Session
	files string // what describeWork printed
	diff  string // what `mj diff` printed
}

func (w *targetWorld) startWithWork(title string) workedSession {
	w.t.Helper()
	return w.addWork(w.start("--title", title))
}

func (w *targetWorld) addWork(s api.Session) workedSession {
	w.t.Helper()
	files := w.sh(s.ID, workOfEveryKind+"\n"+describeWork)
	return workedSession{s, files, w.Mj("diff", s.ID)}
}

// wantFiles checks that a running session has the work that it had.
func (w *targetWorld) wantFiles(s workedSession) {
	w.t.Helper()
	if got := w.sh(s.ID, describeWork); got != s.files {
		w.t.Errorf("%s now has\n%s\nand had\n%s", s.Title, got, s.files)
	}
	w.wantDiff(s)
}

func (w *targetWorld) wantDiff(s workedSession) {
	w.t.Helper()
	if got := w.Mj("diff", s.ID); got != s.diff {
		w.t.Errorf("the diff of %s is now\n%s\nand was\n%s", s.Title, got, s.diff)
	}
}

// wantSameAgent checks that a session is idle, and that its agent was not replaced.
func (w *targetWorld) wantSameAgent(s api.Session) {
	w.t.Helper()
	if now := w.WaitStatus(s.ID, "idle"); now.PID != s.PID || now.Cwd != s.Cwd {
		w.t.Errorf("the agent of %s was %d in %s, and is now %d in %s", s.Title, s.PID, s.Cwd, now.PID, now.Cwd)
	}
}

// resume returns once the session's agent is idle.
func (w *targetWorld) resume(session string) api.Session {
	w.t.Helper()
	w.Mj("resume", session)
	return w.WaitStatus(session, "idle")
}

// recoverable returns where `mj recover` finds each session, by title.
func (w *targetWorld) recoverable() map[string]api.Whereabouts {
	w.t.Helper()
	where := map[string]api.Whereabouts{}
	for _, found := range rig.JSON[[]api.Found](w.World, "recover") {
		where[found.Title] = found.Where
	}
	return where
}
