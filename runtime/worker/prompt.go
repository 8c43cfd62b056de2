package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

const (
	// readyTimeout is how long a prompt waits for an agent that is starting.
	readyTimeout = time.Minute
	// pasteEchoTimeout is how long to wait for an agent to show a paste. Some agents treat an Enter
	// that arrives in the same read as part of the paste.
	pasteEchoTimeout = 200 * time.Millisecond
	// redrawTimeout is how long an input box may look used while the agent draws its screen.
	redrawTimeout = 2 * time.Second
	// takeTimeout is how long an agent has to show a prompt in its input box, and then to take it out.
	takeTimeout = 15 * time.Second
)

var (
	errDialog   = protocol.ErrDialog.Errorf("the agent is waiting at a dialog, which a prompt would answer: see `mj approvals` or `mj open`")
	errDraft    = protocol.ErrDraft.Errorf("the agent's input is not empty, and the prompt would be joined to what is there: send or clear that in its window (`mj open`)")
	errNotTaken = errors.New("the agent did not take the prompt, which is still in its input: see `mj open`")
)

// A prompter types prompts into the agent's terminal, one at a time.
type prompter struct {
	factory  *agentFactory
	tracker  *tracker
	terminal *terminal
}

func (pr prompter) send(ctx context.Context, text string) (rpc.None, error) {
	return pr.sendWithFiles(ctx, protocol.SendRequest{Text: text})
}

func (pr prompter) sendWithFiles(ctx context.Context, prompt protocol.SendRequest) (rpc.None, error) {
	status, r, _ := pr.tracker.observe()
	if status.PID == 0 {
		return rpc.None{}, errNoAgent
	}
	return rpc.None{}, pr.deliver(ctx, r, prompt, false)
}

// deliver types a prompt and Enter, and checks that the agent took it. The first prompt waits for dialogs
// to close, and later prompts wait for the first. Typing is never cancelled halfway, because the agent
// would treat all further input as part of the paste.
func (pr prompter) deliver(ctx context.Context, r *run, prompt protocol.SendRequest, first bool) error {
	p, err := pr.waitUntilReady(ctx, r, first)
	if err != nil {
		return err
	}
	defer pr.tracker.update(func() { r.sending = false })

	if waitForTools := pr.factory.latest.Load().waitForTools; waitForTools != nil {
		waitForTools()
	}
	if err := pr.lockEmptyInput(ctx, r, p, first); err != nil {
		return err
	}
	pr.tracker.notePrompt(r, prompt.Text)
	visible := r.agent.Keyboard.ShowsInput(pr.terminal.cursorLine)
	before := r.agent.Status()
	var pastes []string
	for _, file := range prompt.Files { // a harness attaches an image only if its path is the whole paste
		pastes = append(pastes, escapeControls(file), " ")
	}
	err = pr.typePrompt(r, p, append(pastes, r.agent.Keyboard.PromptToType(escapeControls(prompt.Text))), visible)
	p.typingMu.Unlock()
	if err != nil || !visible {
		return err
	}
	taken := func() bool {
		now := r.agent.Status()
		began := before.Activity == api.Idle && (now.Activity == api.Working || now.Turns > before.Turns)
		return began || !now.Ready || p.exited.Load() || pr.inputIsEmpty(r) // a command may open a menu, or end the agent
	}
	if !pr.waitFor(context.WithoutCancel(ctx), takeTimeout, taken) { // a repeat of the request must learn the real result
		return errNotTaken
	}
	return nil
}

func (pr prompter) inputIsEmpty(r *run) bool {
	return r.agent.Keyboard.InputIsEmpty(pr.terminal.cursorLine)
}

// lockEmptyInput locks p.typingMu at a moment when the agent's input holds no draft. The first
// prompt waits for that as long as it takes.
func (pr prompter) lockEmptyInput(ctx context.Context, r *run, p *process, first bool) error {
	tryLock := func() bool {
		p.typingMu.Lock()
		if p.exited.Load() || r.agent.Status().Ready && pr.inputIsEmpty(r) { // typing reports the exit
			return true
		}
		p.typingMu.Unlock()
		return false
	}
	timeout := redrawTimeout
	if first {
		timeout = math.MaxInt64
	}
	switch {
	case pr.waitFor(ctx, timeout, tryLock):
		return nil
	case !r.agent.Status().Ready:
		return errDialog
	}
	return cmp.Or(context.Cause(ctx), errDraft)
}

