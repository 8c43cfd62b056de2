package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// smokeTimeout leaves time to add a node and pull an image.
const smokeTimeout = 5 * time.Minute

// Smoke makes a pod and its claim as spec says, has its worker look for Git, and removes both. It picks the session.
func (e *Engine) Smoke(ctx context.Context, spec engine.Spec) (notices []string, err error) {
	spec.Session = "smoke-" + strings.ToLower(rand.Text()[:6])
	if err := e.checkStart(ctx, spec); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Remove(context.WithoutCancel(ctx), spec.Session)) }()
	var last atomic.Pointer[string]
	starting, cancel := context.WithTimeout(rpc.WithProgress(ctx, func(line string) {
		last.Store(&line)
		rpc.Progress(ctx, line)
	}), smokeTimeout)
	defer cancel()
	if notices, err = e.Start(starting, spec); errors.Is(err, context.DeadlineExceeded) && last.Load() != nil {
		return nil, fmt.Errorf("after %v the pod was still %s", smokeTimeout, *last.Load())
	} else if err != nil {
		return nil, err
	}
	_, err = protocol.Equip.Call(ctx, e.connector.worker(spec.Session), nil)
	return notices, err
}
