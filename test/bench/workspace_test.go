package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// A yard is a project, with the floors that its sessions are timed against.
type yard struct {
	*rig.World
	b       *testing.B
	project string
}

func newYard(b *testing.B, files int) yard {
	w := rig.NewWorld(b)
	return yard{w, b, w.LargeProject("app", files)}
}

// settled times f once the last trial's deletions, spares, reading of archives and writes are over.
func (y yard) settled(f func()) time.Duration {
	clones := filepath.Join(y.project, "../.mj/clones")
	for quiet := 0; quiet < 25; quiet++ {
		time.Sleep(20 * time.Millisecond)
		for _, pattern := range []string{clones + "/*.deleted", clones + "/.spare*.partial", y.Cache + "/views/view-*"} {
			if busy, _ := filepath.Glob(pattern); len(busy) > 0 {
				quiet = 0
			}
		}
	}
	syscall.Sync()
	return timed(f)()
}

func (y yard) start() api.Session {
	return rig.JSON[api.Session](y.World, "new", "--profile", "agent", "--cwd", y.project)
}

func (y yard) edit(dir string) {
	for i := range 10 {
		y.Write(fmt.Sprintf("%s/src/0/%d.txt", dir, i), rand.Text())
		y.Write(fmt.Sprintf("%s/new/%d.txt", dir, i), rand.Text())
	}
}

// worktree times both floors.
func (y yard) worktree() (add, remove time.Duration) {
	dir := y.Path("worktree")
	add = y.settled(func() { y.Git(y.project, "worktree", "add", "-q", "--detach", dir) })
	y.edit(dir)
	return add, y.settled(func() { y.Git(y.project, "worktree", "remove", "--force", dir) })
}

// removeSpare makes the next launch like a project's first.
func (y yard) removeSpare() {
	y.settled(func() { y.Output(y.Program("sh", "-c", `rm -rf "$0"/../.mj/clones/.spare-*[0-9a-f]`, y.project)) })
}

func (y yard) lifeCycle(rounds int, size string) {
	var s api.Session
	var remove time.Duration
	start := func() time.Duration { return y.settled(func() { s = y.start() }) }
	stop := func() time.Duration {
		y.edit(s.Cwd)
		return y.settled(func() { y.Mj("stop", s.ID) })
	}
	m := medians(rounds,
		func() (add time.Duration) { add, remove = y.worktree(); return add },
		func() time.Duration { return remove },
		func() time.Duration {
			y.removeSpare()
			return start()
		},
		stop, start, stop,
		func() time.Duration { return y.settled(func() { y.Mj("resume", s.ID) }) },
		stop,
	)
	ratio{Work: "the first mj new, " + size, Floor: "git worktree add", Target: 1.1}.report(y.b, m[2], m[0])
	ratio{Work: "a later mj new, " + size, Floor: "git worktree add", Target: 0.25}.report(y.b, m[4], m[0])
	ratio{Work: "verified stop, " + size, Floor: "git worktree remove", Target: 0.5}.report(y.b, m[3], m[1])
	ratio{Work: "resume, " + size, Floor: "git worktree add", Target: 0.35}.report(y.b, m[6], m[0])
}

func BenchmarkCheckout(b *testing.B) { newYard(b, 20_000).lifeCycle(3, "20,000 files") }

func BenchmarkHugeCheckout(b *testing.B) {
	y := newYard(b, 200_000)
	y.lifeCycle(1, "200,000 files")
	y.peakMemory("200,000 files", 256)
}

func BenchmarkHugeFile(b *testing.B) {
	y := newYard(b, 10)
	s := y.start()
	f, err := os.Create(s.Cwd + "/huge")
	if err == nil {
		_, err = io.CopyN(f, rand.Reader, 2<<30)
	}
	if err != nil || f.Close() != nil {
		b.Fatal(err)
	}
	floor := y.settled(func() { y.Output(y.Program("sh", "-c", `cp "$0" copy && sync && sha256sum copy && rm copy`, f.Name())) })
	ratio{Work: "verified stop, a 2 GiB file", Floor: "cp, sync, sha256sum", Target: 2}.report(b, y.settled(func() { y.Mj("stop", s.ID) }), floor)
	ratio{Work: "resume, a 2 GiB file", Floor: "cp, sync, sha256sum", Target: 2}.report(b, y.settled(func() { y.Mj("resume", s.ID) }), floor)
	y.peakMemory("a 2 GiB file", 64)
}

// peakMemory reports the most that the daemon or the host has held, where the system tells.
func (y yard) peakMemory(load string, most float64) {
	var peak float64
	for pid, command := range y.Processes() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		var kB float64
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found && (strings.Contains(command, "daemon") || strings.Contains(command, " host")) {
			if _, err := fmt.Sscan(rest, &kB); err != nil {
				y.b.Fatal(err)
			}
		}
		peak = max(peak, kB/1024)
	}
	if peak > 0 {
		limit("peak memory of the daemon or host, "+load, peak, most, "MiB")
	}
}

func BenchmarkLand(b *testing.B) {
	y := newYard(b, 200)
	s := y.start()
	after := func(f func()) trial {
		return func() time.Duration {
			y.edit(s.Cwd)
			y.Commit(s.Cwd, "Work")
			return timed(f)()
		}
	}
	other := y.Path("other")
	y.Git(y.project, "clone", "-q", ".", other)
	ratio{Work: "mj land", Floor: "a local git fetch", Target: 1.5}.measure(b, 15,
		after(func() { y.Mj("land", s.ID) }), after(func() { y.Git(other, "fetch", "-q", s.Cwd, "HEAD:fetched") }))
}

func BenchmarkDestroyCheck(b *testing.B) {
	y := newYard(b, 200)
	s := y.start()
	for i := range 50_000 {
		y.Write(fmt.Sprintf("%s/data/%d/%d.txt", s.Cwd, i/100, i), fmt.Sprint(i))
	}
	ratio{Work: "destroy's check, 50,000 untracked files", Floor: "git status -uall", Target: 2}.measure(b, 9,
		timed(func() { y.Refused("50000 uncommitted files", "destroy", s.ID) }), timed(func() { y.Git(s.Cwd, "status", "-uall") }))
}

func BenchmarkFork(b *testing.B) {
	y := newYard(b, 2000)
	s := y.start()
	after := func(f func()) trial {
		return func() time.Duration {
			y.edit(s.Cwd)
			return y.settled(f)
		}
	}
	ratio{Work: "mj fork, 2,000 files", Floor: "checkpoint + new", Target: 1}.measure(b, 15,
		after(func() { y.Mj("fork", s.ID) }), after(func() { y.Mj("checkpoint", s.ID); y.start() }))
}
