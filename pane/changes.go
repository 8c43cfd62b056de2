package pane

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tmux-mj/tmux-mj/keymap"
	"github.com/tmux-mj/tmux-mj/pane/diff"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

const largestPatch = 256 << 20

func (d *desk) patch(ctx context.Context, id string) (string, error) {
	var patch strings.Builder
	_, err := api.Diff.Call(ctx, d.daemon, api.DiffRequest{Session: id}, func(stream *rpc.Stream) error {
		n, err := io.Copy(&patch, io.LimitReader(stream, largestPatch+1))
		if n > largestPatch {
			return fmt.Errorf("the changes are over %d MiB: `mj diff %s` prints them", largestPatch>>20, id)
		}
		return err
	})
	return patch.String(), err
}

// diff shows all that s has changed since its base.
func (d *desk) diff(s api.Session) {
	view, title := new(diff.View), "Changes in "+s.Title
	load := func(then func()) {
		await(d, title, func(ctx context.Context) (string, error) { return d.patch(ctx, s.ID) }, func(patch string) {
			view.Set(patch)
			then()
		})
	}
	reload := ui.Key{Name: "r", Label: "reload", Do: func() { load(func() {}) }}
	comment := func() {
		view.Comment(d.App, func(prompt string, sent func()) {
			call(d, "Send to "+s.Title, api.Send, api.TextRequest{Session: s.ID, Text: prompt}, func(api.Session) {
				sent()
				d.say("Sent to " + s.Title)
			})
		})
	}
	page := &ui.Page{
		Title: title,
		Note:  view.Summary,
		Body:  view,
		Keys: func() []ui.Key {
			if view.Empty() {
				return []ui.Key{reload}
			}
			keys := append([]ui.Key{d.key("c", "comment", keymap.Send, s.ID, comment)}, view.Keys()...)
			return append(keys, d.key("L", "land", keymap.Land, s.ID, nil), d.key("s", "shell", keymap.Shell, s.ID, nil), reload,
				ui.Key{Name: "q", Do: d.Pop})
		},
	}
	load(func() { d.Push(page) })
}
