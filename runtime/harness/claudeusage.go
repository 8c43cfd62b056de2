package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness/meter"
)

// Claude Code gives its windows, the size of its context and its cost only to a status line. Tokens and
// limits are in its transcript.
var claudeUsage = &meter.Format{
	Files:      []string{"projects/*/*.jsonl", "projects/*/*/subagents/*.jsonl", "projects/*/*/subagents/*/*/*.jsonl"},
	Main:       claudeTranscript.Glob,
	NewDecoder: meter.EachAlone(claudeUsageEntry),
	Hook:       meter.JSON(claudeStatusEntry),

	ExplainsFailures: true,
	Retrying:         lazyRegexp(`(?im)^\S .*(429|rate.?limit).* · retrying in .* · attempt \d+/\d+`),
	LimitMenu:        "Stop and wait for limit to reset",
	MenuIsUsual:      true,
}

type claudeUsageLine struct {
	Type, SessionID, Error                 string
	Timestamp                              time.Time
	IsSidechain, IsMeta, IsAPIErrorMessage bool
	PermissionMode                         string // only a prompt has one
	TotalCostUSD                           *float64
	QuotaLimits                            struct {
		ResetsAt      float64
		RateLimitType string
	}
	Message struct {
		ID    string
		Usage struct {
			Input      int64 `json:"input_tokens"`
			Output     int64 `json:"output_tokens"`
			CacheRead  int64 `json:"cache_read_input_tokens"`
			CacheWrite int64 `json:"cache_creation_input_tokens"`
		}
	}
}

func claudeUsageEntry(l claudeUsageLine) meter.Entry {
	e := meter.Entry{At: l.Timestamp}
	switch {
	case l.Type == "cost-state": // which it restores at a resume
		e.Conversation, e.TotalUSD = l.SessionID, l.TotalCostUSD
	case l.Type == "user":
		e.Prompt = l.PermissionMode != "" && !l.IsMeta
	case l.Type != "assistant":
	case !l.IsAPIErrorMessage:
		e.Reply, e.Tokens = l.Message.ID, api.Tokens(l.Message.Usage)
		if !l.IsSidechain {
			e.Context = e.Tokens.Total() - e.Tokens.Output
		}
	case l.Error == "rate_limit":
		e.Failed, e.Limit = true, &api.Limit{Period: claudePeriod(l.QuotaLimits.RateLimitType), Until: unixTime(l.QuotaLimits.ResetsAt)}
	default:
		e.Failed = true
	}
	return e
}

func claudePeriod(name string) api.Period {
	switch {
	case name == "":
		return api.ShortTerm
	case name == "five_hour":
		return api.FiveHour
	case strings.HasPrefix(name, "seven_day"): // there is one for each large model too
		return api.Weekly
	}
	return api.OtherPeriod
}

type claudeStatusLine struct {
	Session string `json:"session_id"`
	Cost    struct {
		Total *float64 `json:"total_cost_usd"`
	}
	Context struct {
		Size int64 `json:"context_window_size"`
	} `json:"context_window"`
	Limits struct {
		FiveHour claudeWindow `json:"five_hour"`
		SevenDay claudeWindow `json:"seven_day"`
	} `json:"rate_limits"`
}

type claudeWindow struct {
	Percent *float64 `json:"used_percentage"`
	Resets  float64  `json:"resets_at"`
}

func claudeStatusEntry(l claudeStatusLine) meter.Entry {
	e := meter.Entry{Conversation: l.Session, TotalUSD: l.Cost.Total, ContextSize: l.Context.Size}
	for period, w := range map[api.Period]claudeWindow{api.FiveHour: l.Limits.FiveHour, api.Weekly: l.Limits.SevenDay} {
		if w.Percent != nil {
			e.Windows = append(e.Windows, api.Window{Period: period, Percent: *w.Percent, Resets: unixTime(w.Resets)})
		}
	}
	return e
}

// addClaudeUsageSettings puts our status line before the user's, which it then runs. Claude Code merges the other
// keys of theirs, such as padding, into ours. Its own way to go on after a limit is turned off, or there would be two.
func addClaudeUsageSettings(p *Plan, ours document) {
	command := quote(p.options.Worker) + " status-line"
	for _, file := range claudeSettingsFiles(p) {
		command += " " + quote(file)
	}
	ours["statusLine"] = document{"type": "command", "command": command}
	ours["autoContinueAtUsageLimit"] = false
}

// claudeSettingsFiles returns the files that Claude Code reads its settings from, the one that wins first.
func claudeSettingsFiles(p *Plan) (files []string) {
	sources := "user,project,local"
	for i, arg := range p.Profile.Args {
		if value, ok := strings.CutPrefix(arg, "--setting-sources="); ok {
			sources = value
		} else if i > 0 && p.Profile.Args[i-1] == "--setting-sources" {
			sources = arg
		}
	}
	files = append(files, filepath.Join(p.home, claudeFlagFile))
	if strings.Contains(sources, "local") {
		for _, dir := range slices.Backward(withRepository(p.Dir)) {
			files = append(files, filepath.Join(dir, ".claude/settings.local.json"))
		}
	}
	if strings.Contains(sources, "project") {
		files = append(files, filepath.Join(p.Dir, ".claude/settings.json"))
	}
	if strings.Contains(sources, "user") {
		files = append(files, filepath.Join(p.home, "settings.json"))
	}
	return files
}

// OwnStatusLine returns the user's command for Claude Code's status line from the first of files that has one, or "".
func OwnStatusLine(files []string) string {
	for _, file := range files {
		data, _ := os.ReadFile(file)
		doc, _ := parse(file, data) // Claude Code reports a malformed one
		if command := doc.table("statusLine").text("command"); command != "" {
			return command
		}
	}
	return ""
}
