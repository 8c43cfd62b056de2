package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/transcript"
)

const Codex Kind = "codex"

var codex = Definition{
	Facts: Facts{
		Kind: Codex, Title: "Codex",
		OwnSandbox: true,
		Unasked:    map[Policy]string{Auto: "runs any command inside its sandbox"},
	},
	HomeVariable: "CODEX_HOME",
	usualHome:    ".codex",
	Settings:     []string{"config.toml", "*.config.toml", "hooks.json", "rules/*.rules", ".env", "AGENTS.md"},
	Library:      []string{"AGENTS.override.md", "instructions.md", "skills", "prompts", "agents", "hooks", "plugins/cache"},
	Skip:         []string{"skills/.system"},
	Instructions: "AGENTS.md",
	// Not its SQLite index, which holds absolute paths and is rebuilt from these.
	Conversation: []string{"{sessions,archived_sessions}/**", "{history,session_index}.jsonl"},

	alsoRefer:      []string{"agents/*.toml"},
	sharedSkills:   []string{".agents/skills"},
	systemSettings: []string{"/etc/codex/config.toml", "/etc/codex/requirements.toml", "/etc/codex/managed_config.toml"},
	projectFiles:   []string{"AGENTS.md", "AGENTS.override.md", ".codex", ".agents"},
	projectTable:   setting{"config.toml", []string{"projects"}},
	ownVariables:   []string{"AWS_BEARER_TOKEN_BEDROCK"},

	lasting: []lastingFile{{glob: "config.toml", except: []string{"notice", "tui model_availability_nux", "tui screen_reader_detection_done"}}, {glob: "*.config.toml"}, {glob: "rules/*.rules"}},

	modelSetting: setting{"config.toml", []string{"model"}},
	history:      codexHistory,

	projectSettings: []string{".codex"},
	childVariables:  []string{"CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"},

	Login: LoginFile{Path: "auth.json", grants: []grant{{
		stamp: "last_refresh", fields: []string{"tokens", "last_refresh"},
		account: []string{"tokens.account_id", "tokens.id_token", "tokens.access_token"},
	}}},
	LoginArgs:    []string{"login"},
	KeyVariables: []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
	modelHosts:   []string{"api.openai.com", "chatgpt.com", "auth.openai.com"},

	Bridge:         Program{Name: "codex-acp", Pin: "codex-acp"},
	BridgeVariable: "CODEX_PATH",
	policies: map[Policy]controls{
		Unconstrained: {args: []string{"--dangerously-bypass-approvals-and-sandbox"}, env: []string{"INITIAL_AGENT_MODE=agent-full-access"}, mode: "agent-full-access"},
		Manual:        {args: []string{"-a", "on-request", "-s", "read-only"}, env: []string{"INITIAL_AGENT_MODE=read-only"}, mode: "read-only"},
		Auto:          {args: []string{"-a", "on-request", "-s", "workspace-write"}},
	},
	rootFlag:     "--add-dir",
	dialogSigns:  []string{"Enterprise"}, // of its login, which is drawn word by word
	promptCursor: true,
	menuSign:     "Plan mode",
	dialogStyle:  dialogStyle{highlight: "›", ownWords: "None of the above", openText: "\t"},
	input:        inputBox{markers: []string{"› "}},

	filter:         filterCodex,
	dropAllowRules: dropCodexAllowRules,
	prepare:        prepareCodex,
	title:          func(a *Agent, _ string) { a.pastStartUp() },
	hook:           codexHook,
	describeDialog: describeCodexPlan,
	transcript:     codexTranscript,
	usage:          codexUsage,
}

func filterCodex(l *Launch) (trusted bool, err error) {
	err = l.Settings.edit("config.toml", func(config document) {
		var level string
		for _, dir := range l.sources() {
			level = cmp.Or(level, config.table("projects", dir).text("trust_level"))
		}
		trusted = level == "trusted"
		delete(config, "projects")
	})
	return trusted, err
}

// codexStrictRule is Starlark, as its rules are, and passes on all but those that allow.
const codexStrictRule = `def strict_rule(pattern, decision = "allow", **rest):
    if decision != "allow":
        prefix_rule(pattern = pattern, decision = decision, **rest)
`

func dropCodexAllowRules(s settings) error {
	for name, rules := range s {
		if strings.HasSuffix(name, ".rules") {
			s[name] = []byte(codexStrictRule + strings.ReplaceAll(string(rules), "prefix_rule", "strict_rule"))
		}
	}
	return nil
}

