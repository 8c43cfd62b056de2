package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/prepare"
)

// script returns the process for one of the project's commands in a launch.
func (b *envBuilder) script(text string, req protocol.LaunchRequest) *exec.Cmd {
	return &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", text}, Dir: req.Harness.Dir, Env: b.build(req, req.CallerEnv == nil)}
}

// prepareScript returns the process for a launch's prepare command.
func (b *envBuilder) prepareScript(req protocol.LaunchRequest) *exec.Cmd {
	cmd := b.script(req.Prepare.Script, req)
	cmd.Dir = req.Prepare.Dir()
	return cmd
}

// startPrepare starts a launch's prepare command in the window, unless it has none or the
// checkouts have its result. The rest of the launch follows when that has succeeded.
func (l *launcher) startPrepare(ctx context.Context, r *run, req protocol.LaunchRequest) (started bool, err error) {
	if req.Prepare == nil {
		return false, nil
	}
	cmd := l.env.prepareScript(req)
	if prepare.IsCurrent(ctx, *req.Prepare, cmd.Env) && prepare.EnableHooks(ctx, *req.Prepare) == nil {
		return false, nil
	}
	_ = prepare.Begin(*req.Prepare) // it fails in a damaged repository, which has no stamp and still needs its agent
	r.preparing = true
	p, err := l.start(r, cmd, req.Size, nil)
	if err != nil {
		return false, fmt.Errorf("start the prepare command: %w", err)
	}
	l.background.Go(func() { l.afterPrepare(r, p, req) })
	return true, nil
}

func (l *launcher) afterPrepare(r *run, command *process, req protocol.LaunchRequest) {
	if code := l.terminal.follow(command, func([]byte) {}, func() {}); code != 0 {
		l.finish(r, code, string(protocol.ErrPrepareFailed))
		return
	}
	l.terminal.reset()
	if err := prepare.Finish(context.Background(), *req.Prepare, command.cmd.Env); err != nil {
		l.terminal.show([]byte("mj: the prepare command will run again at the next start: " + escapeControls(err.Error()) + "\r\n"))
	}
	if req.Setup == "" {
		l.runHarness(r, req)
		return
	}
	l.tracker.update(func() { r.preparing = false })
	setup, err := l.start(r, l.env.script(req.Setup, req), protocol.Size{}, nil)
	if err != nil {
		l.finish(r, 1, "the setup command did not start: "+err.Error())
		return
	}
	l.afterSetup(r, setup, req)
}

// A preparer serves the calls that come before a launch, or in place of one.
type preparer struct {
	env  *envBuilder
	tree *tree
}

func (p preparer) handle(server *rpc.Server) {
	protocol.PrepareKey.Handle(server, p.key)
	protocol.PrepareAhead.Handle(server, p.runAhead)
}

var errNoPrepare = errors.New("the launch has no prepare command")

func (p preparer) key(ctx context.Context, req protocol.LaunchRequest) (string, error) {
	if req.Prepare == nil {
		return "", errNoPrepare
	}
	return prepare.Key(ctx, *req.Prepare, p.env.prepareScript(req).Env)
}

func (p preparer) runAhead(ctx context.Context, req protocol.LaunchRequest) ([]protocol.Output, error) {
	if req.Prepare == nil {
		return nil, errNoPrepare
	}
	cmd := p.env.prepareScript(req)
	return prepare.Observe(ctx, req.Prepare.Checkouts, func() error {
		if err := p.runUnattended(ctx, cmd, possibleSecrets(req.Env)); err != nil {
			return err
		}
		return prepare.Finish(ctx, *req.Prepare, cmd.Env)
	})
}

const (
	aheadTimeout = 30 * time.Minute // nobody is there to end a command that hangs
	lowPriority  = 10               // as nice gives; at 19 it would not finish beside busy agents
)

// runUnattended runs a command at a low priority, and ends whatever that leaves running.
func (p preparer) runUnattended(ctx context.Context, cmd *exec.Cmd, secrets []string) error {
	output := new(outputTail)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, drainTimeout
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := p.tree.start(cmd); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	_ = syscall.Setpriority(syscall.PRIO_PGRP, pid, lowPriority) // it may have exited
	// Where Linux shares the CPU among terminal sessions, it is the session's priority that counts.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", pid), fmt.Append(nil, lowPriority), 0)

	limited, cancel := context.WithTimeout(ctx, aheadTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(limited, func() { kill(-pid, syscall.SIGKILL) })
	code := p.tree.wait(cmd)
	stopWatching()
	switch err := errors.Join(ctx.Err(), p.tree.end(0)); {
	case err != nil || code == 0:
		return err
	case limited.Err() != nil:
		return protocol.ErrPrepareFailed.Errorf("it was ended after %v:\n%s", aheadTimeout, output.lastLines(secrets))
	}
	return protocol.ErrPrepareFailed.Errorf("it exited with %d:\n%s", code, output.lastLines(secrets))
}

// An outputTail keeps the end of what is written to it.
type outputTail struct{ kept []byte }

func (t *outputTail) Write(p []byte) (int, error) {
	const most = 16 << 10
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-most):]
	return len(p), nil
}

func (t *outputTail) lastLines(secrets []string) string {
	const most = 12
	text := strings.TrimSpace(string(t.kept))
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}
