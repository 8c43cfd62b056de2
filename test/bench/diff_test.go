package bench

import (
	"testing"

	"github.com/tmux-mj/tmux-mj/test/rig"
)

func BenchmarkDiffPopup(b *testing.B) {
	w := rig.NewWorld(b, rig.Conf("set -g @mj-key-diff F"))
	s := w.New(w.Project("app"), "--title", "task")
	w.Do(s.ID, `for i in $(seq 100); do seq -f "line %g of file $i" 500 >file$i; done; git add .; git commit -qm Files; echo `+backdrop)
	me := w.AttachTo("mj")
	w.Mj("tmux-init")
	w.Run("select-window", "-t", w.Window(s.ID))
	me.WaitFor("agent ready")

	m := medians(21, paint(me, "F", "100 files +50000"), paint(me, "g", "Sessions"), timed(func() { w.Git(s.Cwd, "diff", "HEAD~") }))
	ratio{"Key to diff painted, 50,000 lines", "the picker + 1.5 × git diff", 1}.report(b, m[0], m[1]+m[2]*3/2)

	me.Prefix("F")
	me.WaitFor("line 1 of file 1 ")
	jump := func(key, text string) trial { return timed(func() { me.Press(key); me.WaitFor(text) }) }
	ends := medians(21, jump("G", "line 500 of file 99"), jump("g", "line 1 of file 1 "))
	limit("Key to the other end of that diff", ms(max(ends[0], ends[1])), 16, "ms")
}
