// Package approvals is the inbox of pending approval requests, from every session on every machine.
package approvals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// readTime is how long a request that came up by itself is on the screen before keys answer it. A key that was
// pressed sooner was meant for something else.
const readTime = 600 * time.Millisecond

type inbox struct {
	ctx    context.Context
	app    *ui.App
	daemon rpc.Dialer

	list    ui.List[api.Approval]
	pending []api.Approval

	shown   string // the id of the request in detail
	detail  ui.TextView
	picked  map[string]bool // the choices of that request that are marked, if it takes several
	movedTo string          // the id of the request that the user last moved to
	armed   bool            // keys may answer the request in detail
	sent    map[string]bool // the ids answered here
}

// Open pushes the inbox. It closes before it calls visit, which goes to a
// session's window.
func Open(app *ui.App, daemon rpc.Dialer, visit func(session string)) {
	in := &inbox{app: app, daemon: daemon, sent: make(map[string]bool)}
	in.list = ui.List[api.Approval]{
		Columns: []ui.Column{{Title: "SESSION", Min: 12}, {Title: "WHO", Drop: 1}, {Title: "ASKS", Min: 20}},
		Row:     in.row,
		ID:      func(a api.Approval) string { return a.ID },
		Empty:   "No agent is waiting for you. Press Esc to leave.",
		Selected: func(a api.Approval) {
			in.movedTo = a.ID
			in.refresh()
		},
		Chosen: func(a api.Approval) {
			app.Pop()
			visit(a.Session)
		},
	}
	page := &ui.Page{Title: "Approvals", Note: in.note, Body: &in.list, Layout: in.layout, Keys: in.keys}
	in.ctx = app.Push(page)
	ui.Follow(in.ctx, app, api.WatchApprovals.Events(in.ctx, daemon, rpc.None{}), func(pending []api.Approval, err error) {
		if err != nil {
			app.Close(page)
			app.Error(page.Title, err)
			return
		}
		in.pending = pending
		in.refresh()
	})
}

func (in *inbox) isPending(a api.Approval) bool {
	return slices.ContainsFunc(in.pending, func(b api.Approval) bool { return b.ID == a.ID })
}

// refresh keeps the selected request in the list when it is answered elsewhere. Otherwise a key meant for it
// would approve the next one.
func (in *inbox) refresh() {
	items := slices.Clone(in.pending)
	if a, ok := in.list.Current(); ok && !in.isPending(a) && !in.sent[a.ID] {
		items = append(items, a)
		slices.SortStableFunc(items, func(a, b api.Approval) int { return a.Since.Compare(b.Since) })
	}
	in.list.Set(items)
}

func (in *inbox) row(a api.Approval) []ui.Line {
	if !in.isPending(a) {
		return []ui.Line{ui.Styled(ui.Dim, "✓ "+a.Title), ui.Styled(ui.Dim, a.Who), ui.Styled(ui.Dim, "settled elsewhere")}
	}
	if in.sent[a.ID] {
		return []ui.Line{ui.Styled(ui.Dim, "◐ "+a.Title), ui.Styled(ui.Dim, a.Who), ui.Styled(ui.Dim, "sending the answer")}
	}
	return []ui.Line{ui.Styled(ui.Warn, "! ").Add(ui.Plain, a.Title), ui.Styled(ui.Dim, a.Who), ui.Styled(ui.Plain, a.Summary)}
}

func (in *inbox) note() ui.Line {
	return ui.Styled(ui.Dim, fmt.Sprintf("%d waiting", len(in.pending)))
}

func (in *inbox) layout(c ui.Canvas) {
	a, ok := in.list.Current()
	if !ok {
		in.shown = ""
		in.list.Draw(c)
		return
	}
	top, rest := c.CutTop(min(in.list.Len()+1, max(c.H/3, 2)))
	in.list.Draw(top)
	if a.ID != in.shown {
		in.bringUp(a)
	}
	in.detail.Lines = describe(a)
	if choices := in.choiceLines(a); len(choices) > 0 && in.isPending(a) {
		view := ui.TextView{Lines: choices}
		if height := view.Height(rest.W-2) + 1; height <= rest.H*2/3 {
			var bottom ui.Canvas
			rest, bottom = rest.CutTop(rest.H - height)
			view.Draw(bottom.Rule(ui.Styled(ui.Bold, "Answers"), nil).Pad(1))
		} else { // they scroll with the text
			in.detail.Lines = slices.Concat(in.detail.Lines, []ui.Line{nil}, choices)
		}
	}
	note := ui.Styled(ui.Dim, a.ID)
	if more := in.detail.Height(rest.W-2) - (rest.H - 1); more > 0 {
		note = ui.Styled(ui.Warn, fmt.Sprintf("%d lines do not fit: PgDn", more))
	}
	in.detail.Draw(rest.Rule(ui.Styled(ui.Bold, heading(a)), note).Pad(1))
}

// bringUp starts to show a request in detail.
func (in *inbox) bringUp(a api.Approval) {
	in.shown, in.detail, in.picked = a.ID, ui.TextView{Continued: show.Continued(a)}, map[string]bool{}
	in.armed, in.movedTo = in.movedTo == a.ID, ""
	time.AfterFunc(readTime, func() {
		in.app.Post(func() { in.armed = in.armed || in.shown == a.ID })
	})
}

func heading(a api.Approval) string {
	titles := map[api.ApprovalKind]string{api.KindPlan: "Plan", api.KindQuestion: "Question", api.KindDialog: "Dialog"}
	return cmp.Or(titles[a.Kind], a.Tool, "Request")
}

// describe gives the exact command or change.
func describe(a api.Approval) (lines []ui.Line) {
	lines = show.Request(show.RequestText(a), a.Diff)
	if len(a.Choices) == 0 {
		lines = append(lines, nil, ui.Styled(ui.Dim, "Only its own window can answer this. Enter goes there."))
	}
	return lines
}

func (in *inbox) keys() (keys []ui.Key) {
	a, ok := in.list.Current()
	if !ok {
		return nil
	}
	if a.ID == in.shown && in.armed && in.isPending(a) && !in.sent[a.ID] {
		keys = in.answerKeys(a)
	}
	for _, name := range []string{"pgdn", "pgup"} {
		keys = append(keys, ui.Key{Name: name, Do: func() { in.detail.Handle(ui.Event{Name: name}) }})
	}
	return append(keys, ui.Key{Name: "enter", Label: "go to its window"})
}
