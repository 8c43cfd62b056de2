package harness

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// RuntimesDir is where a container must have its machine's [install.Root].
const RuntimesDir = "/opt/mj/runtimes"

// A program is a harness or a bridge. An image's own comes first; then the
// runtime that pin names, or else the package that npx fetches.
type program struct {
	name, pin, npx string

	least string // if set, a bare machine's own comes first too, from this version
}

// npxNode is the oldest Node that runs the packages left to npx.
const npxNode = "22"

// programs are the commands of a harness, as its worker sees them.
type programs struct {
	Harness []string `json:"harness,omitempty"`
	Bridge  []string `json:"bridge,omitempty"`
	Path    string   `json:"path,omitempty"` // goes first on the bridge's PATH
}

// inspectCall asks a worker whether it has a program.
const inspectCall rpc.Method[inspection, finding] = "harness.inspect"

type inspection struct {
	Program string `json:"program"`
	Least   string `json:"least,omitempty"`
	Path    string `json:"path,omitempty"` // replaces the worker's PATH
}

type finding struct {
	Platform install.Platform `json:"platform"`
	Path     string           `json:"path,omitempty"`
}

func inspect(ctx context.Context, want inspection) (finding, error) {
	found := finding{Platform: install.Here()}
	path, err := environ.List{"PATH=" + cmp.Or(want.Path, os.Getenv("PATH"))}.LookPath(want.Program, "/")
	if err != nil {
		return found, nil
	}
	if want.Least != "" {
		out, err := exec.CommandContext(ctx, path, "--version").Output()
		if err != nil || slices.Compare(version(string(out)), version(want.Least)) < 0 {
			return found, nil
		}
	}
	found.Path = path
	return found, nil
}

var dottedNumbers = lazyRegexp(`\d+(\.\d+)*`)

func version(text string) (numbers []int) {
	for part := range strings.SplitSeq(dottedNumbers().FindString(text), ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return numbers
}

// A provider gets programs for one seat.
type provider struct {
	host, worker rpc.Dialer
	seat         Seat
}

// install sees to the programs that the profile doesn't name itself.
func (d *definition) install(ctx context.Context, p provider, acp bool) (found programs, err error) {
	if acp && len(p.seat.Profile.ACP) > 0 {
		return found, nil
	}
	bridged := acp && d.bridge.name != ""
	if bridged && d.bridgeVariable == "" && len(p.seat.Profile.Command) > 0 {
		return programs{Bridge: p.seat.Profile.Command}, nil // the bridge is all there is of it
	}
	if found.Harness = p.seat.Profile.Command; len(found.Harness) == 0 && (!bridged || d.bridgeVariable != "") {
		found.Harness, err = p.provide(ctx, program{name: string(d.Kind), pin: string(d.Kind)})
	}
	if err == nil && bridged {
		found.Bridge, err = p.provide(ctx, d.bridge)
	}
	if d.bridge.npx != "" && len(found.Bridge) > 1 {
		found.Path = filepath.Dir(found.Bridge[0]) // the package's script asks env for node
	}
	return found, err
}

func (p provider) provide(ctx context.Context, want program) ([]string, error) {
	platform := install.Own
	ownFirst := p.seat.Target.Container() || want.least != ""
	// The host can settle on a Node in one round trip, but only by its own PATH.
	if ownFirst || environ.List(p.seat.Profile.Env).Get("PATH") != "" {
		own, err := p.inspect(ctx, want.name, want.least)
		if err != nil || ownFirst && own.Path != "" {
			return []string{own.Path}, err
		}
		platform = own.Platform
	}
	if want.npx != "" {
		node, err := p.node(ctx, npxNode)
		return []string{filepath.Join(filepath.Dir(node), "npx"), "--yes", want.npx}, err
	}
	r, err := install.Ensure(ctx, p.host, want.pin, platform)
	switch {
	case err != nil || platform == install.Own:
		return r.Command(), err
	case r.LeastNode == "":
		return []string{p.locate(r)}, nil
	}
	node, err := p.node(ctx, r.LeastNode)
	return []string{node, p.locate(r)}, err
}

// node returns the worker's own Node if it is new enough, or else the pinned one.
func (p provider) node(ctx context.Context, least string) (string, error) {
	own, err := p.inspect(ctx, "node", least)
	if err != nil || own.Path != "" {
		return own.Path, err
	}
	r, err := install.Ensure(ctx, p.host, "node", own.Platform)
	return p.locate(r), err
}

func (p provider) inspect(ctx context.Context, name, least string) (finding, error) {
	return inspectCall.Call(ctx, p.worker, inspection{name, least, environ.List(p.seat.Profile.Env).Get("PATH")})
}

// locate returns a runtime's program as the worker sees it.
func (p provider) locate(r install.Runtime) string {
	if !p.seat.Target.Container() {
		return r.Program
	}
	return filepath.Join(RuntimesDir, strings.TrimPrefix(r.Program, r.Root))
}
