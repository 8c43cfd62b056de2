// Package rig plays a user of tmux-mj: a real tmux server on a private socket,
// terminals attached to it, and a scratch home with the real programs in it.
// A failure ends the test with what was on the screen. Packages that use it run
// their tests in the sandbox: func TestMain(m *testing.M) { sandbox.Main(m) }.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A Tmux is a server with one session, "main", whose only pane runs a shell.
// It ends with the test. MJ_TEST_TMUX names another tmux binary to test with.
type Tmux struct {
	Socket string
	Env    []string // of the server and its clients, with this tmux first on PATH

	t       testing.TB
	program string
	conf    string
	user    *syscall.Credential // nil for the test's own
}

// An Option varies the user's tmux.
type Option func(*Tmux)

// Conf adds lines to tmux.conf.
func Conf(lines ...string) Option {
	return func(tm *Tmux) { tm.conf += strings.Join(lines, "\n") + "\n" }
}

// Env adds NAME=value pairs to the server's environment.
func Env(pairs ...string) Option {
	return func(tm *Tmux) { tm.Env = append(tm.Env, pairs...) }
}

// User runs tmux and the commands of a world as another account, which takes root.
func User(uid int) Option {
	return func(tm *Tmux) {
		tm.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
		Env("TMPDIR=/tmp")(tm) // the sandbox's own is root's
	}
}

// give hands a tree to the [User].
func (tm *Tmux) give(path string) {
	if tm.user != nil {
		check(tm.t, exec.Command("chown", "-hR", fmt.Sprintf("%d:%d", tm.user.Uid, tm.user.Gid), path).Run())
	}
}

// Fish makes fish the default shell.
func Fish(tm *Tmux) { Conf("set -g default-shell " + sandbox.Need(tm.t, "fish"))(tm) }

// Opinionated sets the options that break plugins which assume the defaults.
func Opinionated(tm *Tmux) {
	Conf("set -g base-index 1", "set -g pane-base-index 1", "set -g renumber-windows on",
		"set -g remain-on-exit on", "set -g allow-rename on", "set -g prefix C-a")(tm)
}

// Variants runs a scenario in a stock tmux, an opinionated one and one with fish.
func Variants(t *testing.T, scenario func(*testing.T, Option)) {
	t.Run("stock", func(t *testing.T) { scenario(t, Conf()) })
	t.Run("opinionated", func(t *testing.T) { scenario(t, Opinionated) })
	t.Run("fish", func(t *testing.T) { scenario(t, Fish) })
}

// Notices gives the notices of a stock tmux, which are otherwise off.
func Notices(tm *Tmux) { Conf("set -gu @mj-notify-waiting", "set -gu @mj-notify-done")(tm) }

// baseConf lets a test type faster than a person, and read messages at leisure. It turns notices off, because
// each is a tmux message that comes at a time of its own, and freezes the screen until the next key.
const baseConf = `set -s escape-time 0
set -g assume-paste-time 0
set -g display-time 60000
set -g default-shell /bin/sh
set -g default-terminal tmux-256color
set -g mouse on
set -g status-right ''
set -g @mj-notify-waiting off
set -g @mj-notify-done off
`

// StartTmux starts a server with no client attached.
func StartTmux(t testing.TB, options ...Option) *Tmux {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "rig") // short, as a socket's path must be
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	tm := &Tmux{
		Env:     append(os.Environ(), "TMUX_TMPDIR="+dir, "TMUX=", "TMUX_PANE=", "PS1=$ "),
		t:       t,
		program: sandbox.Need(t, cmp.Or(os.Getenv("MJ_TEST_TMUX"), "tmux")),
		conf:    baseConf,
	}
	for _, option := range options {
		option(tm)
	}
	uid := os.Getuid()
	if tm.user != nil {
		uid = int(tm.user.Uid)
	}
	tm.Socket = filepath.Join(dir, fmt.Sprint("tmux-", uid), "default")
	check(t, os.Mkdir(filepath.Dir(tm.Socket), 0o700))
	tm.give(dir)
	check(t, os.Symlink(tm.program, filepath.Join(dir, "tmux")))
	path := dir + ":" + tm.Getenv("PATH")
	tm.Env = append(tm.Env, "PATH="+path, "RIG_PATH="+path)
	t.Cleanup(tm.Kill)
	tm.Start()
	return tm
}

