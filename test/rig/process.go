package rig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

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
	sockets, err := w.Sockets() // /tmp is the machine's own where there are no namespaces
	check(t, errors.Join(err, os.RemoveAll(sockets)))
	_ = exec.Command("chmod", "-R", "u+rwX", w.Home).Run() // RemoveAll reports what this leaves
	check(t, os.RemoveAll(w.Home))
}
