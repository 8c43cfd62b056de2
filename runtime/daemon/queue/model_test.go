package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/state/store"
)

var (
	profiles     = []string{"claude", "codex"}
	freeByTarget = map[string]float64{"large": 5, "small": 2} // each is a machine too
)

// A world is sessions that a test moves by hand. It outlives the queue's daemons.
type world struct {
	mu       sync.Mutex
	limit    int
	agents   map[string]*fakeAgent
	limited  map[string]time.Time
	attempts map[string]*fakeAttempt // under way, by item
	waits    map[destination]chan struct{}
	arrivals map[string]int // by item
}

type fakeAgent struct {
	profile, machine string
	working, away    bool
}

type fakeAttempt struct {
	it      item
	inDoubt bool
	result  chan error
}

func (w *world) load() load {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := load{limit: w.limit, working: map[string]string{}}
	for id, a := range w.agents {
		if a.working {
			l.working[id] = a.machine
		}
	}
	return l
}

func (w *world) agent(id string) (agent, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := w.agents[id]
	if a == nil {
		return agent{}, false
	}
	return agent{title: id, profile: a.profile, machine: a.machine, notReady: map[bool]string{true: "away"}[a.away]}, true
}

func (w *world) limitedUntil(profile string) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.limited[profile]
}

func (*world) capacity(target string) (string, float64) { return target, freeByTarget[target] }
func (*world) reportCounts()                            {}
func (*world) reportFailure(string, string)             {}

