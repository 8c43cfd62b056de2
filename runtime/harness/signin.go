package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
)

// CheckLogin is the line of `mj doctor` about p's login.
func (p Profile) CheckLogin(ctx context.Context) api.Check {
	check := api.Check{ID: "profile " + p.ID, Status: api.Ready}
	d, err := define(p.Kind)
	var held login
	if err == nil {
		held, err = d.source(p).read(ctx)
	}
	if err != nil {
		check.Status, check.Detail = api.Broken, err.Error()
		return check
	}
	env := append(environ.List(os.Environ()), p.Env...)
	switch key := slices.IndexFunc(d.keys, func(name string) bool { return env.Get(name) != "" }); {
	case !d.staged():
		check.Detail = "needs no login"
	case len(held.File) > 0:
		check.Detail = d.Title + " is logged in"
	case key >= 0:
		check.Detail = d.Title + " uses " + d.keys[key]
	default:
		check.Status, check.Detail = api.Warning, d.Title+" has no login in "+p.Home
		check.Fix = "unless its settings hold a key, run: mj login " + p.ID
	}
	return check
}

// LoginCommand returns the harness's own login for p's home, installing the
// harness in this machine's cache if need be. With longLived it prints a token
// for [Kind.TokenVariable] instead.
func (p Profile) LoginCommand(ctx context.Context, cacheDir string, longLived bool) (*exec.Cmd, error) {
	d, err := define(p.Kind)
	if err != nil {
		return nil, err
	}
	args := d.loginArgs
	switch {
	case longLived && d.tokenArgs == nil:
		return nil, fmt.Errorf("%s has no long-lived token: leave out --long-lived", d.Title)
	case longLived:
		args = d.tokenArgs
	case args == nil:
		return nil, fmt.Errorf("profile %s has no login of its own: put its key in the profile's environment", p.ID)
	case d.leaf != "" && filepath.Base(p.Home) != d.leaf:
		return nil, fmt.Errorf("%s can only log in to a home called %s: rename %s", d.Title, d.leaf, p.Home)
	}
	argv := p.Command
	if len(argv) == 0 {
		if argv, err = installHere(ctx, cacheDir, p.Kind); err != nil {
			return nil, err
		}
	}
	env := environ.List(os.Environ())
	env.Unset(outerVariables...)
	env.Add(p.Env...)
	env.Set(d.homeVariable, d.variableFor(p.Home))
	if d.loginEnv != nil {
		d.loginEnv(&env, p.Home, p.Home == d.userHome())
	}
	program, err := env.LookPath(argv[0], ".")
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: program, Args: slices.Concat(argv, args), Env: env}, os.MkdirAll(p.Home, 0o700)
}

// TokenVariable names the variable for a token that is never refreshed.
func (k Kind) TokenVariable() string {
	d, err := define(k)
	if err != nil {
		return ""
	}
	return d.login.replacedBy
}

func installHere(ctx context.Context, cacheDir string, kind Kind) ([]string, error) {
	r, err := install.Fill(ctx, cacheDir, string(kind), install.Here())
	if err != nil || r.LeastNode == "" {
		return r.Command(), err
	}
	if node, ok := install.FindNode(r.LeastNode); ok {
		return []string{node, r.Program}, nil
	}
	node, err := install.Fill(ctx, cacheDir, "node", install.Here())
	return []string{node.Program, r.Program}, err
}
