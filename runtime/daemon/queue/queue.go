// Package queue holds new sessions and prompts until there is room for them, and delivers each once.
//
// An item is stored as starting before its delivery begins, and leaves the store only after its agent has it.
// So a daemon that finds a starting item knows that it may have been delivered, and finds out: a new session
// has the item's id, and a worker remembers the ids of the prompts that it has typed.
package queue

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// sessions is all that a Queue knows of the rest of the daemon. Only deliver may block, and
// the others are called with the queue's lock held.
type sessions interface {
	load() load
	agent(session string) (found agent, exists bool)
	limitedUntil(profile string) time.Time
	capacity(target string) (machine string, free float64)

	// deliver returns nil once the item's agent has it, and load shows any turn that came of that. If the item
	// is not delivered and may be tried again, the error is a *notNow. With inDoubt, an earlier daemon began
	// the attempt, and deliver must not repeat what that one did.
	deliver(ctx context.Context, it item, inDoubt bool) error

	reportCounts()
	reportFailure(title, cause string)
}

// notNow is the error of an attempt that has delivered nothing, after which the item is queued again.
type notNow struct {
	cause error

	// wait returns when the item's destination is worth another try. If it is nil, that is at once.
	wait func(context.Context)

	// broken means that the cause may be the item's own, so it gets only mostBrokenTries.
	broken bool
}

func (e *notNow) Error() string { return e.cause.Error() }

// errStopping ends an attempt that the next daemon must finish.
var errStopping = errors.New("the daemon is stopping")

const (
	mostBrokenTries = 3

	// storePause is the time between tries of a write that failed, as on a full disk.
	storePause = 5 * time.Second

	// longestTimer bounds how late an item can be after the computer has slept, which stops timers.
	longestTimer = time.Minute
)

// A Queue is safe for concurrent use.
type Queue struct {
	store    *store.Store
	tasks    *background.Group
	sessions sessions

	wake   chan struct{}
	counts atomic.Pointer[api.QueueCounts]

	mu      sync.Mutex // taken before the registry's lock
	items   []*item    // in the store's order
	holds   map[destination]*hold
	changed chan struct{} // closed and replaced when a list of the items would differ
}

// A hold keeps items from a destination that has just refused one.
type hold struct {
	reason string
	cancel context.CancelFunc
}

func open(db *store.Store, tasks *background.Group, sessions sessions) (*Queue, error) {
	stored, err := table.All(db)
	if err != nil {
		return nil, fmt.Errorf("load the queue: %w", err)
	}
	q := &Queue{store: db, tasks: tasks, sessions: sessions, wake: make(chan struct{}, 1), holds: map[destination]*hold{}, changed: make(chan struct{})}
	for i := range stored {
		q.items = append(q.items, &stored[i])
	}
	q.counts.Store(new(q.count()))
	return q, nil
}

// start finishes the last daemon's attempts. From then on it starts what it can, whenever sessionsChanged signals.
func (q *Queue) start(sessionsChanged <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, it := range q.items {
		if it.State == api.ItemStarting {
			q.deliver(it, true)
		}
	}
	next := q.schedule()
	q.tasks.Go(func(ctx context.Context) {
		for {
			var due <-chan time.Time
			if !next.IsZero() {
				due = time.After(min(time.Until(next), longestTimer))
			}
			select {
			case <-ctx.Done():
				return
			case <-sessionsChanged:
			case <-q.wake:
			case <-due:
			}
			q.mu.Lock()
			next = q.schedule()
			q.mu.Unlock()
		}
	})
}

// schedule starts each item that can start, in order, and notes what the others wait for. It returns
// when that may change without a signal, or zero. The caller holds q.mu.
func (q *Queue) schedule() (next time.Time) {
	if len(q.items)+len(q.holds) == 0 || q.tasks.Context().Err() != nil {
		return time.Time{}
	}
	r, changed := newRound(q.sessions, q.items, q.holds), false
	for _, it := range q.items {
		if it.State != api.ItemQueued {
			continue
		}
		var err error
		v := r.judge(it)
		switch {
		case v.failure != nil:
			err = q.fail(it, v.failure)
		case v.waitsFor == "":
			if err = q.change(it, func(it *item) { it.State, it.Attempt = api.ItemStarting, v.attempt }); err == nil {
				r.take(it)
				q.deliver(it, false)
			}
		}
		if err != nil {
			v.waitsFor = err.Error()
			r.pause(v.waitsFor, time.Now().Add(storePause))
		}
		changed = changed || it.State != api.ItemQueued || it.waitsFor != v.waitsFor || it.sessionTitle != v.sessionTitle
		it.waitsFor, it.sessionTitle = v.waitsFor, v.sessionTitle
	}
	for at, h := range q.holds {
		if !r.awaited[at] {
			h.cancel()
			delete(q.holds, at)
		}
	}
	if changed {
		q.announce()
	}
	return r.changesAt
}

