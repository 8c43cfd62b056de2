package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"sync"
	"time"
)

// farewell is how long a handler may take to deliver its last words when the
// server stops.
const farewell = time.Second

type handler func(ctx context.Context, body []byte, p Pipe) ([]byte, error)

// A Server dispatches calls. The zero value is ready; add every handler before
// serving.
type Server struct {
	handlers map[string]handler
}

func (s *Server) handle(method string, h handler) {
	if s.handlers == nil {
		s.handlers = make(map[string]handler)
	}
	s.handlers[method] = h
}

// Serve answers calls until ctx ends or l fails. Then it closes l, cancels the
// handlers and waits for them.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		conn, err := l.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		calls.Go(func() { s.answer(ctx, conn) })
	}
}

func (s *Server) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(farewell)) })()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	f := newFrames(conn)
	k, call, err := f.read()
	if err != nil || k != kindCall {
		return
	}
	method, body, _ := bytes.Cut(bytes.Clone(call), []byte("\n"))
	p := newServerPipe(ctx, f, cancel)

	// A write can only fail because the caller is gone, so nobody is left to tell.
	ctx = WithProgress(ctx, func(line string) { _ = f.write(kindProgress, []byte(line)) })
	result, err := s.lookup(string(method))(ctx, body, p)
	if err == nil {
		err = f.write(kindResult, result)
	}
	if err != nil {
		body, _ := json.Marshal(toWire(err))
		_ = f.write(kindError, body)
	}
}

func (s *Server) lookup(method string) handler {
	if h, ok := s.handlers[method]; ok {
		return h
	}
	return func(context.Context, []byte, Pipe) ([]byte, error) {
		return nil, ErrUnknownMethod.Errorf("%q needs a newer build than the one running: restart the session", method)
	}
}

// A serverPipe is the handler's end of a call.
type serverPipe struct {
	*inlet
	frames *frames
	cancel context.CancelFunc
}

// newServerPipe keeps reading even for a handler that never does, since the
// end of the connection is what cancels it.
func newServerPipe(ctx context.Context, f *frames, cancel context.CancelFunc) *serverPipe {
	in := newInlet()
	context.AfterFunc(ctx, func() { in.end(ErrLost) })
	go func() {
		for {
			k, body, err := f.read()
			switch {
			case err != nil:
				cancel()
				f.conn.Close() // frees a handler that is blocked in a write
				return
			case k == kindEOF:
				in.end(nil)
			case k == kindData:
				in.put(body)
			}
		}
	}()
	return &serverPipe{inlet: in, frames: f, cancel: cancel}
}

func (p *serverPipe) Write(b []byte) (int, error) { return p.frames.writeData(b) }
func (p *serverPipe) CloseWrite() error           { return p.frames.write(kindEOF, nil) }

func (p *serverPipe) Close() error {
	p.end(io.ErrClosedPipe)
	p.cancel()
	return nil
}
