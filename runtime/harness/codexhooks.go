package harness

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
)

// Codex trusts a hook by a hash of it, which it stores under "FILE:EVENT:GROUP:HOOK".

// codexHookHash returns the hash of one hook of a group.
func codexHookHash(event, matcher string, hook document) string {
	identity, full := document{"event_name": event}, document{"async": false, "timeout": 600}
	maps.Copy(full, hook)
	if identity["hooks"] = []document{full}; matcher != "" {
		identity["matcher"] = matcher
	}
	data, _ := identity.encode("hook.json") // it holds only what was parsed
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(data)))
}

var wordStart = lazyRegexp(`\B[A-Z]`)

// codexEventKey returns an event's name as it is written in hashes and keys.
func codexEventKey(name string) string {
	return strings.ToLower(wordStart().ReplaceAllString(name, "_$0"))
}

// codexHookHashes returns the hash of each hook in a file, by ":EVENT:GROUP:HOOK".
func codexHookHashes(name string, data []byte) map[string]string {
	hashes := map[string]string{}
	doc, _ := parse(name, data) // Codex reports a malformed one
	for name := range doc.table("hooks") {
		event := codexEventKey(name)
		for i, item := range doc.table("hooks").list(name) {
			group, _ := item.(map[string]any)
			for j, item := range document(group).list("hooks") {
				hook, _ := item.(map[string]any)
				hashes[fmt.Sprintf(":%s:%d:%d", event, i, j)] = codexHookHash(event, document(group).text("matcher"), hook)
			}
		}
	}
	return hashes
}

// carryCodexHookTrust trusts the copy of each hook that the user trusts, though its paths have changed.
func carryCodexHookTrust(p *Plan, trust document) {
	config, _ := parse("config.toml", p.unedited.Settings["config.toml"]) // the caller has parsed it
	for key := range config.table("hooks", "state") {
		state := maps.Clone(config.table("hooks", "state", key))
		file, place, _ := strings.Cut(key, ":")
		var before, after []byte
		if name, ok := relativeTo(p.RealHome, file); ok {
			file, before, after = p.home+"/"+name, p.unedited.Settings[name], p.Settings[name]
		} else if name, ok := relativeTo(p.SourceTop, file); ok && p.Checkout != "" {
			file, before, after = homefs.RealPath(p.Checkout)+"/"+name, p.unedited.ProjectFiles[name].Data, p.ProjectFiles[name].Data
		}
		if hash := state.text("trusted_hash"); hash != "" && hash == codexHookHashes(file, before)[":"+place] {
			state["trusted_hash"] = codexHookHashes(file, after)[":"+place]
		}
		trust[file+":"+place] = map[string]any(state)
	}
}

// giveCodexHooks passes our hooks by flag, so that a codex which the agent itself runs does not get them.
// Codex reads only the last flag for an event, so ours come last and include the profile's.
func giveCodexHooks(p *Plan, trust document) {
	events := codexHooksInArgs(p.Profile.Args)
	for _, name := range []string{"SessionStart", "PermissionRequest"} {
		event, ours := codexEventKey(name), document{"type": "command", "command": p.hookCommand()}
		trust.ensure(fmt.Sprintf("/<session-flags>/config.toml:%s:%d:0", event, len(events.list(name))))["trusted_hash"] = codexHookHash(event, "", ours)
		events.push(name, document{"hooks": []document{ours}})
		p.Profile.Args = slices.Concat(p.Profile.Args, []string{"-c", "hooks." + name + "=" + inlineTOML(events.list(name))})
	}
}

// codexHooksInArgs returns the groups of hooks that args set, by event.
func codexHooksInArgs(args []string) document {
	events := document{}
	overrides, _ := cutFlags(args, "-c", "--config")
	for _, override := range overrides {
		if key, _, _ := strings.Cut(override, "="); strings.TrimSpace(key) == "hooks" {
			clear(events)
		}
		doc, _ := parse("override.toml", []byte(override)) // Codex takes what is no TOML as a string, which is no hook
		maps.Copy(events, doc.table("hooks"))
	}
	return events
}

// inlineTOML returns a list of tables as one value. The encoder writes that form only inside another list.
func inlineTOML(list []any) string {
	text, _ := toml.Marshal(document{"v": [][]any{list}}) // it holds only what was parsed
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "v = ["), "]\n")
}
