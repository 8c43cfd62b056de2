package pane

import (
	"cmp"
	"context"
	"strings"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
)

func landSession(fe *frontend, s api.Session) { showLandDialog(fe, s, "", fe.showSuccess) }

// A landDialog asks how to land a session. An empty field shows the value that will be used.
type landDialog struct {
	fe      *frontend
	session api.Session
	open    context.Context // ends when the dialog closes

	how                  ui.Choice
	uncommitted          ui.Checkbox
	branch, dir, message ui.Input

	checkoutField, intoField, messageField ui.Field

	publish *publishForm

	plan       api.LandPlan
	cancelPlan context.CancelFunc
}

// showLandDialog asks how to land s. After landing it calls then with a success message.
func showLandDialog(fe *frontend, s api.Session, afterwards string, then func(landed string)) {
	openLandDialog(fe, s, string(api.AsBranch), afterwards, then)
}

func openLandDialog(fe *frontend, s api.Session, how, afterwards string, then func(landed string)) {
	d := &landDialog{fe: fe, session: s, cancelPlan: func() {}, publish: newPublishForm(fe, s)}
	form := d.form(how)
	note := func() *ui.TextView {
		return &ui.TextView{Lines: []ui.Line{ui.Styled(ui.Plain, d.explanation()+" "+afterwards)}}
	}
	title := "Land " + s.Title
	page := &ui.Page{
		Title: title,
		Note:  func() ui.Line { return changeSummary(s) },
		Body:  form,
		Size:  func(w, _ int) (int, int) { return 74, form.Height(min(w, 74)) + 3 + note().Height(min(w, 74)) },
		Layout: func(c ui.Canvas) {
			top, c := c.CutTop(form.Height(c.W) + 2)
			form.Draw(top.Sub(0, 1, top.W, top.H))
			note().Draw(c)
		},
	}
	submit := func() {
		call(fe, title, api.Land, d.request(), func(landed api.Landed) {
			fe.Close(page)
			words := "Landed " + show.Count(landed.Commits, "commit") + " on " + cmp.Or(landed.Into, landed.Branch)
			fe.showRemarks(words, api.Outcome{Notices: landed.Notices}, func() { then(words) })
		})
	}
	page.Keys = func() []ui.Key {
		if d.how.Value == asPullRequest {
			return form.Keys("push", func() { d.publish.submit(func() { fe.Close(page) }, then) })
		}
		return form.Keys("land", submit)
	}
	d.open = fe.Push(page)
	d.how.Changed(how)
	d.replan()
}

func (d *landDialog) form(how string) *ui.Form {
	d.how = ui.Choice{
		Options: []string{string(api.AsBranch), string(api.AsMerge), string(api.AsSquash), asPullRequest}, Value: how,
	}
	d.uncommitted = ui.Checkbox{Checked: true, Text: "Include uncommitted work"}
	d.branch.Changed = func(string) { d.replan() }
	d.dir.Changed = func(string) { d.replan() }
	d.checkoutField = ui.Field{Label: "Checkout", Control: &d.dir}
	d.intoField = ui.Field{Label: "Into"}
	d.messageField = ui.Field{Label: "Message", Control: &d.message}
	form, as := new(ui.Form), &ui.Field{Label: "As", Control: &d.how, Hint: strings.Join(d.how.Options, ", ")}
	d.how.Changed = func(how string) {
		form.Fields = []*ui.Field{as, {Control: &d.uncommitted}, {Label: "Branch", Control: &d.branch}, &d.checkoutField, &d.intoField, &d.messageField}
		if how == asPullRequest {
			form.Fields = append(form.Fields[:1], d.publish.fields...)
			d.publish.showDefaults(d.open)
		}
		d.showPlan()
	}
	return form
}

// commits reports whether the chosen landing makes a commit on the checked-out branch.
func (d *landDialog) commits() bool {
	return d.how.Value == string(api.AsMerge) || d.how.Value == string(api.AsSquash)
}

func (d *landDialog) request() api.LandRequest {
	req := api.LandRequest{
		Session: d.session.ID, How: api.Landing(d.how.Value), Uncommitted: d.uncommitted.Checked,
		Branch: strings.TrimSpace(d.branch.Text()), Dir: show.ExpandHome(strings.TrimSpace(d.dir.Text())),
	}
	if d.commits() {
		req.Message = strings.TrimSpace(d.message.Text())
	}
	return req
}

// replan asks in the background where the work would go, so that no key waits for another machine.
func (d *landDialog) replan() {
	d.cancelPlan()
	ctx, cancel := context.WithCancel(d.open)
	d.cancelPlan = cancel
	ui.Call(ctx, d.fe.App, d.fe.daemon, api.PlanLand, d.request(), func(plan api.LandPlan, err error) {
		d.plan, d.checkoutField.Error = plan, ""
		if err != nil {
			d.checkoutField.Error = err.Error()
		}
		d.showPlan()
	})
}

func (d *landDialog) showPlan() {
	d.branch.Placeholder, d.dir.Placeholder = d.plan.Branch, show.Path(d.plan.Dir)
	if d.plan.Dir != "" && d.plan.Machine != api.LocalMachine {
		d.dir.Placeholder = d.plan.Dir + " on " + d.plan.Machine
	}
	d.intoField.Hidden, d.messageField.Hidden = !d.commits(), !d.commits()
	d.intoField.Value = ui.Styled(ui.Plain, d.plan.Into)
	if d.plan.Dir != "" && d.plan.Into == "" {
		d.intoField.Value = ui.Styled(ui.Warn, "no branch is checked out")
	}
	d.message.Placeholder = api.Landing(d.how.Value).Subject(d.plan.Title, d.plan.Branch)
}

func (d *landDialog) explanation() string {
	into := cmp.Or(d.plan.Into, "the branch that you have checked out")
	switch api.Landing(d.how.Value) {
	case asPullRequest:
		return d.publish.explanation()
	case api.AsMerge:
		return "The work is merged into " + into + ". Unless you type a message, that is a fast-forward if it can be."
	case api.AsSquash:
		return "The work becomes one commit on " + into + "."
	}
	return "The work becomes a branch in your checkout. Your files stay as they are."
}

// changeSummary sums up what a session has done since its base.
func changeSummary(s api.Session) ui.Line {
	if s.Git == nil {
		return nil
	}
	counts := ui.Styled(ui.Plain, show.Count(s.Git.Commits, "commit")+", "+show.Count(s.Git.Files, "file"))
	return show.Join(counts, show.Lines(s.Git.Added, s.Git.Deleted))
}
