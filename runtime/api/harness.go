package api

import "github.com/tmux-mj/tmux-mj/runtime/rpc"

// The calls about the pinned runtimes in a machine's cache.
const (
	Runtimes       rpc.Method[RuntimeRequest, []Runtime] = "runtimes"
	InstallRuntime rpc.Method[RuntimeRequest, []Runtime] = "install-runtime" // the harness, and its ACP bridge
)

// A RuntimeRequest with no Machine means this one.
type RuntimeRequest struct {
	Machine string `json:"machine,omitempty"`
	Name    string `json:"name,omitempty"`
}

// A Runtime is a harness, an ACP bridge or Node, at the version that this build pins.
type Runtime struct {
	Name      string `json:"name"`
	Version   string `json:"version"`
	Platform  string `json:"platform"`
	Installed bool   `json:"installed"`
	Path      string `json:"path,omitempty"`
}
