// Package kube is the engine that runs each session as a Kubernetes pod with a volume claim, and the host
// that serves it to the daemon. Only mj-kube links it. Package pod is the half that runs in the cluster.
//
// A session's pod and claim have one name. A new pod is made only once the last one is gone, and no pod is
// deleted by force, so two never share the claim.
package kube

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	corev1 "k8s.io/api/core/v1"

	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

// An Engine is the [engine.Engine] of one owner in one namespace.
type Engine struct {
	namespace *namespace
	connector *connector
	prober    prober
	sockets   string // holds the sessions' locks
}

// Workers returns the build of mj-worker for a platform.
type Workers func(ctx context.Context, platform string) (machine.Program, error)

// New returns an engine, which contacts the cluster when it is first used.
func New(owner string, cluster config.Cluster, dataDir, socketDir string, workers Workers) *Engine {
	n := newNamespace(&client{Cluster: cluster}, owner, dataDir)
	return &Engine{namespace: n, connector: &connector{namespace: n, workers: workers}, prober: prober{n.client, n.quotas}, sockets: socketDir}
}

// withLock runs step while no other step runs for the session, even in the mj-kube of a daemon that has died.
func (e *Engine) withLock(ctx context.Context, session string, step func(driver.ID) error) error {
	id, err := e.namespace.id(session)
	if err != nil {
		return err
	}
	if err := dirs.MakeSocketDir(e.sockets); err != nil {
		return err
	}
	lock := flock.New(e.lockFile(id))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another step on the pod: %w", err)
	}
	return step(id)
}

func (e *Engine) lockFile(id driver.ID) string { return filepath.Join(e.sockets, id.Name()+".lock") }

// Socket implements [engine.Engine]. No pod's worker listens on this machine.
func (e *Engine) Socket(string) string { return "" }

// Probe implements [engine.Engine].
func (e *Engine) Probe(ctx context.Context) engine.Report { return e.prober.probe(ctx) }

// List implements [engine.Engine].
func (e *Engine) List(ctx context.Context) ([]string, error) { return e.namespace.sessions(ctx) }

// Connect implements [engine.Engine].
func (e *Engine) Connect(ctx context.Context, session string) (rpc.Link, error) {
	return e.connector.connectToWorker(ctx, session)
}

// Halt implements [engine.Engine]. It deletes the pod, and returns once that is gone.
func (e *Engine) Halt(ctx context.Context, session string) error {
	return e.withLock(ctx, session, func(id driver.ID) error {
		claim, err := e.namespace.claim(ctx, id)
		if err != nil {
			return err
		}
		if p, err := e.namespace.pod(ctx, id); p == nil {
			return err
		} else if claim != nil && isDeleted(claim) && isRunning(p, agentContainer) && !isDeleted(p) {
			return fmt.Errorf("somebody has deleted the claim %s, so its files will go with its pod: `mj stop %s` archives them", id.Name(), session)
		}
		return e.endPod(ctx, id)
	})
}

// endPod also closes the links to the pod.
func (e *Engine) endPod(ctx context.Context, id driver.ID) error {
	defer e.connector.links.drop(id.Session)
	return e.namespace.endPod(ctx, id)
}

// Remove implements [engine.Engine]. It does not wait, since the cluster finishes a deletion by itself.
func (e *Engine) Remove(ctx context.Context, session string) error {
	return e.withLock(ctx, session, func(id driver.ID) error {
		defer e.connector.links.drop(session)
		for _, o := range []struct {
			resource string
			object
		}{{pods, new(corev1.Pod)}, {claims, new(corev1.PersistentVolumeClaim)}} {
			found, err := e.namespace.find(ctx, id, o.resource, o.object)
			if found {
				err = e.namespace.delete(ctx, o.resource, o.object)
			}
			if err != nil {
				return err
			}
		}
		return errors.Join(os.RemoveAll(e.namespace.clusterFile(id)), os.RemoveAll(e.lockFile(id)))
	})
}
