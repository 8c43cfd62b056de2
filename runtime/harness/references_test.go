package harness_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

var container = api.Target{Kind: "docker", Machine: api.LocalMachine}

// userWith returns a request for a container, from a user who has these files in the home.
func userWith(t *testing.T, files map[string]string) (user string, req harness.Request) {
	user = scratch(t)
	t.Setenv("HOME", user)
	for name, text := range files {
		write(t, user+"/"+name, strings.ReplaceAll(text, "/USER", user))
	}
	req = request(t, harness.Claude, user+"/.claude")
	req.Target = container
	return user, req
}

func guardHook(command string) string {
	return fmt.Sprintf(`{"hooks":{"PreToolUse":[{"hooks":[{"command":%q}]}]}}`, command)
}

func TestAHookRunsFromItsCopyHoweverItIsSpelled(t *testing.T) {
	for _, command := range []string{
		"~/.claude/guard", "$HOME/.claude/guard", "${HOME}/.claude/guard", `"$HOME"/.claude/guard`, `"/USER/.claude/guard"`,
		"$CLAUDE_CONFIG_DIR/guard", "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/guard", "cat /dev/null&&sh ~/bin/guard --strict",
		`~/my\ tools/guard`, `'/USER/my tools/guard'`, `"$HOME/my tools/guard"`, `sh -c "~/bin/guard"`,
		"${MY_TOOLS:-$HOME/bin}/guard", `"${MY_TOOLS:-${HOME}/bin}/guard"`,
	} {
		script := "#!/bin/sh\nhere=$(dirname \"$0\")\n. \"$here/lib.sh\"\n"
		files := map[string]string{".claude/settings.json": guardHook(command), "shared/say.sh": "echo guarded"}
		for _, dir := range []string{".claude", "bin", "my tools"} {
			files[dir+"/guard"], files[dir+"/lib.sh"] = script, ". ~/shared/say.sh"
		}
		user, req := userWith(t, files)
		agent := newMachine(t).newHome().prepare(req, harness.StartOptions{})
		check(t, exec.Command("rm", "-r", user).Run())
		var staged string
		_, quoted, _ := strings.Cut(read(agent.Home, "settings.json"), `"command":`)
		must(fmt.Sscanf(quoted, "%q", &staged))
		hook := exec.Command("sh", "-c", staged)
		hook.Env = agent.Env
		if out, _ := hook.CombinedOutput(); string(out) != "guarded\n" {
			t.Errorf("%s became %s, which printed %s", command, staged, out)
		}
	}
}

func TestNoCredentialFollowsAReferenceIntoAContainer(t *testing.T) {
	_, req := userWith(t, map[string]string{
		".claude/settings.json": `{"permissions":{"deny":["Read(~/private.md)"]},"env":{"ANTHROPIC_API_KEY":"own-login","NPM_TOKEN":"hidden-0","PAGER":"plain"},
			"statusLine":{"command":"~/bin/block-secrets.sh ~/.claude/.credentials.json --with ~/service.json ~/Documents"}}`,
		".claude.json": `{"mcpServers":{"db":{"args":["postgres://me:hidden-1@db"]},"api":{"args":["--api-key","hidden-2"]},"web":{"headers":{"Authorization":"Bearer hidden-3"}},
			"cloud":{"env":{"KEY_FILE":"/USER/.aws/config"}}}}`,
		"bin/block-secrets.sh": "#!/bin/sh\n. ~/.bashrc; grep ~/.ssh/id_rsa ~/.netrc ~/data.csv ./token # the script",
		"private.md":           "hidden-4", "service.json": "hidden-5", "Documents/a.md": "hidden-6", ".aws/config": "never-1",
		".ssh/id_rsa": "never-2", ".netrc": "never-3", "data.csv": "never-4", ".bashrc": "never-5", "bin/token": "never-6",
	})
	s := newMachine(t).newHome()
	staged, gaps := tree(t, s.prepare(req, harness.StartOptions{}).Home), fmt.Sprint(s.stage(req).Gaps)
	if strings.Contains(staged+gaps, "hidden-") || strings.Contains(staged, "never-") {
		t.Errorf("the container has:\n%s\n%s", staged, gaps)
	}
	for _, want := range []string{"own-login", "plain", "# the script"} {
		if !strings.Contains(staged, want) {
			t.Errorf("the container lacks %s", want)
		}
	}
	for _, want := range []string{"NPM_TOKEN", "mcpServers.db", "mcpServers.api", "Authorization", "service.json", "Documents", ".aws/config"} {
		if !strings.Contains(gaps, want) {
			t.Errorf("%s is not named in %s", want, gaps)
		}
	}
	req.CarrySecrets = true
	if staged := tree(t, s.prepare(req, harness.StartOptions{}).Home); !strings.Contains(staged, "hidden-5") || strings.Contains(staged, "never-") {
		t.Errorf("with the user's agreement the container has:\n%s", staged)
	}
}

