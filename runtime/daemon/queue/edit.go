package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// add puts an item at the end. A prompt whose request id is in the queue already is not added again.
func (q *Queue) add(it item) (api.QueueItem, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	size := len(it.text())
	for i, other := range q.items {
		size += len(other.text())
		if it.Prompt == nil || other.Prompt == nil || it.Prompt.RequestID != other.Prompt.RequestID || it.session() != other.session() {
			continue
		} else if it.text() != other.text() {
			return api.QueueItem{}, fmt.Errorf("the request id %q has been used for something else: give a new one", it.Prompt.RequestID)
		}
		return other.public(i), nil
	}
	if len(q.items) >= api.MostQueued || size > api.MostQueuedBytes {
		return api.QueueItem{}, fmt.Errorf("the queue is full, at %d items or %d MiB of prompts: wait, or make room with `mj queue cancel`", api.MostQueued, api.MostQueuedBytes>>20)
	}
	if err := q.change(&it, func(it *item) { it.State, it.Created = api.ItemQueued, time.Now() }); err != nil {
		return api.QueueItem{}, err
	}
	q.items = append(q.items, &it)
	q.edited()
	return it.public(len(q.items) - 1), nil
}

// snapshot returns the items, and a channel that closes when they change.
func (q *Queue) snapshot() ([]api.QueueItem, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	all := make([]api.QueueItem, len(q.items))
	for i, it := range q.items {
		all[i] = it.public(i)
	}
	return all, q.changed
}

// List serves [api.ListQueue].
func (q *Queue) List(context.Context, rpc.None) ([]api.QueueItem, error) {
	all, _ := q.snapshot()
	return all, nil
}

// watchPause joins a burst of changes into one update, since each holds the whole queue.
const watchPause = 20 * time.Millisecond

// Watch serves [api.WatchQueue].
func (q *Queue) Watch(ctx context.Context, _ rpc.None, send func([]api.QueueItem) error) error {
	for {
		all, changed := q.snapshot()
		for i := range all {
			all[i].Prompt = fmt.Sprintf("%.500s", all[i].Prompt)
		}
		if err := send(all); err != nil {
			return err
		}
		background.Sleep(ctx, watchPause)
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// find returns the index of the item that ref names. The caller holds q.mu.
func (q *Queue) find(ref string) (int, error) {
	id, err := registry.Match(ref, "", func(yield func(id, title string) bool) {
		for _, it := range q.items {
			if !yield(it.ID, it.Title) {
				return
			}
		}
	})
	switch {
	case errors.Is(err, api.ErrNoSession):
		return 0, fmt.Errorf("nothing in the queue has the id or title %q, so it may have started: see `mj queue` and `mj list`", ref)
	case err != nil:
		return 0, fmt.Errorf("%q could mean several queued items: give the id that `mj queue` shows", ref)
	}
	return slices.IndexFunc(q.items, func(it *item) bool { return it.ID == id }), nil
}

// choose returns the indexes of the selected items, in order. The caller holds q.mu.
func (q *Queue) choose(selection api.QueueSelection) (chosen []int, err error) {
	named := map[int]bool{}
	for _, ref := range selection.Items {
		i, err := q.find(ref)
		if err != nil {
			return nil, err
		}
		named[i] = true
	}
	for i, it := range q.items {
		if named[i] || selection.All || selection.Failed && it.State == api.ItemFailed {
			chosen = append(chosen, i)
		}
	}
	return chosen, nil
}

// Move serves [api.MoveQueued].
func (q *Queue) Move(_ context.Context, req api.QueueMove) (api.QueueItem, error) {
	if req.Position < 1 {
		return api.QueueItem{}, errors.New("a position in the queue is a number from 1 up")
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	from, err := q.find(req.Item)
	if err != nil {
		return api.QueueItem{}, err
	}
	it, to := q.items[from], min(req.Position, len(q.items))-1
	if err := table.Move(q.store, it.ID, q.items[to].ID); err != nil {
		return api.QueueItem{}, fmt.Errorf("store the queue's order: %w", err)
	}
	q.items = slices.Insert(slices.Delete(q.items, from, from+1), to, it)
	q.edited()
	return it.public(to), nil
}

// Cancel serves [api.CancelQueued]. It returns the items as they were. One that was starting may reach its agent even so.
func (q *Queue) Cancel(_ context.Context, selection api.QueueSelection) ([]api.QueueItem, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	chosen, err := q.choose(selection)
	if err != nil {
		return nil, err
	}
	items, cancelled := make([]*item, len(chosen)), make([]api.QueueItem, len(chosen))
	for n, i := range chosen {
		items[n], cancelled[n] = q.items[i], q.items[i].public(i)
	}
	if err := q.remove(items...); err != nil {
		return nil, err
	}
	q.edited()
	return cancelled, nil
}

// Retry serves [api.RetryQueued]. If an item failed at a question, it asks that.
func (q *Queue) Retry(_ context.Context, selection api.QueueSelection) ([]api.QueueItem, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	chosen, err := q.choose(selection)
	if err != nil {
		return nil, err
	}
	for _, i := range chosen {
		if it := q.items[i]; it.State != api.ItemFailed {
			return nil, fmt.Errorf("%s is %s: only an item that has failed can be tried again", it.Title, it.State)
		} else if question := selection.Ask("%s", it.Failure); it.IsQuestion && question != nil {
			return nil, question
		}
	}
	for _, i := range chosen {
		if err = q.change(q.items[i], renew); err != nil {
			break
		}
	}
	q.edited()
	retried := make([]api.QueueItem, len(chosen))
	for n, i := range chosen {
		retried[n] = q.items[i].public(i)
	}
	return retried, err
}

// renew makes a failed item a queued one, which agrees to the question that it failed at.
func renew(it *item) {
	if it.Prompt != nil {
		it.Prompt = new(*it.Prompt)
		it.Prompt.RequestID = record.NewID() // the worker would answer the old one with the old error
	} else if it.IsQuestion {
		it.New = new(*it.New)
		it.New.Agree(errors.New(it.Failure))
	}
	it.State, it.Failure, it.IsQuestion, it.brokenTries = api.ItemQueued, "", false, 0
}
