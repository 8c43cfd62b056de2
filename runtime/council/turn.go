package council

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"
)

// A turn is what has happened since the last prompt.
type turn struct {
	mu       sync.Mutex
	ctx      context.Context // ends when the turn is cancelled
	actions  map[acp.ToolCallId]*action
	changed  map[string]bool
	message  strings.Builder
	spoken   bool // a tool has run since, so more text begins a new message
	rejected bool
}

func (t *turn) begin(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ctx, t.actions, t.changed = ctx, map[acp.ToolCallId]*action{}, map[string]bool{}
	t.spoken, t.rejected = false, false
	t.message.Reset()
}

func (t *turn) context() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ctx
}

// say adds to the agent's message, and returns its length.
func (t *turn) say(text string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spoken {
		t.message.Reset()
	}
	t.spoken = false
	t.message.WriteString(text)
	return t.message.Len()
}

// record returns what is now known of a tool call, and forgets one that is over.
func (t *turn) record(u acp.ToolCallUpdate) action {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.actions[u.ToolCallId]
	if a == nil {
		a, t.spoken = new(action), true
		t.actions[u.ToolCallId] = a
	}
	a.update(u)
	if a.status == acp.ToolCallStatusCompleted || a.status == acp.ToolCallStatusFailed {
		delete(t.actions, a.id)
	}
	return *a
}

func (t *turn) decide(id acp.ToolCallId, allowed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rejected = t.rejected || !allowed
	if a := t.actions[id]; a != nil {
		a.granted = allowed
	}
}

// covers reports whether a hosted request carries out a tool call that was allowed.
func (t *turn) covers(hosted action, dir string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.actions {
		switch {
		case !a.granted:
		case hosted.kind == acp.ToolKindExecute && a.kind == acp.ToolKindExecute:
			a.granted = false
			return true
		case hosted.changesFiles() && a.changesFiles() && slices.Contains(a.paths(dir), hosted.paths(dir)[0]):
			return true
		}
	}
	return false
}

func (t *turn) change(paths ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, path := range paths {
		t.changed[path] = true
	}
}

func (t *turn) outcome() (message string, changed []string, rejected bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.message.String(), slices.Sorted(maps.Keys(t.changed)), t.rejected
}
