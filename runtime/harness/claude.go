package harness

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
	"github.com/google/uuid"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/transcript"
)

const Claude Kind = "claude"

var claude = Definition{
	Facts: Facts{
		Kind: Claude, Title: "Claude Code",
		Unasked: map[Policy]string{Auto: "runs file commands such as touch and rm inside the roots"},
	},
	HomeVariable: "CLAUDE_CONFIG_DIR",
	usualHome:    ".claude",
	Settings: []string{
		".claude.json", "settings.json", "keybindings.json", "CLAUDE.md", "remote-settings.json", "remote-settings-consent.json",
		"plugins/installed_plugins.json", "plugins/known_marketplaces.json",
	},
	Library:      []string{"skills", "commands", "agents", "hooks", "rules", "output-styles", "scripts", "plugins", "statusline.sh", "statusline-command.sh"},
	Skip:         []string{"skills/synced", "skills/.trash", "plugins/data"},
	Instructions: "CLAUDE.md",
	Conversation: []string{"{projects,file-history,todos,tasks,plans}/**", "history.jsonl"},

	alsoRefer:         []string{"rules/**/*.md", "plugins/cache/*/*/*/hooks/hooks.json"},
	systemSettings:    []string{"/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d", "/Library/Application Support/ClaudeCode/managed-settings.json"},
	projectFiles:      []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".mcp.json", ".claude"},
	instructionsAbove: []string{"CLAUDE.local.md", ".claude/CLAUDE.md", "CLAUDE.md"},
	projectTable:      setting{".claude.json", []string{"projects"}},
	ownVariables:      []string{"ANTHROPIC_", "CLAUDE_CODE_", "AWS_BEARER_TOKEN_BEDROCK"},
	locate: func(home, name string) string {
		if name == ".claude.json" {
			return claudeState(home)
		}
		return filepath.Join(home, name)
	},

	lasting: []lastingFile{
		{glob: "settings.json", except: []string{"feedbackSurveyState"}},
		{glob: ".claude.json", only: []string{
			"mcpServers", "theme", "editorMode", "verbose", "autoCompactEnabled", "customApiKeyResponses",
			"projects * mcpServers", "projects * allowedTools", "projects * enabledMcpjsonServers", "projects * disabledMcpjsonServers",
			"projects * disabledMcpServers", "projects * hasTrustDialogAccepted", "projects * hasClaudeMdExternalIncludesApproved",
		}},
	},
	LocalSettings: ".claude/settings.local.json",

	modelSetting: setting{"settings.json", []string{"model"}},
	history:      claudeHistory,

	projectSettings: []string{".claude/settings.json", ".claude/settings.local.json", ".mcp.json"},
	childVariables:  []string{"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SSE_PORT"},

	Login: LoginFile{
		Path: ".credentials.json",
		grants: []grant{
			{at: "claudeAiOauth", stamp: "expiresAt", fields: []string{"accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt", "scopes"}},
			{at: "mcpOAuth.*", stamp: "expiresAt", fields: []string{"accessToken", "refreshToken", "expiresAt"}, account: []string{"serverUrl", "clientId"}},
		},
		Account:       claudeAccount,
		Keychain:      claudeKeychainItem("Claude Code-credentials"),
		KeyItem:       claudeKeychainItem("Claude Code"),
		TokenVariable: "CLAUDE_CODE_OAUTH_TOKEN",
	},
	LoginArgs:    []string{"auth", "login"},
	TokenArgs:    []string{"setup-token"},
	KeyVariables: []string{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"},
	modelHosts:   []string{"api.anthropic.com", "platform.claude.com"},

	Bridge:         Program{Name: "claude-agent-acp", Pin: "claude-acp"},
	BridgeVariable: "CLAUDE_CODE_EXECUTABLE",
	policies: map[Policy]controls{
		// Without IS_SANDBOX it refuses this mode to root.
		Unconstrained: {args: []string{"--permission-mode", "bypassPermissions"}, env: []string{"IS_SANDBOX=1"}, mode: "bypassPermissions"},
		Manual:        {args: []string{"--permission-mode", "default"}, mode: "default"},
		Auto:          {args: []string{"--permission-mode", "acceptEdits"}},
	},
	rootFlag:    "--add-dir",
	savesLate:   true,
	dialogSigns: []string{"enter to confirm", "Enter to confirm", "esc to reject all"}, // such as the one about a project's MCP servers
	input:       inputBox{markers: []string{"❯\u00a0"}, placeholders: []string{`Try "`, "Press up to edit"}},
	dialogStyle: dialogStyle{highlight: "❯", ruled: true, ownWords: "Type something"},

	loginEnv: func(env *environ.List, home string, _ bool) {
		if claudeStorage(home) == "" {
			env.Unset("CLAUDE_CONFIG_DIR")
		}
	},
	filter:           filterClaude,
	dropAllowRules:   dropClaudeAllowRules,
	dropUnusedLogins: dropUnusedClaudeLogins,
	prepare:          prepareClaude,
	follow:           followClaude,
	hook:             claudeHook,
	transcript:       claudeTranscript,
	usage:            claudeUsage,
}

