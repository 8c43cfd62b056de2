package scenarios

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// realProfile returns the config of a pinned harness that talks to m and
// trusts a directory.
func realProfile(t *testing.T, w *rig.World, m *model.Server, id, kind, trusted string) string {
	t.Helper()
	sandbox.NeedIsolation(t)
	download.Link(t, w.Cache, kind)
	home := w.Path("homes", id, map[string]string{"opencode": "opencode", "gemini": ".gemini"}[kind])
	config := m.Config(t, id, kind, home)
	switch kind {
	case "claude":
		w.Write(home+"/.claude.json", fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, trusted))
		w.Write(home+"/settings.json", `{"permissions":{"defaultMode":"default"}}`)
	case "kimi":
		w.Write(fmt.Sprintf("%s/workspace-trust/wd_%s_%.6x", home, filepath.Base(trusted), sha256.Sum256([]byte(trusted))), "{}")
	case "codex":
		w.Write(home+"/config.toml", "sandbox_mode = 'read-only'\n"+w.Read(home, "config.toml")+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", trusted))
	}
	return config
}

// launchReal is `mj new`, and returns once the harness is at its prompt.
func launchReal(w *rig.World, profile, dir string, flags ...string) api.Session {
	return w.WaitStatus(w.Mj(append([]string{"new", "--profile", profile, "--cwd", dir}, flags...)...), "idle")
}

// takeTurn sends a prompt and waits for the turn's end.
func takeTurn(w *rig.World, id, prompt string) api.Session {
	w.Mj("send", id, prompt)
	w.Mj("wait", id, "--for", "idle", "--timeout", "3m")
	return w.Show(id)
}

func TestRealAgentsWorkStopAndResumeFromThePopupsOfAFreshInstall(t *testing.T) {
	t.Parallel()
	tpm := filepath.Dir(sandbox.Need(t, "/usr/share/tmux-plugin-manager/tpm"))
	w, m := rig.NewWorld(t, pathWithout(t)), model.Start(t)
	dir := w.Project("app")
	w.Configure(realProfile(t, w, m, "claude", "claude", dir) + realProfile(t, w, m, "codex", "codex", dir))
	conf := w.Write(".tmux.conf", "set -g @plugin 'file://"+copyOfCheckout(w)+"'\nrun-shell "+tpm+"/tpm\n")
	w.Bin = w.Path(".tmux/plugins/tmux-mj/bin")
	me := w.Tmux.Attach()
	w.Run("source-file", conf)
	w.Output(w.Program(tpm + "/bin/install_plugins"))
	w.Run("source-file", conf)
	me.WaitFor("mj: buil")
	waitForBuild(t, w)

	for _, agent := range []struct{ kind, dialog string }{{"claude", "Do you want to"}, {"codex", "Would you like to"}} {
		kind := agent.kind
		me.Prefix("N")
		me.WaitFor("New session")
		me.Enter(kind)
		me.Enter("localhost")
		me.Enter("~/app/")
		me.WaitFor("[x] Create isolated checkout")
		me.Type("[[write by-" + kind + "]]")
		me.Press("Tab")
		me.Enter("with " + kind)
		rig.Eventually(t, "the session", func() bool { return strings.Contains(w.Mj("list"), "with "+kind) })
		s := w.WaitStatus("with "+kind, "waiting")
		me.WaitIn(w.Window(s.ID))
		me.WaitFor(agent.dialog)
		w.Refused("dialog", "send", s.ID, "yes")
		me.Prefix("g")
		me.WaitFor("! waiting", "by-"+kind)
		me.Press("Escape")
		me.WaitGone("─ Sessions ")
		w.Mj("approve", rig.JSON[[]api.Approval](w, "approvals")[0].ID)
		me.WaitFor(model.Done)
		w.WaitStatus(s.ID, "idle")

		w.Mj("send", s.ID, "[[hold "+kind+"]]")
		<-m.Holding(kind)
		w.WaitStatus(s.ID, "working")
		me.Press("Escape")
		w.WaitStatus(s.ID, "idle")
		m.Release(kind)

		me.Prefix("X")
		me.WaitFor("Stop with " + kind + "?")
		me.Press("y")
		stopped := w.WaitStatus(s.ID, "stopped")
		if _, err := os.Stat(s.Cwd); err == nil {
			t.Errorf("%s is still there", s.Cwd)
		}

		me.WaitFor("Stopped with " + kind)
		rig.Eventually(t, "the popup to close", func() bool {
			return !slices.ContainsFunc(slices.Collect(maps.Values(w.Processes())), func(argv string) bool { return strings.Contains(argv, "popup") })
		})
		me.Prefix("g")
		me.WaitFor("─ Sessions ")
		me.Type("with " + kind)
		me.WaitFor(" 1/")
		me.Press("Enter")
		me.WaitFor("Resume with " + kind)
		me.Press("Enter", "Enter", "Enter")
		s = w.WaitStatus(s.ID, "idle")
		me.WaitIn(w.Window(s.ID))
		w.Mj("send", s.ID, "[[recall]]")
		if _, recalled, _ := strings.Cut(me.WaitFor(model.Recalled), model.Recalled); !strings.Contains(recalled, "by-"+kind) {
			t.Errorf("%s recalls %s", kind, recalled)
		}
		w.WaitStatus(s.ID, "idle")
		if s = takeTurn(w, s.ID, "[[fail 400]]"); s.Detail == "" {
			t.Errorf("%s says nothing of an API error", kind)
		}
		if w.Read(s.Cwd, "by-"+kind) != model.Content || s.Conversation != stopped.Conversation {
			t.Errorf("%s came back as %+v", kind, s)
		}
	}
}

