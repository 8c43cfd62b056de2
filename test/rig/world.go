package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/state/dirs"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A World is one user: a scratch home, the real programs, and a tmux server.
// Worlds share nothing but the programs, so their tests may run in parallel.
// Its config has the profile "agent", described at [AgentProfile].
type World struct {
	*Tmux
	dirs.Dirs
	Bin string // holds the mj that is run; a test of installing may change it

	loaded bool
}

// NewWorld makes a world, whose processes all end with the test. The daemon
// starts with the first command, and its log is shown if the test fails.
func NewWorld(t testing.TB, options ...Option) *World {
	t.Helper()
	home, err := os.MkdirTemp("", "home")
	check(t, err)
	home, err = filepath.EvalSymlinks(home)
	check(t, err)
	w := &World{Bin: Build(t), Dirs: dirs.Dirs{
		Home:   home,
		Config: filepath.Join(home, ".config/tmux-mj"),
		Data:   filepath.Join(home, ".local/share/tmux-mj"),
		Cache:  filepath.Join(home, ".cache/tmux-mj"),
	}}
	t.Cleanup(func() { w.end(t) })
	w.Tmux = StartTmux(t, append([]Option{Env("HOME="+home, "SHELL=/bin/sh", "PATH="+w.Bin+":"+os.Getenv("PATH"))}, options...)...)
	w.Write(".gitconfig", "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n")
	w.Configure("")
	return w
}

var built sync.Map // of func() error, by arguments

// Build runs scripts/build with args, once for the test binary, and returns the
// directory of the programs.
func Build(t testing.TB, args ...string) string {
	t.Helper()
	bin := filepath.Join(os.TempDir(), "bin")
	build, _ := built.LoadOrStore(strings.Join(args, " "), sync.OnceValue(func() error {
		cmd := exec.Command(filepath.Join(sandbox.Checkout(), "scripts/build"), args...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "MJ_BIN="+bin), os.Stderr
		return cmd.Run()
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatalf("scripts/build: %v", err)
	}
	return bin
}

// Configure makes config.toml hold toml, and after it [AgentProfile].
func (w *World) Configure(toml string) {
	w.t.Helper()
	path := filepath.Join(w.Config, "config.toml")
	w.Write(path+".new", toml+"\n"+AgentProfile("agent", ""))
	check(w.t, os.Rename(path+".new", path))
}

// Path returns the absolute form of a path, which if relative is in the home.
func (w *World) Path(path ...string) string {
	if joined := filepath.Join(path...); filepath.IsAbs(joined) {
		return joined
	}
	return filepath.Join(w.Home, filepath.Join(path...))
}

// Write writes a file and its directories, and returns its [World.Path]. Text
// that begins with #! makes it executable.
func (w *World) Write(path, text string) string {
	w.t.Helper()
	path = w.Path(path)
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	syscall.ForkLock.RLock() // a child that inherited it open would make it "text file busy"
	defer syscall.ForkLock.RUnlock()
	check(w.t, os.WriteFile(path, []byte(text), mode))
	return path
}

// Read returns the text of a file, which must exist.
func (w *World) Read(path ...string) string {
	w.t.Helper()
	text, err := os.ReadFile(w.Path(path...))
	check(w.t, err)
	return string(text)
}

// WaitFile waits until a file holds text, and returns all of it.
func (w *World) WaitFile(path, text string) string {
	w.t.Helper()
	var got []byte
	var err error
	if !poll(func() bool {
		got, err = os.ReadFile(w.Path(path))
		return err == nil && strings.Contains(string(got), text)
	}) {
		w.t.Fatalf("%s never held %q: %q, %v", path, text, got, err)
	}
	return string(got)
}

// Attach binds the plugin's keys, and attaches a client to the session "main".
func (w *World) Attach() *Client {
	w.t.Helper()
	if !w.loaded {
		w.loaded = true
		w.Mj("tmux-init")
	}
	return w.Tmux.Attach()
}

// Start starts the tmux server again after Kill.
func (w *World) Start() {
	w.t.Helper()
	w.loaded = false
	w.Tmux.Start()
}

// Processes returns the command line of every process of this world, by pid:
// those with its home in their arguments or environment.
func (w *World) Processes() map[int]string { return processes(w.t, w.Home) }

func processes(t testing.TB, home string) map[int]string {
	t.Helper()
	out, err := exec.Command(sandbox.Need(t, "ps"), "axeww", "-o", "pid=,command=").Output()
	check(t, err)
	found := map[int]string{}
	for line := range strings.Lines(string(out)) {
		number, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pid, err := strconv.Atoi(number); err == nil && (strings.Contains(command, home+"/") || strings.Contains(command+" ", home+" ")) {
			found[pid] = command
		}
	}
	return found
}

// Crash kills every process of the world at once, as a power cut does.
func (w *World) Crash() { w.t.Helper(); crash(w.t, w.Home) }

func crash(t testing.TB, home string) {
	t.Helper()
	Eventually(t, "the world's processes to end", func() bool {
		left := processes(t, home)
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} { // so that none sees another end
			for pid := range left {
				_ = syscall.Kill(pid, signal) // it may have ended by itself
			}
		}
		return len(left) == 0
	})
}

func (w *World) end(t testing.TB) {
	if t.Failed() {
		for _, pattern := range []string{"*.log", "logs/*.log"} {
			logs, _ := filepath.Glob(filepath.Join(w.Data, pattern))
			for _, path := range logs {
				text, _ := os.ReadFile(path)
				t.Logf("%s:\n%s", filepath.Base(path), text[max(0, len(text)-8000):])
			}
		}
	}
	crash(t, w.Home)
	_ = exec.Command("chmod", "-R", "u+rwX", w.Home).Run() // RemoveAll reports what this leaves
	check(t, os.RemoveAll(w.Home))
}
