package scenarios

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// holdGit makes a file of Git's settings a pipe. The function that it returns waits until a Git command
// reads that, strikes while the command waits, and then lets it go on.
func holdGit(t *testing.T, settings string) (whileHeld func(strike func())) {
	if err := errors.Join(syscall.Mkfifo(settings, 0o666), os.Chmod(settings, 0o666)); err != nil {
		t.Fatal(err)
	}
	return func(strike func()) {
		var pipe *os.File
		rig.Eventually(t, "Git to read its settings", func() bool {
			pipe, _ = os.OpenFile(settings, os.O_WRONLY|syscall.O_NONBLOCK, 0) // it fails while there is no reader
			return pipe != nil
		})
		defer pipe.Close()
		if err := os.Remove(settings); err != nil {
			t.Fatal(err)
		}
		strike()
	}
}

func TestAResumeWhoseHostDiesStartsNoAgentWithoutItsGitCredential(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	y.logInToForge()
	s := y.start()
	y.Mj("stop", s.ID)
	y.Git(y.app, "config", "include.path", y.Path("held"))
	whileHeld, resume := holdGit(t, y.Path("held")), y.Command("resume", s.ID)
	if err := resume.Start(); err != nil {
		t.Fatal(err)
	}
	whileHeld(func() {
		for pid, command := range y.Processes() {
			if strings.Contains(command, "mj-worker host ") {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
			}
		}
	})
	if resume.Wait() != nil {
		y.Mj("resume", s.ID)
	}
	y.expect(s.ID, "git commit -qm Resumed --allow-empty; GIT_TERMINAL_PROMPT=0 git push -q", "")
}

func TestAQueuedSessionStartsOnceThoughItsLinkDropsDuringTheStart(t *testing.T) {
	t.Parallel()
	host, link := engines.BareSSH(t).Relayed(t)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far") + "[limits]\nworking = 0\n")
	id := w.Mj("new", "--queue", "--target", "far", "--profile", "agent", "--cwd", projectOnlyHere(w), "echo once >>log")
	t.Cleanup(func() { w.Exec(w.Command("destroy", "--yes", id)) })
	whileHeld := holdGit(t, filepath.Join(host.Account.Home, ".gitconfig"))
	w.Configure(host.Machine("far"))
	whileHeld(link.Cut)
	w.Mj("wait", id, "--for", "idle")
	if got := w.Mj("exec", id, "--", "cat", "log"); got != "once" || len(w.List()) != 1 {
		t.Errorf("the agent got %q, and the sessions are %+v", got, w.List())
	}
	wantQueue(t, w)
}
