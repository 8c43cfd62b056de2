package api

import "github.com/tmux-mj/tmux-mj/runtime/rpc"

// The calls that start sessions. Each returns once the harness runs.
const (
	New     rpc.Method[NewRequest, Outcome]     = "new"
	Resume  rpc.Method[ResumeRequest, Outcome]  = "resume"
	Move    rpc.Method[ResumeRequest, Outcome]  = "move"
	Fork    rpc.Method[ResumeRequest, Outcome]  = "fork"
	Restart rpc.Method[RestartRequest, Outcome] = "restart"
)

// The calls behind the wizards. Only ListChoices is sure not to touch the
// network, so a wizard is drawn from it and asks the others in the background.
const (
	ListChoices  rpc.Method[rpc.None, Choices]     = "choices"
	CompletePath rpc.Method[PathRequest, []string] = "complete-path"
	PlanNew      rpc.Method[NewRequest, Plan]      = "plan-new"
	PlanResume   rpc.Method[ResumeRequest, Plan]   = "plan-resume" // also for Move
	PlanFork     rpc.Method[ResumeRequest, Plan]   = "plan-fork"
)

// A Caller says where a request comes from.
type Caller struct {
	Socket  string   `json:"socket,omitempty"`  // of the tmux server; empty outside tmux
	Pane    string   `json:"pane,omitempty"`    // a window opens in this pane's tmux session,
	Session string   `json:"session,omitempty"` // or in this one, by id, when it is known
	Client  string   `json:"client,omitempty"`  // the tmux client to move; empty moves none
	Env     []string `json:"env,omitempty"`     // what an agent on local bare inherits; never stored
}

// Repeatable is the part of a request that makes it harmless to repeat a New, a Resume or a Restart. Requests
// with one id, which the caller makes up, are carried out once and get the same result. Such a request goes on
// if its caller leaves. After an error, or with another Consent, it needs a new id.
type Repeatable struct {
	RequestID string `json:"request_id,omitempty"`
}

// ID returns the id, or "".
func (r Repeatable) ID() string { return r.RequestID }

// A NewRequest leaves a field empty for its default.
type NewRequest struct {
	Caller    Caller   `json:"caller"`
	Prompt    string   `json:"prompt,omitempty"`
	Title     string   `json:"title,omitempty"`
	Profile   string   `json:"profile,omitempty"`
	Target    string   `json:"target,omitempty"`
	Dir       string   `json:"dir,omitempty"` // absolute or ~/…; for a container target, a local checkout
	Bundle    string   `json:"bundle,omitempty"`
	Isolated  *bool    `json:"isolated,omitempty"`
	Base      string   `json:"base,omitempty"`   // a branch, tag, commit or #pull-request
	Branch    string   `json:"branch,omitempty"` // the session's own, new or existing; by default named from the title
	Issue     int      `json:"issue,omitempty"`  // the number of the issue that gives the prompt and the title
	Here      bool     `json:"here,omitempty"`   // start from the checkout's branch, with its uncommitted changes
	AddDirs   []string `json:"add_dirs,omitempty"`
	Mounts    []Mount  `json:"mounts,omitempty"`
	Size      Size     `json:"size,omitzero"`
	SaveSize  bool     `json:"save_size,omitempty"` // as the default for that machine
	Allowlist bool     `json:"allowlist,omitempty"` // as if the container target had network = "allowlist"
	Council   string   `json:"council,omitempty"`   // a permission mode makes it a Council session
	Model     string   `json:"model,omitempty"`     // in place of the profile's
	Resume    string   `json:"resume,omitempty"`    // the id of a [PastConversation] to go on with; it gives Profile and Dir their defaults

	// AcceptPrepare answers [Plan.PrepareOffer]. With true, the command is saved for the project.
	AcceptPrepare *bool `json:"accept_prepare,omitempty"`
	Repeatable
	Consent
}

// A ResumeRequest leaves a field empty to keep what the session had.
type ResumeRequest struct {
	Caller  Caller   `json:"caller"`
	Session string   `json:"session"`
	Profile string   `json:"profile,omitempty"`
	Target  string   `json:"target,omitempty"`
	Mounts  *[]Mount `json:"mounts,omitempty"`
	Size    Size     `json:"size,omitzero"`
	Title   string   `json:"title,omitempty"` // of a fork

	// CarryIgnored lets ignored files, such as .env, reach a container or
	// another machine. Without it they stay in the archive.
	CarryIgnored bool `json:"carry_ignored,omitempty"`
	Repeatable
	Consent
}

// A RestartRequest starts the harness again on the same files.
type RestartRequest struct {
	Caller  Caller `json:"caller"`
	Session string `json:"session"`
	Upgrade bool   `json:"upgrade,omitempty"` // in a new container, from the refreshed image
	Repeatable
	Consent
}

// An Outcome is a session after an operation, and what the user should know.
type Outcome struct {
	Session  Session  `json:"session"`
	Notices  []string `json:"notices,omitempty"`
	Warnings []string `json:"warnings,omitempty"` // shown prominently

	// ChangedSettings names the harness's settings that were changed under the agent that has just ended.
	ChangedSettings []string `json:"changed_settings,omitempty"`

	// Children are the descendants that still run after a stop or a destroy.
	Children []Session `json:"children,omitempty"`
}

// Choices is what the wizards offer.
type Choices struct {
	Profiles []Profile           `json:"profiles"` // enabled ones
	Bundles  []string            `json:"bundles"`
	Recent   map[string][]string `json:"recent"` // directories by machine, newest first
	Last     NewRequest          `json:"last"`   // the last profile, target and project
	Fleet    Fleet               `json:"fleet"`
}

// A Profile is a harness with one account and its settings.
type Profile struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Home string `json:"home,omitempty"`

	Windows []Window `json:"windows"`         // those that are known
	Limit   *Limit   `json:"limit,omitempty"` // only until it resets
}

// A PathRequest asks for the directories that begin with Prefix, on the
// machine where a session on Target takes its project from.
type PathRequest struct {
	Target string `json:"target"`
	Prefix string `json:"prefix"`
}

// A Plan is a wizard's review page: what the request would do. A request that
// would be refused gives that error instead.
type Plan struct {
	Project      string   `json:"project"`
	CanIsolate   bool     `json:"can_isolate"` // whether the checkbox is enabled
	Isolated     bool     `json:"isolated"`
	Base         string   `json:"base,omitempty"`   // where an isolated checkout starts
	Branch       string   `json:"branch,omitempty"` // the session's own
	Title        string   `json:"title,omitempty"`  // the start numbers it if another session has it
	Issue        string   `json:"issue,omitempty"`  // the title of the issue that was asked for
	Here         string   `json:"here,omitempty"`   // what NewRequest.Here would take, in words; empty if the default start has it all
	Policy       string   `json:"policy"`           // who approves the agent's actions, in words
	Size         Size     `json:"size,omitzero"`
	Suggested    Size     `json:"suggested,omitzero"`      // where a wizard starts: the target's size, the machine's remembered one, or the baseline
	Free         Size     `json:"free,omitzero"`           // the machine's budget that is not committed
	Ignored      []string `json:"ignored,omitempty"`       // what CarryIgnored would send
	Allowlist    bool     `json:"allowlist,omitempty"`     // the container will be on one
	CanAllowlist bool     `json:"can_allowlist,omitempty"` // NewRequest.Allowlist decides that
	PrepareOffer string   `json:"prepare_offer,omitempty"` // the usual prepare command, until the user has answered once
	Notices      []string `json:"notices,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
}
