package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// BenchmarkLoginSpread takes the longest way: from one remote session, through
// the profile's home, to another.
func BenchmarkLoginSpread(b *testing.B) {
	host, link := engines.BareSSH(b).Relayed(b)
	w, dir := rig.NewWorld(b), host.Account.Project(b)
	w.Configure(host.Machine("far") + "[profiles.mine]\nkind = 'claude'\nhome = '~/mine'\ncommand = ['sh', '-c', 'exec cat']")
	refreshes := 0
	login := func() string {
		return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"a","refreshToken":"token-%d.","expiresAt":%d}}`, refreshes, time.Now().UnixMilli())
	}
	w.Write("mine/.credentials.json", login())
	var copies []string
	for range 2 {
		id := w.Mj("new", "--target", "far", "--profile", "mine", "--cwd", dir)
		defer w.Mj("destroy", "--yes", id)
		copies = append(copies, w.Mj("exec", id, "--", "printenv", "CLAUDE_CONFIG_DIR")+"/.credentials.json")
	}
	link.Delay(roundTrip)
	m := medians(11, timed(func() {
		refreshes++
		if err := os.WriteFile(copies[0], []byte(login()), 0o600); err != nil {
			b.Fatal(err)
		}
		rig.Eventually(b, "the other copy to have it", func() bool { return strings.Contains(w.Read(copies[1]), fmt.Sprintf("token-%d.", refreshes)) })
	}))
	limit("A refreshed login reaches another session, with 100 ms of round trip", ms(m[0]), 1000, "ms")
}
