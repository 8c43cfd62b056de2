package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// The limits on the requests that wait at once. Every status carries them all,
// and JSON may make six bytes of one, so they stay well under rpc.MaxBody.
const (
	maxAsks     = 64
	maxAskBytes = 4 << 20
)

// An ask is a request that a call waits on.
type ask struct {
	api.Approval
	allow chan bool
}

func (w *worker) ask(ctx context.Context, approval api.Approval) (bool, error) {
	status, r, _ := w.observe()
	if status.PID == 0 {
		return false, errNoAgent
	}
	approval.ID, approval.Since, approval.Answerable = approval.Who+":"+strings.ToLower(rand.Text()[:8]), time.Now(), true
	a := &ask{approval, make(chan bool, 1)}
	var err error
	w.update(func() {
		if err = fits(append(w.asks, a)); err == nil {
			w.asks = append(w.asks, a)
		}
	})
	if err != nil {
		return false, err
	}
	defer w.update(func() { w.asks = slices.DeleteFunc(w.asks, func(b *ask) bool { return b == a }) })
	select {
	case allow := <-a.allow:
		return allow, nil
	case <-r.over:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// fits refuses rather than cuts, so that nobody approves what they weren't shown.
func fits(asks []*ask) error {
	size := 0
	for _, a := range asks {
		size += len(a.ID) + len(a.Who) + len(a.Session) + len(a.Title) + len(a.Tool) + len(a.Summary) + len(a.Text)
	}
	if len(asks) > maxAsks || size > maxAskBytes {
		return fmt.Errorf("a request was rejected, since no more than %d, of %d MiB in all, can wait for an answer", maxAsks, maxAskBytes>>20)
	}
	return nil
}

// answer takes a request out of the inbox and decides it in one step, so that
// only the first of several answers counts.
func (w *worker) answer(_ context.Context, d api.Decision) (rpc.None, error) {
	var found bool
	w.update(func() {
		if i := slices.IndexFunc(w.asks, func(a *ask) bool { return a.ID == d.ID }); i >= 0 {
			w.asks[i].allow <- d.Allow
			w.asks, found = slices.Delete(w.asks, i, i+1), true
		}
	})
	if found {
		return rpc.None{}, nil
	}
	agent, err := w.agent()
	if err != nil {
		return rpc.None{}, api.ErrStale.Errorf("request %s went with the agent, which has exited", d.ID)
	}
	return rpc.None{}, agent.Answer(d.ID, d.Allow)
}
