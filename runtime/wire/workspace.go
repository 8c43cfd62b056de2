package wire

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// The calls about the user's own checkouts.
const (
	Inspect rpc.Method[string, Project] = "workspace.inspect" // the path may begin with ~
	// CountLocalWork reads all of the checkout, so no launch waits for it.
	CountLocalWork rpc.Method[Project, LocalWork] = "workspace.local-work"
	// Locate finds a project and a clone that were renamed or moved. One that it
	// can't find keeps its old path.
	Locate rpc.Method[LocateRequest, Located] = "workspace.locate"
	// Land writes a list of commits that the checkout has, and then reads what
	// [protocol.Export] writes.
	Land     rpc.Duplex[LandRequest, Landed]                = "workspace.land"
	PlanLand rpc.Method[protocol.LandOptions, api.LandPlan] = "workspace.plan-land"
	// SettleLanding finishes or undoes a landing that was interrupted in a checkout, if one was.
	SettleLanding rpc.Method[string, rpc.None] = "workspace.settle-landing"
	// CleanBranches finds the branches that a session's landings made, and says which must be kept.
	CleanBranches rpc.Method[CleanBranchesRequest, []api.LandedBranch] = "workspace.clean-branches"
)

// ErrNoDir is the error of an [Inspect] of a path that leads to no directory.
const ErrNoDir rpc.Code = "no such directory"

// The calls about the clones of bare sessions. All but Clone may be repeated.
const (
	// Clone makes an independent checkout at Source.Clones.Of(Session), which must not exist.
	Clone       rpc.Method[CloneRequest, protocol.Cloned] = "workspace.clone"
	CheckVacant rpc.Method[[]string, rpc.None]            = "workspace.vacant"   // fails if a path is in use
	PutBack     rpc.Method[[]string, rpc.None]            = "workspace.put-back" // undoes the renaming of SealClones
	Sweep       rpc.Method[[]string, rpc.None]            = "workspace.sweep"    // deletes the discarded clones beside these paths

	// SealClones renames clones, so that nothing writes to them by path, and is then a [protocol.Snapshot].
	// It fails if one of their old paths is in use again at the end.
	SealClones rpc.Duplex[SealClonesRequest, archive.Path] = "workspace.seal-clones"
	// RemoveBare is a Halt, the renaming of the clones for Sweep, and a Remove. The clones may be set aside or half made.
	RemoveBare rpc.Method[RemoveBareRequest, rpc.None] = "remove-bare"
)

type SealClonesRequest struct {
	Clones   []string                 `json:"clones"`
	Snapshot protocol.SnapshotRequest `json:"snapshot"` // with their new paths
}

type RemoveBareRequest struct {
	Place  Place    `json:"place"`
	Clones []string `json:"clones,omitempty"`
	Sweep  bool     `json:"sweep,omitempty"` // before the Remove, since they are among the worker's files
}

// The calls about a machine's caches.
const (
	// Mirror updates the machine's copies of a bundle's repositories.
	Mirror rpc.Method[MirrorRequest, Mirrored] = "workspace.mirror"
	// ReadGitmodules returns the .gitmodules on the default branch of a bundle's first repository. It waits for
	// a [Mirror] that is running, and fetches only if the machine has no copy.
	ReadGitmodules rpc.Method[MirrorRequest, gitconfig.Settings] = "workspace.read-gitmodules"
	// MakeSpare checks out a large project ahead of its next sessions, if the disk
	// has room. It takes as long as those checkouts, so call it in the background.
	MakeSpare rpc.Method[SpareRequest, rpc.None] = "workspace.stock"
	// MakeSpareVolume is MakeSpare for the project's next container.
	MakeSpareVolume rpc.Method[SpareVolumeRequest, rpc.None] = "workspace.make-spare-volume"
	// ListCaches measures the caches, and the spare checkouts of the given projects.
	ListCaches rpc.Method[[]Clones, []api.Footprint] = "workspace.caches"
	// CollectCaches removes idle caches and spares, and what a crash left half deleted.
	CollectCaches rpc.Method[CollectRequest, rpc.None] = "workspace.collect"
)

// A SpareRequest names the project of a [MakeSpare].
type SpareRequest struct {
	Clones  Clones `json:"clones"`
	AnySize bool   `json:"any_size,omitempty"` // it need not be large
}

// A SpareVolumeRequest describes a container that could take the volume, and its clone.
type SpareVolumeRequest struct {
	Start  StartRequest                `json:"start"`
	Clone  protocol.CloneBundleRequest `json:"clone"`
	Recipe string                      `json:"recipe,omitempty"` // of the prepared dependencies that it should hold too
}

type MirrorRequest struct {
	Git         []protocol.GitSetup   `json:"git,omitempty"` // for each repository
	Project     string                `json:"project"`
	Bundle      protocol.Bundle       `json:"bundle"`
	Credentials []protocol.Credential `json:"credentials,omitempty"`
	MustBeFresh bool                  `json:"must_be_fresh,omitempty"` // a failed fetch is an error, and not a notice
}

// Mirrored is the result of [Mirror].
type Mirrored struct {
	Dir     string   `json:"dir"` // on the host's machine, to be mounted read-only
	Notices []string `json:"notices,omitempty"`
}

