// Package workercalls tests that this build can talk to the workers of the first
// release, which go on running through an update. It is a package of its own
// because it runs a worker, which takes over the child processes of its process.
package workercalls

import (
	"context"
	"net"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/worker"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
	"github.com/tmux-mj/tmux-mj/test/shape"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// workerCalls starts and ends a worker, and returns the calls that it served.
func workerCalls(t *testing.T) (calls []rpc.Signature) {
	rpc.OnHandle = func(call rpc.Signature) { calls = append(calls, call) }
	defer func() { rpc.OnHandle = nil }()
	dir := sandbox.SocketDir(t)
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if err := worker.Serve(ended, "session", dir, socket, listener, nil); err != nil {
		t.Fatal(err)
	}
	return calls
}

// retiredCalls are served by released workers, but today's daemon never makes
// them of a worker. The host serves all but the last, which FindUnsaved replaced.
var retiredCalls = []string{
	"workspace.clone", "workspace.set-aside", "workspace.put-back", "workspace.discard", "workspace.sweep", "workspace.vacant",
	"workspace.unsaved",
}

func TestReleasedCallsKeepTheirJSON(t *testing.T) {
	// This comes before the worker, because the first use of shape runs a program.
	today := shape.Lines(t, "error code", reflect.TypeFor[rpc.Code]())
	for _, call := range workerCalls(t) {
		today = append(today, call.Name+" is a "+call.Kind)
		today = append(today, shape.Lines(t, call.Name+" request", call.Request)...)
		today = append(today, shape.Lines(t, call.Name+" response", call.Response)...)
	}
	shape.WantAll(t, "testdata/calls.txt", today, retiredCalls...)
}
