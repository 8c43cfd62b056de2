package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// A prober tells what the cluster offers: its version, the namespace's quota and the user's permissions.
type prober struct {
	client *client
	quotas *watcher
}

// probe leaves the permissions to diagnose.
func (p prober) probe(ctx context.Context) engine.Report {
	report := engine.Report{Kind: engine.Kubernetes, Installed: true}
	var info version.Info
	result, err := p.client.do(ctx, http.MethodGet, func(r *rest.Request) *rest.Request { return r.AbsPath("/version") })
	if err == nil {
		err = decode(result, &info)
	}
	if failure, ok := errors.AsType[*machine.Failure](err); ok {
		report.Reason, report.Fix = failure.Reason, failure.Fix
	} else if err != nil {
		report.Reason, report.Fix = "its server does not answer as Kubernetes does: "+oneLine(err.Error()), "check the context's server in your kubeconfig"
	}
	report.Available, report.Version = err == nil, strings.TrimPrefix(info.GitVersion, "v")
	return report
}

// decode reads an answer that is not of the core API.
func decode[T any](result rest.Result, into *T) error {
	text, err := result.Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (p prober) survey(ctx context.Context, _ rpc.None) (wire.Survey, error) {
	survey := wire.Survey{Platform: "Kubernetes", Engines: []engine.Report{p.probe(ctx)}}
	if conn, err := p.client.connection(); err == nil { // two contexts may lead to one namespace
		survey.Hardware = conn.config.Host + "/" + p.client.Namespace
	}
	if survey.Engines[0].Available {
		survey.Quota, _ = p.quota(ctx) // without the right to read it, none is shown
	}
	return survey, nil
}

// quotaResources are those that a session takes.
var quotaResources = []corev1.ResourceName{
	corev1.ResourceLimitsCPU, corev1.ResourceRequestsCPU, corev1.ResourceCPU, corev1.ResourceLimitsMemory, corev1.ResourceRequestsMemory, corev1.ResourceMemory,
	corev1.ResourcePods, "count/pods", corev1.ResourcePersistentVolumeClaims, "count/persistentvolumeclaims", corev1.ResourceRequestsStorage,
}

func (p prober) quota(ctx context.Context) (all []api.Quota, err error) {
	var list corev1.ResourceQuotaList
	err = p.client.read(ctx, p.client.in(quotas, ""), &list)
	for _, q := range list.Items {
		for name, limit := range q.Status.Hard {
			if used := q.Status.Used[name]; slices.Contains(quotaResources, name) || strings.Contains(string(name), ".storageclass.") {
				all = append(all, api.Quota{Name: q.Name, Resource: string(name), Used: used.AsApproximateFloat64(), Limit: limit.AsApproximateFloat64()})
			}
		}
	}
	slices.SortFunc(all, func(a, b api.Quota) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Resource, b.Resource))
	})
	return all, err
}

// nextQuota serves [wire.NextQuota]. It goes on waiting while the cluster is out of reach.
func (p prober) nextQuota(ctx context.Context, known []api.Quota) ([]api.Quota, error) {
	w := newWaiter()
	defer w.close()
	for w.follow(p.quotas, ""); w.wait(ctx) == nil; {
		if now, err := p.quota(ctx); apierrors.IsForbidden(err) || err == nil && !slices.Equal(now, known) {
			return now, nil
		}
	}
	return nil, context.Cause(ctx)
}

// A rule is a line of the Role in docs/kubernetes.md.
type rule struct {
	resource string
	verbs    []string
	optional string // what is lost without it; empty if sessions need it
}

var role = []rule{
	{pods, []string{"get", "list", "watch", "create", "delete"}, ""},
	{pods + "/exec", []string{"get", "create"}, ""},
	{claims, []string{"get", "list", "watch", "create", "patch", "delete"}, ""},
	{events, []string{"list", "watch"}, "some reasons for a wait are not shown"},
	{quotas, []string{"list", "watch"}, "the quota is not shown, and a session that waits for it starts late"},
}

// diagnose asks the cluster about each permission. It leaves a cluster that is out of reach to the target's own check.
func (p prober) diagnose(ctx context.Context, _ rpc.None) ([]api.Check, error) {
	checks := make([]api.Check, len(role))
	var asking errgroup.Group
	for i, r := range role {
		asking.Go(func() (err error) {
			checks[i], err = p.checkRule(ctx, r)
			return err
		})
	}
	if err := asking.Wait(); errors.Is(err, machine.ErrUnreachable) {
		return nil, nil
	} else if err != nil {
		return []api.Check{{ID: "permissions", Status: api.Warning, Detail: err.Error()}}, nil
	}
	return checks, nil
}

func (p prober) checkRule(ctx context.Context, r rule) (api.Check, error) {
	check := api.Check{ID: "permission " + r.resource, Status: api.Ready, Detail: "you may " + strings.Join(r.verbs, ", ")}
	var denied []string
	for _, verb := range r.verbs {
		if allowed, err := p.isAllowed(ctx, verb, r.resource); err != nil {
			return check, err
		} else if !allowed {
			denied = append(denied, verb)
		}
	}
	if denied == nil {
		return check, nil
	}
	check.Status, check.Detail, check.Fix = api.Broken, "you may not "+strings.Join(denied, ", "), roleFix
	if r.optional != "" {
		check.Status, check.Detail = api.Warning, check.Detail+", so "+r.optional
	}
	return check, nil
}

func (p prober) isAllowed(ctx context.Context, verb, resource string) (bool, error) {
	resource, subresource, _ := strings.Cut(resource, "/")
	review := fmt.Appendf(nil, `{"spec":{"resourceAttributes":{"namespace":%q,"verb":%q,"resource":%q,"subresource":%q}}}`, p.client.Namespace, verb, resource, subresource)
	result, err := p.client.do(ctx, http.MethodPost, func(r *rest.Request) *rest.Request {
		return r.AbsPath("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews").SetHeader("Content-Type", "application/json").Body(review)
	})
	if err != nil {
		return false, err
	}
	var answer struct{ Status struct{ Allowed bool } }
	err = decode(result, &answer)
	return answer.Status.Allowed, err
}
