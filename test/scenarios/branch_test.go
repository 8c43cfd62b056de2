package scenarios

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestEachSessionPushesABranchOfItsOwn(t *testing.T) {
	onEveryTargetAndACluster(t, func(t *testing.T, w *targetWorld) {
		main := w.git("ls-remote", "origin", "refs/heads/main")
		w.git("config", "push.default", "upstream")
		w.git("config", "remote.origin.push", "HEAD:refs/heads/main")
		w.git("branch", "mj/fix-it")
		first := w.start("--title", "Fix it!")
		sessions := []string{first.ID, w.start("--title", "fix it").ID, w.Mj("fork", first.ID), w.start("--branch", "topic").ID}
		for i, want := range []string{"mj/fix-it-2", "mj/fix-it-3", "mj/fix-it-2-2", "topic"} {
			head := w.sh(sessions[i], "git commit -q --allow-empty -m $MJ_SESSION; git push -q >/dev/null 2>&1; git rev-parse HEAD")
			if got := w.git("ls-remote", "origin", "refs/heads/"+want); !strings.HasPrefix(got, head) {
				t.Errorf("%s is not on the remote as %s:\n%s", head, want, w.git("ls-remote", "origin"))
			}
		}
		if got := w.git("ls-remote", "origin", "refs/heads/main"); got != main {
			t.Errorf("the remote's main moved to %s", got)
		}
		w.Refused("can't be the name of a branch", "new", "--profile", "agent", "--target", w.target, "--cwd", w.project, "--branch", "a..b")
	})
}

// teammatePushes adds a commit with one file to the remote's main, and leaves the user's checkout as it was.
func (w *targetWorld) teammatePushes(file, text string) {
	w.t.Helper()
	w.git("-c", `alias.theirs=!f() { d=$(mktemp -d); git clone -q "$(git remote get-url origin)" $d; cd $d; echo "$2" >"$1"; git add .; `+
		`git -c user.name=Mate -c user.email=mate@example.com commit -qm "Their $1"; git push -q; rm -rf $d; }; f`, "theirs", file, text)
}

func TestASessionIsSyncedWhetherItRunsOrNot(t *testing.T) {
	onEveryTargetAndACluster(t, func(t *testing.T, w *targetWorld) {
		s := w.start("--title", "mine")
		w.sh(s.ID, "echo mine >mine; git add mine; git commit -qm Mine; echo more >>mine; echo .env >>.git/info/exclude; echo KEY=dummy >.env")
		diff := w.Mj("diff", s.ID)
		w.teammatePushes("one", "1")
		if got := w.Mj("sync", "--all"); got != "mine is rebased onto origin/main" {
			t.Errorf("sync said %q", got)
		}

		w.Mj("stop", s.ID)
		w.git("pull", "-q", "origin", "main")
		w.git("commit", "-q", "--allow-empty", "-m", "Unpushed")
		synced := rig.JSON[api.Synced](w.World, "sync", s.ID)
		if repo := synced.Repositories[0]; repo.Result != api.Rebased || repo.Onto != "main" || synced.Session.State != api.Stopped || synced.Session.Detail != "" {
			t.Errorf("sync gave %+v", synced)
		}
		w.wantRemoved(s)
		if got := w.Mj("diff", s.ID); got != diff {
			t.Errorf("the diff was\n%s\nand is now\n%s", diff, got)
		}

		w.git("push", "-q", "origin", "main")
		w.teammatePushes("mine", "theirs")
		w.Refused("conflicts with origin/main in mine", "sync", s.ID)
		w.Mj("sync", s.ID, "--yes")
		w.WaitScreen(s.ID, "onto/main")
		if got := w.sh(s.ID, "git log -3 --format=%s; cat mine .env; git show onto/main:mine"); got != "Mine\nUnpushed\nTheir one\nmine\nmore\nKEY=dummy\ntheirs" {
			t.Errorf("the session has\n%s", got)
		}
	})
}

