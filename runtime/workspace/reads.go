package workspace

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/rebase"
)

// A read is a call of the kind that the daemon makes in the background, for counts and conflict warnings.
type read struct {
	dirs   []string
	cancel context.CancelCauseFunc
	ended  chan struct{}
}

var reads struct {
	sync.Mutex
	running []*read
}

// WithoutReads ends the background reads of a checkout, and lets none begin until move has returned.
// A read runs Git's filters, and that of Git LFS makes the checkout's directory again if it has moved.
func WithoutReads(dir string, move func() error) error {
	reads.Lock()
	defer reads.Unlock()
	for _, r := range reads.running {
		if slices.Contains(r.dirs, dir) {
			r.cancel(errors.New("the session is being stopped"))
			<-r.ended
		}
	}
	return move()
}

func beginRead(ctx context.Context, dirs ...string) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r := &read{dirs, cancel, make(chan struct{})}
	reads.Lock()
	defer reads.Unlock()
	reads.running = append(reads.running, r)
	return ctx, func() {
		cancel(nil)
		close(r.ended)
		reads.Lock()
		defer reads.Unlock()
		reads.running = slices.DeleteFunc(reads.running, func(other *read) bool { return other == r })
	}
}

// asRead returns a handler that [WithoutReads] can end.
func asRead[Resp any](handle func(context.Context, []protocol.Checkout) (Resp, error)) func(context.Context, []protocol.Checkout) (Resp, error) {
	return func(ctx context.Context, checkouts []protocol.Checkout) (Resp, error) {
		ctx, end := beginRead(ctx, CheckoutDirs(checkouts)...)
		defer end()
		return handle(ctx, checkouts)
	}
}

func sendWorkAsRead(ctx context.Context, req protocol.SendWorkRequest, p rpc.Pipe) (rpc.None, error) {
	ctx, end := beginRead(ctx, req.Checkout.Dir)
	defer end()
	return rebase.SendWork(ctx, req, p)
}
