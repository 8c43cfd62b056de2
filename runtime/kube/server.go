package kube

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"

	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// Server returns the host of the namespace. It keeps profiles and harnesses in this computer's cache.
func (e *Engine) Server(cacheDir string) *rpc.Server {
	s, h := new(rpc.Server), host{e}
	wire.Probe.Handle(s, e.prober.survey)
	wire.ProbeEngine.Handle(s, func(ctx context.Context, _ engine.Kind) (engine.Report, error) { return e.Probe(ctx), nil })
	wire.Diagnose.Handle(s, e.prober.diagnose)
	wire.NextQuota.Handle(s, e.prober.nextQuota)
	wire.Smoke.Handle(s, func(ctx context.Context, req wire.StartRequest) ([]string, error) { return e.Smoke(ctx, req.Spec) })
	wire.CheckStart.Handle(s, func(ctx context.Context, req wire.StartRequest) (rpc.None, error) {
		return rpc.None{}, e.checkStart(ctx, specOf(req))
	})
	wire.Start.Handle(s, h.start)
	wire.Halt.Handle(s, func(ctx context.Context, at wire.Place) (rpc.None, error) { return rpc.None{}, e.Halt(ctx, at.Session) })
	wire.Remove.Handle(s, func(ctx context.Context, at wire.Place) (rpc.None, error) {
		return rpc.None{}, e.Remove(ctx, at.Session)
	})
	wire.List.Handle(s, h.list)
	wire.Annotate.Handle(s, h.annotate)
	wire.Note.Handle(s, h.note)
	wire.WhyEnded.Handle(s, h.whyEnded)
	wire.DialWorker.Handle(s, func(ctx context.Context, at wire.Place, p rpc.Pipe) (rpc.None, error) {
		return rpc.None{}, rpc.Forward(ctx, p, e.connector.worker(at.Session))
	})
	wire.StartGateway.Handle(s, h.startGateway)
	wire.DialGateway.Handle(s, func(ctx context.Context, at wire.Place, p rpc.Pipe) (rpc.None, error) {
		return rpc.None{}, rpc.Forward(ctx, p, protocol.DialPodGateway.Dialer(e.connector.gateway(at.Session), rpc.None{}))
	})
	install.ServeHost(s, cacheDir)
	profile.ServeHost(s, cacheDir, func(session, _ string) rpc.Dialer { return e.connector.worker(session) })

	// The nodes keep their own images, and a namespace has no files of ours but the sessions'.
	doNothing(s, wire.Pull)
	doNothing(s, wire.Sweep)
	doNothing(s, wire.CollectCaches)
	doNothing(s, wire.CollectVolumes)
	doNothing(s, wire.CollectOutputs)
	return s
}

func doNothing[Req, Resp any](s *rpc.Server, m rpc.Method[Req, Resp]) {
	m.Handle(s, func(context.Context, Req) (none Resp, _ error) { return none, nil })
}

// host has the handlers that take more than a line.
type host struct{ engine *Engine }

func specOf(req wire.StartRequest) engine.Spec {
	req.Spec.Session = req.Place.Session
	return req.Spec
}

func (h host) start(ctx context.Context, req wire.StartRequest) (wire.Started, error) {
	notices, err := h.engine.Start(ctx, specOf(req))
	// A pod has every port to itself. Its range differs from others' so that it can be forwarded to the same numbers.
	port := wire.FirstPort + int(crc32.ChecksumIEEE([]byte(req.Place.Session))%wire.PortRanges)*wire.Ports
	return wire.Started{StateDir: engine.StateDir, Port: cmp.Or(req.Port, port), Notices: notices}, err
}

func (h host) list(ctx context.Context, _ string) (all []wire.Place, err error) {
	sessions, err := h.engine.List(ctx)
	for _, session := range sessions {
		all = append(all, wire.Place{Engine: engine.Kubernetes, Session: session})
	}
	return all, err
}

func (h host) annotate(ctx context.Context, env wire.Environment) (rpc.None, error) {
	id, err := h.engine.namespace.id(env.Place.Session)
	if err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, h.engine.namespace.annotate(ctx, id, env.Note)
}

func (h host) note(ctx context.Context, at wire.Place) ([]byte, error) {
	id, err := h.engine.namespace.id(at.Session)
	if err != nil {
		return nil, err
	}
	return h.engine.namespace.note(ctx, id)
}

func (h host) whyEnded(ctx context.Context, at wire.Place) (string, error) {
	id, err := h.engine.namespace.id(at.Session)
	if err != nil {
		return "", err
	}
	if claim, err := h.engine.namespace.claim(ctx, id); err == nil && (claim == nil || isDeleted(claim)) {
		return "its claim was deleted: a restart goes back to the last checkpoint", nil
	}
	p, err := h.engine.namespace.pod(ctx, id)
	return whyEnded(p), err
}

func (h host) startGateway(ctx context.Context, req wire.StartGatewayRequest) (rpc.None, error) {
	if _, err := protocol.StartPodGateway.Call(ctx, h.engine.connector.gateway(req.Place.Session), req.Config); err != nil {
		return rpc.None{}, fmt.Errorf("start the session's gateway: %w", err)
	}
	return rpc.None{}, nil
}