// deliver runs the attempt of a starting item in the background. The caller holds q.mu.
func (q *Queue) deliver(it *item, inDoubt bool) {
	ctx, cancel := context.WithCancel(q.tasks.Context())
	it.cancel = cancel
	copied := *it
	q.tasks.Go(func(context.Context) {
		defer cancel()
		result := q.sessions.deliver(ctx, copied, inDoubt)
		for !errors.Is(result, errStopping) {
			err := q.finish(ctx, it, result)
			if err == nil {
				return
			}
			log.Print(err)
			background.Sleep(ctx, storePause)
		}
	})
}

// finish stores the result of an attempt, unless the item was cancelled or the daemon is ending.
func (q *Queue) finish(ctx context.Context, it *item, result error) (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	later, isLater := errors.AsType[*notNow](result)
	switch {
	case result == nil:
		err = q.remove(it)
	case !isLater || later.broken && it.brokenTries+1 == mostBrokenTries:
		err = q.fail(it, result)
	default:
		err = q.requeue(it, later)
	}
	if err == nil {
		q.edited()
	}
	return err
}

func (q *Queue) requeue(it *item, later *notNow) error {
	at := it.destination()
	err := q.change(it, func(it *item) {
		it.State, it.Attempt = api.ItemQueued, attempt{}
		if later.broken {
			it.brokenTries++
		}
	})
	if err != nil || later.wait == nil || q.holds[at] != nil {
		return err
	}
	ctx, cancel := context.WithCancel(q.tasks.Context())
	h := &hold{reason: later.Error(), cancel: cancel}
	q.holds[at] = h
	q.tasks.Go(func(context.Context) {
		defer cancel()
		later.wait(ctx)
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.holds[at] == h {
			delete(q.holds, at)
			q.signal()
		}
	})
	return nil
}

func (q *Queue) fail(it *item, cause error) error {
	err := q.change(it, func(it *item) {
		it.State, it.Attempt, it.Failure, it.IsQuestion = api.ItemFailed, attempt{}, cause.Error(), errors.Is(cause, api.ErrConfirm)
	})
	if err == nil {
		q.sessions.reportFailure(it.Title, it.Failure)
	}
	return err
}

// change changes an item on disk, and then in memory. The caller holds q.mu.
func (q *Queue) change(it *item, change func(*item)) error {
	next := *it
	change(&next)
	if err := table.Put(q.store, next.ID, next); err != nil {
		return fmt.Errorf("store queued item %s: %w", next.ID, err)
	}
	*it = next
	return nil
}

// remove takes items out of the queue, and ends their attempts. The caller holds q.mu.
func (q *Queue) remove(items ...*item) error {
	ids, removed := make([]string, len(items)), make(map[*item]bool, len(items))
	for i, it := range items {
		ids[i], removed[it] = it.ID, true
	}
	if err := table.Delete(q.store, ids...); err != nil {
		return fmt.Errorf("take items out of the queue: %w", err)
	}
	for _, it := range items {
		if it.cancel != nil {
			it.cancel()
		}
	}
	q.items = slices.DeleteFunc(q.items, func(it *item) bool { return removed[it] })
	return nil
}

// edited does what follows from a change to the items, so that no list shows them without what they wait for.
// The caller holds q.mu.
func (q *Queue) edited() {
	if next := q.schedule(); !next.IsZero() {
		q.signal() // so that the timer is set
	}
	q.announce()
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// announce tells watchers of a change. The caller holds q.mu.
func (q *Queue) announce() {
	close(q.changed)
	q.changed = make(chan struct{})
	if counts := q.count(); *q.counts.Swap(&counts) != counts {
		q.sessions.reportCounts()
	}
}

func (q *Queue) count() (counts api.QueueCounts) {
	for _, it := range q.items {
		switch it.State {
		case api.ItemQueued:
			counts.Queued++
		case api.ItemFailed:
			counts.Failed++
		}
	}
	return counts
}

// TakingRoom returns the ids of the sessions that count toward the limit, with those of the items that
// are starting. The channel closes when the items change.
func (q *Queue) TakingRoom() (map[string]bool, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ids := map[string]bool{}
	for id := range newRound(q.sessions, q.items, q.holds).working {
		ids[id] = true
	}
	return ids, q.changed
}

// Counts never waits for the queue's lock, which is held during writes to the disk.
func (q *Queue) Counts() api.QueueCounts { return *q.counts.Load() }
