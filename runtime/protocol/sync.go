package protocol

import (
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// The calls that relate a session's branch to the one that its work is headed for.
const (
	DescribeBranch rpc.Method[Checkout, BranchState] = "workspace.branch"
	// Sync reads a list of [LFSObject] from a [Stream], their contents and a Git pack. It then puts the session's
	// work on top of a commit. Unless it succeeds without a conflict, the branch and the files stay as they were.
	Sync rpc.Duplex[SyncRequest, Synced] = "workspace.sync"
	// SendWork writes a [Work] to a [Stream], and then a Git pack. It changes nothing.
	SendWork rpc.Duplex[SendWorkRequest, rpc.None] = "workspace.send-work"
)

// SyncJournal is in a checkout while a sync is changing it. It is never archived.
const SyncJournal = ".git/mj-sync"

// A BranchState describes the branch that a checkout is on.
type BranchState struct {
	Branch string   `json:"branch"` // empty for a detached HEAD
	Head   string   `json:"head"`
	Base   string   `json:"base"`             // where its own work begins
	Pushed bool     `json:"pushed,omitempty"` // a remote has a branch of that name
	Has    []string `json:"has,omitempty"`    // commits that it got from others
}

// An Onto is the commit of a branch that work is headed for.
type Onto struct {
	Branch string `json:"branch"`
	Remote string `json:"remote,omitempty"` // empty for the user's own branch
	Commit string `json:"commit"`

	// BaseInOther means that the session's base is from the branch of the same name at the other
	// place: the user's if this is the remote's, or the reverse. If Commit lacks the base, that
	// is then no sign of a force-push.
	BaseInOther bool `json:"base_in_other,omitempty"`
}

// String returns the name that the user knows the branch by.
func (o Onto) String() string {
	if o.Remote == "" {
		return o.Branch
	}
	return o.Remote + "/" + o.Branch
}

type SyncRequest struct {
	Dir       string      `json:"dir"`
	Primary   string      `json:"primary"` // the session's first checkout
	State     BranchState `json:"state"`
	Onto      Onto        `json:"onto"`
	Merge     bool        `json:"merge,omitempty"`      // the branch is pushed, so its commits must stay
	NewTarget bool        `json:"new_target,omitempty"` // the work was headed for another branch until now
	Env       []string    `json:"env,omitempty"`
}

// Synced is the result of [Sync].
type Synced struct {
	Result    api.SyncResult `json:"result"`
	Conflicts []string       `json:"conflicts,omitempty"`
	Notices   []string       `json:"notices,omitempty"`

	// RebaseFrom is, after a conflict, the commit after which the work must be rebased. It is empty
	// if the work must be merged.
	RebaseFrom string `json:"rebase_from,omitempty"`
}

type SendWorkRequest struct {
	Checkout Checkout `json:"checkout"`
	Has      []string `json:"has"` // commits that the receiver has
}

// Work is a checkout's work at one moment.
type Work struct {
	BranchState
	Commit string `json:"commit"` // Head, or a commit on top of it with the uncommitted files
}
