package usage

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Prompt is what an agent is told when its limit is over.
const Prompt = "A usage limit stopped your last turn, and no longer applies. Continue from where you stopped."

const (
	// retryDelay follows a prompt that did not arrive, as when the user has a draft in the input.
	retryDelay = 10 * time.Second
	// refusedAgainDelay follows a prompt that met the same limit, as when our clock is ahead.
	refusedAgainDelay = time.Minute
	// longestSleep bounds how late a reset is noticed, since timers stand still while a laptop sleeps.
	longestSleep = time.Minute
)

// Resets acts when limits reset. It stores nothing before a prompt: the worker delivers one for each limit,
// however many daemons ask.
type Resets struct {
	Accounts *Accounts
	Tasks    *background.Group
	Worker   func(record.Record) rpc.Dialer

	// TakingRoom returns the ids of the sessions that count toward limits.working, which include
	// those that are due to go on. Its channel closes when the queue changes.
	TakingRoom func() (map[string]bool, <-chan struct{})
}

// An attempt is the last prompt to a session.
type attempt struct {
	limit    time.Time // Since of the limit that it was for
	at       time.Time
	underWay bool
}

// Run returns when ctx ends. While nothing is limited it has no timer.
func (rs Resets) Run(ctx context.Context) {
	sessions := rs.Accounts.registry
	attempts, finished, watcher := map[string]attempt{}, make(chan string), sessions.Watch(ctx, "")
	for last := time.Now(); ; {
		now := time.Now()
		if reset := rs.Accounts.nextReset(last); !reset.IsZero() && !reset.After(now) {
			sessions.AnnounceFleet()
		}
		last = now
		next := rs.Accounts.nextReset(now)
		limited := sessions.Live(func(r *record.Record) bool { return r.Usage.Limit != nil })
		var due []record.Record
		for _, r := range limited {
			isDue, again := rs.check(r, attempts[r.ID], now)
			if next = earlier(next, again); isDue {
				due = append(due, r)
			}
		}
		admitted, queueChanged := rs.admit(due, limited, attempts)
		for _, r := range admitted {
			attempts[r.ID] = attempt{r.Usage.Limit.Since, now, true}
			rs.Tasks.Go(func(ctx context.Context) {
				rs.prompt(ctx, r)
				select {
				case finished <- r.ID:
				case <-ctx.Done():
				}
			})
		}
		var timer <-chan time.Time
		if !next.IsZero() {
			timer = time.After(min(time.Until(next), longestSleep))
		}
		select {
		case <-watcher.Changed():
		case <-queueChanged:
		case id := <-finished:
			attempts[id] = attempt{limit: attempts[id].limit, at: attempts[id].at}
		case <-timer:
		case <-ctx.Done():
			return
		}
	}
}

// check reports whether a limited session is due for its prompt, and when to look again if no change will tell.
// It ends the limit of one that waits for its user.
func (rs Resets) check(r record.Record, last attempt, now time.Time) (isDue bool, again time.Time) {
	s, err := rs.Accounts.registry.Find(r.ID)
	if err != nil {
		return false, time.Time{}
	}
	manual := rs.Accounts.config().Usage.WaitAfterLimit || !r.Public().TakesFindings()
	if manual != r.Usage.Manual {
		s.ChangeInMemory(func(r *record.Record) { r.Usage.Manual = manual })
	}
	due := dueAt(r, last)
	switch {
	case due.IsZero(), last.underWay, r.Phase != record.Running, r.InTurn, r.Activity != api.Idle, s.Busy():
		return false, time.Time{}
	case due.After(now):
		return false, due
	case manual:
		endLimit(s, *r.Usage.Limit, func(r *record.Record) { r.Unread = true })
		return false, time.Time{}
	}
	return true, now.Add(retryDelay)
}

// admit returns those of the due sessions for which limits.working has room. A child needs none, since its parent
// may hold the room while it waits. Neither does a session that the user has just moved to another profile.
func (rs Resets) admit(due, limited []record.Record, attempts map[string]attempt) (admitted []record.Record, queueChanged <-chan struct{}) {
	if len(due) == 0 {
		return nil, nil
	}
	working, queueChanged := rs.TakingRoom()
	for _, r := range limited {
		if !r.InTurn && !attempts[r.ID].underWay {
			delete(working, r.ID)
		}
	}
	// One that has refused its prompt goes last, so that it holds up no other.
	slices.SortFunc(due, func(a, b record.Record) int {
		return cmp.Or(attempts[a.ID].at.Compare(attempts[b.ID].at), a.Usage.Limit.Since.Compare(b.Usage.Limit.Since))
	})
	for _, r := range due {
		if len(working) < rs.Accounts.config().Limits.Working || r.Parent() != "" || r.LeftLimitedProfile() {
			admitted, working[r.ID] = append(admitted, r), true
		}
	}
	return admitted, queueChanged
}

// dueAt returns when a limited session can go on, or the zero time if that is unknown.
func dueAt(r record.Record, last attempt) time.Time {
	switch limit := r.Usage.Limit; {
	case last.limit.Equal(limit.Since):
		return last.at.Add(retryDelay)
	case r.LeftLimitedProfile():
		return r.Created
	case limit.Until.IsZero(), limit.Until.After(last.at):
		return limit.Until
	}
	return last.at.Add(refusedAgainDelay)
}

func (rs Resets) prompt(ctx context.Context, r record.Record) {
	s, limit := rs.Accounts.registry.Get(r.ID), *r.Usage.Limit
	req := protocol.ContinueRequest{Text: Prompt, RequestID: limit.Since.UTC().Format(time.RFC3339Nano), Turns: r.Turns}
	s.ChangeInMemory(func(r *record.Record) { r.Usage.Refused = time.Time{} }) // it takes room during the attempt
	_, err := protocol.Continue.Call(ctx, rs.Worker(r), req)
	is := func(code error) bool { return errors.Is(err, code) }
	switch {
	case err == nil:
		endLimit(s, limit, func(now *record.Record) {
			if !now.InTurn && now.Turns == r.Turns {
				now.Prompted = time.Now()
			}
		})
	case slices.ContainsFunc([]error{protocol.ErrDialog, protocol.ErrDraft, protocol.ErrNoAgent}, is):
		s.ChangeInMemory(func(r *record.Record) { r.Usage.Refused = limit.Since })
	case ctx.Err() != nil, fleet.IsConnectionError(err):
	default: // the prompt may be in the agent's input, so a person must look
		log.Printf("session %s: go on after its limit: %v", s.ID, err)
		endLimit(s, limit, func(r *record.Record) { r.Unread = true })
	}
}

// endLimit ends a session's limit and makes one more change, unless the session has hit another limit since.
func endLimit(s *registry.Session, limit api.Limit, also func(*record.Record)) {
	s.ChangeInMemory(func(r *record.Record) {
		if r.Usage.Limit != nil && r.Usage.Limit.Since.Equal(limit.Since) {
			r.Usage.EndLimit()
			also(r)
		}
	})
	s.Flush()
}
