package protocol

import (
	"path"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// The calls about a project's prepare command, and about what it and other builds make.
const (
	// PrepareKey returns a hash of all that the command's result would depend on in such a
	// launch. It is empty if the checkouts have none of the inputs.
	PrepareKey rpc.Method[LaunchRequest, string] = "prepare-key"
	// PrepareAhead runs the command of such a launch at low priority, in new checkouts that no
	// agent will use, and returns what it made.
	PrepareAhead rpc.Method[LaunchRequest, []Output] = "prepare-ahead"
	// PackOutputs writes the outputs as one file, a pack, which only UnpackOutputs reads.
	PackOutputs rpc.Duplex[Outputs, rpc.None] = "workspace.pack-outputs"
	// UnpackOutputs puts a pack's outputs in the checkouts, and overwrites nothing.
	UnpackOutputs rpc.Method[UnpackRequest, rpc.None] = "workspace.unpack-outputs"
)

// ErrPrepareFailed from PrepareAhead is the command's own fault. Its text ends with the command's last output.
const ErrPrepareFailed rpc.Code = "the prepare command failed"

// PrepareDetail is the Detail of a worker that is running the prepare command.
const PrepareDetail = "running the prepare command"

// PrepareStamp is the file in the primary checkout that says what it was last prepared for. It is never archived.
const PrepareStamp = ".git/mj-prepared"

// A PrepareCommand runs before the setup command, unless the checkouts have its result already.
type PrepareCommand struct {
	Script    string   `json:"script"`           // for sh
	Subdir    string   `json:"subdir,omitempty"` // where it runs, from the top of the first checkout
	Inputs    []string `json:"inputs,omitempty"` // globs from the top of each checkout, besides the usual lock files
	Recipe    string   `json:"recipe"`           // a hash of the project, the command and the target
	Checkouts []string `json:"checkouts"`
}

// Dir returns the directory that the command runs in.
func (c PrepareCommand) Dir() string { return path.Join(c.Checkouts[0], c.Subdir) }

// An Output is a file or directory that a build made, with all that is under it.
type Output struct {
	Checkout int    `json:"checkout"` // its position among the session's
	Path     string `json:"path"`
}

// Outputs are some of the files in a session's checkouts.
type Outputs struct {
	Checkouts []string `json:"checkouts"`
	Paths     []Output `json:"paths"`
}

// An UnpackRequest names a pack as the worker sees it.
type UnpackRequest struct {
	Pack      string   `json:"pack"`
	Spare     string   `json:"spare,omitempty"` // where [FillSpare] may have unpacked it already
	Checkouts []string `json:"checkouts"`
}
