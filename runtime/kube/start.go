package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Start implements [engine.Engine]. It waits for the cluster for as long as ctx lasts, and says why as progress.
// If it fails, it leaves the claim and no pod of its own.
func (e *Engine) Start(ctx context.Context, spec engine.Spec) (notices []string, err error) {
	return nil, e.withLock(ctx, spec.Session, func(id driver.ID) error {
		if running, err := e.keepOrEndPod(ctx, id); running || err != nil {
			return err
		}
		e.connector.links.drop(id.Session) // a pod that was deleted by force answers for a moment longer
		m, err := manifestsFor(id, spec)
		if err != nil {
			return err
		}
		if err = runPod(ctx, e.namespace, id, m); err == nil {
			err = e.connector.startWorker(ctx, id)
		}
		if err == nil {
			return nil
		}
		ctx := context.WithoutCancel(ctx)
		if p, _ := e.namespace.pod(ctx, id); p != nil { // one that can't be found or deleted now is ended by the next Start or Remove
			_ = e.namespace.delete(ctx, pods, p)
		}
		return err
	})
}

// keepOrEndPod reports whether the session's worker runs. If it does not, no pod is left.
func (e *Engine) keepOrEndPod(ctx context.Context, id driver.ID) (running bool, err error) {
	p, err := e.namespace.pod(ctx, id)
	if p == nil {
		return false, e.namespace.client.refusalAsOutage(err)
	}
	if !isDeleted(p) && isRunning(p, agentContainer) {
		link, err := e.Connect(ctx, id.Session)
		if err == nil {
			e.connector.links.keep(id.Session, agentContainer, link)
			return true, nil
		} else if !errors.Is(err, engine.ErrNotRunning) && !errors.Is(err, engine.ErrGone) {
			return false, err
		}
	}
	rpc.Progress(ctx, "ending the last pod")
	return false, e.endPod(ctx, id)
}

// checkStart meets the refusals of a Start, and creates nothing.
func (e *Engine) checkStart(ctx context.Context, spec engine.Spec) error {
	id, err := e.namespace.id(spec.Session)
	if err != nil {
		return err
	}
	m, err := manifestsFor(id, spec)
	if err != nil {
		return err
	}
	claimErr := make(chan error, 1)
	go func() { claimErr <- e.namespace.create(ctx, claims, m.claim, true) }()
	var noRoom error
	for _, err := range []error{e.namespace.create(ctx, pods, m.pod, true), <-claimErr} {
		if errors.Is(err, api.ErrNoRoom) {
			noRoom = err
		} else if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return noRoom
}
