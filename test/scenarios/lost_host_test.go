package scenarios

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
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

func killEveryHost(w *rig.World) {
	for pid, command := range w.Processes() {
		if strings.Contains(command, "mj-worker host ") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
		}
	}
}

// slowToCreate returns Docker behind a proxy that passes on a request for a container only
// after a pause, whether or not its client is still there. held is true during the pause, and a deletion then fails the test.
func slowToCreate(t *testing.T, docker engines.Runtime) (slow engines.Runtime, held *atomic.Bool) {
	socket, held := filepath.Join(sandbox.SocketDir(t), "docker"), new(atomic.Bool)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", strings.TrimPrefix(docker.Env[0], "DOCKER_HOST=unix://"))
	}}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/containers/create") {
			body, _ := io.ReadAll(r.Body) // Docker refuses one that is cut short
			r, w = r.WithContext(t.Context()), httptest.NewRecorder()
			r.Body = io.NopCloser(bytes.NewReader(body))
			held.Store(true)
			time.Sleep(2 * time.Second)
			held.Store(false)
		} else if r.Method == http.MethodDelete && held.Load() {
			t.Errorf("%s was deleted while its container was on the way", r.URL.Path)
		}
		proxy.ServeHTTP(w, r)
	})}}
	server.Start()
	t.Cleanup(server.Close)
	slow = docker
	slow.Env = []string{"DOCKER_HOST=unix://" + socket}
	return slow, held
}

func TestAContainerThatDockerMakesAfterItsHostHasDiedIsRemoved(t *testing.T) {
	t.Parallel()
	docker := engines.Start(t, "docker")
	slow, held := slowToCreate(t, docker)
	w := worldOn(t, slow)
	w.configure("")
	start := w.Command("new", "--profile", "agent", "--target", w.target, "--cwd", w.project)
	if err := start.Start(); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "the request for a container", held.Load)
	id := w.List()[0].ID
	killEveryHost(w.World)
	if start.Wait() == nil {
		t.Fatal("the start outlived its host")
	}
	w.Mj("destroy", "--yes", id)
	if left := docker.Leftovers(t, "mj-"+id); left != nil {
		t.Errorf("left behind: %q", left)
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
	whileHeld(func() { killEveryHost(y.World) })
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