func TestSessionsInOneFolderResumeTheirOwnConversationsEvenAfterAFailure(t *testing.T) {
	t.Parallel()
	w, m := rig.NewWorld(t), model.Start(t)
	dir := filepath.Dir(w.Write("notes/todo", "milk"))
	config := realProfile(t, w, m, "claude", "claude", dir)
	w.Configure(config)
	ids := map[string]string{}
	for _, word := range []string{"apple", "pear"} {
		ids[word] = takeTurn(w, launchReal(w, "claude", dir).ID, "[[say "+word+"]]").ID
	}
	for _, id := range ids {
		w.Mj("stop", id)
	}

	w.Configure(config + "command = ['false']\n")
	w.Exec(w.Command("resume", ids["apple"]))
	w.WaitStatus(ids["apple"], "exited")
	w.Mj("stop", ids["apple"])
	w.Configure(config)

	for word, id := range ids {
		w.Mj("resume", id)
		w.Mj("send", id, "[[recall]]")
		if screen := w.WaitScreen(id, model.Recalled); !strings.Contains(screen, word) || strings.Contains(screen, "apple") == strings.Contains(screen, "pear") {
			t.Errorf("the session about the %s shows:\n%s", word, screen)
		}
	}
}

func TestResumeSwitchesAccountAndThenHarnessAndLeaksNoKey(t *testing.T) {
	t.Parallel()
	w, home, work := rig.NewWorld(t), model.Start(t), model.Start(t)
	dir := w.Project("app")
	w.Configure(realProfile(t, w, home, "home", "codex", dir) + realProfile(t, w, work, "work", "codex", dir) + realProfile(t, w, work, "claude", "claude", dir))
	s := takeTurn(w, launchReal(w, "home", dir).ID, "[[say apple]]")
	for pid := range w.Processes() {
		if argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(argv), model.Key) {
			t.Errorf("the key is in argv: %q", argv)
		}
	}
	w.Mj("stop", s.ID)
	w.Mj("resume", s.ID, "--profile", "work")
	if takeTurn(w, s.ID, "go on").Conversation != s.Conversation || !strings.Contains(strings.Join(work.Requests(), ""), "say apple") {
		t.Error("the other account did not go on with the conversation")
	}
	w.Mj("stop", s.ID)
	w.Mj("resume", s.ID, "--profile", "claude")
	w.Await(s.ID, "Claude's own conversation", func(now api.Session) bool { return now.Conversation != s.Conversation && now.Activity == api.Idle })
	if !strings.Contains(strings.Join(work.Requests(), ""), `User: go on`) {
		t.Error("Claude was not handed the conversation")
	}
	w.Mj("stop", s.ID)
	if found := w.Exec(w.Program("grep", "-rlF", model.Key, w.Data)); found.Stdout != "" {
		t.Errorf("the key is in %s", found.Stdout)
	}
}

