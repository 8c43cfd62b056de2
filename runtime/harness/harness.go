// Package harness knows the coding agents: what to copy from a profile, how to
// start one under a policy, and how to tell what it is doing.
//
// The controller calls [Stage] and keeps [Logins]; a host calls [ServeHost]; a
// session's worker keeps a [Home], which starts an [Agent]. All that sets one
// harness apart is the definition in its own file.
package harness

import (
	"context"
	"fmt"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
)

// A Kind names a harness as config.toml does.
type Kind string

// The kinds of harness.
const (
	Claude   Kind = "claude"
	Codex    Kind = "codex"
	OpenCode Kind = "opencode"
	Grok     Kind = "grok"
	Kimi     Kind = "kimi"
	Gemini   Kind = "gemini"
	Muse     Kind = "muse"
	DSH      Kind = "dsh"
	Shell    Kind = "shell"
	Command  Kind = "command"
)

// definitions is in the order in which profiles are offered.
var definitions = []*definition{&claude, &codex, &openCode, &grok, &kimi, &gemini, &muse, &dsh, &shell, &command}

// Facts are what the wizards and the manual say of a harness.
type Facts struct {
	Kind  Kind
	Title string

	// Unguarded says why its approvals don't protect a machine, if they don't.
	Unguarded  string
	SingleRoot bool // it takes no further directories
	Rooted     bool // its conversation can't continue in another directory
	OnlyACP    bool // it has no terminal UI for us to show
}

// A definition is all that we know of one harness. Paths are relative to its
// home, and any function may be nil.
type definition struct {
	Facts

	homeVariable string // empty for a program that has no home to stage
	usualHome    string // under the user's home directory
	leaf         string // the home's name, if homeVariable names its parent

	// settings are globs of the files that may hold a secret or that we edit. They travel
	// in the Launch. library is the rest of the allowlist, which hosts cache.
	settings     []string
	library      []string
	skip         []string // globs within the library
	instructions string   // the one of settings that the model reads
	conversation []string // globs of what the archive keeps

	login     loginFile
	loginArgs []string
	tokenArgs []string // print a token for login.replacedBy
	keys      []string // variables that do instead of a login

	// A harness speaks ACP when given acpArgs, unless it needs a bridge.
	acpArgs        []string
	bridge         program
	bridgeVariable string // tells the bridge where the harness is

	policies map[Policy]controls
	rootFlag string // precedes each further directory

	// Text tells what signals don't, but only during start-up, while nothing else
	// can be on the screen. dialogSigns are of dialogs that it doesn't report;
	// promptSigns are for one that says it is idle while it still loads.
	dialogSigns, promptSigns []string
	// Keys are lost from loadingSign until loadedSign.
	loadingSign, loadedSign string
	// dropsEnter is set if it takes an Enter soon after a paste for a new line.
	dropsEnter bool
	// savesOnTerm is set if SIGHUP makes it exit with its conversation unsaved.
	savesOnTerm bool
	// promptCursor is set if it shows the cursor only while keys go to its prompt.
	promptCursor bool

	// loginEnv steers a login to where we look for it, if homeVariable doesn't.
	loginEnv func(env *environ.List, home string, usual bool)
	// screen runs on the controller. It drops from the settings what concerns
	// other projects, and reports whether they trust the source directory.
	screen func(l *Launch) (trusted bool, err error)
	// tighten drops the rules that allow an action unasked, for Manual and Auto.
	tighten func(s settings) error
	// prepare runs in the worker. It edits the settings and adds arguments.
	prepare func(ctx context.Context, p *plan) error
	// follow subscribes to signals other than hooks and terminal output.
	follow func(a *Agent) error
	// hook takes a hook's payload and returns what the hook prints.
	hook func(ctx context.Context, a *Agent, e hookEvent) []byte
	// title takes each title that the agent gives its terminal.
	title func(a *Agent, title string)
	// typed makes up for what the harness doesn't report of a person's keys.
	typed func(a *Agent, keys string)
	// transcript reads a conversation for another harness to take over.
	transcript func(dir, id string) ([]message, error)
}

func define(kind Kind) (*definition, error) {
	i := slices.IndexFunc(definitions, func(d *definition) bool { return d.Kind == kind })
	if i < 0 {
		return nil, fmt.Errorf("there is no harness of kind %q", kind)
	}
	return definitions[i], nil
}

// staged reports whether d is a harness that we install and give a home,
// rather than a program of the user's.
func (d *definition) staged() bool { return d.homeVariable != "" }

// Facts returns the facts of k. An unknown kind has only its name.
func (k Kind) Facts() Facts {
	if d, err := define(k); err == nil {
		return d.Facts
	}
	return Facts{Kind: k, Title: string(k)}
}
