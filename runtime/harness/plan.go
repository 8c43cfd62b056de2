package harness

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
)

// A plan is a Launch on its way to becoming a command.
type plan struct {
	Launch
	home        string // the staged one
	worker      string
	inherited   environ.List // env before we changed it
	env         environ.List
	handingOver bool
	args        []string
}

// hookCommand is the line of shell that relays a hook to [Agent.Hook].
func (p *plan) hookCommand() string { return quote(p.worker) + " hook" }

// repoint makes the settings' mentions of the profile's home, such as a hook's
// script, mean the copy.
func (d *definition) repoint(p *plan) {
	spellings := []string{p.Profile.Home}
	if strings.HasSuffix(p.Profile.Home, "/"+d.usualHome) {
		spellings = append(spellings, "~/"+d.usualHome, "$HOME/"+d.usualHome)
	}
	for name, data := range p.Settings {
		for _, old := range spellings {
			data = bytes.ReplaceAll(data, []byte(old+"/"), []byte(p.home+"/"))
		}
		p.Settings[name] = data
	}
}

func (d *definition) command(p *plan) []string {
	switch {
	case p.ACP && len(p.Profile.ACP) > 0:
		return slices.Clone(p.Profile.ACP)
	case p.ACP && d.bridge.name != "":
		if d.bridgeVariable != "" {
			p.env.Set(d.bridgeVariable, p.Programs.Harness[0])
		}
		if p.Programs.Path != "" {
			p.env.Set("PATH", p.Programs.Path+":"+p.env.Get("PATH"))
		}
		return slices.Clone(p.Programs.Bridge)
	case p.ACP:
		return slices.Concat(p.Programs.Harness, p.args, d.acpArgs)
	case !d.staged():
		return slices.Concat(p.ownProgram(), p.Profile.Args)
	}
	argv := slices.Concat(p.Programs.Harness, p.args, p.Profile.Args, d.controls(p.Request).args)
	for _, root := range p.Roots {
		if d.rootFlag != "" {
			argv = append(argv, d.rootFlag, root)
		}
	}
	return argv
}

// mcpPatience is how long a further MCP server's tool may run, since it may be
// another agent.
const mcpPatience = time.Hour

// addMCP lists the further MCP servers under key, in the form that most
// harnesses share.
func (p *plan) addMCP(doc document, key string, extra document) {
	for _, server := range p.MCP {
		entry := document{"command": server.Command[0], "args": append([]string{}, server.Command[1:]...)}
		if len(server.Env) > 0 {
			entry["env"] = server.Env
		}
		maps.Copy(entry, extra)
		doc.ensure(key)[server.Name] = entry
	}
}

// refile moves the conversation to sessions/FOLDER/ID, for a harness that files
// it by its directory. It returns that path, or "" if there is no such conversation.
func (p *plan) refile(folder string) (string, error) {
	old := find(p.home, "sessions/*/"+p.Conversation)
	if p.Conversation == "" || old == "" {
		return "", nil
	}
	from, to := strings.TrimPrefix(old, p.home+"/"), filepath.Join("sessions", folder, p.Conversation)
	if from == to {
		return to, nil
	}
	return to, move(p.home, from, to)
}
