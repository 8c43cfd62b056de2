package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// crowd starts so many idle sessions, titled task-N.
func crowd(w *rig.World, n int) (sessions []api.Session) {
	w.Configure(trivial)
	w.Write("plain/file", "")
	for i := range n {
		sessions = append(sessions, w.New(w.Path("plain"), "--title", "task-"+strconv.Itoa(i)))
	}
	return sessions
}

// backdrop is in the middle of the pane, where any popup covers it.
const backdrop = "BACKDROP"

func withBackdrop(w *rig.World) *rig.Client {
	me := w.Attach()
	me.Enter(`printf '\033[2J\033[15;46HBACK%s' DROP`)
	me.WaitFor(backdrop)
	return me
}

// paint is the trial from a key until its popup shows text.
func paint(me *rig.Client, key, text string) trial {
	return func() time.Duration {
		took := timed(func() { me.Prefix(key); me.WaitFor(text) })()
		me.Press("C-c")
		me.WaitFor(backdrop) // a popup that has only cleared its screen would take the next key
		return took
	}
}

func BenchmarkPopups(b *testing.B) {
	w := rig.NewWorld(b)
	var rows strings.Builder
	for _, s := range crowd(w, 50) {
		fmt.Fprintln(&rows, s.Glyph(), s.Status(), s.Title, s.Profile, s.Target)
	}
	w.Run("bind-key", "F", "display-popup", "-E", "-w", "100%", "-h", "100%", "exec "+sandbox.Need(b, "fzf")+" <"+w.Write("rows", rows.String()))
	me := withBackdrop(w)
	m := medians(41, paint(me, "F", "task-1"), paint(me, "g", "task-4"), paint(me, ":", "New session"), paint(me, "s", "Runtimes"), paint(me, "N", "agent"))
	for i, name := range []string{"picker", "palette", "Settings", "wizard"} {
		ratio{"Key to " + name + " painted, 50 sessions", "fzf in a popup", 1.5}.report(b, m[1+i], m[0])
	}
}

func BenchmarkStateToPicker(b *testing.B) {
	timeStateChange(b, "the picker", 50, func(_ *rig.World, me *rig.Client) { me.Prefix("g") }, "1 waiting", "1 working")
}

func BenchmarkStateToSidebar(b *testing.B) {
	var w *rig.World
	timeStateChange(b, "the sidebar", 20, func(world *rig.World, _ *rig.Client) { w = world; w.Mj("sidebar") }, "! waiting", "enter go")
	processes := 0
	for _, command := range w.Processes() {
		processes += strings.Count(command, "mj sidebar-pane")
	}
	limit("Sidebar processes, with 50 windows and one client", float64(processes), 1, "")
}