// claudeState returns the path of .claude.json, which lies beside the usual home
// unless CLAUDE_CONFIG_DIR names that.
func claudeState(home string) string {
	inside, beside := filepath.Join(home, ".claude.json"), home+".json"
	a, noInside := os.Stat(inside)
	b, noBeside := os.Stat(beside)
	if home == filepath.Join(os.Getenv("HOME"), ".claude") && (noInside != nil || noBeside == nil && b.ModTime().After(a.ModTime())) {
		return beside
	}
	return inside
}

func claudeAccount(home string) string {
	var state struct {
		OauthAccount struct{ AccountUUID, OrganizationUUID string }
	}
	data, _ := os.ReadFile(claudeState(home))
	_ = json.Unmarshal(data, &state) // an account that can't be read matches none that can
	return state.OauthAccount.AccountUUID + "/" + state.OauthAccount.OrganizationUUID
}

// claudeStorage is the CLAUDE_SECURESTORAGE_CONFIG_DIR that leads to a home's login.
func claudeStorage(home string) string {
	if claudeState(home) == home+".json" {
		return ""
	}
	return home
}

// claudeKeychainItem returns the function that names a home's item of one kind.
func claudeKeychainItem(service string) func(home string) string {
	return func(home string) string {
		if claudeStorage(home) == "" {
			return service
		}
		return fmt.Sprintf("%s-%.4x", service, sha256.Sum256([]byte(home)))
	}
}

// filterClaude gives the new directory the source's own entry, with its MCP
// servers and allowed tools.
func filterClaude(l *Launch) (trusted bool, err error) {
	if HasKeychain && l.Local() {
		l.Profile.Env = slices.Concat(l.Profile.Env, []string{"CLAUDE_SECURESTORAGE_CONFIG_DIR=" + claudeStorage(l.Profile.Home)})
	}
	err = l.Settings.edit(".claude.json", func(state document) {
		all := state.table("projects")
		delete(state, "projects")
		delete(state, "githubRepoPaths")
		trusts := func(dir string) bool { return all.table(dir)["hasTrustDialogAccepted"] == true }
		trusted = slices.ContainsFunc(ancestors(l.Source), trusts)
		sources := l.sources()
		if i := slices.IndexFunc(sources, func(dir string) bool { return all.table(dir) != nil }); i >= 0 {
			state.ensure("projects")[homefs.RealPath(l.Dir)] = all[sources[i]]
		}
		if top := all[l.SourceTop]; top != nil && l.Checkout != "" && l.SourceTop != l.Source { // under which it files servers
			state.ensure("projects")[homefs.RealPath(l.Checkout)] = top
		}
		for _, root := range l.Roots {
			if l.Local() && slices.ContainsFunc(ancestors(root), trusts) {
				state.ensure("projects", homefs.RealPath(root))["hasTrustDialogAccepted"] = true
			}
		}
	})
	return trusted, err
}

func dropClaudeAllowRules(s settings) error {
	return errors.Join(
		s.edit("settings.json", func(doc document) { delete(doc.table("permissions"), "allow") }),
		s.edit(".claude.json", func(state document) {
			for dir := range state.table("projects") {
				delete(state.table("projects", dir), "allowedTools")
			}
		}),
	)
}