func (w *world) deliver(ctx context.Context, it item, inDoubt bool) error {
	a := &fakeAttempt{it, inDoubt, make(chan error)}
	w.edit(func() { w.attempts[it.ID] = a })
	defer w.edit(func() { delete(w.attempts, it.ID) })
	select {
	case err := <-a.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refusal returns the error of an attempt after which its destination is not to be tried until its wait is ended.
func (w *world) refusal(at destination) error {
	return &notNow{cause: errors.New("not now"), wait: func(ctx context.Context) {
		over := make(chan struct{})
		w.edit(func() { w.waits[at] = over })
		defer w.edit(func() { delete(w.waits, at) })
		select {
		case <-over:
		case <-ctx.Done():
		}
	}}
}

func (w *world) edit(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// A task is the model's item.
type task struct {
	id, session, profile string
	pool                 []string // nil for a prompt
	state                api.QueueState
	machine              string
	breaks               int
}

// A trial runs a queue beside its model. Its steps run while every other goroutine is blocked.
type trial struct {
	*world
	t       *rapid.T
	path    string
	q       *Queue
	changed chan struct{}

	tasks     []*task
	held      map[destination]bool
	added     int
	cancelled map[string]bool
}

func (m *trial) must(err error) {
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *trial) startDaemon() {
	db, err := store.Open(m.path)
	m.must(err)
	m.q, err = open(db, background.NewGroup(context.Background()), m.world)
	m.must(err)
	m.q.start(m.changed)
}

// killDaemon takes the store away first, so that the queue can write nothing as it ends.
func (m *trial) killDaemon() {
	m.must(m.q.store.Close())
	m.q.tasks.Cancel()
	m.q.tasks.Wait()
	clear(m.held)
	for _, task := range m.tasks {
		task.breaks = 0
	}
}

// startWhatFits is the model of the scheduler.
func (m *trial) startWhatFits() {
	busy := m.load().working
	for _, task := range m.tasks {
		if task.state == api.ItemStarting {
			busy[task.session] = task.machine
		}
	}
	for _, next := range m.tasks {
		if next.state != api.ItemQueued {
			continue
		}
		profile, places := next.profile, slices.DeleteFunc(slices.Clone(next.pool), func(target string) bool { return m.held[destination{target: target}] })
		if next.pool == nil {
			a, first := m.agents[next.session], slices.IndexFunc(m.tasks, func(other *task) bool { return other.id == next.session })
			if first < 0 && a == nil {
				next.state = api.ItemFailed
			}
			if _, isBusy := busy[next.session]; a == nil || isBusy || a.away || m.held[destination{session: next.session}] {
				continue
			}
			profile, places = a.profile, []string{a.machine}
		}
		if len(busy) >= m.limit || len(places) == 0 || time.Now().Before(m.limited[profile]) {
			continue
		}
		share := func(target string) float64 {
			return freeByTarget[target] / float64(1+len(slices.DeleteFunc(slices.Collect(maps.Values(busy)), func(on string) bool { return on != target })))
		}
		next.state, next.machine = api.ItemStarting, places[0]
		if last := places[len(places)-1]; share(last) > share(next.machine) {
			next.machine = last
		}
		busy[next.session] = next.machine
	}
}

// check lets the queue do all that it will do without time passing, and compares it with the model.
func (m *trial) check(t *rapid.T) {
	synctest.Wait()
	m.startWhatFits()
	maps.DeleteFunc(m.held, func(at destination, _ bool) bool { return m.waits[at] == nil }) // it has kept nothing back

	var got, want []string
	var counts api.QueueCounts
	items, _ := m.q.snapshot()
	m.mu.Lock() // a timer may wake the queue next, which orders nothing for the race detector
	defer m.mu.Unlock()
	for _, it := range items {
		a := m.attempts[it.ID]
		if (a != nil) != (it.State == api.ItemStarting) || (it.Detail == "") != (it.State == api.ItemStarting) {
			t.Fatalf("%+v has the attempt %+v", it, a)
		}
		if got = append(got, it.ID+" "+string(it.State)); a != nil {
			got[len(got)-1] += " on " + a.it.Attempt.Machine
		}
	}
	for _, task := range m.tasks {
		switch want = append(want, task.id+" "+string(task.state)); task.state {
		case api.ItemStarting:
			want[len(want)-1] += " on " + task.machine
		case api.ItemQueued:
			counts.Queued++
		case api.ItemFailed:
			counts.Failed++
		}
	}
	if !slices.Equal(got, want) || m.q.Counts() != counts {
		t.Fatalf("the queue is\n%q %v, want\n%q %v", got, m.q.Counts(), want, counts)
	}
}

// changeWorld changes what the queue sees, and signals that.
func (m *trial) changeWorld(change func()) {
	m.edit(change)
	m.changed <- struct{}{}
}

func pick[T any](t *rapid.T, from []T) T {
	if len(from) == 0 {
		t.Skip("nothing to choose from")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "choice")]
}

func (m *trial) inState(state api.QueueState) []*task {
	return slices.DeleteFunc(slices.Clone(m.tasks), func(task *task) bool { return task.state != state })
}

func (m *trial) drop(gone *task) {
	m.tasks = slices.DeleteFunc(m.tasks, func(task *task) bool { return task == gone })
}

func (m *trial) add(added *task, it item) {
	m.added++
	added.id, added.state = fmt.Sprint("item", m.added), api.ItemQueued
	if it.ID = added.id; it.New != nil {
		added.session = added.id
	} else {
		it.Prompt.RequestID = added.id
	}
	m.tasks = append(m.tasks, added)
	_, err := m.q.add(it)
	m.must(err)
}

// arrive gives an attempt's item to its agent. Like the daemon, it looks first only if it is told to doubt.
func (m *trial) arrive(task *task) {
	a := m.attempts[task.id]
	if a.inDoubt && m.arrivals[task.id] > 0 {
		return
	}
	m.changeWorld(func() {
		m.arrivals[task.id]++
		if a.inDoubt = true; task.pool != nil {
			m.agents[task.id] = &fakeAgent{profile: task.profile, machine: task.machine}
		}
		if agent := m.agents[task.session]; agent != nil {
			agent.working = true
		}
	})
	m.check(m.t)
}

func (m *trial) succeed(task *task) {
	m.arrive(task)
	m.drop(task)
	m.attempts[task.id].result <- nil
}

// undelivered picks an attempt that may still end with an error.
func (m *trial) undelivered(t *rapid.T) (*task, *fakeAttempt) {
	chosen := pick(t, slices.DeleteFunc(m.inState(api.ItemStarting), func(task *task) bool { return m.arrivals[task.id] > 0 }))
	return chosen, m.attempts[chosen.id]
}

func (m *trial) pickAgent(t *rapid.T) string { return pick(t, slices.Sorted(maps.Keys(m.agents))) }

func (m *trial) steps() map[string]func(*rapid.T) {
	ctx := context.Background()
	return map[string]func(*rapid.T){
		"": m.check,
		"add a session": func(t *rapid.T) {
			added := &task{profile: pick(t, profiles), pool: pick(t, [][]string{{"large"}, {"small"}, {"small", "large"}, {"large", "small"}})}
			m.add(added, item{New: &api.NewRequest{Profile: added.profile}, Targets: added.pool})
		},
		"add a prompt": func(t *rapid.T) {
			sessions := slices.Sorted(maps.Keys(m.agents))
			for _, task := range m.tasks {
				sessions = append(sessions, task.session)
			}
			added := &task{session: pick(t, sessions)}
			m.add(added, item{Prompt: &api.TextRequest{Session: added.session}})
		},
		"move": func(t *rapid.T) {
			moved, position := pick(t, m.tasks), rapid.IntRange(1, len(m.tasks)+1).Draw(t, "position")
			m.drop(moved)
			m.tasks = slices.Insert(m.tasks, min(position-1, len(m.tasks)), moved)
			_, err := m.q.Move(ctx, api.QueueMove{Item: moved.id, Position: position})
			m.must(err)
		},
		"cancel": func(t *rapid.T) {
			gone := pick(t, m.tasks)
			m.drop(gone)
			m.cancelled[gone.id] = true
			_, err := m.q.Cancel(ctx, api.QueueSelection{Items: []string{gone.id}})
			m.must(err)
		},
		"retry": func(t *rapid.T) {
			failed := pick(t, m.inState(api.ItemFailed))
			failed.state, failed.breaks = api.ItemQueued, 0
			_, err := m.q.Retry(ctx, api.QueueSelection{Items: []string{failed.id}})
			m.must(err)
		},
		"an item arrives":     func(t *rapid.T) { m.arrive(pick(t, m.inState(api.ItemStarting))) },
		"an attempt succeeds": func(t *rapid.T) { m.succeed(pick(t, m.inState(api.ItemStarting))) },
		"an attempt fails": func(t *rapid.T) {
			task, a := m.undelivered(t)
			task.state = api.ItemFailed
			a.result <- errors.New("no such project")
		},
		"an attempt is refused": func(t *rapid.T) {
			task, a := m.undelivered(t)
			task.state, m.held[a.it.destination()] = api.ItemQueued, true
			a.result <- m.refusal(a.it.destination())
		},
		"an attempt breaks": func(t *rapid.T) {
			task, a := m.undelivered(t)
			if task.state, task.breaks = api.ItemQueued, task.breaks+1; task.breaks == mostBrokenTries {
				task.state = api.ItemFailed
			}
			a.result <- &notNow{cause: errors.New("connection lost"), broken: true}
		},
		"a refusal is over": func(t *rapid.T) {
			at := pick(t, slices.SortedFunc(maps.Keys(m.waits), func(a, b destination) int {
				return slices.Compare([]string{a.target, a.session}, []string{b.target, b.session})
			}))
			delete(m.held, at)
			close(m.waits[at])
		},
		"an agent begins or ends a turn": func(t *rapid.T) {
			a := m.agents[m.pickAgent(t)]
			m.changeWorld(func() { a.working = !a.working })
		},
		"an agent goes or comes back": func(t *rapid.T) {
			a := m.agents[m.pickAgent(t)]
			m.changeWorld(func() { a.away = !a.away })
		},
		"a session is destroyed": func(t *rapid.T) {
			id := m.pickAgent(t)
			m.changeWorld(func() { delete(m.agents, id) })
		},
		"the limit changes": func(t *rapid.T) {
			limit := rapid.IntRange(0, 4).Draw(t, "limit")
			m.changeWorld(func() { m.limit = limit })
		},
		"a profile is limited": func(t *rapid.T) {
			profile, until := pick(t, profiles), time.Now().Add(pick(t, []time.Duration{1, 3})*time.Minute)
			m.changeWorld(func() { m.limited[profile] = until })
		},
		"a minute passes": func(*rapid.T) { time.Sleep(time.Minute) }, // on the fake clock, and with no signal
		"kill": func(*rapid.T) {
			m.killDaemon()
			m.startDaemon()
		},
	}
}

// drain takes every obstacle away, and delivers what is left.
func (m *trial) drain() {
	for range 2*len(m.tasks) + 2 {
		m.killDaemon()
		m.limit = 2
		clear(m.limited)
		for _, a := range m.agents {
			a.working, a.away = false, false
		}
		m.startDaemon()
		m.check(m.t)
		starting := m.inState(api.ItemStarting)
		if len(starting) == 0 {
			if !slices.ContainsFunc(m.tasks, func(task *task) bool { return task.state == api.ItemFailed }) {
				return
			}
			for _, failed := range m.inState(api.ItemFailed) {
				m.drop(failed)
				m.cancelled[failed.id] = true
			}
			_, err := m.q.Cancel(context.Background(), api.QueueSelection{Failed: true})
			m.must(err)
			m.check(m.t)
		}
		for _, task := range starting {
			m.succeed(task)
			m.check(m.t)
		}
	}
}

func TestTheQueueMatchesAModelThroughKills(t *testing.T) {
	dir, runs := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			runs++
			m := &trial{
				t: t, path: filepath.Join(dir, fmt.Sprint(runs)), changed: make(chan struct{}), held: map[destination]bool{}, cancelled: map[string]bool{},
				world: &world{
					limit: 2, agents: map[string]*fakeAgent{"old": {profile: profiles[0], machine: "small"}}, limited: map[string]time.Time{},
					attempts: map[string]*fakeAttempt{}, waits: map[destination]chan struct{}{}, arrivals: map[string]int{},
				},
			}
			m.startDaemon()
			defer m.killDaemon()
			t.Repeat(m.steps())
			m.drain()
			for n := 1; n <= m.added; n++ {
				id := fmt.Sprint("item", n)
				if times := m.arrivals[id]; times > 1 || times == 0 && !m.cancelled[id] {
					t.Fatalf("%s arrived %d times", id, times)
				}
			}
		})
	})
}
