package bench

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/puppet"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func BenchmarkPrint(b *testing.B) {
	w := rig.NewWorld(b)
	w.Configure(puppet.Profile("puppet"))
	project := w.Project("app")
	direct := func() {
		cmd := w.Program(puppet.Command()[0], puppet.Command()[1:]...)
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		lines := bufio.NewScanner(out)
		for id, method := range []string{"initialize", "session/new", "session/prompt"} {
			fmt.Fprintf(in, `{"id":%d,"method":%q,"params":{"sessionId":"s","prompt":[{"type":"text","text":"say hello"}]}}`+"\n", id, method)
			for answered := false; !answered; answered = strings.Contains(lines.Text(), `"result"`) {
				if !lines.Scan() {
					b.Fatal("no answer to ", method)
				}
			}
		}
		in.Close()
		if err := cmd.Wait(); err != nil {
			b.Fatal(err)
		}
	}
	ours := timed(func() { w.Mj("--cwd", project, "--print", "say hello") })
	m := medians(30, func() time.Duration {
		// Neither trial should pay for the clean-up that follows a run.
		defer rig.Eventually(b, "the run's worker to end", func() bool {
			return !slices.ContainsFunc(slices.Collect(maps.Values(w.Processes())), func(command string) bool {
				return strings.Contains(command, "mj-worker session")
			})
		})
		return ours()
	}, timed(direct))
	limit("--print, over driving the agent directly", ms(m[0]-m[1]), 30, "ms")
}