func prepareClaude(_ context.Context, p *Plan) error {
	p.env.Set("DISABLE_AUTOUPDATER", "1")
	p.env.Set("DISABLE_INSTALLATION_CHECKS", "1")
	err := p.Settings.edit(".claude.json", func(state document) {
		// Without these, every copy of the home would repeat the first-run questions.
		state["hasCompletedOnboarding"], state["hasSeenAutoDefaultNudge"] = true, true
		for _, dir := range p.trustedDirs() {
			state.ensure("projects", dir)["hasTrustDialogAccepted"] = true
		}
		if p.Login.Key != "" { // where it keeps that key if there is no Keychain
			state["primaryApiKey"] = p.Login.Key
		}
		// A key in the profile was put there on purpose; an inherited one is asked about.
		if key := environ.List(p.Profile.Env).Get("ANTHROPIC_API_KEY"); key != "" {
			state.ensure("customApiKeyResponses").push("approved", key[max(0, len(key)-20):])
		}
	})
	if err == nil && p.Policy == Unconstrained {
		err = p.Settings.edit("settings.json", func(s document) {
			s["skipDangerousModePermissionPrompt"] = true
			s.ensure("sandbox")["enabled"] = false
		})
	}
	if err != nil || p.ACP {
		return err
	}
	if err := giveClaudeSettings(p); err != nil {
		return err
	}
	if p.Conversation == "" {
		p.Conversation = uuid.NewString()
	}
	// A conversation has no file until its first prompt, and only one with a file resumes.
	if claudeFile(p.home, p.Conversation) == "" {
		p.args = append(p.args, "--session-id", p.Conversation)
	} else {
		p.args = append(p.args, "--resume", p.Conversation)
	}
	return p.Settings.edit(".claude.json", func(state document) {
		p.addMCP(state, "mcpServers", document{"timeout": mcpTimeout.Milliseconds(), "alwaysLoad": true})
	})
}

var notInClaudeKey = lazyRegexp(`[^a-zA-Z0-9]`)

// claudeMemory returns the notes that Claude keeps on the source project, if it
// has any and the agent can reach them.
func claudeMemory(p *Plan) string {
	if sources := withRepository(p.Source); p.Local() && len(sources) > 0 {
		key := claudeFolder(sources[len(sources)-1])
		if dir := filepath.Join(p.Profile.Home, "projects", key, "memory"); homefs.Exists(dir) {
			return dir
		}
	}
	return ""
}

func claudeFile(home, id string) string { return homefs.Find(home, claudeTranscript.Glob(id)) }

func claudeHook(ctx context.Context, a *Agent, e hookEvent) []byte {
	switch e.Name {
	case "SessionStart":
		a.SetConversation(e.Session)
		a.pastStartUp()
	case "Stop":
		a.expectTurn()
	case "PermissionRequest":
		return claudeAsk(ctx, a, e)
	}
	return nil
}

// followClaude detects open menus, such as /model's. Only the process's record in sessions/ shows them.
func followClaude(a *Agent) error {
	dir := filepath.Join(a.Home, "sessions")
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return fmt.Errorf("watch Claude Code's menus: %w", err)
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch Claude Code's menus: %w", err)
	}
	a.closers = append(a.closers, watcher)
	go func() {
		for range watcher.Errors { // the next write makes up for a dropped one
		}
	}()
	go func() {
		for event := range watcher.Events {
			var process struct{ Entrypoint, WaitingFor string }
			data, _ := os.ReadFile(event.Name)
			if json.Unmarshal(data, &process) == nil && process.Entrypoint == "cli" {
				a.update(func() { a.menu = process.WaitingFor == "dialog open" })
			}
		}
	}()
	return watcher.Add(dir)
}

var claudeTranscript = &transcript.Format{
	Glob:   func(id string) string { return "projects/*/" + id + ".jsonl" },
	Decode: transcript.JSON(claudeEntry),
}

type claudeLine struct {
	Type                string
	IsMeta, IsSidechain bool
	Message             struct{ Content transcript.Content }
	Attachment          struct {
		Type, CommandMode string
		Prompt            transcript.Content
	}
}

var (
	claudeSlashCommand = lazyRegexp(`(?s)^<command-(?:name|message)>.*?(/[^<>]*)</command-name>(?:.*<command-args>(.*)</command-args>)?`)
	claudeOwnText      = lazyRegexp(`^<(local-command-|task-notification>|system-reminder>)`)
)

func claudeEntry(l claudeLine) (e transcript.Entry) {
	text := l.Message.Content.Text()
	switch {
	case l.IsMeta, l.IsSidechain:
	case l.Type == "assistant":
		e.Role, e.Text = api.Agent, text
		for _, part := range l.Message.Content {
			if part.Type == "tool_use" {
				e.Tools = append(e.Tools, transcript.Call(part.Name, part.Input))
			}
		}
	case l.Type == "user" && !claudeOwnText().MatchString(text):
		e.Role, e.Text = api.User, text
		if command := claudeSlashCommand().FindStringSubmatch(text); command != nil {
			e.Text = strings.TrimSpace(command[1] + " " + command[2])
		}
	case l.Attachment.Type == "queued_command" && l.Attachment.CommandMode == "prompt": // typed during a turn
		e.Role, e.Text = api.User, l.Attachment.Prompt.Text()
	}
	return e
}
