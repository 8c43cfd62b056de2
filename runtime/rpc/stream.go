package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A Pipe carries bytes both ways, and each way can end by itself.
type Pipe interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// A Stream is the caller's end of a call. Read gives io.EOF once the handler
// has no more to send, and the handler's error if it failed.
type Stream struct {
	ctx    context.Context
	frames *frames
	detach func() bool

	unread []byte
	eof    bool
	result []byte
	err    error // why the call is over; io.EOF when it succeeded
}

func open[Req any](ctx context.Context, dial Dialer, method string, req Req) (*Stream, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &Stream{ctx: ctx, frames: newFrames(conn)}
	s.detach = context.AfterFunc(ctx, func() { conn.Close() })
	if err := s.frames.write(kindCall, append([]byte(method+"\n"), body...)); err != nil {
		defer s.Close()
		return nil, s.cause(err)
	}
	return s, nil
}

// step takes in one frame and returns its data, if it has any.
func (s *Stream) step() []byte {
	k, body, err := s.frames.read()
	switch {
	case err != nil && s.ctx.Err() != nil:
		s.err = context.Cause(s.ctx)
	case err != nil:
		s.err = err
	case k == kindData:
		return body
	case k == kindEOF:
		s.eof = true
	case k == kindProgress:
		Progress(s.ctx, string(body))
	case k == kindResult:
		s.result, s.err = bytes.Clone(body), io.EOF
	case k == kindError:
		remote := new(wireError)
		if s.err = json.Unmarshal(body, remote); s.err == nil {
			s.err = remote
		}
	default:
		s.err = fmt.Errorf("the peer sent a frame of unknown kind %d", k)
	}
	return nil
}

// next returns the body of the next data frame.
func (s *Stream) next() ([]byte, error) {
	for s.err == nil {
		if s.eof {
			return nil, io.EOF
		}
		if data := s.step(); len(data) > 0 {
			return data, nil
		}
	}
	return nil, s.err
}

// wait drops what data is left and returns the response.
func (s *Stream) wait() ([]byte, error) {
	for s.err == nil {
		s.step()
	}
	if errors.Is(s.err, io.EOF) {
		return s.result, nil
	}
	return nil, s.err
}

// cause prefers the handler's reason for hanging up to the broken write that
// the caller noticed.
func (s *Stream) cause(err error) error {
	if errors.Is(err, ErrLost) {
		if _, reason := s.wait(); reason != nil {
			return reason
		}
	}
	return err
}

func (s *Stream) Read(p []byte) (n int, err error) {
	if len(s.unread) == 0 {
		if s.unread, err = s.next(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *Stream) Write(p []byte) (int, error) { return s.frames.writeData(p) }

// CloseWrite gives the handler io.EOF.
func (s *Stream) CloseWrite() error { return s.frames.write(kindEOF, nil) }

// Close cancels the handler if it is still running.
func (s *Stream) Close() error {
	s.detach()
	return s.frames.conn.Close()
}
