package scenarios

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// A placedSession runs on one kind of target.
type placedSession struct {
	*rig.World
	api.Session
	workerUID int // of the account that its host process runs as
}

// onEachKindOfTarget runs body with an idle session. The accounts are new, so
// that body may delete their socket directories.
func onEachKindOfTarget(t *testing.T, body func(*testing.T, placedSession)) {
	t.Parallel()
	t.Run("bare", func(t *testing.T) {
		t.Parallel()
		account := engines.NewAccount(t, "bash")
		w := rig.NewWorld(t, rig.User(account.UID))
		body(t, placedSession{w, w.New(w.Project("app")), account.UID})
	})
	t.Run("ssh", func(t *testing.T) {
		t.Parallel()
		host := engines.BareSSH(t).As(t, engines.NewAccount(t, "bash"))
		w := rig.NewWorld(t)
		w.Configure(host.Machine("far"))
		body(t, placedSession{w, w.New(host.Account.Project(t), "--target", "far"), host.Account.UID})
	})
	t.Run("container", func(t *testing.T) {
		t.Parallel()
		docker, _ := engines.NewDocker(t)
		w, app := dockerWorld(t, docker)
		body(t, placedSession{w, w.New(app, "--target", "box"), docker.Account.UID})
	})
	t.Run("bridged container", func(t *testing.T) {
		y := newYard(t, "apple-container", "far")
		body(t, placedSession{World: y.World, Session: y.start()})
	})
}

// dockerWorld has the target "box" on docker, and a project with a network remote.
func dockerWorld(t *testing.T, docker engines.Runtime) (w *rig.World, project string) {
	w = rig.NewWorld(t, rig.User(docker.Account.UID), rig.Env(docker.Env...))
	project = w.Project("app")
	w.Git(project, "remote", "add", "origin", engines.NewForge(t, "").Publish(t, project))
	w.Configure(docker.Target(t, "box", api.LocalMachine, engines.Image, "host"))
	return w, project
}

