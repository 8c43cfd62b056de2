package window

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

const (
	clearLine  = "\r\x1b[K"
	showCursor = "\x1b[?25h"
	hideCursor = "\x1b[?25l"

	// lastLine ends any sequence that a lost link cut off, turns off what
	// would make the terminal send more than keys, and goes to the bottom.
	lastLine = "\x18\x1b\\\x1b[m\x1b[r\x1b[>4m\x1b[<u\x1b[?1000;1002;1003;1004;2004;2026l\x1b[9999H"
)

func show(output string) { _, _ = os.Stdout.WriteString(output) } // reading notices a terminal that has gone

// takeScreen makes room for the notice where an agent was cut off.
func (w *window) takeScreen() {
	if w.live {
		w.live = false
		show(lastLine)
	}
}

// An offer is a key of the notice.
type offer struct {
	key, label string
	act        func(context.Context)
}

// notice says why the agent is not on display, and what can be done.
func (w *window) notice() (text string, offers []offer) {
	s := w.presence.Session
	restart, stop := offer{"r", "restart", w.restart}, offer{"X", "stop", w.stop}
	closing := offer{"q", "close window", func(context.Context) { w.quit(errDone) }}
	switch {
	case w.busy != "":
		return w.busy, nil
	case w.question != nil:
		return "! Go ahead?", []offer{{"y", "yes", func(context.Context) { w.question() }}, {"n", "no", func(context.Context) { w.question = nil }}}
	case s.State == api.Starting, s.State == api.Stopping:
		return because(s.Glyph()+" "+s.Status(), s.Detail), nil
	case s.State == api.Failed:
		return "× failed", []offer{closing}
	case s.Interrupted:
		return "? interrupted: the agent is gone, its files are kept", []offer{restart, stop, closing}
	case w.exit != nil && !w.exit.Launched:
		return "× ended", []offer{restart, stop, closing}
	case w.exit != nil:
		return because(fmt.Sprintf("× exited with code %d", *w.exit.ExitCode), w.exit.Detail), []offer{restart, stop, closing}
	case w.daemonOff != nil:
		return "? " + w.daemonOff.Error(), []offer{{"r", "reconnect", w.wakeDaemon}, closing}
	case s.Activity == api.Unreachable:
		return because("? unreachable, reconnecting", cmp.Or(s.Detail, "the agent runs on")), nil // the user may be in mid-word
	}
	return "connecting…", nil
}

func because(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}

// draw puts the notice on the cursor's line. The keys are never cut off.
func (w *window) draw() {
	if w.live {
		return
	}
	text, offers := w.notice()
	var keys strings.Builder
	room := currentSize().Cols - len("  ") - 1
	for _, o := range offers {
		fmt.Fprintf(&keys, "  \x1b[1m%s\x1b[m %s", o.key, o.label)
		room -= len("   ") + len(o.key) + len(o.label)
	}
	text = shorten(strings.Join(strings.Fields(printable(text)), " "), room)
	show(hideCursor + clearLine + "\x1b[?7l\x1b[7m " + text + " \x1b[m" + keys.String() + "\x1b[?7h")
}

func shorten(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	end := 0
	for g := uniseg.NewGraphemes(text); g.Next(); {
		if width -= g.Width(); width < 1 {
			break
		}
		_, end = g.Positions()
	}
	return text[:end] + "…"
}

// tell prints a message above the notice, to stay.
func (w *window) tell(message string) {
	if !w.live {
		show(clearLine + strings.ReplaceAll(printable(message), "\n", "\r\n") + "\r\n")
	}
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}

func (w *window) press(ctx context.Context, key string) {
	_, offers := w.notice()
	for _, o := range offers {
		if o.key == key && !w.live {
			o.act(ctx)
		}
	}
}

func (w *window) wakeDaemon(context.Context) {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *window) restart(ctx context.Context) {
	req := api.RestartRequest{Caller: w.caller, Session: w.id}
	if !w.presence.Session.Interrupted {
		req.Caller.Env = nil // the worker remembers a better one than a pane's
	}
	w.operate(ctx, "↑ restarting", func(ctx context.Context, daemon rpc.Dialer, consent api.Consent) (api.Outcome, error) {
		req.Consent = consent
		return api.Restart.Call(ctx, daemon, req)
	}, api.Consent{})
}

func (w *window) stop(ctx context.Context) {
	w.operate(ctx, "↓ stopping", func(ctx context.Context, daemon rpc.Dialer, _ api.Consent) (api.Outcome, error) {
		return api.Stop.Call(ctx, daemon, api.StopRequest{Session: w.id})
	}, api.Consent{})
}

// operate makes a call in the background, and shows its progress and failure.
func (w *window) operate(ctx context.Context, doing string, call func(context.Context, rpc.Dialer, api.Consent) (api.Outcome, error), consent api.Consent) {
	w.busy, w.question = doing, nil
	go func() {
		daemon, err := api.Connect(ctx)
		if err == nil {
			w.wakeDaemon(ctx)
			_, err = call(rpc.WithProgress(ctx, func(line string) { w.do(ctx, func() { w.busy = because(doing, line) }) }), daemon, consent)
		}
		w.do(ctx, func() {
			if w.busy = ""; err != nil {
				w.tell(err.Error())
			}
			if errors.Is(err, api.ErrConfirm) {
				consent.Agree(err)
				w.question = func() { w.operate(ctx, doing, call, consent) }
			}
		})
	}()
}
