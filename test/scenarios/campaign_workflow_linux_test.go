package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// A workflow is a campaign against the operations of a working day. Each must be whole or change
// nothing, and must succeed when the user runs it again.
type workflow struct {
	*campaign
	forge *engines.Forge
	url   string
}

// installMany is a prepare command whose result shows whether it is whole, fresh and made for this path.
const installMany = `set -e; rm -rf node_modules; mkdir node_modules; for n in $(seq 30); do echo $(cat package-lock.json) $PWD >node_modules/$n; done`

// describeOwn prints a session's own files, which no other session changes, and how much of them is staged.
const describeOwn = `git status --porcelain=v2 -uall; git ls-files -s own/$MJ_SESSION; git hash-object own/$MJ_SESSION/*; git stash list`

var workflowFaults = []string{"kill the command", "kill the daemon", "kill the hosts", "kill the worker", "kill tmux", "fill a disk", "collect the project's garbage"}

func strikeTheWorkflow(t *testing.T, seed uint64, rounds int) {
	docker := engines.Start(t, "docker")
	w := workflow{campaign: newCampaign(t, seed, rig.NewWorld(t, rig.Env(docker.Env...)), engines.Account{}), forge: engines.NewForge(t, forgePassword)}
	w.Output(w.Program("chmod", "700", w.Path("src"))) // so the SSH machine gets a clone
	w.Git(w.project, "config", "--global", "credential.helper", "!f() { echo username=me; echo password="+forgePassword+"; }; f")
	w.url = w.forge.Publish(t, w.project)
	w.Git(w.project, "remote", "set-url", "origin", w.url)
	w.Write(w.Path(w.project, ".gitignore"), "node_modules\n")
	w.moveMain()

	var far engines.Host
	far, w.relay = engines.BareSSH(t).Relayed(t)
	w.Configure(far.Machine("far") + docker.Target(t, "docker", api.LocalMachine, engines.Image, "host") +
		fmt.Sprintf("[projects.app]\npath = %q\nprepare = '%s'\n", w.project, installMany))
	var sessions []api.Session
	for _, target := range []string{"localhost", "far", "docker"} {
		sessions = append(sessions, w.New(w.project, "--target", target))
	}
	push := func(api.Session) { w.push(sessions[2]) } // only a container has a gateway
	operations := []func(api.Session){w.sync, w.land, w.undo, w.prepare, push}
	for n := range rounds {
		s := pick(w.campaign, sessions)
		t.Logf("%d: %s", n, s.Target)
		w.sh(s, w.change())
		operations[n%len(operations)](s)
		w.checkRemains()
	}
	t.Logf("faults: %v", w.tally)
}

func (w workflow) sh(s api.Session, script string) string {
	w.t.Helper()
	return w.Mj("exec", s.ID, "--", "sh", "-ec", script)
}

// change returns a script that changes a session's own files, and may stage or commit them.
func (w workflow) change() string {
	w.edits++
	return fmt.Sprintf("mkdir -p own/$MJ_SESSION; seq %d %d >own/$MJ_SESSION/f%d; %s", w.edits, w.edits+w.rand.IntN(5000), w.rand.IntN(4),
		pick(w.campaign, []string{"true", "git add -A", "git add -A; git commit -qm Edit"}))
}

// moveMain pushes a new lock file to the default branch, and returns its text.
func (w workflow) moveMain() string {
	w.edits++
	lock := fmt.Sprint("lock", w.edits)
	w.Write(w.Path(w.project, "package-lock.json"), lock+"\n")
	w.Commit(w.project, "Move main")
	w.Git(w.project, "push", "-q", "origin", "main")
	return lock
}

// strikeAndRecover strikes one command, and then restarts or resumes what the fault has ended.
// It reports whether the command succeeded.
func (w workflow) strikeAndRecover(s api.Session, args ...string) (succeeded bool) {
	names := slices.Concat(workflowFaults, map[string][]string{"far": {"cut the link"}, "docker": {"kill the gateway"}}[s.Target])
	if args[0] == "exec" {
		names = []string{"kill the gateway", "kill the gateway", "kill the daemon", "kill the hosts"}
	}
	name, kind := pick(w.campaign, names), args[0]+" "+s.Target
	delay := time.Duration(w.rand.Float64() * float64(cmp.Or(w.took[kind], 200*time.Millisecond)))
	w.t.Logf("   mj %s, and after %v: %s", strings.Join(args, " "), delay.Round(time.Millisecond), name)
	began := time.Now()
	if succeeded = w.strike(faultNamed(name), s.ID, delay, args); succeeded {
		w.took[kind] = time.Since(began)
	}
	w.tally[name]++

	if name == "kill the command" {
		w.Mj("daemon", "stop") // which waits for the operation
	}
	w.Exec(w.Command("checkpoint", s.ID)) // which waits for one that a new daemon finishes
	for _, s := range w.calm() {
		switch {
		case s.State == api.Failed:
			w.Mj("destroy", s.ID, "--yes")
			continue
		case s.State == api.Stopped:
			w.Mj("resume", s.ID)
		case s.Activity == api.Exited || w.Exec(w.Command("exec", s.ID, "--", "true")).Code != 0:
			w.Mj("restart", s.ID)
		}
		w.WaitStatus(s.ID, "idle")
	}
	return succeeded
}

