package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// A projectEditor is the Projects tab.
type projectEditor struct{ *settings }

func (s projectEditor) projectsTab() *tab {
	add := func() {
		s.app.Menu("Add",
			ui.Key{Label: "Project: prepare, setup and check commands", Do: func() {
				s.editProject(s.create("projects", "", ids(s.config.Projects)), config.Project{})
			}},
			ui.Key{Label: "Bundle: repositories that are cloned together", Do: func() {
				s.editBundle(s.create("bundles", "", ids(s.config.Bundles)), config.Bundle{})
			}})
	}
	return &tab{title: "Projects", add: add, rows: func() []row { return append(s.projectRows(), s.bundleRows()...) }, list: ui.List[row]{
		Columns: []ui.Column{{Title: "NAME", Min: 14}, {Title: "KIND"}, {Title: "OF", Min: 20}},
		Empty:   "Any directory works as it is. ctrl+a gives one a setup command, or bundles several repositories.",
	}}
}

func (s projectEditor) projectRows() (rows []row) {
	for _, id := range ids(s.config.Projects) {
		p, key := s.config.Projects[id], config.Key{"projects", id}
		rows = append(rows, row{
			id:    key.String(),
			cells: []ui.Line{plain(id), dim("project"), dim(cmp.Or(show.Path(p.Path), "bundle "+p.Bundle))},
			detail: []ui.Line{
				dim("prepare  ").Add(ui.Plain, cmp.Or(p.Prepare, "none")),
				dim("setup    ").Add(ui.Plain, cmp.Or(p.Setup, "none")),
				dim("check    ").Add(ui.Plain, cmp.Or(p.Check, "none")),
			},
			keys: []ui.Key{
				{Name: "enter", Label: "edit", Do: func() { s.editProject(s.edit(key...), p) }},
				{Name: "ctrl+x", Label: "remove", Do: func() { s.remove("project "+id, func(api.Session) bool { return false }, key) }},
			},
		})
	}
	return rows
}

func (s projectEditor) editProject(e *editor, p config.Project) {
	const directory = "a directory"
	subject := e.choice("For", "bundle", p.Bundle, slices.Insert(ids(s.config.Bundles), 0, directory), "or a bundle")
	e.when(func() bool { return chosen(subject) == directory }, e.text("Directory", "path", "", "such as ~/src/app"))
	e.script("Setup", "setup", p.Setup, "runs before the agent")
	e.script("Check", "check", p.Check, "tells whether the work is good")
	e.text("Clones", "clones", "", "default: .mj/clones beside the project")
	e.flag("Ignored files", "carry_ignored", p.CarryIgnored, false, "may go to containers and other machines")
	e.flag("Failed checks", "send_failed_checks", p.SendFailedChecks, false, "of a pull request go to the agent by themselves")
	e.words("Approved hosts", "approved_hosts", config.HostNames(p.ApprovedHosts), "", "for its containers on an allowlist")
	e.script("Prepare", "prepare", p.Prepare, "installs dependencies, ahead of need")
	e.words("Prepare inputs", "prepare_inputs", p.PrepareInputs, "the usual lock files", "what else its result depends on")
	e.open(heading("project", p.ID))
}

func (s projectEditor) bundleRows() (rows []row) {
	for _, id := range ids(s.config.Bundles) {
		b, key := s.config.Bundles[id], config.Key{"bundles", id}
		r := row{id: key.String(), keys: []ui.Key{
			{Name: "enter", Label: "edit", Do: func() { s.editBundle(s.edit(key...), b) }},
			{Name: "ctrl+x", Label: "remove", Do: func() {
				s.remove("bundle "+id, func(session api.Session) bool { return session.Project == id }, key)
			}},
		}}
		var names []string
		for _, repository := range b.Repositories {
			names = append(names, repository.ID)
			r.detail = append(r.detail, plain(repository.Destination).Add(ui.Dim, " ← "+repository.URL+show.Path(repository.Local)))
		}
		r.cells = []ui.Line{plain(id), dim("bundle"), dim(strings.Join(names, ", "))}
		rows = append(rows, r)
	}
	return rows
}