// timeStateChange times how long a screen takes to show that an agent is waiting, among 50.
func timeStateChange(b *testing.B, screen string, target float64, open func(*rig.World, *rig.Client), waiting, working string) {
	w := rig.NewWorld(b)
	s := crowd(w, 50)[0]
	turn := w.Path("turn")
	w.Output(w.Program("mkfifo", turn))
	w.Mj("send", s.ID, "while read -r state; do mj-worker status $state; done <"+turn)
	agent, err := os.OpenFile(turn, os.O_WRONLY, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer agent.Close()
	me := w.Attach()
	open(w, me)
	me.WaitFor(working)
	ask := timed(func() { fmt.Fprintln(agent, "waiting"); me.WaitFor(waiting) })
	goOn := timed(func() { fmt.Fprintln(agent, "working"); me.WaitGone(waiting) })
	limit("Agent changes state, until "+screen+" shows it", ms(medians(31, ask, goOn)[0]), target, "ms")
}

func BenchmarkList(b *testing.B) {
	w := rig.NewWorld(b)
	crowd(w, 200)
	ratio{"mj list --json, 200 sessions", "tmux list-windows -a", 1.5}.measure(b, 51,
		timed(func() { w.Mj("list", "--json") }), timed(func() { w.Run("list-windows", "-a") }))
}

func BenchmarkPluginLoad(b *testing.B) {
	w := rig.NewWorld(b)
	checkout := w.Path("checkout")
	w.Output(w.Program("sh", "-c", `mkdir "$0" && cd "$1" && cp -R go.mod plugin.tmux cmd keymap pane runtime state tmux "$0" && cp -R "$2" "$0/bin"`,
		checkout, sandbox.Checkout(), w.Bin))
	limit("plugin.tmux returns", ms(medians(21, timed(func() { w.Run("run-shell", checkout+"/plugin.tmux") }))[0]), 100, "ms")
}

// trivial is the profile whose launch is timed.
const trivial = "\n[profiles.trivial]\nkind = 'command'\ncommand = ['sh', '-c', 'echo ready; read -r _']\n"

// launch is the trial of `mj new`, typed in a pane, until it has returned and tmux
// has the first output of the trivial profile. The session is destroyed afterwards.
func launch(b *testing.B, w *rig.World, flags ...string) trial {
	pane := w.Format("main:", "#{pane_id}")
	watcher := w.Program("tmux", "-S", w.Socket, "-C", "attach", "-t", "main")
	commands, inErr := watcher.StdinPipe()
	events, outErr := watcher.StdoutPipe()
	if err := errors.Join(inErr, outErr, watcher.Start()); err != nil {
		b.Fatal(err)
	}
	ready := make(chan bool, 100) // it may hear other trials
	go func() {
		for lines := bufio.NewScanner(events); lines.Scan(); {
			if bytes.Contains(lines.Bytes(), []byte("ready")) {
				ready <- true
			}
		}
	}()
	b.Cleanup(func() {
		commands.Close()
		_ = watcher.Wait() // its server may have gone first
	})
	return func() time.Duration {
		for len(ready) > 0 {
			<-ready
		}
		var id string
		took := timed(func() {
			id = w.Output(w.In(pane, w.Command(append([]string{"new", "--profile", "trivial"}, flags...)...)))
			<-ready
		})()
		w.Mj("destroy", "--yes", id)
		return took
	}
}

func BenchmarkNewSmall(b *testing.B) {
	alone, busy := rig.NewWorld(b), rig.NewWorld(b)
	crowd(alone, 1)
	crowd(busy, 200)
	floor := func(dir string) trial {
		return settled(func() time.Duration {
			defer alone.Git(dir, "worktree", "remove", alone.Path("worktree"))
			return timed(func() {
				alone.Git(dir, "worktree", "add", "--detach", alone.Path("worktree"))
				alone.Run("new-window", "-d", "-t", "main:", "sh", "-c", ":")
			})()
		})
	}
	ours := func(w *rig.World, dir string) trial { return settled(launch(b, w, "--cwd", dir)) }
	least, small := alone.Project("least"), alone.LargeProject("small", 200)
	m := medians(21, ours(alone, least), floor(least), ours(alone, small), floor(small), ours(busy, busy.Project("least")))
	const against = "git worktree add + tmux new-window"
	ratio{"mj new to first output, a repository of 1 file", against, 2.5}.report(b, m[0], m[1])
	ratio{"The same with 200 sessions running", "with one", 1.2}.report(b, m[4], m[0])
	ratio{"mj new to first output, 200 files", against, 2.5}.report(b, m[2], m[3])
}

// settled waits, before try, for what the last trial left to the background.
func settled(try trial) trial {
	return func() time.Duration {
		time.Sleep(400 * time.Millisecond)
		return try()
	}
}

// usage is what the processes of a world have cost, from Linux's /proc.
type usage struct {
	ticks            int     // of CPU, in hundredths of a second
	daemon, sessions float64 // MB: resident, and private
}

func usageOf(w *rig.World) (u usage) {
	for pid, command := range w.Processes() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		memory, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, rest, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(rest); len(fields) > 12 {
			u.ticks += number(fields[11]) + number(fields[12])
		}
		megabytes := func(name string) float64 {
			_, rest, _ := strings.Cut(string(memory), "\n"+name+":")
			return float64(number(rest)) / 1000
		}
		switch argv := strings.Fields(command); {
		case !strings.HasPrefix(filepath.Base(argv[0]), "mj"):
		case argv[1] == "daemon":
			u.daemon += megabytes("Rss")
		default:
			u.sessions += megabytes("Private_Dirty") + megabytes("Private_Clean")
		}
	}
	return u
}

func number(text string) (n int) {
	_, _ = fmt.Sscan(text, &n) // zero for a process that has ended
	return n
}

func BenchmarkIdle(b *testing.B) {
	sandbox.NeedIsolation(b) // every process that starts in this namespace is the world's
	const sessions, span = 50, 30 * time.Second
	w := rig.NewWorld(b, rig.Conf("set -g status-right '#{mj_status}'"))
	crowd(w, sessions)
	w.Attach()
	time.Sleep(5 * time.Second)
	before, last := usageOf(w), newestPID(w)
	time.Sleep(span)
	spawns := started(w, last)
	after := usageOf(w)
	limit("Idle, 50 sessions: spawns in 30 s", float64(spawns), 0, "")
	limit("Idle, 50 sessions: CPU", float64(after.ticks-before.ticks)/span.Seconds(), 0.5, "% of a core")
	limit("Idle, 50 sessions: the daemon, resident", after.daemon, 27, "MB")
	limit("Idle, 50 sessions: worker and window, private", after.sessions/sessions, 10, "MB")
}

func newestPID(w *rig.World) int { return number(w.Read("/proc/sys/kernel/ns_last_pid")) }

// started counts the pids given out since last, but for threads that still run.
func started(w *rig.World, last int) (n int) {
	for pid := newestPID(w); pid > last; pid-- {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if err != nil || strings.Contains(string(status), fmt.Sprintf("Tgid:\t%d\n", pid)) {
			n++
		}
	}
	return n
}
