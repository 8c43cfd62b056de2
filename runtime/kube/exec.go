package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/gateway"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// How long each step of reaching a container may take. A dead node must show before the daemon, after 20 seconds,
// takes a worker for hung and has its pod replaced.
const (
	execTimeout   = 10 * time.Second
	startTimeout  = 10 * time.Minute // with a cross-build and an upload
	statusTimeout = 5 * time.Second  // for the node to report a container that has just ended
)

// A connector reaches the mj-worker in each container of a pod, by an exec.
type connector struct {
	namespace *namespace
	workers   Workers
	links     links
}

// A script is a shell script that runs in one of a pod's containers.
type script struct {
	container, text string
	args            []string
	timeout         time.Duration

	// talk exchanges lines with the script until that serves calls.
	talk func(context.Context, *machine.Conn) error
}

// A scriptError is what a script printed before it failed.
type scriptError struct{ stderr string }

func (e *scriptError) Error() string { return oneLine(e.stderr) }

// expectServing is the talk of a script that needs no input.
func expectServing(_ context.Context, conn *machine.Conn) error {
	answer, err := conn.ReadOwnLine()
	if answer == answerMissing {
		return engine.ErrNotRunning
	}
	return err
}

// open runs a script, and returns the link to the mj-worker that it becomes. The link outlasts ctx.
//
// A link is a multiplexer with flow control. So the exec's stream is always read, however slow the reader of one
// call is, and each call ends with a frame that says how it went.
func (c *connector) open(ctx context.Context, id driver.ID, s script) (rpc.Link, error) {
	executor, err := c.executor(id, s)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	fromScript, stdout := io.Pipe()
	stdin, toScript := io.Pipe()
	conn := machine.NewConn(fromScript, toScript, func() error {
		end()
		return errors.Join(fromScript.Close(), toScript.Close())
	})
	stderr, ended := new(machine.Tail), make(chan error, 1)
	go func() {
		ended <- executor.StreamWithContext(life, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr})
		stdout.Close()
		stdin.Close()
	}()

	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, errNoAnswer)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	mux, err := serve(ctx, conn, s)
	if err == nil && keep() {
		go conn.Monitor(mux, func() { mux.Close() })
		return mux, nil
	}
	defer conn.Close()
	if ctx.Err() != nil || errors.Is(err, engine.ErrNotRunning) {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	select {
	case streamErr := <-ended:
		if errors.As(streamErr, new(exec.CodeExitError)) && len(*stderr) > 0 {
			return nil, &scriptError{string(*stderr)}
		}
		return nil, cmp.Or(streamErr, err)
	default:
		return nil, err
	}
}

func serve(ctx context.Context, conn *machine.Conn, s script) (mux rpc.Mux, err error) {
	if err := s.talk(ctx, conn); err != nil {
		return mux, err
	}
	if mux, err = rpc.Multiplex(conn); err == nil {
		_, err = mux.Ping() // a bridge answers once the worker listens
	}
	return mux, err
}

// executor uses WebSocket, or SPDY where a server or a proxy lacks that.
func (c *connector) executor(id driver.ID, s script) (remotecommand.Executor, error) {
	conn, err := c.namespace.client.connection()
	if err != nil {
		return nil, err
	}
	r := c.namespace.client.in(pods, id.Name())(conn.Post()).SubResource("exec").Param("container", s.container)
	for _, stream := range []string{"stdin", "stdout", "stderr"} {
		r = r.Param(stream, "true")
	}
	for _, arg := range append([]string{"sh", "-c", s.text, "sh"}, s.args...) {
		r = r.Param("command", arg)
	}
	webSocket, webSocketErr := remotecommand.NewWebSocketExecutor(conn.config, http.MethodGet, r.URL().String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(conn.config, http.MethodPost, r.URL())
	if err := errors.Join(webSocketErr, spdyErr); err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// startWorker puts mj-worker on the claim of a pod that has just started, and has the agent's container run it.
func (c *connector) startWorker(ctx context.Context, id driver.ID) error {
	for _, s := range []script{
		{gatewayContainer, installScript, []string{id.Session}, startTimeout, c.sendWorker},
		{agentContainer, startScript, engine.BridgeArgs(), startTimeout, expectServing},
	} {
		link, err := c.open(ctx, id, s)
		if err != nil {
			return fmt.Errorf("start mj-worker in the pod's %s container: %w", s.container, c.namespace.client.explainExec(err, startFix))
		}
		c.links.keep(id.Session, s.container, link)
	}
	return nil
}

// sendWorker is the talk of installScript.
func (c *connector) sendWorker(ctx context.Context, conn *machine.Conn) error {
	uname, err := conn.ReadOwnLine()
	if err != nil {
		return err
	}
	build, err := c.workers(ctx, machine.PlatformOf(uname))
	if err != nil {
		return err
	}
	program, err := os.Open(build.Path)
	if err != nil {
		return err
	}
	defer program.Close()
	info, err := program.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(conn, build.SHA256, info.Size()) // the read shows a failure
	if answer, err := conn.ReadOwnLine(); answer != answerMissing {
		return err
	}
	rpc.Progress(ctx, "sending mj-worker to the pod")
	if _, err := io.Copy(conn, program); err != nil {
		return err
	}
	return expectServing(ctx, conn)
}

func (c *connector) worker(session string) rpc.Dialer {
	return c.links.dialer(session, agentContainer, c.connectToWorker)
}

func (c *connector) gateway(session string) rpc.Dialer {
	return c.links.dialer(session, gatewayContainer, c.connectToGateway)
}

func (c *connector) connectToWorker(ctx context.Context, session string) (rpc.Link, error) {
	return c.connect(ctx, session, script{agentContainer, connectScript, engine.BridgeArgs(), execTimeout, expectServing})
}

func (c *connector) connectToGateway(ctx context.Context, session string) (rpc.Link, error) {
	link, err := c.connect(ctx, session, script{gatewayContainer, serveGatewayScript, []string{session}, execTimeout, expectServing})
	if errors.Is(err, engine.ErrNotRunning) {
		err = gateway.ErrEnded.Errorf("the gateway's container has ended: `mj restart %s` makes a new pod", session)
	}
	return link, err
}

// connect says that a container is not running only when the cluster or the container itself says so.
func (c *connector) connect(ctx context.Context, session string, s script) (rpc.Link, error) {
	id, err := c.namespace.id(session)
	if err != nil {
		return nil, err
	}
	if err := c.namespace.checkRunning(ctx, id, s.container); err != nil {
		return nil, err
	}
	link, failure := c.open(ctx, id, s)
	if failure == nil || ctx.Err() != nil || errors.Is(failure, engine.ErrNotRunning) {
		return link, failure
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	w := newWaiter()
	defer w.close()
	for w.follow(c.namespace.pods, id.Name()); w.wait(ctx) == nil; {
		if err := c.namespace.checkRunning(ctx, id, s.container); err != nil && ctx.Err() == nil {
			return nil, err
		}
	}
	return nil, c.namespace.client.explainExec(failure, nodeFix)
}
