// Package record is what the daemon knows of one session: a [Record], with one
// [Phase]. It does no input or output but to the store.
package record

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/runtime/gateway/gitproxy"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/state/hostname"
)

// A Record is all that is kept of a session. Its JSON is part of the formats of the
// store and of archives; [Record.Public] is what commands print.
//
// Records are copied freely, so their slices and pointers are replaced, and never written through.
type Record struct {
	Phase Phase     `json:"-"`
	Since time.Time `json:"since"` // when Phase or Activity last changed

	// What the user asked for.
	ID       string      `json:"id"`
	Title    string      `json:"title"`
	Task     string      `json:"task,omitempty"` // what a title that we made stands for, uncut and with no suffix
	Created  time.Time   `json:"created"`
	Profile  string      `json:"profile"`
	Harness  string      `json:"harness"`
	Target   string      `json:"target"`
	Machine  string      `json:"machine"`
	Project  string      `json:"project"`
	Isolated bool        `json:"isolated"`
	Size     api.Size    `json:"size,omitzero"`
	Mounts   []api.Mount `json:"mounts,omitempty"`
	AddDirs  []string    `json:"add_dirs,omitempty"`
	Race     string      `json:"race,omitempty"`
	Issue    int         `json:"issue,omitempty"` // the one that its pull request closes
	Council  string      `json:"council,omitempty"`
	Prompt   string      `json:"prompt,omitempty"` // the first, until an agent has it
	Source   Source      `json:"source"`

	Model         string   `json:"model,omitempty"`
	ImportFrom    string   `json:"import_from,omitempty"`    // the profile whose home has Conversation, until a worker has a copy
	ImportTitle   string   `json:"-"`                        // of that conversation, until the session has its own
	MissingGuards []string `json:"missing_guards,omitempty"` // those that the user agreed to do without
	LaunchRequest string   `json:"launch_request,omitempty"` // the id of the last request with one that started its agent

	// Its family.
	Child        Child         `json:"child,omitzero"`
	Boundary     Boundary      `json:"boundary,omitzero"` // that its last agent was started in; zero for a headless run
	PendingMerge *PendingMerge `json:"pending_merge,omitempty"`

	// Where it is.
	Site      site.Site     `json:"-"`
	Cwd       string        `json:"cwd"`
	Window    windows.Place `json:"window,omitzero"`
	Leftovers []site.Site   `json:"leftovers,omitempty"` // sites to remove, which hold no work that an archive lacks

	// What its worker last said.
	Activity     api.Activity   `json:"activity"`
	Detail       string         `json:"detail,omitempty"`
	ExitCode     *int           `json:"exit_code,omitempty"`
	PID          int            `json:"pid,omitempty"`
	Unread       bool           `json:"unread,omitempty"`
	InTurn       bool           `json:"in_turn,omitempty"` // a turn has begun and not ended
	CutOff       bool           `json:"cut_off,omitempty"` // the worker went during the last turn
	Turns        int            `json:"turns,omitempty"`
	Conversation string         `json:"conversation,omitempty"`
	Author       harness.Kind   `json:"author,omitempty"` // of Conversation
	Approvals    []api.Approval `json:"-"`
	Prompted     time.Time      `json:"-"`                  // when it was given a prompt that it has not begun on
	Launches     int            `json:"launches,omitempty"` // how many agents have been started for it; the first release did not count

	Usage Usage `json:"usage,omitzero"`

	// Its gateway.
	Allowlist       bool               `json:"allowlist,omitempty"`      // the user asked for one, whatever the target's network
	ApprovedHosts   []hostname.Pattern `json:"approved_hosts,omitempty"` // in the inbox, for this session
	Hosts           []api.HostUse      `json:"hosts,omitempty"`
	OwnBranches     []gitproxy.Branch  `json:"own_branches,omitempty"` // those that it may push to without asking
	GatewayRequests []api.Approval     `json:"-"`
	GatewayEnded    bool               `json:"-"` // for good, while its agent may go on

	// Its work.
	Git           *api.Git     `json:"git,omitempty"`
	Archive       *archive.Ref `json:"archive"`
	Unarchived    string       `json:"unarchived,omitempty"`     // why the last checkpoint failed, or what it left out
	CheckpointDue int          `json:"checkpoint_due,omitempty"` // turns that have ended since the last checkpoint began
	Steps         Steps        `json:"steps,omitzero"`
	Undos         int          `json:"undos,omitempty"` // how often its conversation was replaced by an earlier one

	PullRequest *api.PullRequest     `json:"pull_request,omitempty"`
	Publication Publication          `json:"publication,omitzero"`
	Landings    []Landing            `json:"landings,omitempty"`
	Work        []protocol.WorkState `json:"work,omitempty"` // of each repository, for the mark

	// What was last compared with its target and with other sessions, and the result.
	Compared   *protocol.Work  `json:"compared,omitempty"`
	Comparison *api.Comparison `json:"comparison,omitempty"`

	// For one phase each.
	Previous    *Record   `json:"-"`                  // Provisioning: what a resume goes back to if it fails
	Leave       []string  `json:"leave,omitempty"`    // Stopping: globs of ignored files not to archive
	DestroyedAt time.Time `json:"destroyed,omitzero"` // Destroyed
}