func TestAStopAfterASyncWasKilledArchivesTheWorkAsItWas(t *testing.T) {
	// In the middle of the rebase, this hook kills Git and the host that runs it. A container's worker is process 1, which only the engine can kill.
	const hook = `rm "$0"; above=$(ps -o ppid= -p $PPID 2>/dev/null || cut -d" " -f4 /proc/$PPID/stat); test $above != 1 || { touch .git/held; exec sleep 600; }; kill -9 $above $PPID`
	const look = "git branch --show-current; git log --format=%s; git status --short; git stash list; cat mine"
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		s := w.start()
		before := w.sh(s.ID, "echo 1 >mine; git add mine; git commit -qm Mine; echo 2 >>mine; git add mine; echo 3 >>mine; "+look)
		w.sh(s.ID, "h=$(git rev-parse --git-path hooks); mkdir -p $h; echo '"+hook+"' >$h/post-checkout; chmod +x $h/post-checkout")
		w.teammatePushes("one", "1")
		sync := w.Command("sync", s.ID)
		if err := sync.Start(); err != nil {
			t.Fatal(err)
		}
		if w.engine != nil {
			w.sh(s.ID, "until test -f .git/held; do sleep 0.1; done")
			engines.Output(t, w.engine.Command(t, "kill", engines.Output(t, w.engine.Command(t, "ps", "--quiet", "--filter", "name="+s.ID))))
		}
		if sync.Wait() == nil {
			t.Fatal("the sync was not killed")
		}
		w.Mj("stop", s.ID)
		w.resume(s.ID)
		if got := w.sh(s.ID, look); got != before {
			t.Errorf("the session has\n%s\nand had\n%s", got, before)
		}
		w.Mj("sync", s.ID)
	})
}

func TestASyncOfAllSaysWhichSessionsItLeft(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.start("--title", "easy")
	w.sh(w.start("--title", "hard").ID, "echo mine >file")
	w.teammatePushes("file", "theirs")
	r := w.Refused("hard was left as it is", "sync", "--all")
	if !strings.Contains(r.Stdout, "easy is rebased") || strings.Contains(r.Stderr, "Nothing was done") {
		t.Errorf("it said %+v", r)
	}
}

func TestASyncFromThePickerWaitsForTheTurnAndOffersAConflictToTheAgent(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	s := w.start("--title", "prices")
	w.teammatePushes("README.md", "theirs")
	w.Mj("send", s.ID, "ask May I; echo mine >README.md; git commit -qam Mine")
	w.WaitStatus(s.ID, "waiting")

	me := w.Attach()
	me.Prefix("g")
	me.WaitFor("prices")
	me.Press("C-g")
	me.WaitFor("Sync prices onto")
	me.Snap("sync")
	me.Press("Enter")
	me.WaitFor("waiting for the agent's turn to end")
	w.Output(w.Program("tmux", "-S", w.Socket, "send-keys", "-t", w.Window(s.ID), "yes", "Enter"))
	me.WaitFor("conflicts with origin/main in README.md")
	me.Snap("sync-conflict")
	if w.Show(s.ID).Archive == nil {
		t.Error("it took no checkpoint")
	}
	me.Press("y")
	w.WaitScreen(s.ID, "onto/main")
}

func TestASessionStartsFromWhereTheUserIs(t *testing.T) {
	onEveryTargetAndACluster(t, func(t *testing.T, w *targetWorld) {
		w.git("-c", "alias.work=!git checkout -qb topic; echo 1 >one; git add one; git commit -qm Unpushed; echo 2 >>one; echo 3 >new", "work")
		const look = "git branch --show-current; git log -1 --format=%s; git status --short"
		if got := w.sh(w.start("--base", "topic", "--title", "a").ID, look); got != "mj/a\nUnpushed" {
			t.Errorf("with --base it has\n%s", got)
		}
		s := w.start("--here", "--title", "b")
		if got := w.sh(s.ID, look+"; git push -q >/dev/null 2>&1"); got != "mj/b\nUnpushed\n M one\n?? new" || w.git("ls-remote", "origin", "mj/b") == "" {
			t.Errorf("with --here it has\n%s", got)
		}
		if git := w.Show(s.ID).Git; git.Commits != 0 || git.Files != 2 {
			t.Errorf("its counts are %+v", git)
		}
	})
}

func TestAnSSHMachineTakesAProjectOfThisComputer(t *testing.T) {
	t.Parallel()
	w := sshWorld(t)
	w.configure("")
	project := w.Project("only-here")
	w.Write(w.Path(project, "new"), "mine\n")
	w.Refused("leave out --isolated=false", "new", "--profile", "agent", "--target", w.target, "--cwd", "~/only-here", "--isolated=false")
	w.Refused("on far", "new", "--profile", "agent", "--target", w.target, "--cwd", "~/nowhere")
	s := w.New("~/only-here", "--target", w.target, "--here")
	if s.Machine != "far" || !strings.HasPrefix(s.Cwd, w.remote.Home) {
		t.Fatalf("it is in %s on %s", s.Cwd, s.Machine)
	}
	w.sh(s.ID, "git add new; git commit -qm Far")
	w.Git(project, "commit", "-q", "--allow-empty", "-m", "Near")
	w.Mj("sync", s.ID)
	if got := w.Git(project, "log", "-2", "--format=%s", rig.JSON[api.Landed](w.World, "land", s.ID).Branch); got != "Far\nNear" {
		t.Errorf("it landed\n%s", got)
	}
}