type CloneRequest struct {
	Env     []string        `json:"env,omitempty"` // for Git
	Source  Project         `json:"source"`
	Session string          `json:"session"`
	Base    string          `json:"base,omitempty"`
	Branch  protocol.Branch `json:"branch,omitzero"`

	Here     bool `json:"here,omitempty"`     // copy the user's uncommitted changes
	Portable bool `json:"portable,omitempty"` // the clone is for another machine or a container
}

// LocalWork is what the user's checkout has, and a clone's default start lacks.
type LocalWork struct {
	Commits int `json:"commits"`
	Files   int `json:"files"` // uncommitted
}

// A CollectRequest tells a host which caches are still needed.
type CollectRequest struct {
	Projects []string `json:"projects"` // the keys of the projects with a session on the machine
	Used     []Clones `json:"used"`     // of the projects that have a session
	Unused   []Clones `json:"unused"`   // of the projects that no longer have one
}

// All returns the clone locations, used or not.
func (c CollectRequest) All() []Clones { return slices.Concat(c.Used, c.Unused) }

// A Project is a directory that a session may start from. A plain folder has
// only Dir, Key, Personal and Git.
type Project struct {
	Dir string `json:"dir"` // absolute, with no symbolic links
	Key string `json:"key"` // shared by all of a repository's worktrees

	Top    string `json:"top,omitempty"`
	Subdir string `json:"subdir,omitempty"` // Dir relative to Top; empty at the top
	GitDir string `json:"git_dir,omitempty"`
	Linked bool   `json:"linked,omitempty"` // a linked worktree
	Head   string `json:"head,omitempty"`   // empty before the first commit
	Branch string `json:"branch,omitempty"` // empty when detached
	Inode  uint64 `json:"inode,omitempty"`  // of Top, to recognise it after a rename
	Clones Clones `json:"clones,omitzero"`

	Remote  string `json:"remote,omitempty"` // the name of the remote that URL is from
	URL     string `json:"url,omitempty"`
	PushURL string `json:"push_url,omitempty"`
	Default string `json:"default,omitempty"` // of the remote that StartRemote names, as last fetched

	Upstream    string   `json:"upstream,omitempty"` // the remote that Remote is a fork of, if any
	UpstreamURL string   `json:"upstream_url,omitempty"`
	Branches    []string `json:"branches,omitempty"` // the local ones

	Personal gitconfig.Settings `json:"personal,omitempty"` // for a clone on any target
	Local    gitconfig.Settings `json:"local,omitempty"`    // for a clone on the same machine
	Git      GitSource          `json:"git,omitzero"`
}

// A GitSource is the settings and hooks that Git has in a project, without those that describe the repository itself.
type GitSource struct {
	All gitconfig.Settings `json:"all,omitempty"`
	Own gitconfig.Settings `json:"own,omitempty"` // those that a clone on the same machine would lack

	HooksDir string              `json:"hooks_dir,omitempty"` // absolute
	Hooks    []protocol.HookFile `json:"hooks,omitempty"`

	Submodules []gitconfig.Submodule `json:"submodules,omitempty"`
	// SubmoduleSources is filled in by the daemon, when it needs it. Its keys are those of protocol.GitSetup.Submodules.
	SubmoduleSources map[string]Project `json:"-"`
}

// DefaultStart returns the branch on which a clone starts by default.
func (p Project) DefaultStart() string { return cmp.Or(p.Default, p.Branch, "HEAD") }

// StartRemote returns the remote from which a clone starts by default.
func (p Project) StartRemote() string { return cmp.Or(p.Upstream, p.Remote) }

// HasNetworkRemote reports whether another machine could clone the project's remote.
func (p Project) HasNetworkRemote() bool { return gitconfig.IsNetworkURL(p.URL) }

type LandRequest struct {
	protocol.LandOptions
	Base string `json:"base"`
}

type CleanBranchesRequest struct {
	Dir     string   `json:"dir"`
	Session string   `json:"session"`
	Merged  []string `json:"merged,omitempty"` // commits that were merged on a forge
	Delete  bool     `json:"delete,omitempty"` // the branches that need not be kept
}

// Clones says where the clones of one project go. Projects may share a Dir.
type Clones struct {
	Project string `json:"project"` // the top of the user's checkout
	Dir     string `json:"dir"`
}

// Of returns the path of a session's clone.
func (c Clones) Of(session string) string { return filepath.Join(c.Dir, session) }

// A LocateRequest says where a session's directories were, and how to recognise them.
type LocateRequest struct {
	Located
	Inode  uint64   `json:"inode,omitempty"`  // of Project
	Commit string   `json:"commit,omitempty"` // a commit that Project has
	Agent  int      `json:"agent,omitempty"`  // the pid of a process that works in Clone
	Hints  []string `json:"hints,omitempty"`  // directories that may be Project now
}

// Located is where a session's directories are. Either may be empty.
type Located struct {
	Project string `json:"project,omitempty"`
	Clone   string `json:"clone,omitempty"`
}

// ViewsDir holds archives that are unpacked for reading, under the cache directory.
const ViewsDir = "views"

// Landed is the result of [Land].
type Landed struct {
	api.Landed

	// Submodules have commits to be landed next. The user's checkout has each at its Repository.
	Submodules []protocol.UnsavedWork `json:"submodules,omitempty"`
}