// waitFor reports whether ok became true in time. It asks again after each change to the screen or
// the status.
func (pr prompter) waitFor(ctx context.Context, timeout time.Duration, ok func() bool) bool {
	for expired := time.After(timeout); ; {
		_, _, statusChanged := pr.tracker.observe()
		_, screenChanged := pr.terminal.pasting()
		if ok() {
			return true
		}
		select {
		case <-statusChanged:
		case <-screenChanged:
		case <-expired:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// typePrompt presses Enter once the agent shows the prompt. visible says that we can see its input box.
func (pr prompter) typePrompt(r *run, p *process, pastes []string, visible bool) error {
	prompt := strings.Join(pastes, "")
	if pasting, _ := pr.terminal.pasting(); !pasting {
		for line := range strings.Lines(prompt) {
			if len(line) >= longestLine && p.readsLines() {
				return fmt.Errorf("this agent reads lines of at most %d bytes, and one has %d: break it up", longestLine-1, len(line))
			}
		}
		return r.submit(p, prompt)
	}
	for _, text := range pastes {
		if err := pr.paste(r, p, text, visible); err != nil {
			return err
		}
	}
	r.agent.Keyboard.Submitting(prompt)
	if !r.agent.Status().Ready {
		return protocol.ErrLeftInInput
	}
	return r.submit(p, "")
}

// paste returns once the agent has shown text.
func (pr prompter) paste(r *run, p *process, text string, visible bool) error {
	look := pr.terminal.cursorLine
	if visible && !pr.inputIsEmpty(r) { // the space after a file may be drawn late, and must not pass for this paste
		look = func() harness.CursorLine { return pr.terminal.cursorLine().WithoutSpaces() }
	}
	var before harness.CursorLine
	if visible {
		before = look()
	}
	_, output := pr.terminal.pasting()
	if err := p.typeText(ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd); err != nil {
		return err
	}
	if !visible || strings.TrimSpace(text) == "" {
		select {
		case <-output:
		case <-time.After(pasteEchoTimeout):
		}
		return nil
	}
	shown := func() bool { return p.exited.Load() || look() != before && !pr.inputIsEmpty(r) }
	if !pr.waitFor(context.Background(), takeTimeout, shown) {
		return errors.New("the agent did not show the prompt, so Enter was not pressed: see `mj open`")
	}
	return nil
}

func (r *run) submit(p *process, line string) error {
	r.agent.Keyboard.Input([]byte("\r"))
	return p.typeText(line + "\r")
}

// typeText returns when the terminal has accepted all of text.
func (p *process) typeText(text string) error {
	if err := p.writeInput([]byte(text)); err != nil {
		return protocol.ErrNoAgent.Errorf("the agent exited before it had read the prompt")
	}
	return nil
}

// waitUntilReady waits until the agent can take a prompt and no other is being typed. The caller
// must then clear r.sending.
func (pr prompter) waitUntilReady(ctx context.Context, r *run, first bool) (*process, error) {
	if !first {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, readyTimeout, errors.New("the agent was not ready for a prompt within a minute, and none was sent: see `mj open`"))
		defer cancel()
	}
	for {
		if err := pr.tracker.waitForCheckpoint(ctx, r); err != nil {
			return nil, err
		}
		p, changed, err := pr.tracker.claim(r, first)
		if p != nil || err != nil {
			return p, err
		}
		if err := await(ctx, changed); err != nil {
			return nil, err
		}
	}
}

// claim returns the process if a prompt can be typed now, and otherwise a signal to try again on.
func (t *tracker) claim(r *run, first bool) (*process, <-chan struct{}, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case r.exitCode != nil:
		return nil, nil, protocol.ErrNoAgent.Errorf("the agent exited before it was ready for the prompt")
	case r.agent != nil && r.reported.Activity == api.Waiting && !first:
		return nil, nil, errDialog
	case r.agent == nil, !r.reported.Ready, r.sending && !first:
		return nil, t.changed.wait(), nil
	}
	r.sending = true
	return r.process, nil, nil
}

// escapeControls replaces each control character with its symbol, such as ␛, so that a prompt
// can't end its own paste or press keys.
func escapeControls(prompt string) string {
	const pictures = '␀'
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t', !unicode.IsControl(r):
			return r
		case r == '\r':
			return '\n'
		case r < ' ':
			return pictures + r
		}
		return unicode.ReplacementChar
	}, strings.ReplaceAll(prompt, "\r\n", "\n"))
}
