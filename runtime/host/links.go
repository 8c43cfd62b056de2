package host

import (
	"context"
	"io"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// A bridge is the one link to a worker that all calls share, since making one
// costs an exec in its container.
type bridge struct {
	mu   sync.Mutex
	link rpc.Link
}

func (h *host) bridge(place wire.Place) *bridge {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bridges[place] == nil {
		h.bridges[place] = new(bridge)
	}
	return h.bridges[place]
}

// dial opens a call to a session's worker.
func (h *host) dial(ctx context.Context, place wire.Place) (io.ReadWriteCloser, error) {
	e, err := h.engine(place)
	if err != nil {
		return nil, err
	}
	b := h.bridge(place)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.link != nil {
		if conn, err := b.link.Dial(ctx); err == nil {
			return conn, nil
		}
		b.link.Close()
		b.link = nil
	}
	link, err := e.Connect(h.life, place.Session) // the link outlasts this call
	if err != nil {
		return nil, err
	}
	b.link = link
	h.meet(place)
	return link.Dial(ctx)
}

// meet notes where a session's worker is.
func (h *host) meet(place wire.Place) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.places[place.Session] = place
}

// workerOf returns the way to a session's worker. The daemon reaches every
// container through us, so a session that we have not met is a bare one.
func (h *host) workerOf(_ context.Context, session string) (rpc.Dialer, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	place, ok := h.places[session]
	if !ok {
		return rpc.Unix(h.bare(place).Socket(session)), nil
	}
	return func(ctx context.Context) (io.ReadWriteCloser, error) { return h.dial(ctx, place) }, nil
}

// hangUp forgets a worker that has ended.
func (h *host) hangUp(place wire.Place) {
	b := h.bridge(place)
	h.mu.Lock()
	delete(h.bridges, place)
	if h.places[place.Session] == place {
		delete(h.places, place.Session)
		delete(h.ports, place.Session)
	}
	h.mu.Unlock()

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.link != nil {
		b.link.Close()
		b.link = nil
	}
}

func (h *host) dialWorker(ctx context.Context, place wire.Place, p rpc.Pipe) (rpc.None, error) {
	conn, err := h.dial(ctx, place)
	if err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, rpc.Splice(p, conn)
}
