package rig

import (
	"os"
	"os/exec"
	"path/filepath"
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
	return NewWorldAt(t, home, options...)
}

// NewWorldAt is NewWorld with a given home, for files that have its path in them.
// It makes the directory, and removes it when the test ends.
func NewWorldAt(t testing.TB, home string, options ...Option) *World {
	t.Helper()
	check(t, os.MkdirAll(home, 0o755))
	w := &World{Bin: Build(t), Dirs: dirs.Dirs{
		Home:   home,
		Config: filepath.Join(home, ".config/tmux-mj"),
		Data:   filepath.Join(home, ".local/share/tmux-mj"),
		Cache:  filepath.Join(home, ".cache/tmux-mj"),
	}}
	check(t, os.Chmod(home, 0o755))
	t.Cleanup(func() { w.end(t) })
	check(t, os.WriteFile(filepath.Join(home, ".profile"), []byte("PATH=$RIG_PATH PS1='$ '\n"), 0o644)) // /etc/profile resets them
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
	err := os.WriteFile(path, []byte(text), mode)
	syscall.ForkLock.RUnlock()
	check(w.t, err)
	w.give(w.Home)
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
