package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// BenchmarkHarnessStart times `mj new`, which returns once the harness's process
// runs, so that all of it is added to the harness's own start.
func BenchmarkHarnessStart(b *testing.B) {
	w := rig.NewWorld(b)
	download.Link(b, w.Cache, "claude")
	for i := range 600 {
		w.Write(fmt.Sprintf("large/skills/skill-%d/part-%d.md", i/6, i%6), strings.Repeat(fmt.Sprintln("line of", i), 300))
	}
	const profile = "[profiles.%s]\nkind = 'claude'\nhome = '~/%[1]s'\n"
	w.Configure(fmt.Sprintf(profile, "empty") + fmt.Sprintf(profile, "large"))
	dir := w.Path("folder")
	w.Write("folder/file", "")
	start := func(profile string) trial {
		return func() time.Duration {
			var id string
			took := timed(func() { id = w.Mj("new", "--profile", profile, "--cwd", dir) })()
			w.WaitStatus(id, "waiting") // at its trust dialog
			w.Mj("destroy", "--yes", id)
			return took
		}
	}
	m := medians(11, start("empty"), start("large"))
	limit("Added to Claude Code's start, empty profile", ms(m[0]), 100, "ms")
	limit("Added to Claude Code's start, 600-file profile", ms(m[1]), 100, "ms")
}
