package scenarios

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

const cart = `// The totals of a shopping cart, in cents.

export function subtotal(items) {
  return items.reduce((sum, item) => sum + item.price * item.count, 0)
}

export function total(items, coupon) {
  const sum = subtotal(items)
  return sum - sum * coupon.rate
}
`

// prompted returns the TOML of a profile whose model has a script for each of
// some plain prompts, so that no directive shows on the harness's screen.
func prompted(t *testing.T, w *rig.World, id, kind string, scripts map[string]string) string {
	server := model.Start(t)
	front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the model refuses one that is cut short
		for prompt, script := range scripts {
			quoted, _ := json.Marshal(script)
			body = bytes.ReplaceAll(body, []byte(prompt), quoted[1:len(quoted)-1])
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(out, r)
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	server.URL = front.URL
	return server.Config(t, id, kind, w.Path("homes", id))
}

// TestPictures is scripts/pictures.
func TestPictures(t *testing.T) {
	images := os.Getenv("MJ_TEST_PICTURES")
	if images == "" {
		t.Skip("scripts/pictures runs this")
	}
	docker, podman := engines.Start(t, "docker"), engines.Start(t, "podman")
	y := &yard{t: t, forge: engines.NewForge(t, ""), World: rig.NewWorld(t, rig.Env(docker.Env...),
		rig.Conf("set -g status-style bg=default", "set -g status-right '#{mj_status}'", "set -g status-left ''"))}
	download.Link(t, y.Cache, "claude", "codex")
	shop, _ := y.published("shop")
	y.Write("shop/package.json", `{"type": "module"}`)
	y.Write("shop/src/cart.js", cart)
	y.Commit(shop, "Add the cart")
	y.Git(shop, "push", "-q", "origin", "main")

	const (
		round   = "Totals can end in a fraction of a cent. Round them."
		migrate = "Add a migration for gift cards and run it."
		search  = "Find out why search is slow."
		fix     = `[[sh sed -i 's/return sum - .*/const discount = Math.round(sum * coupon.rate)\n  return sum - discount/' src/cart.js]]`
		test    = `[[sh mkdir test; printf 'import { total } from "../src/cart.js"\n\nconst items = [{ price: 999, count: 1 }]\nconsole.assert(total(items, { rate: 0.1 }) === 899)\n' >test/cart.js]]`
	)
	y.Configure(
		prompted(t, y.World, "claude", "claude", map[string]string{
			round:   test + fix + "[[sh git add -A && git commit -qm 'Round discounts']][[say The discount is now rounded to a whole cent, with a test.]]",
			migrate: `[[call Bash {"command": "npm run migrate -- --name gift_cards", "description": "Run the new migration"}]]`,
		}) + prompted(t, y.World, "codex", "codex", map[string]string{
			round:  `[[sh sed -i 's/return sum - .*/return (sum - sum * coupon.rate).toFixed(0)/' src/cart.js]][[say Totals are now formatted without decimals.]]`,
			search: "[[hold ever]]",
		}) + docker.Target(t, "docker", api.LocalMachine, engines.Image, "host") + podman.Target(t, "builder-podman", "builder", engines.Image, "host") +
			fmt.Sprintf("[projects.shop]\npath = %q\ncheck = 'grep Math.round src/cart.js'\n", shop))

	y.Write("homes/claude/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`, shop))
	y.Write("homes/claude/settings.json", `{"permissions": {"defaultMode": "default"}}`)

	me := y.AttachTo("mj")
	y.Mj("tmux-init")
	y.Mj("targets", "--refresh")
	me.Resize(104, 35)
	shoot := func(name string, texts ...string) {
		me.WaitFor(texts...)
		for before := ""; before != me.Screen(); time.Sleep(120 * time.Millisecond) {
			before = me.Screen()
		}
		me.Screenshot(filepath.Join(images, name+".png"), rig.Dark)
	}
	start := func(title, profile, target, prompt, status string) {
		id := y.Mj("new", prompt, "--cwd", shop, "--title", title, "--profile", profile, "--target", target)
		t.Cleanup(func() { y.Mj("destroy", "--yes", id) })
		y.WaitStatus(id, status)
	}

	me.Prefix("N")
	me.WaitFor("New session")
	me.Enter("claude")
	me.Enter("docker")
	me.Enter("~/shop/")
	me.Type("Show the delivery date at checkout.")
	shoot("new", "at checkout.", "GiB")
	me.Press("C-c")
	me.WaitGone("New session")

	for id := range strings.FieldsSeq(y.Mj("new", round, "--cwd", shop, "--title", "round", "--profile", "claude,codex", "--target", "docker")) {
		t.Cleanup(func() { y.Mj("destroy", "--yes", id) })
		y.Await(id, "its answer", func(s api.Session) bool { return s.Unread })
	}
	start("slow search", "codex", "docker", search, "working")
	start("gift cards", "claude", "localhost", migrate, "waiting")

	me.Prefix("g")
	shoot("picker", "1 waiting", "npm run migrate")
	me.Press("Down", "C-v")
	me.Press("g")
	me.WaitFor("× failed")
	me.WaitGone("running")
	shoot("race", "✓ passed", "whole cent")
	me.Press("d")
	me.WaitFor("next hunk")
	me.Press("j", "j", "j", "j", "j", "j")
	shoot("diff", "▌  9 +")
	me.Press("C-c")
	me.WaitGone("Changes in")

	me.Resize(170, 36)
	me.Prefix("A")
	shoot("dashboard", "builder-podman", "npm run migrate")
}
