package pane

import (
	"cmp"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/wizard"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// withWizard calls open with a wizard. Its choices come from the daemon's
// memory, so waiting for them is quicker than painting without them.
func (d *desk) withWizard(open func(*wizard.Wizard)) {
	choices, err := api.ListChoices.Call(d.ctx, d.daemon, rpc.None{})
	if err != nil {
		d.Error("Profiles and targets", err)
		return
	}
	open(&wizard.Wizard{App: d.App, Dial: d.daemon, Caller: d.quiet(), Choices: choices})
}

// newSession starts with the last target, unless it is given one.
func (d *desk) newSession(target string) {
	depth := d.Depth()
	d.withWizard(func(w *wizard.Wizard) {
		if target != "" {
			w.Choices.Last.Target = target
		}
		w.New(d.directory(), func(req api.RaceRequest, shown api.Plan) {
			if req.Count == 1 && len(req.Profiles) == 1 && len(req.Targets) == 1 {
				confirmed(d, "New session", api.New, &req.New, &req.New.Consent, d.launched(depth, shown))
				return
			}
			confirmed(d, "New race", api.Race, &req, &req.New.Consent, func(outcomes []api.Outcome) {
				var id string
				for _, outcome := range outcomes {
					id = cmp.Or(id, outcome.Session.Race)
				}
				d.PopTo(depth)
				d.remark("New race", unseen(merged(outcomes), shown), func() { d.compare(id) })
			})
		})
	})
}

// relaunch resumes, moves or forks s.
func (d *desk) relaunch(verb string, method rpc.Method[api.ResumeRequest, api.Outcome], s api.Session) {
	depth := d.Depth()
	d.withWizard(func(w *wizard.Wizard) {
		w.Resume(verb, s, func(req api.ResumeRequest, shown api.Plan) {
			launch := func() { confirmed(d, verb+" "+s.Title, method, &req, &req.Consent, d.launched(depth, shown)) }
			if risk := busy(s) + overlaid(s); method == api.Move && risk != "" {
				d.offer("Move "+s.Title+"?", risk, "move", launch)
			} else {
				launch()
			}
		})
	})
}

// launched returns a function that closes a wizard and goes to its session.
func (d *desk) launched(depth int, shown api.Plan) func(api.Outcome) {
	return func(outcome api.Outcome) {
		d.PopTo(depth)
		d.remark(outcome.Session.Title, unseen(outcome, shown), func() { d.open(outcome.Session) })
	}
}

// unseen leaves out of an outcome what the review page has said already.
func unseen(outcome api.Outcome, shown api.Plan) api.Outcome {
	outcome.Warnings, outcome.Notices = show.Unseen(outcome.Warnings, shown.Warnings), show.Unseen(outcome.Notices, shown.Notices)
	return outcome
}

func (d *desk) containerSettings(s api.Session) {
	depth := d.Depth()
	d.withWizard(func(w *wizard.Wizard) {
		w.Container(s, func(req api.ResumeRequest) {
			call(d, "Container settings", api.Configure, req, func(outcome api.Outcome) {
				d.PopTo(depth)
				d.report("Saved for the next container of " + s.Title)(outcome)
			})
		})
	})
}
