package harness_test

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.MainFunc(func() int {
		os.Setenv("PATH", sandbox.Downloads()+"/node/bin:"+os.Getenv("PATH")) // for Kimi and Gemini
		// A test of the Keychain turns it on, with a stand-in.
		harness.HasKeychain = false
		return m.Run()
	})
}

var (
	localBare  = api.Target{Kind: "bare", Machine: api.LocalMachine}
	remoteBare = api.Target{Kind: "bare", Machine: "far"}
)

// eventually waits longer than rig.Eventually, as OpenCode needs on a busy machine.
func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * rig.Patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// scratch is a directory with a path short enough for a socket.
func scratch(t testing.TB) string {
	dir := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "h"))))
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // an agent that is ended later may still write there, and the sandbox goes whole
	return dir
}

// write makes a file, which is executable if it begins with #!.
func write(t testing.TB, path, text string) string {
	t.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(text, "#!") {
		mode = 0o700
	}
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	syscall.ForkLock.RLock() // a child that inherited it open would make it "text file busy"
	defer syscall.ForkLock.RUnlock()
	check(t, os.WriteFile(path, []byte(text), mode))
	return path
}

// read returns "" for a file that is missing.
func read(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}

func serve(t testing.TB, handle func(*rpc.Server)) rpc.Dialer {
	socket := filepath.Join(scratch(t), "socket")
	l := must(net.Listen("unix", socket))
	var server rpc.Server
	handle(&server)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(t.Context(), l) })
	t.Cleanup(serving.Wait)
	return rpc.Unix(socket)
}

// A machine is the host's half of these packages, and the workers that it can reach.
type machine struct {
	t       testing.TB
	cache   string
	host    rpc.Dialer
	workers sync.Map
}

func newMachine(t testing.TB) *machine {
	m := &machine{t: t, cache: scratch(t)}
	m.host = serve(t, func(s *rpc.Server) {
		install.ServeHost(s, m.cache)
		profile.ServeHost(s, m.cache, func(session, _ string) rpc.Dialer {
			dial, _ := m.workers.Load(session)
			return dial.(rpc.Dialer)
		})
	})
	return m
}

// A stagedHome is a staged home, served in this process or by a real worker.
type stagedHome struct {
	*machine
	id     string
	home   *profile.Home
	worker rpc.Dialer
}

func (m *machine) newHome() *stagedHome {
	s := &stagedHome{machine: m, id: scratch(m.t)}
	s.home = profile.NewHome(s.id)
	s.worker = serve(m.t, func(server *rpc.Server) { s.home.Serve(server, func(context.Context) {}) })
	m.workers.Store(s.id, s.worker)
	return s
}

func (s *stagedHome) stage(req harness.Request) harness.Launch {
	s.t.Helper()
	req.Session = s.id
	launch, err := profile.Stage(s.t.Context(), s.host, s.worker, req)
	check(s.t, err)
	return launch
}

// prepare goes as far as the agent's command, and doesn't run it.
func (s *stagedHome) prepare(req harness.Request, site harness.StartOptions) *harness.Agent {
	s.t.Helper()
	site.Worker, site.Env = "/opt/mj-worker", append(os.Environ(), site.Env...)
	agent, err := s.home.Start(s.t.Context(), s.stage(req), site)
	check(s.t, err)
	s.t.Cleanup(func() { check(s.t, agent.Close()) })
	return agent
}

// request asks for a harness whose program does nothing.
func request(t testing.TB, kind harness.Kind, home string) harness.Request {
	mine := harness.Profile{ID: "mine", Kind: kind, Home: home, Command: []string{"true"}}
	return harness.Request{Instance: harness.Instance{Target: localBare, Profile: mine}, Dir: scratch(t)}
}

var buildWorker = sync.OnceValues(func() (string, error) {
	path := filepath.Join(os.TempDir(), "mj-worker")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/mj-worker")
	cmd.Dir, cmd.Stderr = sandbox.Checkout(), os.Stderr
	return path, cmd.Run()
})

// A session is a staged home in a real worker.
type session struct {
	*stagedHome
	keys io.Writer

	mu     sync.Mutex
	status protocol.Status
}

