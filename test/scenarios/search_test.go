package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// awaitHit returns the only hit of a search, once one of its lines is the agent's. A harness writes its answer down a moment after showing it.
func awaitHit(t *testing.T, w *rig.World, text string) api.Hit {
	t.Helper()
	var hits []api.Hit
	rig.Eventually(t, "a hit for "+text, func() bool {
		hits = rig.JSON[[]api.Hit](w, "search", text)
		return len(hits) == 1 && slices.ContainsFunc(hits[0].Lines, func(line api.HitLine) bool { return line.Role == api.Agent })
	})
	return hits[0]
}

// launchReady starts the harness, and returns once it is at its prompt.
func (u *harnessUser) launchReady(args ...string) string {
	id := u.launch(args...)
	u.WaitStatus(id, "idle")
	return id
}

func TestWhatWasSaidIsFoundWhileASessionRunsAndAfterItStops(t *testing.T) {
	onEveryTarget(t, func(t *testing.T, w *targetWorld) {
		id := newHarnessUser(t, w, "codex", nil).launchReady("--title", "orchard")
		const prompt = `Is "a* OR b" text? [[say 数据库已迁移]]`
		takeTurn(w.World, id, prompt)
		if hit := awaitHit(t, w.World, "库"); hit.ID != id || hit.Kind != api.SessionHit || hit.Status != "idle" {
			t.Errorf("the hit is %+v", hit)
		}
		takeTurn(w.World, id, "[[say quince]]")
		awaitHit(t, w.World, "QUINCE")
		w.Mj("stop", id)
		w.Mj("undo", id)

		index := filepath.Join(w.Data, "search.sqlite3")
		for _, state := range []string{"after the undo", "rebuilt"} {
			if got := w.Mj("search", "quince", "--json"); got != "[]" || strings.Contains(w.Read(index)+w.Read(index+"-wal"), "quince") {
				t.Errorf("%s, the undone turn is in the index or its file: %s", state, got)
			}
			for _, text := range []string{"数据", `"a* OR b"`} {
				if got := w.Mj("search", text); !strings.HasPrefix(got, id+"  orchard  (stopped, ") || !strings.HasSuffix(got, "\n  you:   "+prompt) {
					t.Errorf("%s, %s finds\n%s", state, text, got)
				}
			}
			if err := os.Remove(index); err != nil {
				t.Fatal(err)
			}
		}
		if got, want := w.Mj("log", id), "you:   "+prompt+"\nagent: 数据库已迁移"; got != want {
			t.Errorf("the log is\n%s\nwant\n%s", got, want)
		}
		if last := rig.JSON[[]api.Message](w.World, "log", id, "--last", "1"); len(last) != 1 || last[0].Text != "数据库已迁移" {
			t.Errorf("the last message is %+v", last)
		}
	})
}

func TestAConversationOfAnyHarnessIsFoundByHandAndInItsImportedSession(t *testing.T) {
	t.Parallel()
	for kind := range setUps {
		t.Run(kind, func(t *testing.T) {
			if kind != "codex" {
				sandbox.Slow(t)
			}
			u := newHarnessUser(t, bareWorld(t), kind, nil)
			u.model.Release("apple")
			c := u.talkByHand(applePrompt)
			if hit := awaitHit(t, u.World, model.Done); hit.Kind != api.ConversationHit || hit.ID != c.ID || hit.Project != u.project {
				t.Fatalf("the hit is %+v, for %+v", hit, c)
			}
			id := u.launchReady("--resume", c.ID)
			takeTurn(u.World, id, "[[say quince]]")
			awaitHit(t, u.World, "quince")
			u.Mj("stop", id)
			if err := os.Remove(filepath.Join(u.Data, "search.sqlite3")); err != nil {
				t.Fatal(err)
			}
			if hits := rig.JSON[[]api.Hit](u.World, "search", "pick", "apple"); len(hits) != 2 || hits[0].ID != id || hits[1].ID != c.ID {
				t.Errorf("the hits are %+v", hits)
			}
		})
	}
}

func TestThePickerFindsWhatWasSaidAndLeadsToIt(t *testing.T) {
	t.Parallel()
	u := newHarnessUser(t, bareWorld(t), "claude", nil)
	u.model.Release("apple")
	u.talkByHand(applePrompt)
	id := u.launchReady("--title", "orchard")
	takeTurn(u.World, id, "Which fruit is ripe? [[say quince]]")
	awaitHit(t, u.World, "quince")
	u.Mj("stop", id)

	me := u.Attach()
	me.Prefix("g")
	me.WaitFor("■ stopped", "you:   Which fruit is ripe?", "agent: quince")
	me.Snap("picker-last-exchange")
	me.Type("ripe fruit")
	me.WaitFor(" 0/1", "Said in", "1 found", "▌ ■ stopped", "enter resume")
	me.Snap("picker-hits")
	me.Press("C-u")
	me.Type("pick apple")
	me.WaitFor("▌ · by hand", "enter go on with a copy")
	me.Press("Enter")
	me.WaitFor("Import: Pick the apple")
	me.Press("C-c")
	me.WaitGone("Import: Pick the apple")

	u.Mj("destroy", "--yes", id)
	palette(me, "search")
	me.Press("Enter")
	me.WaitFor("type words that were said")
	me.Type("quince")
	me.WaitFor("▌ · in the trash", "1 found", "enter recover")
	me.Snap("search")
	me.Press("Enter")
	me.WaitFor("Recovered orchard", "▌ ■ stopped")
}