func TestAGuardThatCannotFollowIsToldApartFromOtherHooks(t *testing.T) {
	_, req := userWith(t, map[string]string{
		".claude/settings.json": `{"hooks":{"PreToolUse":[{"hooks":[{"command":"~/bin/check"}]}],"Stop":[{"hooks":[{"command":"~/bin/chime"}]}]}}`,
		"bin/check":             "#!\x00", "bin/chime": "#!\x00",
	})
	gaps := newMachine(t).newHome().stage(req).Gaps
	if len(gaps) != 2 || !gaps[0].Guard || !strings.Contains(gaps[0].Text, "bin/check") || gaps[1].Guard {
		t.Errorf("the gaps are %+v", gaps)
	}
}

func TestAProjectsUntrackedSetUpIsLentToTheCloneAndTakenBack(t *testing.T) {
	user, req := userWith(t, map[string]string{
		"app/CLAUDE.md": "@~/diary.md @.env", "diary.md": "hidden-1", "app/.env": "hidden-2",
		"app/CLAUDE.local.md": "mine", "app/.claude/skills/logs/SKILL.md": "a", "app/.claude/logs/chat.txt": "hidden-4", "app/.claude/worktrees/w/file": "hidden-3",
	})
	git := func(dir, script string) string {
		return string(must(exec.Command("sh", "-ec", `cd "$0"; `+script, dir).Output()))
	}
	req.Source, req.SourceTop, req.Checkout = user+"/app", user+"/app", req.Dir
	git(req.Source, "git init -q; git add CLAUDE.md")
	git(req.Dir, "git init -q")
	s := newMachine(t).newHome()
	req.Project = must(profile.ReadProject.Call(t.Context(), s.host, harness.ProjectQuery{Kind: harness.Claude, Dir: req.Source, Top: req.Source}))
	home := s.prepare(req, harness.StartOptions{}).Home
	const list = "git status --short --ignored -uall"
	if got := git(req.Dir, list); got != "!! .claude/skills/logs/SKILL.md\n!! CLAUDE.local.md\n" || strings.Contains(tree(t, home), "hidden-") {
		t.Errorf("the clone has:\n%s%s", got, tree(t, home))
	}
	write(t, req.Dir+"/CLAUDE.local.md", "edited")
	must(protocol.EndRun.Call(t.Context(), s.worker, true))
	if s.prepare(req, harness.StartOptions{}); read(req.Dir, "CLAUDE.local.md") != "edited" {
		t.Error("an edit was lost")
	}
	must(protocol.EndRun.Call(t.Context(), s.worker, true))
	if got := git(req.Dir, list); got != "!! CLAUDE.local.md\n" {
		t.Errorf("the clone still has:\n%s", got)
	}
}

