package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/store"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// graveyard gives a world n stopped sessions, as copies of one real record.
func graveyard(b *testing.B, w *rig.World, n int) {
	s := w.New(w.Project("old"), "--title", "old-0")
	w.Mj("stop", s.ID)
	w.Mj("daemon", "stop")
	const table store.Table[json.RawMessage] = "session"
	db, err := store.Open(filepath.Join(w.Data, "mj.sqlite3"))
	if err != nil {
		b.Fatal(err)
	}
	stored, err := table.All(db)
	for i := 1; i < n && err == nil; i++ {
		id := fmt.Sprintf("%012x", i)
		err = table.Put(db, id, json.RawMessage(strings.NewReplacer(s.ID, id, "old-0", fmt.Sprint("old-", i)).Replace(string(stored[s.ID]))))
	}
	if err := errors.Join(err, db.Close()); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkCrowd holds what concerns one session to its time in a small world,
// and what concerns them all to a time in proportion.
func BenchmarkCrowd(b *testing.B) {
	small, large := rig.NewWorld(b), rig.NewWorld(b)
	graveyard(b, small, 1000)
	graveyard(b, large, 10_000)
	crowd(small, 50)
	crowd(large, 500)
	for _, c := range []struct {
		work   string
		target float64
		trial  func(w *rig.World) trial
	}{
		{"mj new", 1.5, func(w *rig.World) trial { return launch(b, w, "--cwd", w.Project("app")) }},
		{"mj show", 2, func(w *rig.World) trial { return timed(func() { w.Mj("show", "task-7") }) }},
		{"mj list --json", 12, func(w *rig.World) trial { return timed(func() { w.Mj("list", "--json") }) }},
		{"Key to picker painted", 5, func(w *rig.World) trial { return paint(withBackdrop(w), "g", "task-4") }},
		{"A new daemon answers", 12, func(w *rig.World) trial {
			return func() time.Duration { w.Mj("daemon", "stop"); return timed(func() { w.Mj("show", "task-7") })() }
		}},
	} {
		ratio{c.work + ", 500 live and 10,000 stopped", "a tenth of each", c.target}.measure(b, 9, settled(c.trial(large)), settled(c.trial(small)))
	}
	limit("The daemon with those, resident", usageOf(large).daemon, 200, "MB")
}

func BenchmarkLaunchesAtOnce(b *testing.B) {
	w := rig.NewWorld(b)
	dir := w.Project("app")
	atOnce := func(n int) trial {
		return func() time.Duration {
			results := make([]rig.Result, n)
			took := timed(func() {
				var launches sync.WaitGroup
				for i := range results {
					launches.Go(func() { results[i] = w.Exec(w.Command("new", "--profile", "agent", "--cwd", dir)) })
				}
				launches.Wait()
			})()
			for _, result := range results {
				if result.Code != 0 || result.Stderr != "" {
					b.Fatalf("%+v", result)
				}
				w.Mj("destroy", "--yes", strings.TrimSpace(result.Stdout))
			}
			return took
		}
	}
	ratio{"50 launches at once", "5 at once", 12}.measure(b, 3, atOnce(50), atOnce(5))
}

// BenchmarkFleet has all its machines on this one's cores.
func BenchmarkFleet(b *testing.B) {
	fleet := func(n int) (refresh trial) {
		w, host := rig.NewWorld(b), engines.BareSSH(b).As(b, engines.NewAccount(b, "sh"))
		var machines strings.Builder
		for i := range n {
			machines.WriteString(host.With(b).Machine(fmt.Sprint("m", i)))
		}
		w.Configure(machines.String())
		return timed(func() {
			targets := rig.JSON[[]api.Target](w, "targets", "--refresh")
			if len(slices.DeleteFunc(targets, func(t api.Target) bool { return t.Kind != "bare" || !t.Available })) != 1+n {
				b.Fatal(w.Mj("targets"))
			}
		})
	}
	few, many := fleet(5), fleet(50)
	ratio{"First contact with 50 machines, each sent the worker", "with 5", 12}.report(b, many(), few())
	ratio{"mj targets --refresh, 50 machines", "with 5", 12}.measure(b, 9, many, few)
}

// BenchmarkCommands times the commands that no other benchmark does.
func BenchmarkCommands(b *testing.B) {
	w := rig.NewWorld(b)
	crowd(w, 50)
	floor := timed(func() { w.Run("list-windows", "-a") })
	for _, command := range []string{"show task-7", "wait task-7", "capture task-7", "rename task-7 task-7", "open task-7", "exec task-7 -- true", "targets", "approvals"} {
		args := strings.Fields(command)
		ratio{"mj " + args[0] + ", 50 sessions", "tmux list-windows -a", 3}.measure(b, 31, timed(func() { w.Mj(args...) }), floor)
	}
}
