// Package workspace is the trusted half of the code for a session's files. It runs
// in the daemon, on the user's computer, and checks all that a worker sends. It
// writes and restores archives, and decides which files may leave this computer.
// The other half is runtime/workspace.
package workspace

import (
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// A Workspace is the daemon's handle on a session's files.
type Workspace struct {
	Dial    rpc.Dialer // reaches the worker of a container, or the host of a bare session
	Store   archive.Store
	Project string // the key of its archives, fixed for the session's life
	Session string
	Zone    Zone

	// Checkouts has the primary one first. An archive knows them by position.
	Checkouts []protocol.Checkout
	// ParentDir is the directory that holds the checkouts, if it belongs to the session, as in a
	// container. Its other files are archived too.
	ParentDir    string
	Conversation Conversation

	isView  bool // View made this workspace
	foreign bool // it is a view of files from a container or another machine
}

// A Conversation is where a harness keeps its transcripts.
type Conversation struct {
	Dir   string   `json:"dir"`
	Paths []string `json:"paths"` // files or directories in Dir, which need not exist
}

// A Zone is an area of trust: one machine's containers, or that machine outside them. Files
// that move to another zone may be withheld or disarmed.
type Zone struct {
	Machine   string
	Container bool
}

// localZone is the user's own computer. The daemon trusts its files, and can hard-link them.
var localZone = Zone{Machine: api.LocalMachine}

func (z Zone) String() string {
	if z.Container {
		return protocol.ContainerZonePrefix + z.Machine
	}
	return protocol.BareZonePrefix + z.Machine
}

func checkoutTree(i int) string { return protocol.CheckoutPrefix + strconv.Itoa(i) }

// foundTree returns the name of the tree for files that replaced a checkout.
func foundTree(checkout string) string { return protocol.FoundPrefix + checkout }

// isSkipped reports whether e is a directory whose path belongs to another tree.
func isSkipped(p protocol.TreeDir, e archive.Entry) bool {
	return slices.Contains(p.Skip, filepath.Join(p.Dir, string(e.Path))) && e.Kind == archive.Dir
}

func (w Workspace) treeDirs() (treeDirs []protocol.TreeDir) {
	around := protocol.TreeDir{Name: protocol.ParentTree, Dir: w.ParentDir}
	for i, c := range w.Checkouts {
		p := protocol.TreeDir{Name: checkoutTree(i), Dir: c.Dir, Base: c.Base, Clone: w.owns(c.Dir)}
		if p.Clone || w.Zone.Container {
			p.Session = w.Session
		}
		treeDirs, around.Skip = append(treeDirs, p), append(around.Skip, c.Dir)
		if p.Clone {
			around.Skip = append(around.Skip, c.Dir+disk.AsideSuffix, filepath.Join(w.ParentDir, ".gitignore"))
		}
	}
	if w.Zone.Container {
		around.Skip = append(around.Skip, filepath.Join(w.ParentDir, protocol.SpareName))
	}
	if w.ParentDir != "" {
		treeDirs = append(treeDirs, around)
	}
	if w.Conversation.Dir != "" {
		treeDirs = append(treeDirs, protocol.TreeDir{Name: protocol.ConversationTree, Dir: w.Conversation.Dir, Only: w.Conversation.Paths})
	}
	return treeDirs
}

// ClonesIn returns the location for a clone whose project is on another machine. dir must
// belong to the session.
func ClonesIn(dir string) wire.Clones { return wire.Clones{Dir: filepath.Join(dir, clone.UsualDir)} }
