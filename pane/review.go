package pane

import (
	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
)

func (d *desk) review(s api.Session) {
	call(d, "Review "+s.Title, api.RunReview, api.Ref{Session: s.ID}, func(review api.Review) { d.findings(s, review) })
}

// findings shows a review, with a key that hands it to the agent.
func (d *desk) findings(s api.Session, review api.Review) {
	title := "Review of " + s.Title
	if review.Findings == "" {
		d.Tell(title, []ui.Line{ui.Bullet(ui.Good, "✓", review.Profile+" found nothing wrong.")}, nil)
		return
	}
	page := &ui.Page{
		Title: title,
		Note:  func() ui.Line { return ui.Styled(ui.Dim, review.Profile+", "+show.Time(review.Finished)) },
		Body:  &ui.Prose{Lines: []ui.Line{ui.Styled(ui.Plain, review.Findings)}},
	}
	send := func() {
		call(d, "Send to "+s.Title, api.Send, api.TextRequest{Session: s.ID, Text: review.Prompt()}, func(api.Session) {
			d.Close(page)
			d.say("Sent the findings to " + s.Title)
		})
	}
	if s.TakesFindings() {
		page.Keys = func() []ui.Key { return []ui.Key{{Name: "s", Label: "send to the agent", Do: send}} }
	}
	d.Push(page)
}

func (d *desk) reviewStatus(s api.Session) {
	const title = "Review status"
	call(d, title, api.ReviewStatus, api.Ref{Session: s.ID}, func(state api.ReviewState) {
		words := state.Reason
		switch {
		case !state.Enabled:
		case state.Running:
			words = state.Profile + " is reviewing now."
		case state.Trigger == "push":
			words = state.Profile + " reviews before each push, and on /review."
		default:
			words = state.Profile + " reviews on /review."
		}
		text := &ui.Prose{Lines: []ui.Line{ui.Styled(ui.Plain, words)}}
		key := ui.Key{Name: "enter", Label: "ok", Do: d.Pop}
		if last := state.Last; last != nil {
			text.Lines = append(text.Lines, ui.Styled(ui.Dim, "The last review ended "+show.Time(last.Finished)+"."))
			key = ui.Key{Name: "enter", Label: "read it", Do: func() {
				d.Pop()
				d.findings(s, *last)
			}}
		}
		d.Push(ui.Dialog(title, text, key))
	})
}
