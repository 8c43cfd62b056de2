package windows

import (
	"context"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// A seat is a client of a server.
type seat struct{ socket, client string }

// popups has the open popups that show notices themselves.
type popups struct {
	mu   sync.Mutex
	open map[seat]chan string
}

func (p *popups) intercept(ctx context.Context, caller api.Caller, send func(string) error) error {
	at, texts := seat{caller.Socket, caller.Client}, make(chan string, 1)
	p.mu.Lock()
	if p.open == nil {
		p.open = map[seat]chan string{}
	}
	p.open[at] = texts
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open[at] == texts { // else the client's next popup has come
			delete(p.open, at)
		}
	}()
	for text := ""; ; {
		if err := send(text); err != nil {
			return err
		}
		select {
		case text = <-texts:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// offer reports whether a popup at that seat took text.
func (p *popups) offer(at seat, text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.open[at] <- text:
		return true
	default:
		return false
	}
}