func TestTheWizardOffersTheChangesThatItWouldLeaveBehind(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.start()
	w.git("checkout", "-qb", "topic")
	w.git("commit", "-q", "--allow-empty", "-m", "Unpushed")
	w.Write(w.Path(w.project, "new"), "mine\n")
	me := w.Attach()
	me.Prefix("N")
	me.WaitFor("agent")
	me.Press("Enter", "Enter", "Enter")
	me.WaitFor("leaves behind your 1 commit and 1 uncommitted file on topic", "mj/app-2", "Title       app")
	me.Type("Round prices")
	me.WaitFor("mj/round-prices")
	me.Snap("new-leaves-behind")
	me.Click("Start from here")
	me.WaitGone("leaves behind")
	me.Press("Enter")
	me.WaitFor("agent ready")
	if s := w.Show("Round prices"); w.Read(s.Cwd, "new") != "mine\n" || w.Git(s.Cwd, "log", "-1", "--format=%s") != "Unpushed" {
		t.Errorf("%s lacks the user's work", s.Cwd)
	}
}

func TestRowsWarnOfConflictsBeforeTheyHappen(t *testing.T) {
	onEveryTargetAndACluster(t, func(t *testing.T, w *targetWorld) {
		one, two := w.start("--title", "one"), w.start("--title", "two")
		w.Do(one.ID, "echo 1 >price; git add price; git commit -qm One")
		w.Do(two.ID, "echo 2 >price")
		me := w.Attach()
		me.Prefix("g")
		me.WaitFor("! overlap", "Would conflict with the session ", " in price")
		me.Snap("overlap")

		w.Mj("stop", two.ID)
		w.Mj("land", one.ID, "--squash")
		me.WaitFor("! conflict")
		me.WaitGone("! overlap")
		if list := w.Mj("list"); !strings.Contains(list, "mj/two ↓1 ±1 +1 ! conflict") || !strings.Contains(w.Mj("show", two.ID), "Conflicts with main in price") {
			t.Errorf("the list is\n%s", list)
		}
	})
}

func TestWorkThatIsFirstSeenAtAStopIsCompared(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	one, two := w.start("--title", "one"), w.start("--title", "two")
	w.Do(one.ID, "echo 1 >price")
	time.Sleep(time.Second) // a comparison that is still due would read the next write by itself
	w.Write(filepath.Join(two.Cwd, "price"), "2\n")
	w.Mj("stop", two.ID)
	rig.Eventually(t, "the overlap", func() bool { return strings.Contains(w.Mj("list"), "mj/two ±1 +1 ! overlap") })
}

func TestABundleStartsFromHereAndEachOfItsRepositoriesIsSynced(t *testing.T) {
	t.Parallel()
	w := containerWorld(t)
	lib := w.Project("lib")
	libURL := engines.NewForge(t, "").Publish(t, lib)
	w.configure(fmt.Sprintf(`[bundles.both]
primary_repo = "app"
repositories = [{ id = "app", local = %q, destination = "app" }, { id = "lib", url = %q, destination = "lib" }]
[bundles.remote]
repositories = [{ id = "lib", url = %[2]q }]`, w.project, libURL))
	w.Refused("--here needs a checkout of yours", "new", "--profile", "agent", "--target", w.target, "--bundle", "remote", "--here")
	w.git("checkout", "-qb", "topic")
	w.git("commit", "-q", "--allow-empty", "-m", "Unpushed")
	w.Write(w.Path(w.project, "new"), "mine\n")
	s := w.New("", "--target", w.target, "--bundle", "both", "--here")
	w.sh(s.ID, "git commit -q --allow-empty -m Mine; cd ../lib; echo 1 >one; git add one; git commit -qm 'Mine too'")

	w.git("commit", "-q", "--allow-empty", "-m", "Later")
	w.Git(lib, "commit", "-q", "--allow-empty", "-m", "Theirs")
	w.Git(lib, "push", "-q", libURL, "main")
	var got []string
	for _, repo := range rig.JSON[api.Synced](w.World, "sync", s.ID).Repositories {
		got = append(got, fmt.Sprint(repo.Name, " ", repo.Result, " ", repo.Onto))
	}
	got = append(got, w.sh(s.ID, "git log -3 --format=%s; git status --short; git -C ../lib log -2 --format=%s"))
	if want := "app rebased topic\nlib rebased origin/main\nMine\nLater\nUnpushed\n?? new\nMine too\nTheirs"; strings.Join(got, "\n") != want {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}
}
