package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
)

// A Plan is a Launch with its settings edited and its arguments and environment chosen.
type Plan struct {
	Launch
	unedited    Launch
	home        string // the staged one
	def         *Definition
	options     StartOptions
	inherited   environ.List // env before we changed it
	env         environ.List
	handingOver bool
	args        []string
}

// StartOptions are what a worker gives an agent. Neither function may block or call the Agent, and either may
// be nil for an ACP server.
type StartOptions struct {
	Worker string   // the path of mj-worker
	Env    []string // to inherit

	Type    func(keys []byte) error // into the agent's terminal, in order with other input
	Screen  func() string           // the text on that terminal
	Changed func(Status)
}

// stagedVariable repeats the home variable's value in an agent, so that a daemon
// started from there doesn't take the copy for the user's own.
const stagedVariable = "MJ_STAGED_HOME"

const containerNote = "You are working in a disposable container. The workspace is kept when the session stops; anything installed or written elsewhere is not.\n\n"

// NewPlan edits the settings and works out the arguments for an agent whose home is the directory home.
// previousHome is that of l.Previous, if l takes over its conversation.
func NewPlan(ctx context.Context, l Launch, home, previousHome string, options StartOptions) (*Plan, error) {
	d, err := Lookup(l.Profile.Kind)
	if err != nil {
		return nil, err
	}
	p := &Plan{Launch: l, unedited: l, def: d, home: home, options: options, env: profileEnv(options.Env, l.Profile)}
	p.inherited = slices.Clone(p.env)
	if previousHome != "" {
		if err := p.handOver(previousHome); err != nil {
			return nil, err
		}
	}
	if !d.Staged() {
		return p, nil
	}
	p.Settings = maps.Collect(maps.All(p.Settings))
	if err := errors.Join(l.checkGuardNeeds(), p.rewritePaths(), p.chooseModel()); err != nil {
		return nil, err
	}
	if p.Target.Container() {
		p.Instructions = containerNote + p.Instructions
	}
	if p.Instructions != "" {
		p.Settings[d.Instructions] = slices.Concat(p.Settings[d.Instructions], []byte("\n\n"+p.Instructions))
	}
	if p.ChildrenSkill {
		p.Settings[ChildrenSkillFile] = childrenSkill
	}
	p.env.Set(d.HomeVariable, d.homeValue(home))
	p.env.Set(stagedVariable, d.homeValue(home))
	p.env.Add(p.controls().env...)
	if d.prepare != nil {
		if err := d.prepare(ctx, p); err != nil {
			return nil, fmt.Errorf("prepare %s: %w", d.Title, err)
		}
	}
	return p, nil
}

// profileEnv returns inherited with the profile's variables, and without those of an agent that called us.
func profileEnv(inherited []string, p Profile) environ.List {
	env := environ.List(slices.Clone(inherited))
	env.Unset(collect(func(d *Definition) []string { return d.childVariables })...)
	env.Add(p.Env...)
	return env
}

// hookCommand is the line of shell that relays a hook to [Agent.Hook].
func (p *Plan) hookCommand() string { return quote(p.options.Worker) + " hook" }

func (d *Definition) command(p *Plan) []string {
	switch {
	case p.ACP && len(p.Profile.ACP) > 0:
		return slices.Clone(p.Profile.ACP)
	case p.ACP && d.Bridge.Name != "":
		if d.BridgeVariable != "" {
			p.env.Set(d.BridgeVariable, p.Programs.Harness[0])
		}
		if p.Programs.Path != "" {
			p.env.Set("PATH", p.Programs.Path+":"+p.env.Get("PATH"))
		}
		return slices.Clone(p.Programs.Bridge)
	case p.ACP:
		return slices.Concat(p.Programs.Harness, p.args, d.acpArgs)
	case !d.Staged():
		return slices.Concat(p.ownProgram(), p.Profile.Args)
	}
	argv := slices.Concat(p.Programs.Harness, p.args, p.Profile.Args, p.controls().args)
	for _, root := range p.Roots {
		if d.rootFlag != "" {
			argv = append(argv, d.rootFlag, root)
		}
	}
	return argv
}

// cutFlag returns the last value that args give to the flag with these names, and the other args.
func cutFlag(args []string, names ...string) (value string, rest []string) {
	values, rest := cutFlags(args, names...)
	if len(values) == 0 {
		return "", rest
	}
	return values[len(values)-1], rest
}

// cutFlags is cutFlag for every value.
func cutFlags(args []string, names ...string) (values, rest []string) {
	for i := 0; i < len(args); i++ {
		name, joined, isJoined := strings.Cut(args[i], "=")
		switch {
		case !slices.Contains(names, name):
			rest = append(rest, args[i])
		case isJoined:
			values = append(values, joined)
		case i+1 < len(args):
			i++
			values = append(values, args[i])
		}
	}
	return values, rest
}

// mcpTimeout is how long an added MCP server's tool may run, since it may be
// another agent.
const mcpTimeout = time.Hour

// addMCP lists the launch's MCP servers under key, in the form that most
// harnesses share.
func (p *Plan) addMCP(doc document, key string, extra document) {
	for _, server := range p.MCP {
		entry := document{"command": server.Command[0], "args": append([]string{}, server.Command[1:]...)}
		if len(server.Env) > 0 {
			entry["env"] = server.Env
		}
		maps.Copy(entry, extra)
		doc.ensure(key)[server.Name] = entry
	}
}

// moveConversation moves the conversation to sessions/FOLDER/ID, for a harness that files
// it by its directory. It returns that path, or "" if there is no such conversation.
func (p *Plan) moveConversation(folder string) (string, error) {
	old := homefs.Find(p.home, "sessions/*/"+p.Conversation)
	if p.Conversation == "" || old == "" {
		return "", nil
	}
	from, to := strings.TrimPrefix(old, p.home+"/"), filepath.Join("sessions", folder, p.Conversation)
	if from == to {
		return to, nil
	}
	return to, homefs.Move(p.home, from, to)
}

// quote makes one word of s for sh and fish.
func quote(s string) string {
	return "'" + strings.NewReplacer(`'`, `'"'"'`, `\`, `'"\\"'`).Replace(s) + "'"
}
