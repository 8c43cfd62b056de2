package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// The resources that we use.
const (
	pods   = "pods"
	claims = "persistentvolumeclaims"
	events = "events"
	quotas = "resourcequotas"
)

// requestTimeout bounds one request, with the run of a credential plugin.
const requestTimeout = 15 * time.Second

// A client makes requests in one namespace. It reads the kubeconfig again after a failure, so a new login is picked up.
type client struct {
	config.Cluster

	mu      sync.Mutex
	current *connection

	pause atomic.Int64 // a time.Duration, before each request; zero while the cluster answers
}

// A connection is a client for one reading of the kubeconfig. It knows only the core API, which keeps mj-kube small.
type connection struct {
	*rest.RESTClient
	config *rest.Config
}

func loadKubeconfig() (*clientcmdapi.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // they would copy the user's files
	return rules.Load()
}

// Contexts returns those of the user's kubeconfig, the current one first. It contacts no cluster.
func Contexts() (all []api.KubeContext, err error) {
	kubeconfig, err := loadKubeconfig()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Contexts)) {
		at := len(all)
		if name == kubeconfig.CurrentContext {
			at = 0
		}
		all = slices.Insert(all, at, api.KubeContext{Name: name, Namespace: cmp.Or(kubeconfig.Contexts[name].Namespace, "default")})
	}
	return all, nil
}

func (c *client) connection() (*connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		return c.current, nil
	}
	conn, err := connect(c.Context)
	if errors.Is(err, errAuthProvider) {
		return nil, c.unreachable(err.Error(), "give its user an exec plugin instead, such as kubelogin for OIDC")
	} else if err != nil {
		return nil, c.unreachable(err.Error(), "check `kubectl config get-contexts`; if you changed KUBECONFIG, run `mj daemon stop`")
	}
	c.current = conn
	return conn, nil
}

// client-go's OIDC provider keeps its first tokens for as long as the process lives, so it would never see a new login.
var errAuthProvider = errors.New("its context logs in with the legacy auth-provider, which mj does not support")

// connect uses the named context and nothing else: never the current one, nor the account of a pod that we run in.
func connect(name string) (*connection, error) {
	kubeconfig, err := loadKubeconfig()
	if err != nil {
		return nil, err
	}
	if kubeconfig.Contexts[name] == nil {
		return nil, fmt.Errorf("your kubeconfig has no context %q", name)
	}
	settings, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, new(clientcmd.ConfigOverrides), nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	if settings.AuthProvider != nil {
		return nil, errAuthProvider
	}
	if plugin := settings.ExecProvider; plugin != nil { // it must neither ask nor open a browser
		plugin.StdinUnavailable, plugin.StdinUnavailableMessage = true, "mj runs it in the background"
		plugin.Env = append(plugin.Env, clientcmdapi.ExecEnvVar{Name: "BROWSER", Value: "false"},
			clientcmdapi.ExecEnvVar{Name: "DISPLAY"}, clientcmdapi.ExecEnvVar{Name: "WAYLAND_DISPLAY"})
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	settings.APIPath, settings.GroupVersion = "/api", &corev1.SchemeGroupVersion
	settings.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	settings.UserAgent, settings.WarningHandler = "tmux-mj/"+api.Version, rest.NoWarnings{}
	settings.QPS = -1 // no limit of our own: the default of 5 a second would make sessions start one after another
	requests, err := rest.RESTClientFor(settings)
	return &connection{requests, settings}, err
}

func (c *client) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = nil
}

// A request adds its resource and options to one that has the verb.
type request func(*rest.Request) *rest.Request

// in returns the request for a resource of the namespace, or with a name for one object.
func (c *client) in(resource, name string) request {
	return func(r *rest.Request) *rest.Request {
		if r = r.Namespace(c.Namespace).Resource(resource); name != "" {
			r = r.Name(name)
		}
		return r
	}
}

