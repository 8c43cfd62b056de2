package api

import (
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// ErrNoSession means that no session has that id, prefix or title.
const ErrNoSession rpc.Code = "no such session"

// The calls that report.
const (
	List    rpc.Method[rpc.None, []Session]    = "list" // in the order of ByAttention
	Show    rpc.Method[Ref, Session]           = "show"
	Find    rpc.Method[Ref, Session]           = "find" // with the change counts as they last were, so it asks no machine
	Wait    rpc.Method[WaitRequest, Session]   = "wait"
	Watch   rpc.Feed[WatchRequest, Update]     = "watch"
	Capture rpc.Method[CaptureRequest, string] = "capture"
	Preview rpc.Feed[Ref, string]              = "preview" // the screen with SGR colours, now and as it changes
	Targets rpc.Method[TargetsRequest, Fleet]  = "targets"
	Doctor  rpc.Method[DoctorRequest, []Check] = "doctor"
)

// The calls that act on a session.
const (
	Open       rpc.Method[OpenRequest, Session]    = "open"
	OpenNext   rpc.Method[Caller, Session]         = "open-next" // the one that has needed a person longest, or ErrNoSession
	Seen       rpc.Method[Ref, rpc.None]           = "seen"      // clears Unread
	Rename     rpc.Method[TextRequest, Session]    = "rename"
	Send       rpc.Method[TextRequest, Session]    = "send"
	Checkpoint rpc.Method[Ref, Outcome]            = "checkpoint"
	Stop       rpc.Method[StopRequest, Outcome]    = "stop"
	Destroy    rpc.Method[DestroyRequest, Outcome] = "destroy"
	Configure  rpc.Method[ResumeRequest, Outcome]  = "configure" // size and mounts for the next container
)

// A Ref names a session by its id, a unique prefix of that, or its title. So
// does every field called Session in a request.
type Ref struct {
	Session string `json:"session"`
}

// A WaitRequest ends when the session has one of these statuses.
type WaitRequest struct {
	Session string        `json:"session"`
	For     []string      `json:"for,omitempty"` // empty means until it is not working
	Timeout time.Duration `json:"timeout,omitempty"`
}

// A WatchRequest subscribes to one session, by id, or to everything.
type WatchRequest struct {
	Session string `json:"session,omitempty"`
}

// An Update is what changed. The first of a Watch holds everything but the
// oldest stopped sessions, which follow.
type Update struct {
	Sessions    []Session    `json:"sessions,omitempty"`
	Removed     []string     `json:"removed,omitempty"`
	Fleet       *Fleet       `json:"fleet,omitempty"`
	Profiles    []Profile    `json:"profiles,omitempty"` // with Fleet
	Queue       *QueueCounts `json:"queue,omitempty"`
	ConfigError string       `json:"config_error,omitempty"` // in every update while the file is broken
}

// A CaptureRequest asks for the agent's screen as text.
type CaptureRequest struct {
	Session string `json:"session"`
	History bool   `json:"history,omitempty"` // with what has scrolled off
	Colour  bool   `json:"colour,omitempty"`
}

// A TargetsRequest with Refresh waits for a new check of every machine.
// Watchers get each machine's answer as it arrives, even if the caller leaves.
type TargetsRequest struct {
	Refresh bool   `json:"refresh,omitempty"`
	Machine string `json:"machine,omitempty"` // check only this one
}

// An OpenRequest gives a running session a window if it has none, and moves
// the caller's client there.
type OpenRequest struct {
	Caller  Caller `json:"caller"`
	Session string `json:"session"`
}

// A TextRequest carries a title or a prompt.
type TextRequest struct {
	Session string `json:"session"`
	Text    string `json:"text"`

	// Files are attached to a prompt. Each is a path as the agent sees it.
	Files []string `json:"files,omitempty"`

	// RequestID, which the caller makes up, makes it harmless to repeat a Send: the session's worker delivers the
	// prompt once, and gives each repeat the same result. A request that was refused may be tried again with the same id.
	RequestID string `json:"request_id,omitempty"`
}

// A StopRequest archives a session and then tears it down.
type StopRequest struct {
	Session string   `json:"session"`
	Leave   []string `json:"leave,omitempty"` // globs of ignored files not to archive
	From    int      `json:"from,omitempty"`  // the caller's pid, which is not killed if it runs inside the session
}

// A DestroyRequest removes a session. Its last archive goes to the trash.
type DestroyRequest struct {
	Session string `json:"session"`
	From    int    `json:"from,omitempty"` // as in a StopRequest
	Consent
}

// A DoctorRequest with Smoke also creates and removes a container on each target.
type DoctorRequest struct {
	Caller Caller `json:"caller"`
	Smoke  bool   `json:"smoke,omitempty"`
}

// A Verdict is the result of a Check.
type Verdict string

// Only Broken makes `mj doctor` fail.
const (
	Ready   Verdict = "ready"
	Warning Verdict = "warning"
	Broken  Verdict = "fixable"
)

// A Check is one line of `mj doctor`.
type Check struct {
	ID     string  `json:"id"`
	Status Verdict `json:"status"`
	Detail string  `json:"detail"`
	Fix    string  `json:"fix,omitempty"`
}