func (m *machine) newSession() *session {
	t := m.t
	s := &session{stagedHome: &stagedHome{machine: m, id: scratch(t)}}
	socket := filepath.Join(s.id, "socket")
	s.home, s.worker = profile.NewHome(s.id), rpc.Unix(socket)
	m.workers.Store(s.id, s.worker)

	cmd := exec.Command(must(buildWorker()), "session", filepath.Base(s.id), s.id, socket)
	cmd.Stderr = os.Stderr
	check(t, cmd.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("status %+v, screen:\n%s", s.now(), s.screen())
		}
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())
	})
	eventually(t, "the worker", func() bool {
		_, err := protocol.End.Call(t.Context(), s.worker, protocol.EndRequest{})
		return err == nil
	})
	return s
}

func (s *session) launch(req harness.Request) {
	t := s.t
	t.Helper()
	size := protocol.Size{Cols: 160, Rows: 60}
	status, err := protocol.Launch.Call(t.Context(), s.worker, protocol.LaunchRequest{
		Harness: s.stage(req), Size: size, CallerEnv: append(os.Environ(), "HOME="+scratch(t), "TMPDIR="+scratch(t), "TMUX=/nowhere,1,0"),
	})
	check(t, err)
	s.status = status
	go func() {
		for status := range protocol.Watch.Events(t.Context(), s.worker, rpc.None{}) {
			s.mu.Lock()
			if status.Activity != "" {
				s.status = status
			}
			s.mu.Unlock()
		}
	}()
}

func (s *session) now() protocol.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

func (s *session) screen() string {
	screen, _ := protocol.Capture.Call(context.Background(), s.worker, protocol.CaptureRequest{History: true})
	return screen
}

func (s *session) await(what string, ok func(protocol.Status) bool) (status protocol.Status) {
	s.t.Helper()
	eventually(s.t, what, func() bool {
		status = s.now()
		return ok(status) || status.Activity == api.Exited
	})
	if !ok(status) {
		s.t.Fatalf("the harness exited before %s", what)
	}
	return status
}

func (s *session) awaitActivity(want api.Activity) protocol.Status {
	s.t.Helper()
	return s.await(string(want), func(status protocol.Status) bool { return status.Activity == want })
}

func (s *session) awaitScreen(text string) {
	s.t.Helper()
	eventually(s.t, text+" on the screen", func() bool { return strings.Contains(s.screen(), text) })
}

func (s *session) send(prompt string) {
	s.t.Helper()
	_, err := protocol.Send.Call(s.t.Context(), s.worker, prompt)
	check(s.t, err)
}

// turn waits for the end of the turn that act starts or lets go on.
func (s *session) turn(act func()) protocol.Status {
	s.t.Helper()
	before := s.now().Turns
	act()
	return s.await("the turn's end", func(status protocol.Status) bool { return status.Turns > before && status.Activity == api.Idle })
}

func (s *session) say(prompt string) protocol.Status {
	s.t.Helper()
	return s.turn(func() { s.send(prompt) })
}

// press types as a person in the window would.
func (s *session) press(keys string) {
	if s.keys == nil {
		window := must(protocol.Attach.Open(s.t.Context(), s.worker, protocol.Size{Cols: 160, Rows: 60}))
		go func() { _, _ = io.Copy(io.Discard, window) }()
		s.keys = protocol.Stdin.Writer(window)
	}
	must(io.WriteString(s.keys, keys))
}

// moveTo ends the agent and carries only its conversation to another worker.
func (s *session) moveTo(next *session) (id string) {
	status := must(protocol.End.Call(s.t.Context(), s.worker, protocol.EndRequest{}))
	for _, name := range must(s.home.Conversation(s.t.Context())) {
		write(s.t, filepath.Join(next.home.RestoreDir(), name), read(s.home.Dir(), name))
	}
	check(s.t, os.RemoveAll(s.home.Dir()))
	return status.Conversation
}

func (s *session) visible() string {
	return must(protocol.Capture.Call(s.t.Context(), s.worker, protocol.CaptureRequest{}))
}

// awaitRequest allows for a hook that comes late on a busy machine.
func (s *session) awaitRequest() api.Approval {
	s.t.Helper()
	return s.await("a request", func(status protocol.Status) bool { return len(status.Approvals) > 0 && status.Approvals[0].Tool != "" }).Approvals[0]
}
