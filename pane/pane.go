// Package pane is what a person sees of tmux-mj: the picker, the palette, the
// dashboard, and a screen or dialog for each action of the keymap.
package pane

import (
	"context"
	"errors"
	"iter"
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
	if action.Popup == keymap.Background {
		if d.daemon, err = api.Connect(ctx); err != nil {
			return err
		}
		return d.inBackground(id)
	}
	if in := tmux.Enclosing(); in.Socket != "" && in.Pane == "" {
		// A popup has nothing to put back, so its last frame stays until it closes.
		os.Setenv("TCELL_ALTSCREEN", "disable")
	}
	return d.run(func() {
		if reason := action.Unavailable(d.board.find(session)); reason != "" {
			d.Fail(errors.New(action.Title + ": " + reason))
		} else {
			d.do(id, session)
		}
	})
}

// Dashboard shows the dashboard on this terminal until it is closed.
func Dashboard(ctx context.Context, caller api.Caller) error {
	caller.Client = "" // whoever is looking when a key is pressed
	d := &desk{ctx: ctx, caller: caller, stays: true}
	return d.run(d.dashboard)
}

// run calls start once the daemon's first update is in, so that the first frame
// is whole. The terminal is set up meanwhile.
func (d *desk) run(start func()) error {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	var updates iter.Seq2[api.Update, error]
	connected := make(chan error, 1)
	go func() {
		daemon, err := api.Connect(ctx)
		if err == nil {
			d.daemon = reviving(daemon)
			updates, err = d.board.watch(ctx, daemon)
		}
		connected <- err
	}()
	err := ui.Run(ctx, func(app *ui.App) {
		d.App = app
		if err := <-connected; err != nil {
			app.Fail(err)
			return
		}
		ui.Follow(ctx, app, updates, d.board.apply)
		start()
		app.Post(func() { d.interceptNotices(ctx) })
	})
	if err != nil || d.parting == nil {
		return err
	}
	return d.parting()
}

// interceptNotices shows in the footer what would be a tmux message, since that
// freezes a popup while it lasts.
func (d *desk) interceptNotices(ctx context.Context) {
	if d.caller.Client == "" {
		return
	}
	ui.Follow(ctx, d.App, api.Intercept.Events(ctx, d.daemon, d.caller), func(notice string, _ error) {
		if notice != "" { // the first is empty, and the board tells of a lost daemon
			d.Flash(ui.Styled(ui.Warn, notice))
		}
	})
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