func TestDeletedSocketsAreMadeAgainAndNoProcessIsReplaced(t *testing.T) {
	onEachKindOfTarget(t, func(t *testing.T, s placedSession) {
		w, pane := s.World, s.Window(s.ID)
		w.WaitPane(pane, "agent ready")
		daemon := rig.JSON[api.Daemon](w, "daemon", "status")
		for round := range 2 {
			w.Mj("exec", s.ID, "--", "sh", "-c", "rm $MJ_WORKER_SOCKET; mj-worker status idle")
			if s.workerUID != 0 {
				dir := fmt.Sprint("/tmp/tmux-mj-", s.workerUID)
				rig.Eventually(t, "the sockets to be deleted", func() bool { return os.RemoveAll(dir) == nil })
			}
			if now := w.Do(s.ID, "true"); now.PID != s.PID {
				t.Fatalf("the agent was %d and is now %d", s.PID, now.PID)
			}
			w.Run("send-keys", "-t", pane, fmt.Sprintf("echo typed $((%d+40))", round), "Enter")
			w.WaitPane(pane, fmt.Sprint("typed ", round+40))
		}
		if s.workerUID != 0 {
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/tmux-mj-%d/*/%s*", s.workerUID, s.ID))
			if own := slices.DeleteFunc(sockets, func(name string) bool { return filepath.Ext(name) == ".gw" }); len(own) != 1 {
				t.Errorf("the session's sockets are %q", sockets)
			}
		}
		if now := rig.JSON[api.Daemon](w, "daemon", "status"); now.PID != daemon.PID {
			t.Errorf("the daemon was %d and is now %d", daemon.PID, now.PID)
		}
	})
}

func TestACommandWithUnreadInputEndsWithItsExec(t *testing.T) {
	onEachKindOfTarget(t, func(t *testing.T, s placedSession) {
		cmd := s.Command("exec", s.ID, "--", "sh", "-c", "echo $$; exec sleep 1000")
		stdin, input, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer input.Close()
		cmd.Stdin = stdin
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		stdin.Close()
		pid, _ := bufio.NewReader(stdout).ReadString('\n')
		rig.Eventually(t, "every buffer on the way to fill", func() bool {
			_ = input.SetWriteDeadline(time.Now().Add(500 * time.Millisecond))
			n, _ := input.Write(make([]byte, 8<<20))
			return n == 0
		})
		isRunning := func() bool {
			return s.Mj("exec", s.ID, "--", "sh", "-c", "kill -0 $0 || echo gone", strings.TrimSpace(pid)) == ""
		}
		if !isRunning() {
			t.Fatalf("the command %q ended by itself", pid)
		}
		_, _ = cmd.Process.Kill(), cmd.Wait()
		rig.Eventually(t, "the command to end", func() bool { return !isRunning() })
	})
}

func TestAWorkerOutOfFileDescriptorsKeepsItsAgent(t *testing.T) {
	t.Parallel()
	const limit = 200
	w := rig.NewWorld(t)
	w.Output(w.Program("sh", "-c", fmt.Sprintf("ulimit -n %d; mj list", limit)))
	s := w.New(w.Project("app"))
	socket := w.Mj("exec", s.ID, "--", "sh", "-c", "echo $MJ_WORKER_SOCKET")
	var idle []net.Conn
	for range limit {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		idle = append(idle, conn)
	}
	// The worker accepts in order, so it answers this call only after running out.
	answered := make(chan error)
	go func() {
		_, err := protocol.CallerEnv.Call(t.Context(), rpc.Unix(socket), rpc.None{})
		answered <- err
	}()
	select {
	case err := <-answered:
		t.Fatalf("the worker did not wait for a free descriptor: %v", err)
	case <-time.After(time.Second):
	}
	for _, conn := range idle {
		conn.Close()
	}
	if err := <-answered; err != nil || w.Do(s.ID, "true").PID != s.PID {
		t.Errorf("the agent was lost: %v", err)
	}
}

func TestASessionFindsItsVolumeAfterItsContainerIsRemovedAndDockerRestarts(t *testing.T) {
	t.Parallel()
	docker, restart := engines.NewDocker(t)
	w, app := dockerWorld(t, docker)
	s := w.New(app, "--target", "box")
	w.Mj("exec", s.ID, "--", "sh", "-c", "echo work >unsaved")
	engines.Output(t, docker.Command(t, "rm", "--force", engines.Output(t, docker.Command(t, "ps", "--quiet"))))
	restart()
	w.Await(s.ID, "its end", func(s api.Session) bool { return s.Interrupted })
	w.Mj("restart", s.ID)
	w.Do(s.ID, "grep work unsaved")
}

func TestDockerWithRemappedUsersIsUnavailable(t *testing.T) {
	t.Parallel()
	docker, _ := engines.NewDocker(t, "--userns-remap", engines.NewAccount(t, "bash").Name)
	w, app := dockerWorld(t, docker)
	w.Refused("userns-remap", "new", "--profile", "agent", "--target", "box", "--cwd", app)
}

func TestReviewBeforeAPushKeepsAContainersGitCredentials(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	y.logInToForge()
	y.configure(engines.Image, "[profiles.critic]\nkind = 'command'\nacp = ['true']\n[review]\ntrigger = 'push'\nprofile = 'critic'")
	s := y.start()
	y.Mj("exec", s.ID, "--", "timeout", "30", "sh", "-c", "echo work >file && git add file && git commit -qm Reviewed")
	y.Refused("Nothing was pushed", "exec", s.ID, "--", "git", "push", "origin", "HEAD:refs/heads/reviewed")
	y.Mj("exec", s.ID, "--", "git", "push", "origin", "HEAD:refs/heads/reviewed")
	if got := y.forge.Git(t, y.url, "log", "-1", "--format=%s", "reviewed"); got != "Reviewed" {
		t.Errorf("the forge has %q", got)
	}
}

func TestARefusedLoginIsNotRetriedUntilAPersonAsks(t *testing.T) {
	t.Parallel()
	keys := filepath.Join(engines.Dir(t), "authorized_keys")
	host, link := engines.NewSSHD(t, "AuthorizedKeysFile "+keys).Relayed(t)
	w := rig.NewWorld(t)
	key := w.Read(host.Key + ".pub")
	w.Write(keys, key)
	w.Configure(host.Machine("far") + "[targets.off]\nkind = 'podman'\nmachine = 'far'\nenabled = false")
	s := w.New(host.Account.Project(t), "--target", "far")

	w.Write(keys, "")
	link.Cut()
	w.Await(s.ID, "the refusal", func(s api.Session) bool { return strings.Contains(s.Detail, "Permission denied") })
	w.Write(keys, key) // from here on, any login would succeed
	w.Refused("mj connect far", "capture", s.ID)
	w.Mj("targets", "--refresh")
	if now := w.WaitStatus(s.ID, "idle"); now.PID != s.PID || syscall.Kill(s.PID, 0) != nil {
		t.Errorf("the agent was %d and is now %d", s.PID, now.PID)
	}
}

func TestAContainerOutlivesTheBuildOfItsWorker(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	s := y.start()
	y.Output(y.Program("rm", "-r", filepath.Join(y.Cache, "workers")))
	y.Do(s.ID, "mj-worker status working")
}

// A worker of the first release can't make its socket again. A container's is
// still reached through a bridge, and a bare one needs a restart.
func TestAWorkerOfTheFirstReleaseKeepsItsWorkWhenItsSocketIsDeleted(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		installRelease(t, w.World)
		s := w.start()
		w.Do(s.ID, "echo work >unsaved")
		updateToThisBuild(t, w.World)
		sockets, _ := filepath.Glob("/tmp/tmux-mj-*/*/" + s.ID + "*")
		if len(sockets) != 1 || os.Remove(sockets[0]) != nil {
			t.Fatalf("the session's sockets are %q", sockets)
		}
		if w.engine == nil {
			w.Refused("mj restart", "capture", s.ID)
			w.Mj("restart", s.ID)
		}
		if now := w.Do(s.ID, "grep work unsaved"); w.engine != nil && now.PID != s.PID {
			t.Errorf("the agent was %d and is now %d", s.PID, now.PID)
		}
	})
}

func TestAnUpdateKeepsTheOldBuildOfARunningSSHSession(t *testing.T) {
	t.Parallel()
	w := sshWorld(t)
	w.configure("")
	installRelease(t, w.World)
	s := w.start()
	w.sh(s.ID, `touch -t 200101010000 "$HOME"/.cache/tmux-mj/workers/*`)
	updateToThisBuild(t, w.World)
	w.Do(s.ID, "mj-worker status working")
}
