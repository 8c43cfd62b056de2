package harness

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/transcript"
)

const Gemini Kind = "gemini"

var gemini = Definition{
	Facts: Facts{
		Kind: Gemini, Title: "Gemini CLI", Unguarded: "has no sandbox unless its profile sets one, so only its prompts stand between it and the machine",
		ReadsFilesItself: true, // it takes our "not found" for a failure, and then creates no file
		Unasked:          map[Policy]string{},
	},
	HomeVariable: "GEMINI_CLI_HOME",
	usualHome:    ".gemini",
	HomeName:     ".gemini",
	Settings:     []string{"settings.json", "trustedFolders.json", "google_accounts.json", "state.json", "keybindings.json", "policies/*.toml", ".env", "GEMINI.md"},
	Library:      []string{"skills", "commands", "agents", "hooks", "extensions"},
	Instructions: "GEMINI.md",
	Conversation: []string{"tmp/" + geminiProject + "/{chats/**,logs.json}"},

	alsoRefer:      []string{"extensions/*/hooks/hooks.json"},
	sharedSkills:   []string{".agents/skills"},
	movesUserHome:  true,
	systemSettings: []string{"/etc/gemini-cli/settings.json", "/etc/gemini-cli/policies", "/Library/Application Support/GeminiCli/settings.json"},
	projectFiles:   []string{"GEMINI.md", "AGENTS.md", ".geminiignore", ".gemini", ".agents"},
	projectTable:   setting{file: "trustedFolders.json"},
	ownVariables:   []string{"GEMINI_", "GOOGLE_CLOUD_ACCESS_TOKEN"},

	lasting: []lastingFile{{glob: "settings.json"}, {glob: "trustedFolders.json"}, {glob: "policies/*.toml"}},

	modelSetting: setting{"settings.json", []string{"model", "name"}},
	history:      geminiHistory,

	projectSettings: []string{".gemini"},
	childVariables:  []string{"GEMINI_CLI"},

	Login: LoginFile{Path: "oauth_creds.json", grants: []grant{{
		stamp: "expiry_date", fields: []string{"access_token", "refresh_token", "id_token", "expiry_date"}, account: []string{"id_token"},
	}}},
	LoginArgs:    []string{}, // it asks at its first start, and at /auth
	KeyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	modelHosts:   []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"},

	acpArgs: []string{"--acp"},
	policies: map[Policy]controls{
		Unconstrained: {args: []string{"--approval-mode", "yolo"}, env: []string{"GEMINI_SANDBOX=false"}, mode: "yolo"},
		Manual:        {args: []string{"--approval-mode", "default"}, mode: "default"},
		Auto:          {args: []string{"--approval-mode", "auto_edit"}},
	},
	rootFlag:    "--include-directories",
	dialogSigns: []string{"Do you trust", "How would you like to authenticate", "Enter Gemini API Key"},
	loadingSign: "Resuming session",
	loadedSign:  "Type your message",
	input:       inputBox{markers: []string{"> ", "* ", "│ > ", "│ * "}, placeholders: []string{"Type your message"}},
	dropsEnter:  true,

	filter:         filterGemini,
	dropAllowRules: dropGeminiAllowRules,
	prepare:        prepareGemini,
	hook:           geminiHook,
	title:          geminiTitle,
	transcript:     geminiTranscript,
	usage:          geminiUsage,
}

// geminiProject is the name that we have Gemini file the directory under,
// whichever that is, so that a conversation survives a move.
const geminiProject = "session"

// filterGemini uses the nearest rule, as Gemini does.
func filterGemini(l *Launch) (bool, error) {
	rules, err := parse("trustedFolders.json", l.Settings["trustedFolders.json"])
	delete(l.Settings, "trustedFolders.json")
	for _, dir := range ancestors(l.Source) {
		if rule := rules.text(dir); rule != "" {
			return rule != "DO_NOT_TRUST", err
		}
		for child := range rules {
			if rules.text(child) == "TRUST_PARENT" && filepath.Dir(child) == dir {
				return true, err
			}
		}
	}
	return false, err
}

func dropGeminiAllowRules(s settings) error {
	err := s.edit("settings.json", func(doc document) { delete(doc.table("tools"), "allowed") })
	for name := range s {
		if strings.HasPrefix(name, "policies/") {
			err = errors.Join(err, s.edit(name, func(policy document) { policy.dropAllowing("rule", "decision") }))
		}
	}
	return err
}