func TestEveryHarnessMovesIntoAContainerAndIsUnconstrainedThere(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"claude", "codex", "opencode", "grok", "kimi", "gemini"} {
		t.Run(kind, func(t *testing.T) {
			if kind != "claude" && kind != "codex" {
				sandbox.Slow(t)
			}
			docker, m, node := engines.Start(t, "docker"), model.Start(t), download.NodeDir(t)
			w := rig.NewWorld(t, rig.Env(docker.Env...))
			dir := w.Project("app")
			w.Git(dir, "remote", "add", "origin", engines.NewForge(t, "").Publish(t, dir))
			w.Git(dir, "fetch", "-q")
			w.Configure(realProfile(t, w, m, kind, kind, dir) + fmt.Sprintf("environment.PATH = '%s:/usr/bin:/bin'\n", node) +
				docker.Target(t, "box", api.LocalMachine, engines.Image, "host"))

			id := w.Mj("new", "--profile", kind, "--cwd", dir, "[[say apple]]")
			t.Cleanup(func() { w.Mj("destroy", "--yes", id) })
			w.Mj("wait", id, "--for", "idle", "--timeout", "3m")
			before := w.Await(id, "the first turn", func(s api.Session) bool { return s.Unread })
			w.Mj("move", id, "--target", "box", "--yes", "--mount", filepath.Dir(node)+":"+filepath.Dir(node)+":ro")
			w.Mj("wait", id, "--for", "idle", "--timeout", "3m")
			s := takeTurn(w, id, "[[sh id -u >/etc/who; pwd >where]] [[recall]]")
			if got := w.Mj("exec", id, "--", "cat", "/etc/who", "where"); got != "0\n"+s.Cwd || s.Cwd == before.Cwd {
				t.Errorf("it ran as and in %q", got)
			}
			if s.Conversation != before.Conversation {
				t.Errorf("conversation %s went on as %s", before.Conversation, s.Conversation)
			}
			// Grok and Kimi keep the instructions that a conversation began with.
			if kind != "grok" && kind != "kimi" && !strings.Contains(strings.Join(m.Requests(), ""), "disposable container") {
				t.Error("the model was not told where it is")
			}
			if _, recalled, _ := strings.Cut(w.WaitScreen(id, model.Recalled), model.Recalled); !strings.Contains(recalled, "apple") {
				t.Errorf("it recalls %s", recalled)
			}
			if kind == "claude" { // a new host has not met the container, and must stage a reviewer there
				download.Link(t, w.Cache, "claude-acp")
				w.Mj("daemon", "stop")
				w.Mj("exec", id, "--", "sh", "-c", "echo '[[say all is well]]' >where")
				if got := w.Mj("review", id); got != "all is well" {
					t.Errorf("the findings are %q", got)
				}
			}
		})
	}
}

// standIns returns a PATH with Node, and the stand-in under each name.
func standIns(t *testing.T, w *rig.World, names ...string) string {
	for _, name := range names {
		w.Write("standins/"+name, w.Read(sandbox.Checkout(), "test/scenarios/testdata/standin.js"))
	}
	w.Write("standins/node", "#!/bin/sh\nexec "+download.NodeDir(t)+"/node \"$@\"\n")
	return "environment.PATH = '" + w.Path("standins") + ":/usr/bin:/bin'\n"
}

func TestDSHAsksOnABareTargetAndKeepsItsConversation(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Configure("[profiles.dsh]\nkind = 'dsh'\nenvironment.DEEPSEEK_API_KEY = 'made-up'\n" + standIns(t, w, "dsh-acp", "npx"))
	started := w.Exec(w.Command("new", "--profile", "dsh", "--cwd", w.Project("app"), "echo ran >file"))
	if !strings.Contains(started.Stderr, "has no sandbox") {
		t.Errorf("no warning: %+v", started)
	}
	s := w.WaitStatus(strings.TrimSpace(started.Stdout), "waiting")
	w.Mj("approve", rig.JSON[[]api.Approval](w, "approvals")[0].ID)
	w.WaitScreen(s.ID, "dsh-acp ask - prompt 1")
	w.WaitFile(s.Cwd+"/file", "ran")
	w.Mj("stop", s.ID)

	w.Write("standins/dsh-acp", "#!/bin/sh\necho dsh-acp 0.3.9\n")
	w.Mj("resume", s.ID)
	w.Mj("send", s.ID, "true")
	w.WaitStatus(s.ID, "waiting")
	w.Mj("deny", rig.JSON[[]api.Approval](w, "approvals")[0].ID)
	w.WaitScreen(s.ID, "npx ask - prompt 2")
}

