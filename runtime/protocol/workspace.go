package protocol

import (
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// The calls about a session's files. Each names its paths, so a worker keeps no
// state for them. A host serves them too, for the bare sessions on its machine.
const (
	// CloneBundle checks out each repository from the machine's mirrors. Only
	// submodules and LFS files need the network.
	CloneBundle rpc.Method[CloneBundleRequest, Cloned] = "workspace.clone-bundle"
	// SwitchBranch puts a restored checkout on a new branch, and changes no file. It
	// returns the branch's name, which differs from the one asked for if that is taken.
	SwitchBranch rpc.Method[SwitchBranchRequest, string] = "workspace.switch-branch"
	// AuthoriseGit makes Git and gh in a container reach some remotes through its gateway, in place of
	// those of the last call. It returns the variables that they need.
	AuthoriseGit rpc.Method[AuthoriseGitRequest, []string] = "workspace.authorise"
	// CopyIncluded unpacks a tar stream into a checkout, and overwrites nothing.
	CopyIncluded rpc.Duplex[string, rpc.None] = "workspace.include"

	// Preflight returns the errors that a Snapshot for a seal would, and sends no file.
	Preflight rpc.Method[SnapshotRequest, rpc.None] = "workspace.preflight"
	// Snapshot writes a [Listing] to a [Stream], and then answers each [FileRequest].
	// The answer for a file is its size (-1 if it is gone), its bytes if they were
	// requested, and their SHA-256. For a seal, the worker then checks all files
	// again, and returns the path of one that has changed, if any.
	Snapshot rpc.Duplex[SnapshotRequest, archive.Path] = "workspace.capture"
	// Restore reads a [RestoreRequest] from a [Stream], writes a [FileRequest] for
	// the files that it can't hard-link, and reads their bytes. It returns notices.
	Restore rpc.Duplex[rpc.None, []string] = "workspace.restore"

	// Summarise counts the changes in all the checkouts.
	Summarise rpc.Method[[]Checkout, api.Git] = "workspace.summary"
	// IdentifyWork returns the state of each checkout, to compare with what was landed.
	IdentifyWork rpc.Method[[]Checkout, []WorkState] = "workspace.identify-work"
	// Diff writes a patch.
	Diff rpc.Duplex[DiffRequest, rpc.None] = "workspace.diff"
	// Export writes an [ExportHeader] to a [Stream], then the bytes of its LFS
	// objects, and then a Git pack.
	Export rpc.Duplex[ExportRequest, rpc.None] = "workspace.export"
	// FindUnsaved lists the work that the session's remotes lack.
	FindUnsaved rpc.Method[UnsavedRequest, []UnsavedWork] = "workspace.losses"
	// FilterUnsaved returns the part of another session's work that a checkout lacks.
	FilterUnsaved rpc.Method[FilterUnsavedRequest, []UnsavedWork] = "workspace.not-kept"
	// Measure returns the bytes that directories take on disk. A hard-linked file counts in full.
	Measure rpc.Method[[]string, int64] = "workspace.measure"
)

// A Bundle is the repositories that a container's workspace is made of.
type Bundle struct {
	Repositories []Repository       `json:"repositories"`       // the primary one first
	Base         string             `json:"base,omitempty"`     // where the primary one starts: a branch, tag, commit or #pull-request
	Personal     gitconfig.Settings `json:"personal,omitempty"` // the user's name and Git preferences
}

// A Repository is one member of a bundle.
type Repository struct {
	URL     string `json:"url"`
	PushURL string `json:"push_url,omitempty"`
	Dir     string `json:"dir"` // absolute, as the worker sees it
}

type CloneBundleRequest struct {
	Git     []GitSetup `json:"git,omitempty"` // for each repository
	Bundle  Bundle     `json:"bundle"`
	Mirrors string     `json:"mirrors"`
	Spare   string     `json:"spare,omitempty"` // the directory that [FillSpare] makes
	Session string     `json:"session"`
	Env     []string   `json:"env,omitempty"`
	Branch  Branch     `json:"branch,omitzero"`

	RemoveMirrors bool `json:"remove_mirrors,omitempty"` // they were sent for this clone alone
}

// A Branch is the one that a session asks to work on.
type Branch struct {
	Name  string `json:"name"`
	Exact bool   `json:"exact,omitempty"` // continue a branch that has this name, in place of choosing a free name
}

type SwitchBranchRequest struct {
	Dir     string `json:"dir"`
	Name    string `json:"name"`
	Session string `json:"session"`
}

// Cloned is the result of a clone.
type Cloned struct {
	Checkouts []Checkout `json:"checkouts"`
	Notices   []string   `json:"notices,omitempty"`
}

// A Credential gives access to one repository over HTTP.
type Credential struct {
	URL      string `json:"url"`
	Alias    string `json:"alias,omitempty"` // another address, which URL replaces
	Username string `json:"username"`
	Password string `json:"password"`
}

type AuthoriseGitRequest struct {
	Dir               string       `json:"dir"`
	Remotes           []Credential `json:"credentials"`     // with only URL and Alias
	Proxy             string       `json:"proxy,omitempty"` // the gateway's URL
	GitHubPlaceholder string       `json:"github_placeholder,omitempty"`
}

type DiffRequest struct {
	Checkout Checkout `json:"checkout"`
	Prefix   string   `json:"prefix,omitempty"`
	Binary   bool     `json:"binary,omitempty"`
}

// WithheldDir is where a restore puts a withheld file whose own path is now in use.
const WithheldDir = ".git/mj-withheld"

// A Checkout is a Git working tree.
type Checkout struct {
	Dir  string `json:"dir"`
	Base string `json:"base"` // the commit that the session started on; package base says where its own work begins now

	// These are set only in the result of a clone.
	Branch string `json:"branch,omitempty"`
	Onto   string `json:"onto,omitempty"` // the branch that it started from, if any
}

// The names of an archive's trees.
const (
	ParentTree       = "around"
	ConversationTree = "conversation"
	CheckoutPrefix   = "checkout-"
	FoundPrefix      = "found-in-"
)

// A TreeDir is a directory that one tree of an archive comes from or goes to.
type TreeDir struct {
	Name string   `json:"name"`
	Dir  string   `json:"dir"`
	Base string   `json:"base,omitempty"`
	Only []string `json:"only,omitempty"`
	Skip []string `json:"skip,omitempty"` // absolute paths that are not part of this tree

	Session string `json:"session,omitempty"` // set for a checkout that we made
	Clone   bool   `json:"clone,omitempty"`   // it is a checkout that we made on a bare target
	Spare   string `json:"spare,omitempty"`   // a spare checkout that a restore may take
}

func (p TreeDir) IsCheckout() bool { return strings.HasPrefix(p.Name, CheckoutPrefix) }
