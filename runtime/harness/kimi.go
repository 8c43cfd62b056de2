package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/transcript"
)

const Kimi Kind = "kimi"

var kimi = Definition{
	Facts: Facts{
		Kind: Kimi, Title: "Kimi Code", Unguarded: "has no sandbox and edits the workspace without asking",
		Unasked: map[Policy]string{Manual: "edits the workspace"},
	},
	HomeVariable: "KIMI_CODE_HOME",
	usualHome:    ".kimi-code",
	Settings:     []string{"config.toml", "tui.toml", "mcp.json", "device_id", "region", "AGENTS.md"},
	Library:      []string{"SYSTEM.md", "skills", "agents", "hooks", "plugins"},
	Instructions: "AGENTS.md",
	Conversation: []string{"sessions/wd_*/*/{state.json,agents/**}"},

	sharedSkills: []string{".agents/skills"},
	projectFiles: []string{"AGENTS.md", ".mcp.json", ".kimi-code", ".agents"},

	lasting: []lastingFile{{glob: "config.toml"}, {glob: "tui.toml"}, {glob: "mcp.json"}},

	modelSetting: setting{"config.toml", []string{"default_model"}},
	history:      kimiHistory,

	projectSettings: []string{".kimi-code"},

	Login: LoginFile{Path: "credentials/kimi-code.json", Choose: kimiLogin, grants: []grant{{
		stamp: "expires_at", fields: []string{"access_token", "refresh_token", "expires_at", "expires_in"}, account: []string{"access_token"},
	}}},
	LoginArgs:  []string{"login"},
	modelHosts: []string{"api.kimi.com", "auth.kimi.com", "api.kimi.ai", "auth.kimi.ai", "api.moonshot.ai"},

	acpArgs: []string{"acp"},
	policies: map[Policy]controls{
		Unconstrained: {args: []string{"--auto"}, mode: "auto"}, // its --yolo still asks
		Manual:        {mode: "default"},
	},
	rootFlag:    "--add-dir",
	savesOnTerm: true,
	input:       inputBox{markers: []string{"│ > "}},
	promptSigns: []string{"Welcome to Kimi", "context: "},

	filter: func(l *Launch) (bool, error) {
		trusts := func(dir string) bool {
			return homefs.Exists(filepath.Join(l.Profile.Home, "workspace-trust", kimiKey(dir)))
		}
		return slices.ContainsFunc(l.sources(), trusts), nil
	},
	dropAllowRules: func(s settings) error {
		return s.edit("config.toml", func(config document) { config.table("permission").dropAllowing("rules", "decision") })
	},
	prepare:    prepareKimi,
	hook:       kimiHook,
	transcript: kimiTranscript,
	usage:      kimiUsage,
}

var kimiLoginKey = lazyRegexp(`^oauth/([\w-]+)$`)

// kimiLogin returns the file that the settings name. Each region but the first has its own.
func kimiLogin(home string) string {
	key := readDocument(filepath.Join(home, "config.toml")).table("providers", "managed:kimi-code", "oauth").text("key")
	if name := kimiLoginKey().FindStringSubmatch(key); name != nil {
		return "credentials/" + name[1] + ".json"
	}
	return ""
}

var notInKimiSlug = lazyRegexp(`[^a-z0-9._-]+`)

// kimiKey is the name under which Kimi stores a directory's data.
func kimiKey(dir string) string {
	slug := strings.Trim(notInKimiSlug().ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	slug = strings.Trim(slug[:min(len(slug), 40)], "-")
	return fmt.Sprintf("wd_%s_%.6x", cmp.Or(slug, "workspace"), sha256.Sum256([]byte(dir)))
}

func prepareKimi(_ context.Context, p *Plan) (err error) {
	p.env.Set("KIMI_CODE_NO_AUTO_UPDATE", "1")
	p.env.Set("PI_PROGRAM_STATUS", "1") // under tmux it would neither ask nor report
	for _, dir := range p.trustedRepositories() {
		if p.Settings["workspace-trust/"+kimiKey(dir)], err = json.Marshal(document{"root": dir, "trustedAt": time.Now().UnixMilli()}); err != nil {
			return err
		}
	}
	if err := relocateKimi(p); err != nil || p.ACP {
		return err
	}
	if p.Conversation != "" {
		p.args = append(p.args, "--session", p.Conversation)
	}
	if err := p.Settings.edit("mcp.json", func(doc document) {
		doc.ensure("mcpServers")
		p.addMCP(doc, "mcpServers", document{"toolTimeoutMs": mcpTimeout.Milliseconds()})
	}); err != nil {
		return err
	}
	return p.Settings.edit("config.toml", func(config document) {
		if p.Policy == Manual || p.Policy == Auto {
			config["default_permission_mode"] = "manual"
		}
		for _, event := range []string{"SessionStart", "PermissionRequest"} {
			config.push("hooks", document{"event": event, "command": p.hookCommand()})
		}
	})
}

// relocateKimi rewrites a session's record of where it and its files are. Kimi
// refuses one that was made in another directory.
func relocateKimi(p *Plan) error {
	dir, err := p.moveConversation(kimiKey(homefs.RealPath(p.Dir)))
	if dir == "" || err != nil {
		return err
	}
	// Its log replays the permission mode, which may have been a container's.
	logs, _ := fs.Glob(os.DirFS(p.home), dir+"/agents/*/wire.jsonl")
	for _, name := range logs {
		log, err := homefs.Read(p.home, name)
		if err != nil {
			return fmt.Errorf("read the conversation's log: %w", err)
		}
		setsMode := func(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"type":"permission.set_mode"`)) }
		p.Settings[name] = bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(log)), setsMode), nil)
	}
	name := filepath.Join(dir, "state.json")
	if p.Settings[name], err = homefs.Read(p.home, name); err != nil {
		return fmt.Errorf("read the conversation's state: %w", err)
	}
	return p.Settings.edit(name, func(state document) {
		state["cwd"] = homefs.RealPath(p.Dir)
		for agent := range state.table("agents") {
			state.ensure("agents", agent)["homedir"] = filepath.Join(p.home, dir, "agents", agent)
		}
	})
}

func kimiHook(_ context.Context, a *Agent, e hookEvent) []byte {
	switch {
	case e.Name == "SessionStart":
		a.startConversation(e.Session)
	case e.Name == "PermissionRequest" && slices.Contains([]string{"Bash", "Write", "Edit"}, e.Tool):
		a.ask(e.toolCall, &answerKeys{allow: "1", deny: "3"})
	case e.Name == "PermissionRequest":
		a.ask(e.toolCall, nil)
	}
	return nil
}

var kimiTranscript = &transcript.Format{
	Glob:   func(id string) string { return "sessions/*/" + id + "/agents/main/wire.jsonl" },
	Decode: transcript.JSON(kimiEntry),
}

type kimiLine struct {
	Type  string
	Input transcript.Content
	Event struct {
		Type, Name string
		Args       json.RawMessage
		Part       struct{ Text string }
	}
}

func kimiEntry(l kimiLine) transcript.Entry {
	switch {
	case l.Type == "turn.prompt":
		return transcript.Entry{Role: api.User, Text: l.Input.Text()}
	case l.Event.Type == "tool.call":
		return transcript.Entry{Role: api.Agent, Tools: []api.ToolCall{transcript.Call(l.Event.Name, l.Event.Args)}}
	}
	return transcript.Entry{Role: api.Agent, Text: l.Event.Part.Text}
}