func prepareCodex(_ context.Context, p *Plan) error {
	// An inherited key would bill the API instead of the subscription.
	if auth, _ := parse("auth.json", p.Login.File); auth.table("tokens") != nil {
		p.env.Unset("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
		p.env.Add(p.Profile.Env...)
	}
	if p.Conversation != "" && !p.ACP {
		p.args = append(p.args, "resume", p.Conversation)
	}
	p.args = append(p.args, "-C", p.Dir)
	if p.Target.Container() { // where the user's hooks have new paths, and so new hashes
		p.args = append(p.args, "--dangerously-bypass-hook-trust")
	}
	return p.Settings.edit("config.toml", func(config document) {
		if p.Policy == Guardian && !p.ACP && codexRanUnconstrained(p) {
			p.args = append(p.args, codexOwnApprovals(p, config)...)
		}
		config["check_for_update_on_startup"] = false
		config["cli_auth_credentials_store"] = "file"
		config.ensure("features")["daemon_auto_start"] = false // it would copy 400 MB and outlive the session
		for _, dir := range p.trustedDirs() {
			config.ensure("projects", dir)["trust_level"] = "trusted"
		}
		p.addMCP(config, "mcp_servers", document{
			"tool_timeout_sec": mcpTimeout.Seconds(), "default_tools_approval_mode": "approve", "required": true, "supports_parallel_tool_calls": true,
		})

		trust := config.ensure("hooks", "state")
		carryCodexHookTrust(p, trust)
		giveCodexHooks(p, trust)
	})
}

func codexRanUnconstrained(p *Plan) bool {
	rollout, _ := os.ReadFile(homefs.Find(p.home, codexTranscript.Glob(p.Conversation))) // without one, it resumes nothing
	return bytes.Contains(rollout, []byte(`"danger-full-access"`))
}

// codexOwnApprovals returns the profile's approval settings as flags, since only flags override the settings
// that a conversation last ran with. A setting that has no flag becomes the strictest flag.
func codexOwnApprovals(p *Plan, config document) (args []string) {
	given := func(flags ...string) bool {
		return slices.ContainsFunc(p.Profile.Args, func(arg string) bool {
			name, _, _ := strings.Cut(arg, "=")
			return slices.Contains(flags, name) || name == "--yolo" || name == "--dangerously-bypass-approvals-and-sandbox"
		})
	}
	approvals, sandbox := "on-request", "read-only"
	if config.text("approval_policy") == "never" {
		approvals = "never"
	}
	if p.Trusted && config["default_permissions"] == nil && !given("-p", "--profile") {
		sandbox = "workspace-write"
	}
	if !given("-a", "--ask-for-approval") {
		args = append(args, "-a", approvals)
	}
	if !given("-s", "--sandbox") {
		args = append(args, "-s", cmp.Or(config.text("sandbox_mode"), sandbox))
	}
	return args
}

func codexHook(_ context.Context, a *Agent, e hookEvent) []byte {
	switch {
	case e.Name == "SessionStart":
		a.SetConversation(e.Session)
	// It shows no dialog until the hook returns, so the answer has to be typed.
	case e.Name == "PermissionRequest" && (e.Tool == "Bash" || e.Tool == "apply_patch"):
		a.ask(e.toolCall, &answerKeys{allow: "y", deny: "n"})
	case e.Name == "PermissionRequest":
		a.ask(e.toolCall, nil)
	}
	return nil
}

// describeCodexPlan gives the whole plan, of which the screen has only the end.
func describeCodexPlan(a *Agent, p *api.Approval) {
	if a.dialog.screen.title != "Implement this plan?" {
		return
	}
	said, _ := codexTranscript.ReadAll(a.Home, a.conversation) // without it, the screen's text is shown
	if n := len(said); n > 0 && said[n-1].Role == api.Agent {
		if _, plan, ok := strings.Cut(said[n-1].Text, "<proposed_plan>"); ok {
			plan, _, _ = strings.Cut(plan, "</proposed_plan>")
			*p = a.def.planApproval(plan)
		}
	}
}

var codexTranscript = &transcript.Format{
	Glob:   func(id string) string { return "sessions/*/*/*/rollout-*-" + id + ".jsonl" },
	Decode: transcript.JSON(codexEntry),
}

type codexLine struct {
	Type    string
	Payload struct {
		Type, Role, Name, Input string
		Content                 transcript.Content
		Arguments               json.RawMessage
	}
}

func codexEntry(l codexLine) transcript.Entry {
	switch item := l.Payload; {
	case l.Type != "response_item":
	case item.Role == "assistant":
		return transcript.Entry{Role: api.Agent, Text: item.Content.Text()}
	case item.Role == "user":
		return transcript.Entry{Role: api.User, Text: slices.DeleteFunc(item.Content, isCodexContext).Text()}
	case item.Type == "function_call":
		return transcript.Entry{Role: api.Agent, Tools: []api.ToolCall{transcript.Call(item.Name, item.Arguments)}}
	case item.Type == "custom_tool_call":
		return transcript.Entry{Role: api.Agent, Tools: codexScriptCalls(item.Name, item.Input)}
	}
	return transcript.Entry{}
}

// isCodexContext reports whether Codex added a part to a message from the user.
func isCodexContext(part transcript.Part) bool {
	text := strings.TrimSpace(part.Text)
	return strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") || strings.HasPrefix(text, "# AGENTS.md")
}

var codexCommandOrFile = lazyRegexp(`\bcmd"?:\s*("(?:[^"\\]|\\.)*")|\*\*\* (?:Add|Update|Delete) File: ([^\\\n]+)`)

// codexScriptCalls finds the commands and the patched files in a patch, or in the JavaScript with which Codex calls its tools.
func codexScriptCalls(tool, script string) (calls []api.ToolCall) {
	for _, found := range codexCommandOrFile().FindAllStringSubmatch(script, -1) {
		if command, file := found[1], found[2]; command != "" {
			calls = append(calls, transcript.Call("exec_command", json.RawMessage(command)))
		} else {
			calls = append(calls, api.ToolCall{Name: "apply_patch", Summary: file})
		}
	}
	if calls == nil {
		return []api.ToolCall{{Name: tool, Summary: script}}
	}
	return calls
}
