package pane

import (
	"context"
	"errors"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// await runs work behind a progress dialog, and shows its error or calls done.
func await[T any](d *desk, title string, work func(context.Context) (T, error), done func(T)) {
	ui.Await(d.App, title, work, func(result T, err error) {
		if err != nil {
			d.Error(title, err)
		} else {
			done(result)
		}
	})
}

// call is await for one call to the daemon.
func call[Req, Resp any](d *desk, title string, method rpc.Method[Req, Resp], req Req, done func(Resp)) {
	await(d, title, func(ctx context.Context) (Resp, error) { return method.Call(ctx, d.daemon, req) }, done)
}

// confirmed is call for a request that the daemon may answer with a question.
// consent points into req.
func confirmed[Req, Resp any](d *desk, title string, method rpc.Method[Req, Resp], req *Req, consent *api.Consent, done func(Resp)) {
	ask := func(ctx context.Context) (Resp, error) { return method.Call(ctx, d.daemon, *req) }
	ui.Await(d.App, title, ask, func(resp Resp, err error) {
		switch {
		case errors.Is(err, api.ErrConfirm):
			d.Confirm(title, err.Error(), "go ahead", func() {
				consent.Agree(err)
				confirmed(d, title, method, req, consent, done)
			})
		case err != nil:
			d.Error(title, err)
		default:
			done(resp)
		}
	})
}

// remark shows an outcome's warnings and notices, if it has any, and then goes on.
func (d *desk) remark(title string, outcome api.Outcome, then func()) {
	if lines := show.Remarks(outcome.Warnings, outcome.Notices); lines != nil {
		d.Tell(title, lines, then)
	} else {
		then()
	}
}

// report returns a function that tells of an outcome in these words.
func (d *desk) report(words string) func(api.Outcome) {
	return func(outcome api.Outcome) { d.remark(words, outcome, func() { d.say(words) }) }
}

// offer asks before something that can be undone, so Enter agrees as y does.
func (d *desk) offer(title, question, verb string, yes func()) {
	agree := func() {
		d.Pop()
		yes()
	}
	d.Push(ui.Dialog(title, &ui.Prose{Lines: []ui.Line{ui.Styled(ui.Plain, question)}},
		ui.Key{Name: "enter", Label: verb, Do: agree}, ui.Key{Name: "y", Do: agree},
		ui.Key{Name: "esc", Label: "cancel", Do: d.Pop}, ui.Key{Name: "n", Do: d.Pop}))
}
