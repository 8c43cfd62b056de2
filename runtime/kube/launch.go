package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// warningDelay is how long a pod may be pending before its events are watched too. Some failures show only there.
const warningDelay = 10 * time.Second

// A launch takes one session from its manifests to a pod that runs.
type launch struct {
	*namespace
	id        driver.ID
	manifests manifests
	waiter    *waiter
}

// runPod makes the claim and the pod, and waits until both containers run.
func runPod(ctx context.Context, n *namespace, id driver.ID, m manifests) error {
	w := newWaiter()
	defer w.close()
	return launch{n, id, m, w}.run(ctx)
}

func (l launch) run(ctx context.Context) error {
	if err := l.awaitClaim(ctx); err != nil {
		return err
	}
	if err := l.rememberCluster(l.id); err != nil {
		return err
	}
	if err := l.createWithinQuota(ctx, pods, l.manifests.pod); err != nil {
		return err
	}
	created := time.Now()
	defer time.AfterFunc(warningDelay, l.waiter.wake).Stop()
	l.waiter.follow(l.pods, l.id.Name())
	for {
		if err := l.waiter.wait(ctx); err != nil {
			return err
		}
		p, err := l.pod(ctx, l.id)
		switch {
		case errors.Is(l.client.refusalAsOutage(err), machine.ErrUnreachable): // the pod goes on starting, and the watch will be back
			rpc.Progress(ctx, wire.WaitingPrefix+"the API server: "+err.Error())
			continue
		case err != nil:
			return err
		case p == nil || isDeleted(p):
			return errors.New("its pod was deleted while it was starting: try again")
		case isRunning(p, agentContainer) && isRunning(p, gatewayContainer):
			return nil
		}
		reason, err := whyPending(p)
		if err != nil {
			return err
		}
		if time.Since(created) >= warningDelay {
			if hasLostItsSandbox(p) || l.manifests.pod.Spec.NodeName == "" && l.hasNodeButNoVolume(ctx, p) {
				if err := l.endPod(ctx, l.id); err != nil {
					return err
				}
				return runPod(ctx, l.namespace, l.id, l.manifests)
			}
			l.waiter.follow(l.warnings, l.id.Name())
			reason = reason.overdue(l.client.lastWarning(ctx, p))
		}
		rpc.Progress(ctx, reason.String())
	}
}

// hasNodeButNoVolume reports whether the scheduler has placed a pod without binding its claim, which nothing will
// then do. A scheduler that was cut off from the API server takes the claim for the last one of its name.
func (l launch) hasNodeButNoVolume(ctx context.Context, p *corev1.Pod) bool {
	claim, _ := l.claim(ctx, l.id) // the wait goes on without it
	return p.Spec.NodeName != "" && claim != nil && claim.Spec.VolumeName == ""
}

// awaitClaim makes the claim if it is missing, once an earlier one of its name has gone.
func (l launch) awaitClaim(ctx context.Context) error {
	var reminded time.Time
	for {
		claim, err := l.claim(ctx, l.id)
		switch {
		case err != nil:
			return err
		case claim == nil:
			return l.createWithinQuota(ctx, claims, l.manifests.claim)
		case !isDeleted(claim):
			return nil
		}
		rpc.Progress(ctx, wait{"the last claim", "it is still being deleted", "if that lasts, see `kubectl describe pvc " + l.id.Name() + "`"}.String())
		// A controller that was cut off from the API server can miss the end of the claim's pod. It then
		// keeps the claim until that changes.
		if time.Since(reminded) >= warningDelay {
			reminded = time.Now()
			_ = l.annotate(ctx, l.id, []byte(reminded.String())) // it may have gone
			time.AfterFunc(warningDelay, l.waiter.wake)
		}
		l.waiter.follow(l.claims, l.id.Name())
		if err := l.waiter.wait(ctx); err != nil {
			return err
		}
	}
}

// createWithinQuota tries again each time that a quota or its use changes.
func (l launch) createWithinQuota(ctx context.Context, resource string, o object) error {
	for ctx.Err() == nil {
		// The API server may go on with a request that is cancelled, and a Remove would then come too early.
		err := l.create(context.WithoutCancel(ctx), resource, o, false)
		if apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("%s/%s exists, and is not this session's: it is left alone, so fork the session or delete that yourself", resource, o.GetName())
		} else if !errors.Is(err, api.ErrNoRoom) {
			return err
		}
		rpc.Progress(ctx, err.Error())
		l.waiter.follow(l.quotas, "")
		if err := l.waiter.wait(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// warningsAbout returns the request for the warnings about a pod and its claim, or with "" for all.
func (c *client) warningsAbout(name string) request {
	selector := "type=" + corev1.EventTypeWarning
	if name != "" {
		selector += ",involvedObject.name=" + name
	}
	return func(r *rest.Request) *rest.Request {
		return c.in(events, "")(r).Param("fieldSelector", selector)
	}
}

// lastWarning returns the newest warning about a pod or its claim that the pod's status would not show, or "".
func (c *client) lastWarning(ctx context.Context, p *corev1.Pod) (message string) {
	var list corev1.EventList
	if c.read(ctx, c.warningsAbout(p.Name), &list) != nil { // the wait goes on without it
		return ""
	}
	newest := p.CreationTimestamp.Time // earlier ones are about an earlier pod
	for _, event := range list.Items {
		if event.Reason != "FailedScheduling" && event.Reason != "Failed" && !event.LastTimestamp.Time.Before(newest) {
			newest, message = event.LastTimestamp.Time, event.Message
		}
	}
	return message
}
