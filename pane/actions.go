package pane

import (
	"context"
	"errors"

	"github.com/tmux-mj/tmux-mj/keymap"
	"github.com/tmux-mj/tmux-mj/pane/settings"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/windows"
)

// screens has what each action does that is about no one session.
func (d *desk) screens() map[keymap.ID]func() {
	return map[keymap.ID]func(){
		keymap.Picker:     d.picker,
		keymap.New:        func() { d.newSession("") },
		keymap.Next:       d.next,
		keymap.Dashboard:  d.goToDashboard,
		keymap.Palette:    d.palette,
		keymap.Settings:   func() { d.settings(keymap.Settings) },
		keymap.Machines:   func() { d.settings(keymap.Machines) },
		keymap.Runtimes:   func() { d.settings(keymap.Runtimes) },
		keymap.Refresh:    d.refresh,
		keymap.Doctor:     d.doctor,
		keymap.RestoreAll: d.restoreAll,
	}
}

// operations has what each action does to a session.
func (d *desk) operations() map[keymap.ID]func(api.Session) {
	return map[keymap.ID]func(api.Session){
		keymap.Open:              d.open,
		keymap.Send:              d.send,
		keymap.Shell:             d.shell,
		keymap.Rename:            d.rename,
		keymap.Stop:              d.stop,
		keymap.Restart:           func(s api.Session) { d.restart(s, false) },
		keymap.Upgrade:           func(s api.Session) { d.restart(s, true) },
		keymap.Resume:            func(s api.Session) { d.relaunch("Resume", api.Resume, s) },
		keymap.Move:              func(s api.Session) { d.relaunch("Move", api.Move, s) },
		keymap.Fork:              func(s api.Session) { d.relaunch("Fork", api.Fork, s) },
		keymap.Checkpoint:        d.checkpoint,
		keymap.ContainerSettings: d.containerSettings,
		keymap.Destroy:           d.destroy,
	}
}

func (d *desk) settings(section keymap.ID) { settings.Open(d.App, d.daemon, d.bindings, section) }

func (d *desk) bindings(ctx context.Context) ([]keymap.Binding, error) {
	return windows.Bindings(ctx, d.caller.Socket)
}

// do performs an action, on the session with that id if it needs one.
func (d *desk) do(id keymap.ID, session string) {
	action, err := keymap.Find(id)
	s := d.board.find(session)
	screen, operation := d.screens()[id], d.operations()[id]
	switch reason := action.Unavailable(s); {
	case err != nil:
		d.Fail(err)
	case reason != "":
		d.Flash(ui.Styled(ui.Warn, action.Title+": "+reason))
	case screen != nil:
		screen()
	case operation != nil:
		operation(*s)
	default:
		d.Error(action.Title, errors.New("this build has no screen for that"))
	}
}

// shortcuts are the keys that act on the selected session of a list, in the
// order of its footer and its menu.
var shortcuts = []struct {
	action     keymap.ID
	key, label string
}{
	{keymap.Send, "ctrl+s", "send"},
	{keymap.Diff, "ctrl+d", "diff"},
	{keymap.Stop, "ctrl+x", "stop"},
	{keymap.Restart, "ctrl+r", "restart"},
	{keymap.Rename, "ctrl+e", "rename"},
	{keymap.Destroy, "ctrl+k", "destroy"},
	{keymap.Land, "ctrl+l", "land"},
	{keymap.Fork, "ctrl+f", "fork"},
	{keymap.Shell, "ctrl+o", "shell"},
}

// primary returns what Enter does to s.
func primary(s api.Session) (keymap.ID, string) {
	switch {
	case s.Interrupted:
		return keymap.Restart, "restart"
	case s.State == api.Stopped, s.State == api.Failed && s.Archive != nil:
		return keymap.Resume, "resume"
	case s.State == api.Failed:
		return keymap.Restart, "restart"
	}
	return keymap.Open, "open"
}

// sessionKeys returns the keys for s. One that can't work now is left out of
// the footer, and says why when pressed.
func (d *desk) sessionKeys(s api.Session) []ui.Key {
	id, label := primary(s)
	keys := []ui.Key{{Name: "enter", Label: label, Do: func() { d.do(id, s.ID) }}}
	for _, shortcut := range shortcuts {
		key := ui.Key{Name: shortcut.key, Do: func() { d.do(shortcut.action, s.ID) }}
		if action, err := keymap.Find(shortcut.action); err == nil && action.Unavailable(&s) == "" {
			key.Label = shortcut.label
		}
		keys = append(keys, key)
	}
	return keys
}

// sessionMenu lists all that can be done to s, and why the rest can't.
func (d *desk) sessionMenu(s api.Session) {
	keys := map[keymap.ID]string{}
	for _, shortcut := range shortcuts {
		keys[shortcut.action] = ui.Spelling(shortcut.key)
	}
	var actions []keymap.Action
	for _, action := range keymap.Actions() {
		if action.OnSession {
			actions = append(actions, action)
		}
	}
	list := &ui.List[keymap.Action]{
		Filter:  true,
		Columns: []ui.Column{{}, {Unsearched: true}, {Min: 10, Unsearched: true}},
		Row:     func(a keymap.Action) []ui.Line { return actionRow(a.Title, keys[a.ID], a.Unavailable(&s)) },
		Tier:    func(a keymap.Action) int { return min(len(a.Unavailable(&s)), 1) },
		Chosen: func(a keymap.Action) {
			d.Pop()
			d.do(a.ID, s.ID)
		},
	}
	list.Set(actions)
	d.Push(&ui.Page{
		Title: s.Title,
		Body:  list,
		Keys:  func() []ui.Key { return []ui.Key{{Name: "enter", Label: "do"}} },
		Size:  func(int, int) (int, int) { return list.Width() + 1, len(actions) + 1 },
	})
}

func actionRow(title, key, reason string) []ui.Line {
	if reason != "" {
		return []ui.Line{ui.Styled(ui.Dim, title), ui.Styled(ui.Dim, key), ui.Styled(ui.Dim.Italic(true), reason)}
	}
	return []ui.Line{ui.Styled(ui.Plain, title), ui.Styled(ui.Accent, key)}
}