// Start starts the server again after Kill.
func (tm *Tmux) Start() {
	tm.t.Helper()
	conf := tm.Socket + ".conf"
	check(tm.t, os.WriteFile(conf, []byte(tm.conf), 0o644))
	tm.Run("-f", conf, "new-session", "-d", "-s", "main", "-x", "100", "-y", "30", "-c", tm.Getenv("HOME"))
}

// Kill ends the server, if it runs.
func (tm *Tmux) Kill() {
	tm.t.Helper()
	Eventually(tm.t, "the tmux server to end", func() bool {
		out, err := tm.Try("kill-server")
		return err != nil && !strings.Contains(out, "server exited")
	})
}

// Getenv returns a variable of Env.
func (tm *Tmux) Getenv(name string) (value string) {
	for _, pair := range tm.Env {
		if v, ok := strings.CutPrefix(pair, name+"="); ok {
			value = v
		}
	}
	return value
}

// Adopt makes this the default server of the test's own process.
func (tm *Tmux) Adopt() {
	for _, name := range []string{"PATH", "TMUX_TMPDIR", "TMUX", "TMUX_PANE"} {
		tm.t.Setenv(name, tm.Getenv(name))
	}
}

func (tm *Tmux) command(args ...string) *exec.Cmd {
	cmd := exec.Command(tm.program, append([]string{"-u", "-S", tm.Socket}, args...)...)
	cmd.Env, cmd.SysProcAttr = tm.Env, &syscall.SysProcAttr{Credential: tm.user}
	return cmd
}

// Try runs a tmux command that may fail, and returns all that it printed.
func (tm *Tmux) Try(args ...string) (string, error) {
	out, err := tm.command(args...).CombinedOutput()
	return strings.TrimSuffix(string(out), "\n"), err
}

// Run runs a tmux command and returns what it printed.
func (tm *Tmux) Run(args ...string) string {
	tm.t.Helper()
	out, err := tm.Try(args...)
	if err != nil {
		tm.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return out
}

// Format expands a format for a pane, window or session.
func (tm *Tmux) Format(target, format string) string {
	tm.t.Helper()
	return tm.Run("display-message", "-p", "-t", target, format)
}

// WaitFormat waits until a format expands to want.
func (tm *Tmux) WaitFormat(target, format, want string) {
	tm.t.Helper()
	var got string
	if !poll(func() bool { got, _ = tm.Try("display-message", "-p", "-t", target, format); return got == want }) {
		tm.t.Fatalf("%s of %s is %q, want %q", format, target, got, want)
	}
}

// WaitPane waits until a pane holds text, whether or not a client shows it.
func (tm *Tmux) WaitPane(pane, text string) {
	tm.t.Helper()
	var got string
	if !poll(func() bool { got, _ = tm.Try("capture-pane", "-pJ", "-t", pane); return strings.Contains(got, text) }) {
		tm.t.Fatalf("pane %s never showed %q:\n%s", pane, text, got)
	}
}

// Panes returns the id of every pane.
func (tm *Tmux) Panes() []string {
	tm.t.Helper()
	return strings.Fields(tm.Run("list-panes", "-a", "-F", "#{pane_id}"))
}

// Settings returns the server's keys, global options, hooks and environment, a
// line each, to compare before and after.
func (tm *Tmux) Settings() (lines []string) {
	tm.t.Helper()
	const all = "list-keys ; list-keys -N ; show-options -g ; show-options -gw ; show-options -s ; " +
		"show-hooks -g ; show-hooks -gw ; show-environment -g ; show-environment -gh"
	for line := range strings.Lines(tm.Run(strings.Fields(all)...)) {
		lines = append(lines, strings.Join(strings.Fields(line), " ")) // list-keys pads its columns
	}
	return lines
}
