package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tmux-mj/tmux-mj/state/exactjson"
)

// A call is the caller's end of one connection.
type call struct {
	ctx    context.Context
	frames *frames
	detach func() bool
}

func begin[Req any](ctx context.Context, dial Dialer, method string, req Req) (*call, error) {
	body, err := exactjson.Marshal(req)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &call{ctx: ctx, frames: newFrames(conn), detach: context.AfterFunc(ctx, func() { conn.Close() })}
	// If the connection is broken already, reading will say why.
	if err := c.frames.write(kindCall, append([]byte(method+"\n"), body...)); errors.Is(err, errTooLarge) {
		c.close()
		return nil, err
	}
	return c, nil
}

// follow reads the call to its end and returns the response. It gives data to
// take, and nil for the end of data, until take returns false.
func (c *call) follow(take func(data []byte) bool) ([]byte, error) {
	defer c.close()
	for {
		k, body, err := c.frames.read()
		switch {
		case err != nil && c.ctx.Err() != nil:
			return nil, context.Cause(c.ctx)
		case err != nil:
			return nil, err
		case k == kindData, k == kindEOF:
			if k == kindEOF {
				body = nil
			}
			if !take(body) {
				return nil, nil
			}
		case k == kindProgress:
			Progress(c.ctx, string(body))
		case k == kindResult:
			return body, nil
		case k == kindError:
			remote := new(wireError)
			if err := exactjson.Unmarshal(body, remote); err != nil {
				return nil, fmt.Errorf("decode the peer's error: %w", err)
			}
			return nil, remote
		default:
			return nil, fmt.Errorf("the peer sent a frame of unknown kind %d", k)
		}
	}
}

func (c *call) close() error {
	c.detach()
	return c.frames.conn.Close()
}

// A Pipe carries bytes both ways, and each way can end by itself.
type Pipe interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// incoming carries a call's data from the goroutine that reads the connection
// to the one that calls Read.
type incoming struct {
	r *io.PipeReader
	w *io.PipeWriter
}

func newIncoming() incoming {
	r, w := io.Pipe()
	return incoming{r, w}
}

func (in incoming) Read(p []byte) (int, error) { return in.r.Read(p) }

// put returns when data has been read, or drops it if end has been called.
func (in incoming) put(data []byte) {
	if len(data) > 0 {
		_, _ = in.w.Write(data)
	}
}

// end makes Read fail with err, or with io.EOF if err is nil. Only the first call counts.
func (in incoming) end(err error) { in.w.CloseWithError(err) }

// A Stream is the caller's end of a [Duplex]. Read gives io.EOF once the
// handler has no more to send, and the handler's error if it failed.
type Stream struct {
	incoming
	call *call

	done    chan struct{} // closed when the two below are set
	result  []byte
	failure error
}

// newStream reads the connection all the time, so that a caller that is busy writing still gets
// progress, and learns when the handler fails.
func newStream(c *call) *Stream {
	s := &Stream{incoming: newIncoming(), call: c, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		defer context.AfterFunc(c.ctx, func() { s.end(context.Cause(c.ctx)) })()
		s.result, s.failure = c.follow(func(data []byte) bool {
			if data == nil {
				s.end(nil)
			}
			s.put(data)
			return true
		})
		s.end(s.failure)
	}()
	return s
}

func (s *Stream) Write(p []byte) (int, error) { return s.call.frames.writeData(p) }

// CloseWrite gives the handler io.EOF. It never fails, since the handler may have answered and hung up already.
func (s *Stream) CloseWrite() error {
	_ = s.call.frames.write(kindEOF, nil) // if the connection broke instead, reading says so
	return nil
}

// Close cancels the handler if it is still running.
func (s *Stream) Close() error {
	s.call.close()
	s.end(io.ErrClosedPipe)
	return nil
}

// wait drops what data is left and returns the response.
func (s *Stream) wait() ([]byte, error) {
	s.end(io.ErrClosedPipe)
	<-s.done
	return s.result, s.failure
}
