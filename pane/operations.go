package pane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

func (d *desk) send(s api.Session) {
	d.Ask("Send to "+s.Title, "send", &ui.Input{Multiline: true, Placeholder: "a prompt"}, func(text string, dismiss func()) {
		if strings.TrimSpace(text) == "" {
			return
		}
		call(d, "Send to "+s.Title, api.Send, api.TextRequest{Session: s.ID, Text: text}, func(api.Session) {
			dismiss()
			d.say("Sent to " + s.Title)
		})
	})
}

func (d *desk) rename(s api.Session) {
	d.Ask("Rename session", "rename", ui.NewInput(s.Title), func(text string, dismiss func()) {
		call(d, "Rename session", api.Rename, api.TextRequest{Session: s.ID, Text: text}, func(api.Session) { dismiss() })
	})
}

func (d *desk) stop(s api.Session) {
	question := "Its work and conversation are archived first, and Resume brings them back."
	if !s.Isolated {
		question = "Its conversation is archived for Resume. " + show.Path(s.Project) + " stays as it is."
	}
	d.offer("Stop "+s.Title+"?", busy(s)+overlaid(s)+question, "stop", func() {
		call(d, "Stop "+s.Title, api.Stop, api.StopRequest{Session: s.ID}, d.report("Stopped "+s.Title))
	})
}

// busy returns a sentence if the agent would be cut short.
func busy(s api.Session) string {
	if s.State == api.Running && (s.Activity == api.Working || s.Activity == api.Waiting) {
		return "The agent is in the middle of a turn. "
	}
	return ""
}

// overlaid returns a sentence if s's container holds writes that no archive does.
func overlaid(s api.Session) string {
	if s.State != api.Stopped && slices.ContainsFunc(s.Mounts, func(m api.Mount) bool { return !m.ReadOnly }) {
		return "What it has written to its attachments will go. "
	}
	return ""
}

func (d *desk) restart(s api.Session, upgrade bool) {
	req := &api.RestartRequest{Caller: d.quiet(), Session: s.ID, Upgrade: upgrade}
	restart := func() {
		confirmed(d, "Restart "+s.Title, api.Restart, req, &req.Consent, d.report("Restarted "+s.Title))
	}
	if s.State != api.Running || s.Interrupted || s.Activity == api.Exited {
		restart()
		return
	}
	d.offer("Restart "+s.Title+"?", busy(s)+"It starts again with the same files and conversation.", "restart", restart)
}

func (d *desk) checkpoint(s api.Session) {
	call(d, "Checkpoint "+s.Title, api.Checkpoint, api.Ref{Session: s.ID}, d.report("Took a checkpoint of "+s.Title))
}

func (d *desk) destroy(s api.Session) {
	req := &api.DestroyRequest{Session: s.ID}
	d.Confirm("Destroy "+s.Title+"?", busy(s)+"The session leaves the list. For 7 days `mj recover` can bring it back.", "destroy", func() {
		confirmed(d, "Destroy "+s.Title, api.Destroy, req, &req.Consent, d.report("Destroyed "+s.Title))
	})
}

func interrupted(s api.Session) bool { return s.Interrupted }

func (d *desk) restoreAll() {
	sessions := d.board.where(interrupted)
	if len(sessions) == 0 {
		d.say("No session was interrupted")
		return
	}
	count := show.Count(len(sessions), "session")
	restart := func(ctx context.Context, s api.Session) (api.Outcome, error) {
		return api.Restart.Call(ctx, d.daemon, api.RestartRequest{Caller: d.quiet(), Session: s.ID})
	}
	d.offer("Bring back "+count+"?", "Each agent starts again on its files, with its conversation.", "bring back", func() {
		await(d, "Bring back "+count, forEach(sessions, restart), d.report("Brought back "+count))
	})
}

// forEach returns the work of doing something to several sessions, a few at a
// time. One that fails stops no other.
func forEach(sessions []api.Session, do func(context.Context, api.Session) (api.Outcome, error)) func(context.Context) (api.Outcome, error) {
	return func(ctx context.Context) (api.Outcome, error) {
		outcomes, failures := make([]api.Outcome, len(sessions)), make([]error, len(sessions))
		var group sync.WaitGroup
		var done atomic.Int32
		turns := make(chan struct{}, 4)
		for i, s := range sessions {
			turns <- struct{}{}
			group.Go(func() {
				defer func() { <-turns }()
				if outcomes[i], failures[i] = do(rpc.WithProgress(ctx, func(string) {}), s); failures[i] != nil {
					failures[i] = fmt.Errorf("%s: %w", s.Title, failures[i])
				}
				rpc.Progress(ctx, fmt.Sprintf("%d of %d done", done.Add(1), len(sessions)))
			})
		}
		group.Wait()
		return merged(outcomes), errors.Join(failures...)
	}
}

// merged returns the remarks of several outcomes, each once.
func merged(outcomes []api.Outcome) (all api.Outcome) {
	for _, outcome := range outcomes {
		all.Warnings = append(all.Warnings, show.Unseen(outcome.Warnings, all.Warnings)...)
		all.Notices = append(all.Notices, show.Unseen(outcome.Notices, all.Notices)...)
	}
	return all
}