func (w workflow) want(what, got string, allowed ...string) {
	w.t.Helper()
	if !slices.Contains(allowed, got) {
		w.t.Fatalf("%s:\n%s\nin place of\n%s", what, got, strings.Join(allowed, "\nor\n"))
	}
}

func (w workflow) sync(s api.Session) {
	const describeBranch = `git symbolic-ref HEAD; cat package-lock.json; find .git -name '*.lock' -o -name rebase-merge -o -name MERGE_HEAD`
	before, branchBefore, lock := w.sh(s, describeOwn), w.sh(s, describeBranch), w.moveMain()
	allowed := []string{w.sh(s, "git symbolic-ref HEAD") + "\n" + lock, branchBefore}
	if w.strikeAndRecover(s, "sync", s.ID, "--onto", "main") {
		allowed = allowed[:1]
	}
	w.want("after a struck sync the session has", w.sh(s, describeOwn), before)
	w.want("after a struck sync its branch is", w.sh(s, describeBranch), allowed...)
	w.Mj("sync", s.ID, "--onto", "main")
	w.want("after a second sync it has", w.sh(s, "cat package-lock.json; "+describeOwn), lock+"\n"+before)
}

func (w workflow) land(s api.Session) {
	whole := w.sh(s, "git add -A; git commit -qm Land --allow-empty; git rev-parse HEAD:own/$MJ_SESSION")
	landed := func() string { // with the names of any files that differ from the commit
		return w.Output(w.Program("sh", "-c", `cd "$0"; git rev-parse -q --verify HEAD:own/$1; git status --porcelain; find .git -name '*.lock'`, w.project, s.ID))
	}
	allowed := []string{whole, landed()}
	if w.strikeAndRecover(s, "land", s.ID, "--merge") {
		allowed = allowed[:1]
	}
	rig.Eventually(w.t, "a struck landing to be whole or undone", func() bool { return slices.Contains(allowed, landed()) })
	w.Mj("land", s.ID, "--merge")
	w.want("after a second landing the project has", landed(), whole)
}

func (w workflow) undo(s api.Session) {
	currentTurn := func() string {
		turns := rig.JSON[[]api.Turn](w.World, "turns", s.ID)
		return fmt.Sprint(turns[len(turns)-1].Number)
	}
	takeTurn(w.World, s.ID, w.change())
	first, number := w.sh(s, describeOwn), currentTurn()
	takeTurn(w.World, s.ID, w.change())
	allowed := []string{first, w.sh(s, describeOwn)}
	if w.strikeAndRecover(s, "undo", s.ID) {
		allowed = allowed[:1]
	}
	w.want("after a struck undo the session has", w.sh(s, describeOwn), allowed...)
	w.Mj("undo", s.ID, "--to", number)
	w.want("after a second undo it has", w.sh(s, describeOwn), first)
}

// prepare strikes an operation that takes dependencies from the cache or puts them there.
func (w workflow) prepare(s api.Session) {
	if w.rand.IntN(3) == 0 {
		w.moveMain()
	}
	before, known := w.sh(s, describeOwn), w.List()
	w.Mj("restart", s.ID) // a sync may have changed its lock file
	w.WaitStatus(s.ID, "idle")
	args := pick(w.campaign, [][]string{{"stop", s.ID}, {"resume", s.ID}, {"new", "--profile", "agent", "--cwd", w.project, "--target", s.Target}})
	if args[0] == "resume" {
		w.Mj("stop", s.ID)
	}
	w.strikeAndRecover(s, args...)
	w.want("the session has", w.sh(s, describeOwn), before)
	for _, other := range w.List() {
		isNew := !slices.ContainsFunc(known, func(k api.Session) bool { return k.ID == other.ID })
		if isNew || other.ID == s.ID {
			w.want("its dependencies are", w.sh(other, "cat node_modules/[0-9]* | uniq -c | xargs"), w.sh(other, "echo 30 $(cat package-lock.json) $PWD"))
		}
		if isNew {
			w.Mj("destroy", other.ID, "--yes")
		}
	}
}

// push strikes a push through the gateway, after which no process or file of the container may hold the password.
func (w workflow) push(s api.Session) {
	head := w.sh(s, "git add -A; git commit -qm Push --allow-empty; git rev-parse HEAD")
	w.strikeAndRecover(s, "exec", s.ID, "--", "git", "push", "-q")
	rig.Eventually(w.t, "a second push", func() bool { return w.Exec(w.Command("exec", s.ID, "--", "git", "push", "-q")).Code == 0 })
	w.want("the remote has", w.forge.Git(w.t, w.url, "rev-parse", w.sh(s, "git branch --show-current")), head)
	w.want("the copies of the password are", w.sh(s, `{ cat /proc/[0-9]*/environ; grep -rs 'dummy-forge-pass[w]' /var/lib/mj /workspace /root /tmp /run; } 2>/dev/null |
		grep -ac 'dummy-forge-pass[w]' || true`), "0")
}