func TestMuseKeepsItsSandboxAndReviewerOnABareTarget(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	dir := w.Project("app")
	w.Write(".config/muse/auth.json", "{}")
	w.Write(".config/muse/settings.json", `{"permissions":{"default_profile":":auto-review"}}`)
	profile := "kind = 'muse'\ncommand = ['/usr/bin/true']\nenvironment.MUSE_SERVE_ARGS = '--disable-sandbox'\n" + standIns(t, w, "npx")
	w.Configure("[profiles.muse]\n" + profile)
	w.Refused("single directory", "new", "--profile", "muse", "--cwd", dir, "--add-dir", w.Home)

	s := takeTurn(w, launchReal(w, "muse", dir).ID, "true")
	w.WaitScreen(s.ID, "promptUnmatched on - prompt 1")
	w.Mj("stop", s.ID)
	w.Mj("resume", s.ID)
	takeTurn(w, s.ID, "true")
	w.WaitScreen(s.ID, "promptUnmatched on - prompt 2")
}

func TestLoginRunsTheHarnessInItsOwnHomeAndReachesARunningSession(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	download.Link(t, w.Cache, "codex")
	sandbox.NeedIsolation(t)
	// Codex's own flow, less the browser.
	codex, _ := filepath.Glob(w.Cache + "/runtimes/codex-[0-9]*/bin/codex")
	wrapper := w.Write("codex", "#!/bin/sh\n[ \"$1\" != login ] || { echo made-up-key | "+codex[0]+" login --with-api-key; exit; }\nexec "+codex[0]+" \"$@\"\n")
	w.Configure("[profiles.work]\nkind = 'codex'\nhome = '~/work'\ncommand = ['" + wrapper + "']\n")

	s := w.WaitStatus(w.Mj("new", "--profile", "work", "--cwd", w.Project("app")), "waiting")
	if !strings.Contains(s.Detail, "login") || !strings.Contains(w.Exec(w.Command("doctor")).Stdout, "mj login work") {
		t.Errorf("nothing says that it is logged out: %+v", s)
	}
	w.Refused("no long-lived token", "login", "work", "--long-lived")
	w.Refused("no login of its own", "login", "shell")
	w.Mj("login", "work")
	w.WaitFile("work/auth.json", "made-up-key")
	w.WaitFile(w.Mj("exec", s.ID, "--", "printenv", "CODEX_HOME")+"/auth.json", "made-up-key")
}

func TestASkillThatIsWrittenInASessionOutlivesItsCopyOfTheProfile(t *testing.T) {
	t.Parallel()
	w, m := rig.NewWorld(t), model.Start(t)
	dir := w.Project("app")
	w.Configure(realProfile(t, w, m, "claude", "claude", dir))
	w.Write("homes/claude/skills/old/SKILL.md", "old")
	s := launchReal(w, "claude", dir)
	copies, err := filepath.Glob(w.Path(w.Data, "hosts/*/sessions", s.ID, "home/claude"))
	if err != nil || len(copies) != 1 {
		t.Fatal(copies, err)
	}
	w.Write(copies[0]+"/skills/new/SKILL.md", "new")
	w.Write(copies[0]+"/CLAUDE.md", "remembered")
	w.Write(copies[0]+"/skills/new/Data/large", strings.Repeat("\n", 16<<20-len("remembered"))) // it comes before SKILL.md by name

	said := w.Exec(w.Command("restart", s.ID)).Stderr
	w.WaitStatus(s.ID, "idle")
	if again := w.Exec(w.Command("stop", s.ID)).Stderr; !strings.Contains(said, "rescued") || !strings.Contains(said, "not all saved") || again != "" {
		t.Errorf("the restart said %q, and the stop %q", said, again)
	}
	if got := w.Output(w.Program("sh", "-c", `cd "$0"/rescued/*; grep -r . | sort`, w.Data)); got != "CLAUDE.md:remembered\nskills/new/SKILL.md:new" {
		t.Errorf("rescued %q", got)
	}
}
