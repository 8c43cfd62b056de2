package kube

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tmux-mj/tmux-mj/runtime/background"
)

// A watcher has one watch of a resource for all who wait for a change to it, and none while nobody does.
// It only wakes them. They then read what they need, so nothing acts on a cached copy.
type watcher struct {
	client *client
	list   request

	mu      sync.Mutex
	waiters map[*waiter]string // the name of the object that each waits for, or "" for any
	stop    context.CancelFunc
}

// A waiter is woken by the watchers that it follows.
type waiter struct {
	woken    chan struct{}
	followed []*watcher
}

func newWaiter() *waiter { return &waiter{woken: make(chan struct{}, 1)} }

// follow also wakes w the first time, since the object may have changed after w read it.
func (w *waiter) follow(source *watcher, name string) {
	source.mu.Lock()
	defer source.mu.Unlock()
	if _, follows := source.waiters[w]; follows {
		return
	}
	if len(source.waiters) == 0 {
		var ctx context.Context
		ctx, source.stop = context.WithCancel(context.Background())
		source.waiters = map[*waiter]string{}
		go source.run(ctx)
	}
	source.waiters[w], w.followed = name, append(w.followed, source)
	w.wake()
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *waiter) wait(ctx context.Context) error {
	select {
	case <-w.woken:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *waiter) close() {
	for _, source := range w.followed {
		source.mu.Lock()
		if delete(source.waiters, w); len(source.waiters) == 0 {
			source.stop()
		}
		source.mu.Unlock()
	}
}

// wake wakes those who wait for the named object, or with "" all.
func (source *watcher) wake(name string) {
	source.mu.Lock()
	defer source.mu.Unlock()
	for w, wanted := range source.waiters {
		if name == "" || wanted == "" || wanted == name {
			w.wake()
		}
	}
}

// run watches again whenever the watch ends. Changes may be missed in between, so it wakes everybody then.
func (source *watcher) run(ctx context.Context) {
	const firstPause, longestPause = 250 * time.Millisecond, 15 * time.Second
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		began := time.Now()
		source.watchOnce(ctx)
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		if background.Sleep(ctx, pause) {
			source.wake("")
		}
	}
}

// watchOnce reports no failure. The waiters meet it again, and explain it, when they read.
func (source *watcher) watchOnce(ctx context.Context) {
	conn, err := source.client.connection()
	if err != nil {
		return
	}
	changes, err := source.list(conn.Get()).Param("watch", "true").Watch(ctx)
	if err != nil {
		return
	}
	defer changes.Stop()
	source.wake("")
	for change := range changes.ResultChan() {
		if event, ok := change.Object.(*corev1.Event); ok {
			source.wake(event.InvolvedObject.Name)
		} else if object, err := meta.Accessor(change.Object); err == nil && change.Type != watch.Error {
			source.wake(object.GetName())
		}
	}
}
