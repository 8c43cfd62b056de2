package api

import (
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// The calls that read a session's work and land it. They serve stopped
// sessions too.
const (
	// Diff streams a unified patch of everything since the session's base,
	// committed or not. With several repositories, paths begin with their names.
	Diff rpc.Duplex[DiffRequest, rpc.None] = "diff"
	Land rpc.Method[LandRequest, Landed]   = "land"
	// PlanLand says where Land would put the work. It changes nothing.
	PlanLand rpc.Method[LandRequest, LandPlan] = "plan-land"
)

// A DiffRequest with Binary gets a patch that `git apply` takes whole.
type DiffRequest struct {
	Session string `json:"session"`
	Binary  bool   `json:"binary,omitempty"`
	Repo    string `json:"repo,omitempty"` // only this repository of a bundle
}

// Landing is how far work goes into the user's checkout.
type Landing string

// Every landing makes a branch. The other two go on to the checked-out one.
const (
	AsBranch Landing = "branch"
	AsMerge  Landing = "merge"
	AsSquash Landing = "squash"
)

// Subject returns the default first line of the commit that a merge or a squash makes.
func (how Landing) Subject(title, branch string) string {
	if how == AsMerge && branch != "" {
		return "Merge branch '" + branch + "'"
	}
	return title
}

// A LandRequest leaves a field empty for its default.
type LandRequest struct {
	Session     string  `json:"session"`
	How         Landing `json:"how,omitempty"`
	Uncommitted bool    `json:"uncommitted,omitempty"` // as one more commit
	Branch      string  `json:"branch,omitempty"`      // by default the session's own
	Message     string  `json:"message,omitempty"`     // of a merge or squash
	Dir         string  `json:"dir,omitempty"`         // a checkout on this machine; by default the session's source
	Repo        string  `json:"repo,omitempty"`        // of a bundle; by default the primary one
	Here        string  `json:"here,omitempty"`        // the caller's directory, for a bundle that has no source
}

// A LandPlan is where a landing would go.
type LandPlan struct {
	Machine string `json:"machine"`
	Dir     string `json:"dir"`
	Branch  string `json:"branch"`
	Into    string `json:"into,omitempty"`  // the branch that is checked out, if one is
	Title   string `json:"title,omitempty"` // for a commit that the landing makes
}

// Landed says where the work is now.
type Landed struct {
	Machine string   `json:"machine"`
	Dir     string   `json:"dir"`
	Branch  string   `json:"branch"`
	Commit  string   `json:"commit"`            // the tip of Branch
	Commits int      `json:"commits"`           // since the session's base
	Into    string   `json:"into,omitempty"`    // the branch that a merge or squash moved
	Tree    string   `json:"tree,omitempty"`    // of Commit, if that holds uncommitted files
	Partial bool     `json:"partial,omitempty"` // some work stayed in the session, and a notice names it
	Notices []string `json:"notices,omitempty"`
}

// Disk says what sessions, archives and caches take.
const Disk rpc.Method[DiskRequest, []Footprint] = "disk"

// A DiskRequest with Collect first removes what has expired.
type DiskRequest struct {
	Collect bool `json:"collect,omitempty"`
}

// A Footprint is the space that one thing takes.
type Footprint struct {
	Kind    string    `json:"kind"` // checkout, archive, trash, store, cache, spare or prepared
	Name    string    `json:"name"`
	Session string    `json:"session,omitempty"`
	Machine string    `json:"machine"`
	Path    string    `json:"path"`
	Bytes   int64     `json:"bytes"`
	Expires time.Time `json:"expires,omitzero"`
	Cap     int64     `json:"cap,omitempty"` // the most that all of this kind take on the machine
}