// do makes a request. The error is a [*machine.Failure] unless the cluster has refused it.
func (c *client) do(ctx context.Context, verb string, build request) (rest.Result, error) {
	// The daemon repeats a step that failed at once, and each try may run a credential plugin.
	const firstPause, longestPause = 100 * time.Millisecond, 3 * time.Second
	pause := time.Duration(c.pause.Load())
	if pause > 0 && !background.Sleep(ctx, pause) {
		return rest.Result{}, context.Cause(ctx)
	}
	result, err := c.try(ctx, verb, build)
	if apierrors.IsUnauthorized(err) { // the kubeconfig or its plugin may have a newer credential
		c.forget()
		result, err = c.try(ctx, verb, build)
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if err != nil {
		err = c.explain(err)
	}
	if errors.Is(err, machine.ErrUnreachable) {
		c.pause.Store(int64(min(max(2*pause, firstPause), longestPause)))
	} else {
		c.pause.Store(0)
	}
	return result, err
}

func (c *client) try(ctx context.Context, verb string, build request) (rest.Result, error) {
	conn, err := c.connection()
	if err != nil {
		return rest.Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errNoAnswer)
	defer cancel()
	done := make(chan rest.Result, 1)
	go func() { done <- build(conn.Verb(verb)).Do(ctx) }() // a credential plugin takes no notice of ctx
	select {
	case result := <-done:
		return result, result.Error()
	case <-ctx.Done():
		return rest.Result{}, context.Cause(ctx)
	}
}

// read decodes the answer to a GET.
func (c *client) read(ctx context.Context, build request, into runtime.Object) error {
	result, err := c.do(ctx, http.MethodGet, build)
	if err != nil {
		return err
	}
	return result.Into(into)
}

var errNoAnswer = errors.New("it did not answer in time")

// unreachable returns an error that says nothing about the sessions.
func (c *client) unreachable(reason, fix string) error {
	return &machine.Failure{Machine: c.MachineID(), Reason: oneLine(reason), Fix: fix}
}

// explain adds the fix to the error of a request.
func (c *client) explain(err error) error {
	kubectl := fmt.Sprintf("`kubectl --context %s -n %s get pods`", c.Context, c.Namespace)
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(err, machine.ErrUnreachable):
		return err
	case apierrors.IsUnauthorized(err), strings.Contains(err.Error(), "getting credentials"):
		c.forget()
		return c.unreachable("the login has expired or was refused: "+err.Error(), "log in again, so that "+kubectl+" works")
	case !answered, status.Status().Code >= http.StatusInternalServerError, apierrors.IsTooManyRequests(err):
		c.forget()
		return c.unreachable(err.Error(), "see that "+kubectl+" works")
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return fmt.Errorf("RBAC refuses: %w; %s", err, roleFix)
	}
	return err
}

// refusalAsOutage is for a request about a session that exists. A refusal says nothing about its agent,
// and an API server refuses everything for a moment after it starts.
func (c *client) refusalAsOutage(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsForbidden(err) {
		c.pause.CompareAndSwap(0, int64(time.Second))
		return c.unreachable("RBAC refuses: "+status.Error(), "if that lasts, "+roleFix)
	}
	return err
}

const roleFix = "ask the cluster's administrator for the Role in docs/kubernetes.md"

// oneLine makes a message of the cluster's fit for a status line.
func oneLine(text string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
}

// explainExec adds the fix to the error of an exec in a container that the cluster takes to be running.
func (c *client) explainExec(err error, fix string) error {
	switch {
	case errors.Is(err, machine.ErrUnreachable), errors.Is(err, context.Canceled):
		return err
	case strings.Contains(err.Error(), `"pods/exec"`):
		return c.unreachable("RBAC refuses: "+err.Error(), roleFix)
	case errors.As(err, new(*scriptError)):
		return err
	}
	return c.unreachable("its pod does not answer: "+kubeletURL.ReplaceAllString(err.Error(), ""), fix)
}

// kubeletURL matches the address in an error of an exec, which quotes the whole script.
var kubeletURL = regexp.MustCompile(`Post "[^"]*": `)