func TestNoSecretInAHookOrInANamedSettingsFileEntersAContainer(t *testing.T) {
	user, req := userWith(t, map[string]string{
		".claude/settings.json": `{"hooks":{
			"PreToolUse":[{"hooks":[{"type":"http","url":"https://policy.test","headers":{"Authorization":"Bearer hidden-1"}},{"command":"true kept-1"}]}],
			"Stop":[{"hooks":[{"command":"true -H 'Authorization: Bearer hidden-2-0123456789'"},{"url":"https://kept-2.test","headers":{"Authorization":"Bearer $TOKEN"}}]}]}}`,
		".claude/more/mcp.json": `{"mcpServers":{"kept-3":{"env":{"API_TOKEN":"hidden-3"}}}}`,
	})
	req.Profile.Args = []string{"--mcp-config", user + "/.claude/more/mcp.json"}
	s := newMachine(t).newHome()
	staged, gaps := tree(t, s.prepare(req, harness.StartOptions{}).Home), s.stage(req).Gaps
	if strings.Contains(staged, "hidden-") || strings.Count(staged, "kept-") != 3 {
		t.Errorf("the container has:\n%s", staged)
	}
	if len(gaps) != 3 || !gaps[0].Guard || gaps[1].Guard || !strings.Contains(gaps[2].Text, "API_TOKEN") {
		t.Errorf("the gaps are %+v", gaps)
	}
}

func TestAHooksScriptWithASecretInItEntersAContainerOnlyWithConsent(t *testing.T) {
	for _, script := range []string{".claude/hooks/guard.sh", "bin/guard.sh"} {
		_, req := userWith(t, map[string]string{
			".claude/settings.json": guardHook("~/" + script),
			script:                  "#!/bin/sh\ntrue -H 'Authorization: Bearer hidden-0123456789abcdef'\n",
		})
		for _, req.CarrySecrets = range []bool{false, true} {
			s := newMachine(t).newHome()
			staged, gaps := tree(t, s.prepare(req, harness.StartOptions{}).Home), s.stage(req).Gaps
			if asks := len(gaps) == 1 && gaps[0].Guard; strings.Contains(staged, "hidden-") != req.CarrySecrets || asks == req.CarrySecrets {
				t.Errorf("%s with consent %v: the gaps are %+v, and the container has:\n%s", script, req.CarrySecrets, gaps, staged)
			}
		}
	}
}

