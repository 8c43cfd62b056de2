package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/state/textindex"
)

const (
	// updateDelay lets a harness write the end of its turn, and an operation finish, before anything is read.
	updateDelay = time.Second
	// batchSize is how many sources are read at once, and then written in one transaction.
	batchSize = 32
)

// An indexer is the one goroutine that writes the index.
type indexer struct {
	*Searcher
	watcher *registry.Watcher
	states  map[string]state // as they are in the index, by key
	pending map[string]bool  // the keys of the sessions to look at
	secrets secrets
}

// A job brings one source up to date. A job without a read erases the source.
type job struct {
	key, title string
	updated    time.Time
	read       func(context.Context, *reading) error
}

// Run keeps the index up to date until ctx ends. Every stored session must be in the registry by now.
func (s *Searcher) Run(ctx context.Context) {
	x := &indexer{Searcher: s, watcher: s.sources.Registry.Watch(ctx, ""), pending: map[string]bool{}}
	hourly := time.NewTicker(time.Hour) // for trash that has expired, and conversations that the user has deleted
	defer hourly.Stop()
	var delay <-chan time.Time
	for changed := x.watcher.Changed(); ctx.Err() == nil; {
		select {
		case <-changed:
			changed, delay = nil, time.After(updateDelay)
		case <-delay:
			changed, delay = x.watcher.Changed(), nil
			x.update(ctx, x.changedSessions)
		case <-hourly.C:
			x.update(ctx, x.expired)
		case first := <-s.requests:
			waiting := append(s.takeRequests(), first)
			x.update(ctx, x.everythingNew)
			for _, done := range waiting {
				close(done)
			}
		case <-ctx.Done():
		}
	}
	if s.index != nil {
		if err := s.index.Close(); err != nil {
			log.Printf("close the search index: %v", err)
		}
	}
}

func (s *Searcher) takeRequests() (waiting []chan struct{}) {
	for {
		select {
		case done := <-s.requests:
			waiting = append(waiting, done)
		default:
			return waiting
		}
	}
}

// update runs the jobs that list gives. If the index turns out to be unusable, it fills a new one.
func (x *indexer) update(ctx context.Context, list func() []job) {
	attempt := func() error {
		if err := x.open(); err != nil {
			return err
		}
		if err := x.learnSecrets(ctx); err != nil {
			return err
		}
		return x.runJobs(ctx, list())
	}
	err := attempt()
	if errors.Is(err, textindex.ErrUnusable) && x.index != nil {
		log.Printf("%v: making a new one", err)
		err = x.index.Discard()
		x.locked(func() { x.index = nil })
		if err == nil {
			err = attempt()
		}
	}
	if err != nil && x.failure == nil && ctx.Err() == nil {
		log.Printf("update the search index: %v", err)
	}
	x.locked(func() { x.failure, x.left = err, 0 })
}

// locked changes what searches see. The indexer needs no lock to read that, since nobody else writes it.
func (x *indexer) locked(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
}

// open sees that the index is open. Once it has opened one, every session is pending.
func (x *indexer) open() error {
	if x.index != nil && x.states != nil {
		return x.index.Check()
	}
	if x.states = nil; x.index == nil {
		index, err := textindex.Open(x.path)
		if err != nil {
			return err
		}
		x.locked(func() { x.index = index })
	}
	stored, err := x.index.States()
	if err != nil {
		return err
	}
	states := make(map[string]state, len(stored))
	for key, data := range stored {
		var s state
		if err := json.Unmarshal(data, &s); err != nil {
			return fmt.Errorf("%w: %w", textindex.ErrUnusable, err)
		}
		states[key], x.pending[key] = s, true
	}
	x.states = states
	x.watcher.MarkAllChanged()
	return nil
}

// changedSessions lists the sessions whose record says that they have something new.
func (x *indexer) changedSessions() []job { return x.sessionJobs(false) }

// everythingNew also lists what may have changed without an event, and what could not be read before.
func (x *indexer) everythingNew() []job {
	x.sources.Registry.EachLive(func(r *record.Record) { x.pending[r.ID] = true })
	for key := range x.problems {
		x.pending[key] = true
	}
	x.locked(func() { clear(x.problems) })
	return append(x.sessionJobs(true), x.ownJobs()...)
}

// expired lists the sources that are gone.
func (x *indexer) expired() []job {
	for key := range x.states {
		x.pending[key] = true
	}
	jobs := x.sessionJobs(false)
	if slices.ContainsFunc(slices.Collect(maps.Keys(x.states)), isOwnKey) {
		jobs = append(jobs, x.ownJobs()...)
	}
	return jobs
}

// runJobs takes the oldest source first, so that the order of the index is about that of time.
func (x *indexer) runJobs(ctx context.Context, jobs []job) error {
	slices.SortFunc(jobs, func(a, b job) int { return cmp.Or(a.updated.Compare(b.updated), cmp.Compare(b.key, a.key)) })
	// What is erased goes in one batch, which may have to rewrite the whole index.
	erasures := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.read != nil })
	reads := slices.DeleteFunc(jobs, func(j job) bool { return j.read == nil })
	left := len(reads)
	for _, batch := range slices.AppendSeq([][]job{erasures}, slices.Chunk(reads, batchSize)) {
		x.locked(func() { x.left = left })
		if err := x.runBatch(ctx, batch); err != nil {
			return err
		}
		left -= len(batch)
	}
	clear(x.pending)
	return nil
}

func (x *indexer) runBatch(ctx context.Context, batch []job) error {
	readings, failures := make([]*reading, len(batch)), make([]error, len(batch))
	var readers sync.WaitGroup
	for i, j := range batch {
		if j.read != nil {
			readings[i] = newReading(x.states[j.key], x.secrets)
			readers.Go(func() { failures[i] = j.read(ctx, readings[i]) })
		}
	}
	readers.Wait()
	var changes []textindex.Change
	for i, j := range batch {
		if readings[i] == nil {
			changes = append(changes, textindex.Change{Key: j.key})
		} else if readings[i].differsFrom(x.states[j.key]) {
			data, _ := json.Marshal(readings[i].state) // it holds nothing that JSON can't
			changes = append(changes, textindex.Change{Key: j.key, State: data, Edits: readings[i].edits})
		}
	}
	if len(changes) > 0 {
		if err := x.index.Apply(ctx, changes); err != nil {
			x.states = nil // they are read again, since it may have failed after the commit
			return err
		}
	}
	x.locked(func() {
		for i, j := range batch {
			delete(x.problems, j.key)
			if readings[i] == nil {
				delete(x.states, j.key)
				continue
			}
			x.states[j.key] = readings[i].state
			if failures[i] != nil {
				x.problems[j.key] = fmt.Errorf("%s was not searched in full: %w", j.title, failures[i])
			}
		}
	})
	return ctx.Err()
}
