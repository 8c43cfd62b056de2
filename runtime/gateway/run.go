package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/unixsocket"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

// A Container is the way to a session's worker.
type Container interface {
	// Connect is as in [engine.Engine].
	Connect(ctx context.Context, session string) (rpc.Link, error)
	// WithGatewaySocket listens at the container's engine.GatewaySocket while use runs. It passes nil if the
	// container is in a virtual machine.
	WithGatewaySocket(session string, use func(*net.UnixListener) error) error
}

// Run is the gateway's side of [Process.Start]. It returns nil when the session's worker is gone for certain.
func (p Process) Run(ctx context.Context, container Container, session string) error {
	g, err := inherit()
	if err != nil {
		return err
	}
	g.branches.File = filepath.Join(p.Dir, "branches")
	makeDir := func() error { return dirs.MakeSocketDir(filepath.Dir(p.Socket)) }
	if err := makeDir(); err != nil {
		return err
	}
	l, err := unixsocket.Listen(p.Socket)
	if err != nil {
		return err
	}
	var server rpc.Server
	g.Handle(&server)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return server.Serve(ctx, unixsocket.Persistent(l, p.Socket, makeDir)) })
	tasks.Go(func() error {
		defer cancel()
		return g.serveUntilGone(ctx, container, session)
	})
	return tasks.Wait()
}

func inherit() (*Gateway, error) {
	for fd := 3; fd <= journalFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	var c Config
	configFile, journal := os.NewFile(configFD, "config"), os.NewFile(journalFD, "journal")
	defer configFile.Close()
	if json.NewDecoder(io.NewSectionReader(configFile, 0, math.MaxInt64)).Decode(&c) != nil { // the error could quote a secret
		return nil, errors.New("the gateway was given no configuration: it is for mj to run")
	}
	if _, err := journal.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	for _, pair := range c.ProxyEnv {
		name, value, _ := strings.Cut(pair, "=")
		if err := os.Setenv(strings.ToUpper(name), value); err != nil { // net/http looks at the upper case first
			return nil, err
		}
	}
	return New(c, Network{Resolve: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext, Proxy: http.ProxyFromEnvironment}, journal), nil
}

// serveUntilGone connects to the worker again and again, since an engine may be away for a while.
func (g *Gateway) serveUntilGone(ctx context.Context, container Container, session string) error {
	const firstPause, longestPause = 50 * time.Millisecond, 10 * time.Second
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		link, err := container.Connect(ctx, session)
		if errors.Is(err, engine.ErrGone) || errors.Is(err, engine.ErrNotRunning) {
			return nil
		} else if err == nil {
			err = container.WithGatewaySocket(session, func(handover *net.UnixListener) error { return g.serveWorker(ctx, link.Dial, handover) })
			link.Close()
		}
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		if !background.Sleep(ctx, pause) {
			return fmt.Errorf("the gateway was told to end; its last connection to the worker: %v", err) //nolint:errorlint // a cancellation would not be restarted
		}
	}
}

// serveWorker serves the container for as long as one call to its worker lasts. A worker on this kernel hands over
// its listening socket, so that no byte passes through it. Any other relays each connection.
func (g *Gateway) serveWorker(ctx context.Context, worker rpc.Dialer, handover *net.UnixListener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var req protocol.RelayRequest
	if handover != nil {
		req.Handover = engine.GatewaySocket
		go func() {
			if l, err := unixsocket.AcceptTCPListener(handover); err == nil { // otherwise the worker relays
				context.AfterFunc(ctx, func() { l.Close() })
				_ = g.Serve(l) // the caller connects again
				cancel()
			}
		}()
	}
	stream, err := protocol.Relay.Open(ctx, worker, req)
	if err != nil {
		return err
	}
	mux, err := rpc.Demultiplex(stream)
	if err != nil {
		return err
	}
	return g.Serve(mux)
}