func TestASecretStaysOutOfAContainerWhereverTheSettingsSpellIt(t *testing.T) {
	const header = "Authorization: Bearer hidden-0123456789"
	server := func(fields string) string {
		return `{"mcpServers":{"a":{` + fields + `},"kept-1":{"args":["--header","Authorization: Bearer ${TOKEN}"]}}}`
	}
	for _, c := range []struct {
		kind  harness.Kind
		files map[string]string
		guard bool
	}{
		{kind: harness.Claude, files: map[string]string{".claude.json": server(`"args":["mcp-remote","--header","` + header + `"]`)}},
		{kind: harness.Claude, files: map[string]string{".claude.json": server(`"env":{"MCP_HEADERS":"` + header + `"}`)}},
		{kind: harness.Claude, files: map[string]string{".claude.json": server(`"env":{"MYSQL_PASS":"hidden-1"}`)}},
		{kind: harness.Claude, files: map[string]string{".claude/settings.json": `{"permissions":{"allow":["Bash(curl -H '` + header + `')","Bash(kept-1)"]}}`}},
		{kind: harness.Claude, files: map[string]string{".claude/settings.json": `{"permissions":{"deny":["Bash(curl -H '` + header + `')","Bash(kept-1)"]}}`}, guard: true},
		{kind: harness.Claude, files: map[string]string{"app/.claude/settings.local.json": `{"permissions":{"allow":["Bash(curl -H '` + header + `')","Bash(kept-1)"]}}`}},
		{kind: harness.Claude, files: map[string]string{".claude/settings.json": "\uFEFF" + `{"env":{"A_TOKEN":"hidden-1"},"model":"kept-1"}`}},
		{kind: harness.Claude, files: map[string]string{"app/.claude/settings.local.json": "\uFEFF" + `{"env":{"A":"hidden-1"},"model":"kept-1"}`}},
		{kind: harness.Claude, files: map[string]string{".claude/skills/a/.env": "A=hidden-1", ".claude/skills/a/.env.example": "kept-1"}},
		{kind: harness.Claude, files: map[string]string{".claude/settings.json": guardHook("sh ~/.claude/hooks/a.sh"), ".claude/hooks/a.sh": ". ~/.claude/hooks/.env # kept-1", ".claude/hooks/.env": "A=hidden-1"}, guard: true},
		{kind: harness.Claude, files: map[string]string{"app/.claude/settings.local.json": guardHook("sh .claude/a.sh"), "app/.claude/a.sh": ". ./b.sh # kept-1", "app/.claude/b.sh": "true '" + header + "'"}, guard: true},
		{kind: harness.Codex, files: map[string]string{".codex/config.toml": `notify = ["true", "` + header + `"]` + "\nmodel = 'kept-1'"}},
		{kind: harness.Codex, files: map[string]string{".codex/rules/default.rules": `prefix_rule(pattern=["curl", "` + header + `"], decision="allow")` + "\n" + `prefix_rule(pattern=["kept-1"], decision="allow")`}},
		{kind: harness.Codex, files: map[string]string{".codex/.env": "export GITHUB_TOKEN=hidden-1\r\nOPENAI_API_KEY=kept-1\r\n"}},
		{kind: harness.Codex, files: map[string]string{".codex/.env": "APP_KEY=\"a\nhidden-1\"\nAZURE_KEY=kept-1", ".codex/config.toml": "model_providers.azure.env_key = 'AZURE_KEY'"}},
	} {
		c.files["app/README"] = ""
		user, req := userWith(t, c.files)
		req.Profile.Kind, req.Profile.Home = c.kind, user+"/."+string(c.kind)
		req.Source, req.SourceTop, req.Checkout = user+"/app", user+"/app", req.Dir
		check(t, exec.Command("sh", "-ec", `git init -q "$0"; git init -q "$1"`, req.Source, req.Dir).Run())
		for _, req.CarrySecrets = range []bool{false, true} {
			s := newMachine(t).newHome()
			req.Project = must(profile.ReadProject.Call(t.Context(), s.host, harness.ProjectQuery{Kind: c.kind, Dir: req.Source, Top: req.Source}))
			staged := tree(t, s.prepare(req, harness.StartOptions{}).Home) + tree(t, req.Dir)
			must(protocol.EndRun.Call(t.Context(), s.worker, true))
			if strings.Contains(staged, "hidden-") != req.CarrySecrets || !strings.Contains(staged, "kept-1") {
				t.Errorf("%v with consent %v: the container has the secret, or lacks the rest", c.files, req.CarrySecrets)
			}
			if gaps := s.stage(req).Gaps; !req.CarrySecrets && (len(gaps) != 1 || gaps[0].Guard != c.guard || strings.Contains(gaps[0].Text, "hidden-")) {
				t.Errorf("%v: the gaps are %+v", c.files, gaps)
			}
		}
	}
}

