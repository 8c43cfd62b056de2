package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace"
)

// A launcher starts and ends the session's processes: the setup command, the agent, and the
// commands of `mj exec`.
type launcher struct {
	stateDir string
	env      *envBuilder
	factory  *agentFactory
	prompter prompter
	tracker  *tracker
	terminal *terminal
	tree     *tree

	background sync.WaitGroup // Serve waits for it

	mu        sync.Mutex // held while processes are started or ended
	callerEnv []string   // of the last launch that had one
}

var errEnding = errors.New("the agent was ended before it started")

func (l *launcher) lastCallerEnv(context.Context, rpc.None) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.callerEnv, nil
}

func (l *launcher) launch(ctx context.Context, req protocol.LaunchRequest) (protocol.Status, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.tracker.current()
	if before.Launched {
		return before, nil
	}
	if before.Launches == 0 {
		if err := l.endOrphans(); err != nil {
			return before, fmt.Errorf("end what an earlier worker left running: %w", err)
		}
	}
	if err := workspace.Settle(ctx, workspace.CheckoutDirs(req.Helpers.Checkouts)...); err != nil { // the agent can help to mend that
		l.terminal.show([]byte("mj: " + escapeControls(err.Error()) + "\r\n"))
	}
	if req.CallerEnv == nil {
		req.CallerEnv = l.callerEnv
	}
	l.callerEnv = req.CallerEnv

	r := &run{done: make(chan struct{}), turns: before.Turns, promptPending: req.Harness.Prompt != ""}
	r.edges = turnEdges{holds: req.HoldPrompts, holdFirst: req.HoldFirst}
	if started, err := l.startPrepare(ctx, r, req); started || err != nil {
		return l.tracker.current(), err
	}
	if req.Setup == "" {
		follow, err := l.startHarness(ctx, r, req)
		if err != nil {
			return before, err
		}
		l.background.Go(func() { l.finish(r, follow(), "") })
		return l.tracker.current(), nil
	}
	p, err := l.start(r, l.env.script(req.Setup, req), req.Size, nil)
	if err != nil {
		return before, fmt.Errorf("start the setup command: %w", err)
	}
	l.background.Go(func() { l.afterSetup(r, p, req) })
	return l.tracker.current(), nil
}

// endOrphans ends the processes that the agent of a killed worker left running. A marker file lets
// a session's first worker skip the search.
func (l *launcher) endOrphans() error {
	mark := filepath.Join(l.stateDir, "launched")
	if _, err := os.Stat(mark); err == nil {
		return l.tree.end(0)
	}
	return os.WriteFile(mark, nil, 0o600)
}

func (l *launcher) afterSetup(r *run, setup *process, req protocol.LaunchRequest) {
	if code := l.terminal.follow(setup, func([]byte) {}, func() {}); code != 0 {
		l.finish(r, code, "the setup command failed")
		return
	}
	l.terminal.reset()
	l.runHarness(r, req)
}

// runHarness starts the agent after one of the project's commands, and returns when it has exited.
func (l *launcher) runHarness(r *run, req protocol.LaunchRequest) {
	req.Size = protocol.Size{}
	follow, err := l.startHarness(context.Background(), r, req)
	if err != nil {
		l.terminal.show([]byte("mj: " + escapeControls(err.Error())))
		l.finish(r, 1, "the agent did not start")
		return
	}
	l.finish(r, follow(), "")
}

// startHarness starts the agent. The function that it returns shows the agent's output until it
// exits, and returns its exit code.
func (l *launcher) startHarness(ctx context.Context, r *run, req protocol.LaunchRequest) (follow func() int, err error) {
	env := l.env.build(req, req.CallerEnv == nil)
	// A caller in a tmux popup has the server's PATH, which is often stale.
	if command := req.Harness.Profile.Command; len(command) > 0 {
		if _, err := env.LookPath(command[0], req.Harness.Dir); err != nil {
			env = l.env.build(req, true)
		}
	}
	usage := newUsageFollower(req.Harness.Profile.Kind, r, l.tracker, l.terminal)
	agent, err := l.factory.prepare(ctx, req, harness.StartOptions{
		Worker: l.factory.program, Env: env, Type: l.terminal.reply, Screen: l.terminal.text,
		Changed: usage.changed,
	})
	if err != nil {
		return nil, err
	}
	others := l.factory.latest.Load()
	first := agent.Status()
	l.tracker.update(func() { r.reported = cmp.Or(r.reported, &first) })
	usage.begin(agent.Home)
	p, err := l.start(r, &exec.Cmd{Path: agent.Argv[0], Args: agent.Argv, Dir: agent.Dir, Env: agent.Env}, req.Size, agent)
	if err != nil {
		others.close()
		return nil, errors.Join(err, agent.Close())
	}
	if agent.Prompt != "" {
		l.background.Go(func() {
			err := l.prompter.deliver(context.Background(), r, protocol.SendRequest{Text: agent.Prompt}, true)
			l.tracker.update(func() {
				r.promptPending = err != nil
				if err != nil && !errors.Is(err, protocol.ErrNoAgent) {
					r.failure = "the first prompt was not sent: " + err.Error()
				}
			})
		})
	}
	return func() int {
		stopReading := usage.follow()
		defer stopReading()
		code := l.terminal.follow(p, agent.Output, agent.ScreenChanged)
		if err := agent.Close(); err != nil {
			log.Printf("clean up after the agent: %v", err)
		}
		others.close()
		return code
	}, nil
}

// start holds the tracker's lock throughout. So the process's first hook finds its agent, and End
// either finds the process or keeps it from starting.
func (l *launcher) start(r *run, cmd *exec.Cmd, size protocol.Size, agent *harness.Agent) (p *process, err error) {
	l.tracker.update(func() {
		if r.ending {
			err = errEnding
		} else if p, err = l.terminal.start(l.tree, cmd, size); err == nil {
			r.process, r.agent, r.sending = p, agent, agent != nil && agent.Prompt != ""
			if agent != nil {
				r.promptPending = r.sending
			}
			if r.edges.holdFirst {
				r.edges.hold()
			}
		}
		if err == nil && l.tracker.run != r {
			l.tracker.run, l.tracker.status.Launched = r, true
			l.tracker.status.Launches++
		}
	})
	return p, err
}

func (l *launcher) finish(r *run, exitCode int, failure string) {
	l.terminal.reset()
	l.tracker.update(func() { r.exitCode, r.failure = &exitCode, failure })
	close(r.done)
}

func (l *launcher) end(_ context.Context, req protocol.EndRequest) (protocol.Status, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, r, _ := l.tracker.observe()
	if r != nil {
		l.tracker.update(func() { r.ending = true })
		l.waitForSave(r)
	}
	if err := l.tree.end(req.Spare); err != nil {
		return l.tracker.current(), fmt.Errorf("end the agent: %w", err)
	}
	if r != nil {
		<-r.done
	}
	l.tracker.update(func() { l.tracker.status.Launched = false })
	return l.tracker.current(), nil
}

// waitForSave sends SIGTERM to a harness that saves its conversation on that signal, and gives it
// time to do so before the SIGHUP that follows.
func (l *launcher) waitForSave(r *run) {
	agent, err := l.tracker.agent()
	if pid := l.tracker.current().PID; err == nil && pid != 0 && agent.SavesOnTerm {
		kill(pid, syscall.SIGTERM)
		select {
		case <-r.done:
		case <-time.After(exitTimeout):
		}
	}
}
