// Package background runs the goroutines that no caller waits for, so
// that their process can wait for all of them before it ends.
package background

import (
	"context"
	"sync"
	"time"
)

// A Group is a set of goroutines that share one context.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// NewGroup returns a group whose context ends with ctx, or at Cancel.
func NewGroup(ctx context.Context) *Group {
	g := new(Group)
	g.ctx, g.cancel = context.WithCancel(ctx)
	return g
}

// Context lasts as long as the daemon does.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs work, which must return soon after its context ends.
func (g *Group) Go(work func(context.Context)) { g.running.Go(func() { work(g.ctx) }) }

// Cancel ends the context.
func (g *Group) Cancel() { g.cancel() }

// Wait returns when all the goroutines have.
func (g *Group) Wait() { g.running.Wait() }

// Sleep reports whether the whole time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A Coalescer runs work that is asked for more often than it needs doing. The zero value is ready.
type Coalescer struct {
	mu    sync.Mutex
	again map[string]bool // has a key while its work runs
}

// Run starts work in g. If work with that key is running, it runs once more afterwards.
func (c *Coalescer) Run(g *Group, key string, work func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.again == nil {
		c.again = map[string]bool{}
	}
	_, running := c.again[key]
	c.again[key] = true
	if !running {
		g.Go(func(ctx context.Context) {
			for c.takeRequest(key) && ctx.Err() == nil {
				work(ctx)
			}
		})
	}
}

func (c *Coalescer) takeRequest(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.again[key] {
		delete(c.again, key)
		return false
	}
	c.again[key] = false
	return true
}
