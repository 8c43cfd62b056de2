package protocol

import "github.com/tmux-mj/tmux-mj/runtime/rpc"

// SpareName is the directory, beside a container's checkouts, that has what was made ahead for them.
// No archive holds it.
const SpareName = ".mj-spare"

// The calls about the whole of a container's workspace.
const (
	// FillSpare makes the spare that its clone names, and returns its size in bytes. That is 0 if the disk is too full.
	FillSpare rpc.Method[FillSpareRequest, int64] = "workspace.fill-spare"
	// RemoveSpare deletes what is left of the spare in a workspace.
	RemoveSpare rpc.Method[string, rpc.None] = "workspace.remove-spare"
	// EmptyVolume deletes all that is in the workspace of a container that is about to be removed.
	EmptyVolume rpc.Method[string, rpc.None] = "workspace.empty-volume"
)

// A FillSpareRequest names a clone that may come, and a pack that may then be unpacked.
type FillSpareRequest struct {
	Clone CloneBundleRequest `json:"clone"`
	Pack  string             `json:"pack,omitempty"`
}
