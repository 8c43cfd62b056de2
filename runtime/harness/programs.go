package harness

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// RuntimesDir is where a container must have its machine's [install.Root].
const RuntimesDir = "/opt/mj/runtimes"

// programs are the commands of a harness, as its worker sees them.
type programs struct {
	Harness []string `json:"harness,omitempty"`
	Bridge  []string `json:"bridge,omitempty"`
}

// inspectCall asks a container what its image brings.
const inspectCall rpc.Method[inspection, image] = "harness.inspect"

type inspection struct {
	Program   string `json:"program,omitempty"`
	LeastNode string `json:"least_node,omitempty"`
}

type image struct {
	Platform install.Platform `json:"platform"`
	Path     string           `json:"path,omitempty"` // of what was asked for, if it is there
}

func inspect(_ context.Context, want inspection) (image, error) {
	found := image{Platform: install.Here()}
	if want.LeastNode != "" {
		found.Path, _ = install.FindNode(want.LeastNode)
	} else {
		found.Path, _ = environ(os.Environ()).lookPath(want.Program, "/")
	}
	return found, nil
}

// install sees to the programs that the profile doesn't name itself.
func (d *definition) install(ctx context.Context, host, worker rpc.Dialer, req Request) (found programs, err error) {
	provide := func(name, program string) ([]string, error) {
		if req.Target.Container() {
			return provideInContainer(ctx, host, worker, name, program)
		}
		r, err := install.Ensure(ctx, host, name, install.Own)
		return r.Command(), err
	}
	if req.ACP && len(req.Profile.ACP) > 0 {
		return found, nil
	}
	if found.Harness = req.Profile.Command; len(found.Harness) == 0 {
		found.Harness, err = provide(string(d.Kind), string(d.Kind))
	}
	if err == nil && req.ACP && d.bridge != "" {
		found.Bridge, err = provide(string(d.Kind)+"-acp", d.bridge)
	}
	return found, err
}

// provideInContainer prefers the image's own program, and its own Node.
func provideInContainer(ctx context.Context, host, worker rpc.Dialer, name, program string) ([]string, error) {
	own, err := inspectCall.Call(ctx, worker, inspection{Program: program})
	if err != nil || own.Path != "" {
		return []string{own.Path}, err
	}
	r, err := install.Ensure(ctx, host, name, own.Platform)
	if err != nil || r.LeastNode == "" {
		return []string{mounted(r)}, err
	}
	if own, err = inspectCall.Call(ctx, worker, inspection{LeastNode: r.LeastNode}); err != nil || own.Path != "" {
		return []string{own.Path, mounted(r)}, err
	}
	node, err := install.Ensure(ctx, host, "node", own.Platform)
	return []string{mounted(node), mounted(r)}, err
}

func mounted(r install.Runtime) string {
	return filepath.Join(RuntimesDir, strings.TrimPrefix(r.Program, r.Root))
}
