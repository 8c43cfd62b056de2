package scenarios

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// crashingGit is Git, but for the first command that has the words in ~/crash-at. In its place it
// runs ~/crash, with the real command as the arguments and its caller, the host, in $HOST.
const crashingGit = `#!/bin/sh
if [ -e ~/crash-at ] && read -r words <~/crash-at; then
	case "$*" in *"$words"*) rm ~/crash-at; HOST=$PPID exec sh ~/crash %[1]s "$@" ;; esac
fi
exec %[1]s "$@"
`

func TestALandingThatIsKilledIsFinishedOrUndone(t *testing.T) {
	t.Parallel()
	tools := t.TempDir()
	if err := os.WriteFile(tools+"/git", fmt.Appendf(nil, crashingGit, sandbox.Need(t, "git")), 0o755); err != nil {
		t.Fatal(err)
	}
	w := rig.NewWorld(t, rig.Env("PATH="+tools+":"+os.Getenv("PATH")))
	project := w.Project("app")
	w.Write(w.Path(project, "notes"), "not committed\n")
	s := w.New(project)
	for i, crash := range []struct {
		at, script string
		lands      bool
	}{
		{"--refresh", `kill -9 $HOST`, false},
		{"read-tree", `kill -9 $HOST; "$@"`, false}, // Git outlives the host
		{"read-tree", `"$@"; printf '# a' >README.md; kill -9 $DAEMON $HOST`, false},
		{"update-ref --create-reflog", `touch .git/HEAD.lock .git/refs/heads/main.lock; kill -9 $DAEMON $HOST`, false},
		{"update-ref --create-reflog", `"$@"; kill -9 $DAEMON $HOST`, true},
		{"ORIG_HEAD", `kill -9 $HOST`, true},
	} {
		w.Do(s.ID, fmt.Sprintf("echo %d >>README.md; mkdir d%[1]d; touch d%[1]d/new; git add .; git commit -qm work", i))
		daemon, err := api.Hello.Call(t.Context(), w.Daemon(), rpc.None{})
		if err != nil {
			t.Fatal(err)
		}
		before := checkoutState(w, project)
		w.Write("crash", fmt.Sprintf("DAEMON=%d; %s", daemon.PID, crash.script))
		w.Write("crash-at", crash.at+"\n")
		if result := w.Exec(w.Command("land", s.ID, "--squash")); result.Code == 0 {
			t.Fatalf("%+v did not stop the landing", crash)
		}
		w.WaitStatus(s.ID, "idle")
		rig.Eventually(t, "the landing to be settled", func() bool {
			_, err := os.Stat(w.Path(project, ".git/mj-landing"))
			return err != nil
		})
		if after := checkoutState(w, project); !crash.lands && after != before {
			t.Fatalf("after %+v the checkout is\n%s\nand was\n%s", crash, after, before)
		}
		if again := rig.JSON[api.Landed](w, "land", s.ID, "--squash"); strings.Contains(fmt.Sprint(again.Notices), "already") != crash.lands {
			t.Fatalf("after %+v the next landing gave %+v", crash, again)
		}
		if w.Git(project, "status", "--short") != "?? notes" || w.Read(project, "README.md") != w.Read(s.Cwd, "README.md") {
			t.Fatalf("after %+v the checkout is\n%s", crash, checkoutState(w, project))
		}
	}
}

func TestASquashIsNotNamedWithACutTitleOrItsSuffix(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	squash := func(s api.Session) string {
		w.Write(s.Cwd+"/"+rand.Text(), "work")
		w.Mj("land", "--squash", "--uncommitted", s.ID)
		return w.Git(project, "log", "-1", "--format=%s")
	}
	const prompt = "echo a task that is too long for the title of a session"
	w.New(project, prompt)
	w.Mj("new", prompt, "--profile", "agent", "--count", "2", "--cwd", project)
	fork := rig.JSON[api.Session](w, "fork", w.List()[0].ID)
	for _, s := range w.List() {
		if got := squash(s); got != prompt {
			t.Errorf("the squash of %s is %q", s.Title, got)
		}
	}
	w.Mj("rename", fork.ID, "Mine")
	if got := squash(fork); got != "Mine" {
		t.Errorf("after a rename it is %q", got)
	}
}