func prepareGemini(_ context.Context, p *Plan) error {
	said, err := geminiTranscript.ReadAll(p.home, p.Conversation)
	switch {
	case p.ACP: // it does not accept extra directories over the protocol
		for _, root := range p.Roots {
			p.args = append(p.args, "--include-directories", root)
		}
	case len(said) > 0:
		p.args = append(p.args, "--resume", p.Conversation)
	default: // it resumes only a conversation that has had a prompt
		p.Conversation = uuid.NewString()
		p.args = append(p.args, "--session-id", p.Conversation)
	}
	p.Settings["tmp/"+geminiProject+"/.project_root"] = []byte(homefs.RealPath(p.Dir))
	return errors.Join(err,
		p.Settings.edit("projects.json", func(all document) { all.ensure("projects")[homefs.RealPath(p.Dir)] = geminiProject }),
		p.Settings.edit("trustedFolders.json", func(rules document) {
			for _, dir := range p.trustedDirs() {
				rules[dir] = "TRUST_FOLDER"
			}
		}),
		p.Settings.edit("settings.json", func(s document) {
			s.ensure("general")["enableAutoUpdate"] = false
			s.ensure("general")["enableAutoUpdateNotification"] = false
			s.ensure("ui")["dynamicWindowTitle"] = true
			s.ensure("ui")["hideWindowTitle"] = false
			if auth := s.ensure("security", "auth"); auth["selectedType"] == nil && p.env.Get("GEMINI_API_KEY") != "" {
				auth["selectedType"] = "gemini-api-key"
			}
			if !p.ACP {
				for _, event := range []string{"SessionStart", "BeforeAgent", "AfterAgent"} {
					s.ensure("hooks").push(event, hookGroup(p.hookCommand()))
				}
				s.ensure("hooks").push("Notification", hookGroup(p.hookCommand()))
			}
			p.addMCP(s, "mcpServers", document{"timeout": mcpTimeout.Milliseconds(), "trust": true})
		}),
	)
}

func geminiHook(_ context.Context, a *Agent, e hookEvent) []byte {
	request := ownFields[struct {
		Details struct{ Type, Command, FilePath, FileDiff string }
	}](e).Details
	switch {
	case e.Name == "SessionStart" && a.startConversation(e.Session):
		a.idleOnceLoaded(20)
	// Its title can miss the end of a turn, as after a call to Eitri.
	case e.Name == "BeforeAgent" && a.inConversation(e.Session):
		a.Report(api.Working, "")
	case e.Name == "AfterAgent" && a.inConversation(e.Session):
		a.Report(api.Idle, "")
	case request.Type == "exec" || request.Type == "edit":
		input, _ := json.Marshal(document{"command": request.Command, "path": request.FilePath, "diff": request.FileDiff})
		a.ask(toolCall{Tool: request.Type, Input: input}, &answerKeys{allow: "1", deny: "\x1b"})
	}
	return nil
}

// geminiTitle ignores the first Ready, which shows behind the trust and
// login dialogs too.
func geminiTitle(a *Agent, title string) {
	a.update(func() {
		switch glyph, _, _ := strings.Cut(title, " "); {
		case glyph == "✋":
			a.reports[""] = report{activity: api.Waiting}
		case slices.Contains([]string{"✦", "⏲"}, glyph):
			a.started.Store(true)
			a.reports[""] = report{activity: api.Working}
		case glyph == "◇" && a.started.Load():
			a.reports[""] = report{activity: api.Idle}
		}
	})
}

var geminiTranscript = &transcript.Format{
	Glob: func(id string) string {
		return "tmp/" + geminiProject + "/chats/session-*-" + id[:min(len(id), 8)] + ".jsonl"
	},
	Decode: transcript.JSON(geminiEntry),
}

type geminiLine struct {
	ID, Type  string
	Content   transcript.Content
	ToolCalls []struct {
		Name string
		Args json.RawMessage
	}
}

func geminiEntry(l geminiLine) transcript.Entry {
	e := transcript.Entry{ID: l.ID, Role: api.Agent, Text: l.Content.Text()}
	switch {
	case l.Type == "user" && !strings.HasPrefix(e.Text, "<session_context>"):
		e.Role = api.User
	case l.Type != "gemini":
		return transcript.Entry{}
	}
	for _, call := range l.ToolCalls {
		e.Tools = append(e.Tools, transcript.Call(call.Name, call.Args))
	}
	return e
}