func TestEveryMissingPartOfAGuardIsAsked(t *testing.T) {
	systemScripts := must(filepath.Glob("/usr/share/*/*.sh"))
	systemScripts = slices.DeleteFunc(systemScripts, func(file string) bool {
		_, err := exec.LookPath(file)
		return err == nil
	})
	commands := map[string]string{"only-in-my-shell": "only-in-my-shell --strict", "rules.yaml": `true "$CLAUDE_PROJECT_DIR/rules.yaml"`}
	if len(systemScripts) > 0 {
		commands[systemScripts[0]] = "sh " + systemScripts[0]
	}
	for missing, command := range commands {
		user, req := userWith(t, map[string]string{"app/.claude/settings.local.json": guardHook(command), "app/rules.yaml": "deny: all", "bin/only-in-my-shell": "#!/bin/sh"})
		req.Source, req.SourceTop, req.Checkout, req.CallerPath = user+"/app", user+"/app", req.Dir, user+"/bin"
		check(t, exec.Command("git", "init", "-q", req.Source).Run())
		s := newMachine(t).newHome()
		req.Project = must(profile.ReadProject.Call(t.Context(), s.host, harness.ProjectQuery{Kind: harness.Claude, Dir: req.Source, Top: req.Source}))
		if gaps := s.stage(req).Gaps; len(gaps) != 1 || !gaps[0].Guard || !strings.Contains(gaps[0].Text, missing) {
			t.Errorf("%s: the gaps are %+v", command, gaps)
		}
	}
}

func TestAGuardsInstalledDependencyIsFoundHoweverItIsRun(t *testing.T) {
	const settings, script = "app/.claude/settings.json", "app/hooks/guard.sh"
	for i, c := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{settings: guardHook(`"$CLAUDE_PROJECT_DIR"/node_modules/.bin/check --strict`)}, "node_modules/.bin/check"},
		{map[string]string{".claude/settings.json": guardHook(".venv/bin/python guard.py")}, ".venv/bin/python"},
		{map[string]string{settings: guardHook("python guard.py")}, ".venv/bin/python"},
		{map[string]string{settings: guardHook("hooks/guard.sh"), script: `exec "$(dirname "$0")/../.venv/bin/python"`}, ".venv/bin/python"},
		{map[string]string{settings: guardHook("hooks/guard.sh"), script: "grep -q node_modules/ || node_modules/.bin/absent"}, ""},
		{map[string]string{settings: guardHook("node_modules/tracked")}, ""},
		{map[string]string{settings: `{"hooks":{"Stop":[{"hooks":[{"command":".venv/bin/python"}]}]}}`}, ""},
	} {
		for _, name := range []string{"node_modules/.bin/check", "node_modules/tracked", ".venv/bin/python"} {
			c.files["app/"+name] = "#!/bin/sh"
		}
		user, _ := userWith(t, c.files)
		app := user + "/app"
		check(t, exec.Command("sh", "-ec", `cd "$0"; git init -q; git add node_modules/tracked`, app).Run())
		q := harness.ProjectQuery{Kind: harness.Claude, Dir: app, Top: app, ProfileHome: user + "/.claude", Path: app + "/.venv/bin"}
		if got := must(profile.ReadProject.Call(t.Context(), newMachine(t).newHome().host, q)).GuardNeeds; strings.Join(got, " ") != c.want {
			t.Errorf("case %d needs %q, want %q", i, got, c.want)
		}
	}
}

func TestAGuardAtAnAbsolutePathNeedsNothingInALocalBareSession(t *testing.T) {
	for command, wantLocally := range map[string]int{
		"/USER/app/.venv/bin/python": 0, "~/app/hooks/guard.sh": 0, "$CLAUDE_PROJECT_DIR/.venv/bin/python": 1, "hooks/guard.sh": 1,
	} {
		user, _ := userWith(t, map[string]string{
			"app/.claude/settings.json": guardHook(command), "app/.venv/bin/python": "#!/bin/sh", "app/hooks/guard.sh": `exec "$(dirname "$0")/../.venv/bin/python"`,
		})
		app := user + "/app"
		check(t, exec.Command("git", "init", "-q", app).Run())
		for local, want := range map[bool]int{true: wantLocally, false: 1} {
			q := harness.ProjectQuery{Kind: harness.Claude, Dir: app, Top: app, KeepsPaths: local}
			if got := must(profile.ReadProject.Call(t.Context(), newMachine(t).newHome().host, q)).GuardNeeds; len(got) != want {
				t.Errorf("%s (local and bare: %v) needs %q", command, local, got)
			}
		}
	}
}