// NewID returns a random id.
func NewID() string {
	var id [6]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Public returns the session as commands and popups see it.
func (r *Record) Public() api.Session {
	s := api.Session{
		ID: r.ID, Title: r.Title, Profile: r.Profile, Harness: r.Harness, Target: r.Target, Machine: r.Machine,
		Project: r.Project, Cwd: r.Cwd, Isolated: r.Isolated,
		State: r.Phase.State(), Interrupted: r.Phase == Interrupted, Activity: r.Activity, Since: r.Since, Detail: r.Detail,
		ExitCode: r.ExitCode, PID: r.PID, Unread: r.Unread, Unarchived: r.Unarchived,
		Archive: (*api.Archive)(r.Archive), Git: r.Git, Size: r.Size, Mounts: r.Mounts, Race: r.Race,
		Model: r.Model, Conversation: r.Conversation, Created: r.Created, PullRequest: r.PullRequest, Landed: r.LandedMark(), Comparison: r.Comparison,
	}
	s.CutOff, s.Parent = r.CutOff, r.Parent()
	s.Usage, s.Limit = r.Usage.Total(), r.publicLimit()
	if r.CutOff && r.Phase == Running && r.Activity == api.Idle && r.Detail == "" {
		s.Detail = "its last turn was cut off"
	}
	if r.GatewayEnded && r.Phase == Running && (r.Activity == api.Idle || r.Activity == api.Working) {
		s.Detail = "its gateway has ended, so it can't push or use its secrets: `mj restart " + r.ID + "` makes a new pod"
	}
	s.Allowlist, s.Hosts = r.Site.HasAllowlist(), r.Hosts
	if len(r.GatewayRequests) > 0 && r.Activity == api.Working { // the agent does not know that it waits for a person
		s.Activity, s.Detail = api.Waiting, r.GatewayRequests[0].Summary
	}
	if r.Window.Pane != "" {
		s.Pane, s.Socket = new(r.Window.Pane), r.Window.Socket
	}
	return s
}

// NotRunning returns the error that says what would give the session an agent.
func (r Record) NotRunning() error {
	switch r.Phase {
	case Interrupted:
		return fmt.Errorf("%s was interrupted: `mj restart %s` brings it back", r.Title, r.ID)
	case Stopped:
		return fmt.Errorf("%s is stopped: `mj resume %s` brings it back", r.Title, r.ID)
	case Failed:
		return fmt.Errorf("%s failed to start: `mj resume %s` tries again", r.Title, r.ID)
	}
	return fmt.Errorf("%s is %s: wait for that to finish", r.Title, r.Phase.State())
}

// NeedsCheckpoint reports whether a checkpoint is due, and can be taken.
func (r Record) NeedsCheckpoint() bool {
	return (r.CheckpointDue > 0 || r.CanCheckpointStep()) && r.Phase == Running
}

// CloneHolds reports whether a path on a machine is inside the session's clone.
func (r *Record) CloneHolds(machine, path string) bool {
	return r.Site.Machine == machine && r.Site.Clone() != "" && engine.Within(r.Site.Clone(), path)
}

// LastClone returns the path that the session's clone last had on a bare target, or "".
func (r Record) LastClone() string {
	if top := strings.TrimSuffix(r.Cwd, "/"+r.Source.Subdir); path.Base(top) == r.ID {
		return top
	}
	return ""
}

// Sites returns the site and the leftovers.
func (r Record) Sites() []site.Site { return append([]site.Site{r.Site}, r.Leftovers...) }

// SetSite also sets the agent's directory.
func (r *Record) SetSite(at site.Site) { r.Site, r.Cwd = at, r.Source.Cwd(at) }

// TakeSettings replaces r with another record of the same session, but keeps what is
// not a plan's to decide: the phase, the title, the window, the sites, what was pushed and what was used.
func (r *Record) TakeSettings(from Record) {
	if r.Phase != None {
		from.Title, from.Task = r.Title, r.Task
	}
	from.Phase, from.Site, from.Leftovers, from.Window, from.Launches = r.Phase, r.Site, r.Leftovers, r.Window, r.Launches
	from.PullRequest, from.Publication, from.OwnBranches = r.PullRequest, r.Publication, r.OwnBranches
	from.Landings, from.Work, from.Usage = r.Landings, r.Work, r.Usage
	*r = from
}

// TakeWork takes the files and the conversation that a later record has.
func (r *Record) TakeWork(later Record) {
	r.Archive, r.Git, r.Conversation, r.Author = later.Archive, later.Git, later.Conversation, later.Author
	r.Source.Repos, r.Prompt, r.Unarchived, r.CheckpointDue = later.Source.Repos, later.Prompt, "", 0
	r.Steps, r.Undos = Steps{}, later.Undos
}

// GoBackTo takes what describes the files and the conversation from the record in an earlier archive.
func (r *Record) GoBackTo(earlier Record) {
	r.Source.Repos, r.Conversation, r.Author, r.Git = earlier.Source.Repos, earlier.Conversation, earlier.Author, nil
	r.Work = []protocol.WorkState{{Dirty: true}} // so it has no mark until it is counted
	r.Undos++
	r.Usage.EndLimit()
}

// ApplyStatus takes in what a worker with an agent says. It reports whether that
// changed something which a new daemon could not learn from the worker again.
func (r *Record) ApplyStatus(status protocol.Status) (mustStore bool) {
	was := *r
	turnEnded := status.Turns > r.Turns
	if r.Activity != status.Activity {
		r.Since = status.Since
		if r.Machine != api.LocalMachine && r.Activity != api.Unreachable && r.Activity != api.Unknown {
			r.Since = time.Now() // its clock is not ours
		}
	}
	if status.Activity != api.Idle && status.Activity != api.Unknown || status.Turns != r.Turns {
		r.Prompted = time.Time{}
	}
	r.ApplyUsage(status)
	if (status.PromptPending || r.LeftLimitedProfile() && !r.Usage.Manual) && status.Activity == api.Idle && r.Activity != api.Idle {
		r.Prompted = time.Now() // the first prompt may be waiting for a checkpoint
	}
	if r.Isolated {
		r.Steps.applyStatus(status, status.Turns-r.Turns)
	}
	if turnEnded || status.Activity == api.Exited && r.Activity != api.Exited {
		r.CheckpointDue++
	}
	r.Phase = r.Phase.Next(Connect)
	r.Activity, r.Detail, r.PID, r.ExitCode, r.Turns = status.Activity, status.Detail, status.PID, status.ExitCode, status.Turns
	r.Unread, r.Approvals = (r.Unread || turnEnded) && status.Activity != api.Working, status.Approvals
	// An orderly shutdown ends the agent before its worker, and that does not finish the turn.
	r.InTurn = status.IsInTurn() || r.InTurn && !turnEnded && status.Activity != api.Idle
	r.CutOff = r.CutOff && !r.InTurn && !turnEnded
	r.ApplyConversation(status)
	return r.CheckpointDue != was.CheckpointDue || r.Conversation != was.Conversation || r.Prompt != was.Prompt ||
		r.Steps.UnderWay != was.Steps.UnderWay || r.InTurn != was.InTurn || !r.InTurn && !r.Usage.storedAs(was.Usage)
}

// ApplyConversation keeps the first prompt until an agent has it, and the last
// conversation that was announced, so that a launch which fails loses neither.
func (r *Record) ApplyConversation(status protocol.Status) {
	if status.Launches > 0 && !status.PromptPending {
		r.Prompt = ""
	}
	if status.Conversation != "" {
		r.Conversation, r.Author = status.Conversation, harness.Kind(r.Harness)
	}
}

// AddOwnBranches adds those that a gateway names, and reports whether any is new.
func (r *Record) AddOwnBranches(branches []gitproxy.Branch) (added bool) {
	for _, b := range branches {
		if !slices.Contains(r.OwnBranches, b) {
			r.OwnBranches, added = append(slices.Clip(r.OwnBranches), b), true
		}
	}
	return added
}

// ApplyMove takes the paths that a project and a clone have after a rename.
func (r *Record) ApplyMove(found wire.Located) {
	dir := path.Join(found.Project, r.Source.Subdir)
	if r.Project == r.Source.Dir {
		r.Project = dir
	}
	r.Source.Top, r.Source.Dir = found.Project, dir
	if found.Clone != "" {
		r.Site.Checkouts, r.Source.ClonesDir = []string{found.Clone}, path.Dir(found.Clone)
	}
	if r.Site.Exists() {
		r.SetSite(r.Site)
	}
}
