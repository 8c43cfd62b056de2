package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// A checkpoint ends a turn only if no later turn began before its files were read. The worker holds
// back the prompts that we send until then. It can't hold back what a person types.

const (
	// transcriptDelay is how long a harness gets to write the end of a turn to its transcript.
	transcriptDelay = 300 * time.Millisecond
	// objectsPatience is how long the next prompt waits for Git's objects, which it can't change.
	// A checkpoint that is still under way then may be cancelled for another operation.
	objectsPatience = 2 * time.Second
)

// A stepCheckpoint decides which steps one checkpoint ends.
type stepCheckpoint struct {
	worker  rpc.Dialer
	record  record.Record // as it was before any file was read
	steps   []archive.Step
	ended   []archive.Step // steps, unless the next turn began too soon
	release *time.Timer
}

// beginStepCheckpoint must be called before the session's files are listed.
func beginStepCheckpoint(ctx context.Context, op *Operation) *stepCheckpoint {
	r := op.Record()
	c := &stepCheckpoint{worker: op.Agents.Worker(r), record: r}
	if !r.CanCheckpointStep() {
		return c
	}
	c.steps = slices.Clone(r.Steps.Ended)
	last := &c.steps[len(c.steps)-1]
	if last.Kind != archive.Turn {
		return c
	}
	if r.Phase == record.Running && r.Conversation != "" {
		background.Sleep(ctx, min(transcriptDelay, transcriptDelay-time.Since(r.Since)))
	}
	if last.Prompt == "" {
		typed, _ := protocol.LastPrompt.Call(ctx, c.worker, rpc.None{}) // the list does without
		last.Prompt = harness.OneLine(typed)
	}
	return c
}

// filesRead returns the steps that the checkpoint ends.
func (c *stepCheckpoint) filesRead(ctx context.Context) ([]archive.Step, error) {
	c.ended = c.steps
	if len(c.steps) == 0 || c.record.Phase != record.Running {
		return c.ended, nil
	}
	// The record may lag behind the worker.
	for status, err := range protocol.Watch.Events(ctx, c.worker, rpc.None{}) {
		if err != nil {
			return nil, fmt.Errorf("ask whether the agent has begun another turn: %w", err)
		}
		beganWaiting := status.Activity == api.Waiting && c.record.Activity != api.Waiting // the only sign of a turn that an old worker may give
		if status.Turns != c.record.Turns || status.IsInTurn() || status.Activity == api.Working || beganWaiting {
			c.ended = nil
		} else if c.release == nil {
			c.release = time.AfterFunc(objectsPatience, func() { c.releasePrompts(ctx) })
		}
		return c.ended, nil
	}
	return nil, rpc.ErrLost
}

// finish lets the next prompt through, unless the checkpoint was cancelled and will be taken again.
func (c *stepCheckpoint) finish(ctx context.Context) {
	if c.release != nil {
		c.release.Stop()
	}
	if len(c.steps) > 0 && c.record.Phase == record.Running && ctx.Err() == nil {
		c.releasePrompts(ctx)
	}
}

func (c *stepCheckpoint) releasePrompts(ctx context.Context) {
	_, _ = protocol.ReleasePrompts.Call(ctx, c.worker, c.record.Turns) // the worker waits only so long in any case
}

// EndStep records that an operation has changed the session's files, so that the next turn's diff
// leaves that out. An [Edit] calls it. What the agent itself asks for during a turn is part of that turn.
func EndStep(ctx context.Context, op *Operation, kind archive.StepKind) {
	r := op.Record()
	if r.Steps.UnderWay != nil {
		return
	}
	if r.Phase == record.Running {
		_, _ = protocol.HoldPrompts.Call(ctx, op.Agents.Worker(r), rpc.None{}) // without it, the list says if a turn began too soon
	}
	step := record.NewStep(kind)
	op.Session.ChangeInMemory(func(r *record.Record) { r.Steps.Add(step) })
}

// needsStartStep reports whether the agent is about to begin on a checkout of its own that has no steps yet.
func needsStartStep(op *Operation) bool {
	r := op.Record()
	if !r.Isolated || !r.Phase.IsProvisioning() || len(r.Steps.Ended) > 0 {
		return false
	}
	earlier, err := op.Archives.Checkpoints(r.ID)
	return err == nil && len(earlier) == 0
}
