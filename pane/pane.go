// Package pane is what a person sees of tmux-mj: the picker, the palette, the
// dashboard, and a screen or dialog for each action of the keymap.
package pane

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/keymap"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/tmux"
)

// A desk is one run of the interface, in a popup or a pane.
type desk struct {
	*ui.App // nil for an action that has no terminal

	ctx    context.Context
	daemon rpc.Dialer
	caller api.Caller
	here   string // the id of the session in the caller's pane
	board  board

	// stays is true in the dashboard. A popup closes once it has taken the user
	// somewhere.
	stays bool

	// parting, if set, runs once the terminal has been given back.
	parting func() error
}

// Run performs an action for a tmux key. The session is the one in the
// caller's pane, or empty.
func Run(ctx context.Context, id keymap.ID, caller api.Caller, session string) error {
	action, err := keymap.Find(id)
	if err != nil {
		return err
	}
	d := &desk{ctx: ctx, caller: caller, here: session}
	if d.daemon, err = api.Connect(ctx); err != nil {
		return err
	}
	if action.Popup == keymap.Background {
		return d.inBackground(id)
	}
	return d.run(func() error {
		if reason := action.Unavailable(d.board.find(session)); reason != "" {
			return errors.New(action.Title + ": " + reason)
		}
		return nil
	}, func() { d.do(id, session) })
}

// Dashboard shows the dashboard on this terminal until it is closed.
func Dashboard(ctx context.Context, caller api.Caller) (err error) {
	caller.Client = "" // whoever is looking when a key is pressed
	d := &desk{ctx: ctx, caller: caller, stays: true}
	if d.daemon, err = api.Connect(ctx); err != nil {
		return err
	}
	return d.run(func() error { return nil }, d.dashboard)
}

// run waits for the daemon's first update, so that the first frame is whole.
func (d *desk) run(check func() error, start func()) error {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	updates, err := d.board.watch(ctx, d.daemon)
	if err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	d.daemon = reviving(d.daemon)
	err = ui.Run(ctx, func(app *ui.App) {
		d.App = app
		ui.Follow(ctx, app, updates, d.board.apply)
		start()
	})
	if err != nil || d.parting == nil {
		return err
	}
	return d.parting()
}

func (d *desk) tmux() tmux.Server { return tmux.Server{Socket: d.caller.Socket, Pane: d.caller.Pane} }

// quiet returns the caller for a request that should move nobody.
func (d *desk) quiet() api.Caller {
	caller := d.caller
	caller.Client = ""
	return caller
}

// directory returns the project that the user is at. In an agent's window that
// is the agent's project, not its clone.
func (d *desk) directory() string {
	if s := d.board.find(d.here); s != nil && s.Machine == api.LocalMachine && filepath.IsAbs(s.Project) {
		return s.Project
	}
	dir, _ := os.Getwd() // a deleted directory is just not offered
	return dir
}

// say reports that something is done: in the footer, or if no page is left, in
// tmux's status line.
func (d *desk) say(text string) {
	if d.Depth() > 0 {
		d.Flash(ui.Styled(ui.Good, "✓ ").Add(ui.Plain, text))
	} else if d.caller.Socket != "" {
		d.parting = func() error { return d.tmux().Message(d.ctx, d.caller.Client, text) }
	}
}
