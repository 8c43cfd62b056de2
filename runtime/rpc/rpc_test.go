package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	greet  Method[string, string] = "greet"
	hang   Method[None, None]     = "hang"
	count  Feed[int, int]         = "count"
	flood  Feed[None, string]     = "flood"
	echo   Duplex[None, int64]    = "echo"
	refuse Duplex[None, None]     = "refuse"
	relay  Duplex[None, None]     = "relay"

	errRude Code = "rude"
)

// serve returns a dialer that reaches the test server through a relay on that
// same server, as the daemon reaches a worker through a host.
func serve(t *testing.T, hung chan<- error) Dialer {
	near, far := net.Pipe()
	client, _ := Multiplex(near)
	listener, _ := Demultiplex(far)
	var s Server
	greet.Handle(&s, func(ctx context.Context, name string) (string, error) {
		Progress(ctx, "thinking")
		if name == "" {
			return "", fmt.Errorf("greet: %w", errRude.Errorf("no name"))
		}
		return "hello " + name, nil
	})
	hang.Handle(&s, func(ctx context.Context, _ None) (None, error) {
		Progress(ctx, "hanging")
		<-ctx.Done()
		hung <- ctx.Err()
		return None{}, nil
	})
	count.Handle(&s, func(_ context.Context, n int, send func(int) error) (err error) {
		for i := range n {
			err = errors.Join(err, send(i))
		}
		return err
	})
	flood.Handle(&s, func(_ context.Context, _ None, send func(string) error) (err error) {
		for err == nil {
			err = send(string(bytes.Repeat([]byte("x"), 1<<16)))
		}
		return err
	})
	echo.Handle(&s, func(_ context.Context, _ None, p Pipe) (int64, error) { return io.Copy(p, p) })
	refuse.Handle(&s, func(context.Context, None, Pipe) (None, error) { return None{}, errRude })
	relay.Handle(&s, func(ctx context.Context, _ None, p Pipe) (None, error) {
		conn, err := client.Dial(ctx)
		if err != nil {
			return None{}, err
		}
		return None{}, Splice(p, conn)
	})
	go func() { _ = s.Serve(t.Context(), listener) }()
	return relay.Dialer(client.Dial, None{})
}

func TestProgressAndErrorCodesCrossHops(t *testing.T) {
	dial := serve(t, nil)
	var lines []string
	ctx := WithProgress(t.Context(), func(line string) { lines = append(lines, line) })
	if got, err := greet.Call(ctx, dial, "you"); got != "hello you" || err != nil || !slices.Equal(lines, []string{"thinking"}) {
		t.Errorf("got %q, %v with progress %q", got, err, lines)
	}
	if _, err := greet.Call(ctx, dial, ""); !errors.Is(err, errRude) || err.Error() != "greet: no name" {
		t.Errorf("got %v", err)
	}
	if _, err := Method[None, None]("new").Call(ctx, dial, None{}); !errors.Is(err, ErrUnknownMethod) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingACallCancelsItsHandler(t *testing.T) {
	hung := make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := hang.Call(WithProgress(ctx, func(string) { cancel() }), serve(t, hung), None{})
	if handler := <-hung; !errors.Is(err, context.Canceled) || !errors.Is(handler, context.Canceled) {
		t.Errorf("the caller saw %v and the handler %v", err, handler)
	}
}

func TestAStalledFeedBlocksNoOtherCall(t *testing.T) {
	dial := serve(t, nil)
	for range flood.Events(t.Context(), dial, None{}) {
		var got []int
		for n, err := range count.Events(t.Context(), dial, 3) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, n)
		}
		if !slices.Equal(got, []int{0, 1, 2}) {
			t.Errorf("got %v", got)
		}
		break
	}
}

func TestBytesArriveWhole(t *testing.T) {
	dial := serve(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		sent := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), rapid.IntRange(0, 20000).Draw(t, "times"))
		var got []byte
		n, err := echo.Call(t.Context(), dial, None{}, func(s *Stream) (err error) {
			go func() { _, _ = s.Write(sent); _ = s.CloseWrite() }()
			got, err = io.ReadAll(s)
			return err
		})
		if err != nil || n != int64(len(sent)) || !bytes.Equal(got, sent) {
			t.Fatalf("sent %d bytes, the handler saw %d, and %d came back: %v", len(sent), n, len(got), err)
		}
	})
}

func TestAWriterLearnsWhyTheHandlerHungUp(t *testing.T) {
	_, err := refuse.Call(t.Context(), serve(t, nil), None{}, func(s *Stream) (err error) {
		for err == nil {
			_, err = s.Write(make([]byte, 1<<20))
		}
		return err
	})
	if !errors.Is(err, errRude) {
		t.Errorf("got %v", err)
	}
}

func TestAHandlerMayAnswerBeforeItsCallerHasClosedItsSide(t *testing.T) {
	answer := func(frames string) (string, error) {
		dial := func(context.Context) (io.ReadWriteCloser, error) {
			r, w := io.Pipe()
			return Join(io.NopCloser(strings.NewReader(frames)), w), r.Close()
		}
		return Duplex[None, string]("quick").Call(t.Context(), dial, None{}, (*Stream).CloseWrite)
	}
	if got, err := answer("\x05\x00\x00\x00\x04\"hi\""); got != "hi" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := answer(""); !errors.Is(err, ErrLost) {
		t.Errorf("with no answer, got %v", err)
	}
}

func FuzzAPeerOfGarbageEndsTheCall(f *testing.F) {
	f.Add([]byte("\x05\x00\x00\x00\x04\"hi\""))
	f.Add([]byte("\x02\xff\xff\xff\xff"))
	f.Add([]byte("\x06\x00\x00\x00\x04null"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		dial := func(context.Context) (io.ReadWriteCloser, error) {
			r, w := io.Pipe()
			go func() { _, _ = io.Copy(io.Discard, r) }()
			return Join(io.NopCloser(bytes.NewReader(answer)), w), nil
		}
		if _, err := greet.Call(t.Context(), dial, "you"); err == nil && !bytes.Contains(answer, []byte{byte(kindResult)}) {
			t.Error("the call succeeded with no result")
		}
	})
}
