package pane

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tmux-mj/tmux-mj/keymap"
	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/tmux"
)

// An entry is one row of the palette.
type entry struct {
	id      string // remembered when it is chosen; empty for one that should not be
	cells   []ui.Line
	tier    int
	blocked string // why it can't run now
	run     func()
}

// The tiers of the palette. What is typed goes to tmux first if it looks like
// a command, and otherwise only if it matches nothing else.
const (
	commandTier = iota
	usualTier
	fallbackTier
)

type palette struct {
	ui.List[entry]
	d      *desk
	recent []string // ids, the newest first

	// These come from tmux after the first frame.
	bindings []keymap.Binding
	windows  []tmux.Window
	commands func() ([]string, error)
}

func (d *desk) palette() {
	p := &palette{d: d, recent: loadRecent()}
	for _, action := range keymap.Actions() {
		p.bindings = append(p.bindings, keymap.Binding{Action: action, Key: action.Key})
	}
	p.List = ui.List[entry]{
		Filter:  true,
		Query:   ui.Input{Placeholder: "an action, a session, a window or a tmux command", Changed: func(string) { p.update() }},
		Columns: []ui.Column{{Min: 32}, {Min: 12, Unsearched: true}, {Min: 27, Unsearched: true}, {Hidden: true}},
		ID:      func(e entry) string { return e.id },
		Row:     func(e entry) []ui.Line { return e.cells },
		Tier:    func(e entry) int { return e.tier },
		Chosen:  p.choose,
	}
	ctx := d.Push(&ui.Page{
		Title: "Palette", Body: p, Note: p.note,
		Layout: func(c ui.Canvas) { p.Draw(d.board.banner(c)) },
		Keys:   func() []ui.Key { return []ui.Key{{Name: "enter", Label: "run"}} },
	})
	p.commands = sync.OnceValues(func() ([]string, error) { return d.tmux().CommandNames(ctx) })
	d.board.follow(ctx, p.update)
	if d.caller.Socket != "" {
		d.Post(func() { p.askTmux(ctx) })
	}
}

func (p *palette) askTmux(ctx context.Context) {
	d := p.d
	answered := func(err error) {
		if p.update(); err != nil {
			d.Flash(ui.Styled(ui.Bad, err.Error()))
		}
	}
	ui.Go(ctx, d.App, func(context.Context) ([]string, error) { return p.commands() }, func(_ []string, err error) { answered(err) })
	ui.Go(ctx, d.App, d.tmux().Tree, func(windows []tmux.Window, err error) {
		p.windows = windows
		answered(err)
	})
	ui.Go(ctx, d.App, d.bindings, func(bindings []keymap.Binding, err error) {
		if err == nil {
			p.bindings = bindings
		}
		answered(err)
	})
}

func (p *palette) note() ui.Line {
	if s := p.d.board.find(p.d.here); s != nil {
		return append(ui.Styled(ui.Plain, s.Title+"  "), show.Status(*s)...)
	}
	return nil
}

func (p *palette) update() {
	query := strings.TrimSpace(p.Query.Text())
	ready, blocked := p.actions(query)
	entries := slices.Concat(ready, p.sessions(), p.tree(), blocked)
	age := func(e entry) int {
		if i := slices.Index(p.recent, e.id); i >= 0 && e.blocked == "" {
			return i
		}
		return len(p.recent)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return age(a) - age(b) })
	if query != "" && p.d.caller.Socket != "" && query[0] != '/' {
		entries = append(entries, p.typed(query, entries))
	}
	was, _ := p.Current()
	lastResort := p.Len() == 1 && was.tier == fallbackTier
	if p.Set(entries); lastResort { // nobody chose it, and a match may have arrived
		p.Select(func(entry) bool { return true })
	}
}

// slashed has the actions that can also be typed as commands.
var slashed = map[keymap.ID]string{keymap.Review: "/review", keymap.ReviewStatus: "/review status"}

func (p *palette) actions(query string) (ready, blocked []entry) {
	d := p.d
	for _, binding := range p.bindings {
		action, key := binding.Action, slashed[binding.Action.ID]
		if action.ID == keymap.Palette {
			continue
		}
		title := action.Title
		if key != "" && strings.HasPrefix(query, "/") {
			title, key = key, ""
		}
		if binding.Key != "" {
			key = "prefix " + binding.Key
		}
		reason := action.Unavailable(d.board.find(d.here))
		e := entry{string(action.ID), actionRow(action.ID, title, key, reason), usualTier, reason, func() { d.do(action.ID, d.here) }}
		if reason == "" {
			ready = append(ready, e)
		} else {
			blocked = append(blocked, e)
		}
	}
	return ready, blocked
}

func (p *palette) sessions() (entries []entry) {
	for _, s := range p.d.board.sessions {
		cells := []ui.Line{ui.Styled(ui.Plain, s.Title), show.Status(s), ui.Styled(ui.Dim, s.Profile+" on "+s.Target)}
		entries = append(entries, entry{id: "session " + s.ID, cells: cells, tier: usualTier, run: func() { p.d.enter(s) }})
	}
	return entries
}

func (p *palette) tree() (entries []entry) {
	d := p.d
	for _, w := range p.windows {
		cells := []ui.Line{ui.Styled(ui.Dim, w.Session+":"+w.Index+" ").Add(ui.Plain, w.Name), ui.Styled(ui.Dim, "tmux window")}
		entries = append(entries, entry{id: "window " + w.Target, cells: cells, tier: usualTier, run: func() {
			await(d, w.Name, func(ctx context.Context) (there api.Caller, err error) {
				if there, err = d.viewer(ctx); err == nil {
					_, err = d.tmux().Run(ctx, tmux.Switch(there.Client, w.Target))
				}
				return there, err
			}, d.arrived)
		}})
	}
	return entries
}

// typed returns the entry that gives the query to tmux. A leading colon insists.
func (p *palette) typed(query string, others []entry) entry {
	line, insisted := strings.CutPrefix(query, ":")
	e := entry{cells: []ui.Line{ui.Styled(ui.Plain, query), ui.Styled(ui.Accent, "tmux command")}, run: func() { p.d.prompt(line) }}
	names, _ := p.commands() // askTmux shows the error
	inTitle := func(e entry) bool {
		return !strings.HasPrefix(e.id, "window ") && strings.Contains(strings.ToLower(e.cells[0].String()), strings.ToLower(query))
	}
	if !insisted && (!isCommand(line, names) || slices.ContainsFunc(others, inTitle)) {
		e.tier = fallbackTier
	}
	return e
}

// isCommand reports whether line begins as tmux wants: with a name or an alias,
// or with enough of the start of one.
func isCommand(line string, names []string) bool {
	word, _, _ := strings.Cut(line, " ")
	return slices.ContainsFunc(names, func(name string) bool {
		return name == word || len(word) > 3 && strings.HasPrefix(name, word)
	})
}

func (p *palette) choose(e entry) {
	if e.blocked == "" {
		p.d.Pop()
	}
	if e.run(); e.blocked == "" && e.id != "" {
		saveRecent(e.id, p.recent)
	}
}

// prompt runs a line as tmux's own prompt would.
func (d *desk) prompt(line string) {
	run := func(ctx context.Context) (string, error) { return d.tmux().Prompt(ctx, line) }
	await(d, line, run, func(output string) {
		if output = strings.TrimSpace(output); output != "" {
			d.Tell(line, []ui.Line{ui.Styled(ui.Plain, output)}, nil)
		}
	})
}
