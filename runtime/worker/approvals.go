package worker

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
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
	w.update(func() { w.asks = append(w.asks, a) })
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
