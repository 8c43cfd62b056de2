package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
)

// A namespace reads, makes and deletes one owner's pods and claims.
type namespace struct {
	client *client
	owner  string
	data   string // holds where each claim is

	pods, claims, warnings, quotas *watcher
}

func newNamespace(c *client, owner, dataDir string) *namespace {
	n := &namespace{client: c, owner: owner, data: dataDir}
	n.pods, n.claims = &watcher{client: c, list: n.ours(pods)}, &watcher{client: c, list: n.ours(claims)}
	n.warnings, n.quotas = &watcher{client: c, list: c.warningsAbout("")}, &watcher{client: c, list: c.in(quotas, "")}
	return n
}

// ours returns the request for the objects that have the owner's label.
func (n *namespace) ours(resource string) request {
	return func(r *rest.Request) *rest.Request {
		return n.client.in(resource, "")(r).Param("labelSelector", driver.OwnerLabel+"="+n.owner)
	}
}

var sessionID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,61}[a-z0-9]$`)

func (n *namespace) id(session string) (driver.ID, error) {
	if !sessionID.MatchString(session) {
		return driver.ID{}, fmt.Errorf("%q is not a session id", session)
	}
	return driver.ID{Owner: n.owner, Session: session}, nil
}

// An object is a pod or a claim.
type object interface {
	runtime.Object
	metav1.Object
}

// find reads the session's pod or claim. What has its name and lacks its labels is not ours, and counts as missing.
func (n *namespace) find(ctx context.Context, id driver.ID, resource string, into object) (found bool, err error) {
	if err = n.client.read(ctx, n.client.in(resource, id.Name()), into); isMissing(err, id.Name()) {
		if resource == claims {
			return false, n.checkSameCluster(id)
		}
		return false, nil
	}
	return err == nil && id.Owns(into.GetLabels()), err
}

// isMissing reports whether the API server says that the object does not exist. A proxy's own 404 says no such thing.
func isMissing(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.Status().Details != nil && status.Status().Details.Name == name
}

// pod returns nil if the session has none.
func (n *namespace) pod(ctx context.Context, id driver.ID) (*corev1.Pod, error) {
	p := new(corev1.Pod)
	if found, err := n.find(ctx, id, pods, p); !found {
		return nil, err
	}
	return p, nil
}

// claim returns nil if the session has none.
func (n *namespace) claim(ctx context.Context, id driver.ID) (*corev1.PersistentVolumeClaim, error) {
	c := new(corev1.PersistentVolumeClaim)
	if found, err := n.find(ctx, id, claims, c); !found {
		return nil, err
	}
	return c, nil
}

func isDeleted(o metav1.Object) bool { return o.GetDeletionTimestamp() != nil }

func (n *namespace) create(ctx context.Context, resource string, o object, dryRun bool) error {
	for {
		_, err := n.client.do(ctx, http.MethodPost, func(r *rest.Request) *rest.Request {
			if dryRun {
				r = r.Param("dryRun", "All")
			}
			return n.client.in(resource, "")(r).Body(o)
		})
		// Pods that are made at the same time race to count against a quota, and the loser is told to try again.
		if !apierrors.IsConflict(err) || !strings.Contains(err.Error(), quotas) {
			return explainRefusal(err)
		}
	}
}

// delete begins to delete the very object that was read, and no later one of its name.
func (n *namespace) delete(ctx context.Context, resource string, o metav1.Object) error {
	if isDeleted(o) {
		return nil
	}
	_, err := n.client.do(ctx, http.MethodDelete, func(r *rest.Request) *rest.Request {
		return n.client.in(resource, o.GetName())(r).Body(metav1.NewPreconditionDeleteOptions(string(o.GetUID())))
	})
	if err != nil && !isMissing(err, o.GetName()) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete %s/%s: %w", resource, o.GetName(), err)
	}
	return nil
}

// endTimeout is well over a pod's grace period.
const endTimeout = time.Minute

// endPod deletes the session's pod, and waits until the node has confirmed that it is gone.
func (n *namespace) endPod(ctx context.Context, id driver.ID) error {
	stuck := n.client.unreachable("the pod "+id.Name()+" does not end", nodeFix)
	ctx, cancel := context.WithTimeoutCause(ctx, endTimeout, stuck)
	defer cancel()
	w := newWaiter()
	defer w.close()
	for {
		p, err := n.pod(ctx, id)
		if p == nil {
			return err
		}
		if err := n.delete(ctx, pods, p); err != nil {
			return err
		}
		if isDeleted(p) && time.Since(p.DeletionTimestamp.Time) > endTimeout && isRunning(p, agentContainer) { // its node has long been silent
			return stuck
		}
		w.follow(n.pods, id.Name())
		if err := w.wait(ctx); err != nil {
			return err
		}
	}
}

func (n *namespace) checkRunning(ctx context.Context, id driver.ID, container string) error {
	p, err := n.pod(ctx, id)
	switch {
	case err != nil:
		return n.client.refusalAsOutage(err)
	case p != nil && isRunning(p, container) && !isDeleted(p):
		return nil
	}
	claim, err := n.claim(ctx, id)
	switch {
	case err != nil:
		return n.client.refusalAsOutage(err)
	case claim == nil || isDeleted(claim):
		return engine.ErrGone
	case p != nil && isRunning(p, container): // its node has not yet ended it, and may be dead
		return nil
	}
	return engine.ErrNotRunning
}

// sessions returns those that have a pod or a claim which is not being deleted.
func (n *namespace) sessions(ctx context.Context) (sessions []string, err error) {
	var claimList corev1.PersistentVolumeClaimList
	var podList corev1.PodList
	if err := cmp.Or(n.client.read(ctx, n.ours(claims), &claimList), n.client.read(ctx, n.ours(pods), &podList)); err != nil {
		return nil, err
	}
	add := func(o metav1.ObjectMeta) {
		// One with another name has only a copy of our labels.
		if id, err := n.id(o.Labels[driver.SessionLabel]); err == nil && o.Name == id.Name() && !isDeleted(&o) {
			sessions = append(sessions, id.Session)
		}
	}
	for _, claim := range claimList.Items {
		add(claim.ObjectMeta)
	}
	for _, p := range podList.Items {
		add(p.ObjectMeta)
	}
	slices.Sort(sessions)
	return slices.Compact(sessions), nil
}

// noteAnnotation is on the claim. The pod has no token, so the agent can't change it.
const noteAnnotation = "tmux-mj.note"

func (n *namespace) annotate(ctx context.Context, id driver.ID, note []byte) error {
	claim, err := n.claim(ctx, id)
	if err != nil {
		return err
	} else if claim == nil {
		return engine.ErrGone
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: claim.UID, Annotations: map[string]string{noteAnnotation: string(note)}}})
	if err != nil {
		return err
	}
	_, err = n.client.do(ctx, http.MethodPatch, func(r *rest.Request) *rest.Request {
		return n.client.in(claims, id.Name())(r).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch)
	})
	return err
}

func (n *namespace) note(ctx context.Context, id driver.ID) ([]byte, error) {
	claim, err := n.claim(ctx, id)
	if claim == nil || isDeleted(claim) {
		return nil, err
	}
	return []byte(claim.Annotations[noteAnnotation]), nil
}
