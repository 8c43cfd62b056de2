package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// claudeFlagFile, in a staged home, holds what the profile's own --settings gave.
const claudeFlagFile = "mj-args.json"

// giveClaudeSettings passes our settings by flag, so that a claude which the agent itself runs does not get them.
// Claude Code reads only the last such flag, so ours include the profile's.
func giveClaudeSettings(p *Plan) error {
	ours, err := takeClaudeSettingsFlag(p)
	if err != nil {
		return fmt.Errorf("read the --settings in the profile's args: %w", err)
	}
	events := ours.ensure("hooks")
	events.push("SessionStart", hookGroup(p.hookCommand()))
	events.push("Stop", hookGroup(p.hookCommand()))
	events.push("PermissionRequest", document{"hooks": []document{{"type": "command", "command": p.hookCommand(), "timeout": claudeHookSeconds}}})
	if p.Policy == Unconstrained {
		ours.ensure("sandbox")["enabled"] = false
	}
	addClaudeUsageSettings(p, ours)
	if memory := cmp.Or(ours.text("autoMemoryDirectory"), claudeMemory(p)); memory != "" {
		ours["autoMemoryDirectory"] = memory
	}
	if p.Local() { // above a clone, it would take the usual home for a project's directory, and read these twice
		ours.push("claudeMdExcludes", p.UserHome+"/.claude/CLAUDE.md")
		ours.push("claudeMdExcludes", p.UserHome+"/.claude/rules/**")
	}
	for _, kind := range []string{"deny", "ask"} {
		for _, rule := range claudeRulesForClone(p, kind) {
			ours.ensure("permissions").push(kind, rule)
		}
	}
	for _, server := range p.MCP {
		ours.ensure("permissions").push("allow", "mcp__"+server.Name)
	}
	p.args = append(p.args, "--settings", filepath.Join(p.home, "mj.json"))
	p.Settings["mj.json"], err = ours.encode("mj.json")
	return err
}

// takeClaudeSettingsFlag removes --settings from the profile's args, and returns the settings that it spells out or names.
func takeClaudeSettingsFlag(p *Plan) (_ document, err error) {
	var value string
	value, p.Profile.Args = cutFlag(p.Profile.Args, "--settings")
	data := []byte(value)
	if value != "" && !strings.HasPrefix(strings.TrimSpace(value), "{") {
		if name, ok := strings.CutPrefix(value, "~/"); ok {
			value = filepath.Join(p.env.Get("HOME"), name)
		} else if !filepath.IsAbs(value) {
			value = filepath.Join(p.Dir, value)
		}
		if data = p.Settings[strings.TrimPrefix(value, p.home+"/")]; data == nil {
			if data, err = os.ReadFile(value); err != nil {
				return nil, fmt.Errorf("%w: name a file in the profile's home, which is copied to every target", err)
			}
		}
	}
	p.Settings[claudeFlagFile] = data
	return parse("its JSON", p.Settings[claudeFlagFile])
}

// claudeRulesForClone repeats for the clone the rules of one kind that name the user's checkout beside it.
func claudeRulesForClone(p *Plan, kind string) (rules []string) {
	if p.Checkout == "" || p.SourceTop == "" {
		return nil
	}
	spellings := []string{"(/" + p.SourceTop + "/", "(/" + p.Checkout + "/"}
	if name, ok := relativeTo(p.env.Get("HOME"), p.SourceTop); ok {
		spellings = append(spellings, "(~/"+name+"/", "(/"+p.Checkout+"/")
	}
	for _, data := range [][]byte{p.Settings["settings.json"], p.Settings[claudeFlagFile], p.ProjectFiles[".claude/settings.local.json"].Data} {
		doc, _ := parse("settings.json", data) // Claude Code reports a malformed one
		for _, rule := range doc.table("permissions").list(kind) {
			if moved := strings.NewReplacer(spellings...).Replace(fmt.Sprint(rule)); moved != rule {
				rules = append(rules, moved)
			}
		}
	}
	return rules
}
