package protocol

import (
	"fmt"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// ErrCheckoutMissing from Preflight means that the primary checkout was deleted or replaced. A
// new archive is still possible, and keeps the checkout's last checkpoint.
const ErrCheckoutMissing rpc.Code = "the checkout is gone"

type SnapshotRequest struct {
	TreeDirs []TreeDir   `json:"places"`
	Leave    []string    `json:"leave,omitempty"`
	Purpose  ScanPurpose `json:"for,omitempty"`

	InContainer bool `json:"enclosed,omitempty"` // files outside TreeDirs are deleted with the session
}

// A Listing has one tree for each of the request's TreeDirs, without hashes.
type Listing struct {
	Trees     []archive.Tree `json:"trees"` // one that is gone has no Dir
	Notices   []string       `json:"notices,omitempty"`
	Gaps      []string       `json:"gaps,omitempty"`      // work that a checkpoint left out, and for which a stop would fail
	Unrelated []int          `json:"unrelated,omitempty"` // indexes of the trees that are no longer the session's repository
	Rebuilt   []Output       `json:"rebuilt,omitempty"`   // what a seal leaves out of the checkouts because a build remakes it
}

// A FileRequest asks the other side for files. A Snapshot sends their bytes only with Content.
type FileRequest struct {
	Files   []EntryID `json:"files"`
	Content bool      `json:"content,omitempty"`

	// With Objects, the files are Git's packs and their indexes. A Restore then gets a size, and a pack
	// of just those objects. The size is 0 if they could not be read.
	Objects []string `json:"objects,omitempty"`
}

// ErrTooManyIgnored means that the ignored files are too large for one archive.
const ErrTooManyIgnored rpc.Code = "too many ignored files"

// A RestoreRequest has one destination for each tree.
type RestoreRequest struct {
	Trees        []archive.Tree     `json:"trees"`
	Destinations []Destination      `json:"destinations"`
	Personal     gitconfig.Settings `json:"personal,omitempty"`
}

type Destination struct {
	TreeDir
	Links  map[int]string `json:"links,omitempty"` // files of the store to hard-link, by entry index
	Nearby Nearby         `json:"nearby,omitzero"`
	Moved  bool           `json:"moved,omitempty"` // some of its files come from another zone
	Disarm bool           `json:"disarm,omitempty"`
	Repair bool           `json:"repair,omitempty"` // worktrees outside it still point to its old path
	View   bool           `json:"view,omitempty"`   // only Git will look, so unchanged files are not needed
}

// Nearby names repositories on a destination's machine that may have its Git objects, so that those need not be sent.
type Nearby struct {
	// A file of theirs is taken if it is the same as the archived one.
	GitDirs []string `json:"git_dirs,omitempty"`
	// AreMirrors means that they hold only what the remote has had. All their objects may then replace an archived pack.
	AreMirrors bool `json:"are_mirrors,omitempty"`
}

// ErrBusy means that a file changed during a Snapshot. The call may be tried again.
const ErrBusy rpc.Code = "busy"

// A ScanPurpose says why a worker scans a directory.
type ScanPurpose string

const (
	ForPreflight  ScanPurpose = "refusals" // only ignored files are listed
	ForCheckpoint ScanPurpose = "checkpoint"
	ForSeal       ScanPurpose = "seal"
	ForLosses     ScanPurpose = "losses" // files that are not ignored are only named
)

// An EntryID is the index of a tree in a Listing or RestoreRequest, and of an entry in that
// tree.
type EntryID struct {
	Tree  int `json:"t"`
	Entry int `json:"e"`
}

func (p EntryID) Lookup(trees []archive.Tree) (*archive.Entry, error) {
	if p.Tree < 0 || p.Tree >= len(trees) || p.Entry < 0 || p.Entry >= len(trees[p.Tree].Entries) || !trees[p.Tree].Entries[p.Entry].HasPayload() {
		return nil, fmt.Errorf("there is no file %d in tree %d", p.Entry, p.Tree)
	}
	return &trees[p.Tree].Entries[p.Entry], nil
}

// An [archive.Tree.Zone] is one of these prefixes and a machine's name.
const (
	BareZonePrefix      = "bare:"
	ContainerZonePrefix = "container:"
	LocalZone           = BareZonePrefix + api.LocalMachine // the user's own computer
)
