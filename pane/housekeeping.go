package pane

import (
	"cmp"
	"slices"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// disk lists what takes space, the largest first.
func (d *desk) disk() {
	const title = "Disk use"
	var total int64
	list := &ui.List[api.Footprint]{
		Filter:  true,
		Empty:   "Nothing is stored yet. Press Esc to leave.",
		Columns: []ui.Column{{Right: true, Unsearched: true}, {}, {Min: 20}, {Drop: 1}, {Min: 20, Drop: 2}},
		Row: func(u api.Footprint) []ui.Line {
			return []ui.Line{
				ui.Styled(ui.Plain, show.Bytes(u.Bytes)), ui.Styled(ui.Dim, u.Kind), ui.Styled(ui.Plain, u.Name),
				ui.Styled(ui.Dim, u.Machine), ui.Styled(ui.Dim, show.Path(u.Path)),
			}
		},
	}
	measure := func(collect bool) {
		call(d, title, api.Disk, api.DiskRequest{Collect: collect}, func(all []api.Footprint) {
			slices.SortStableFunc(all, func(a, b api.Footprint) int { return cmp.Compare(b.Bytes, a.Bytes) })
			list.Set(all)
			before := total
			switch total = occupied(all); {
			case collect && total < before:
				d.say("Freed " + show.Bytes(before-total))
			case collect:
				d.say("Nothing has expired")
			}
		})
	}
	d.Push(&ui.Page{
		Title: title,
		Note:  func() ui.Line { return ui.Styled(ui.Plain, show.Bytes(total)) },
		Body:  list,
		Keys: func() []ui.Key {
			return []ui.Key{{Name: "ctrl+r", Label: "remove what has expired", Do: func() { measure(true) }}}
		},
	})
	measure(false)
}

// occupied adds up footprints, but for those that the store's has counted.
func occupied(all []api.Footprint) (total int64) {
	for _, u := range all {
		if u.Kind != "archive" && u.Kind != "trash" {
			total += u.Bytes
		}
	}
	return total
}

// lostAndFound lists the sessions that can be brought back into the list.
func (d *desk) lostAndFound() {
	const title = "Recover a session"
	call(d, title, api.FindLost, rpc.None{}, func(lost api.LostAndFound) {
		warnings := &ui.Prose{Lines: show.Remarks(lost.Warnings, nil)}
		list := &ui.List[api.Found]{
			Filter:  true,
			Empty:   "Nothing is lost, and the trash is empty. Press Esc to leave.",
			Columns: []ui.Column{{Min: 20}, {}, {}, {Drop: 1}},
			Row: func(f api.Found) []ui.Line {
				return []ui.Line{ui.Styled(ui.Plain, f.Title), ui.Styled(ui.Dim, string(f.Where)), ui.Styled(ui.Dim, f.Target), ui.Styled(ui.Dim, f.ID)}
			},
		}
		list.Set(lost.Found)
		page := &ui.Page{Title: title, Body: list, Keys: func() []ui.Key {
			if list.Len() == 0 {
				return nil
			}
			return []ui.Key{{Name: "enter", Label: "recover"}}
		}}
		page.Layout = func(c ui.Canvas) {
			below, c := c.CutBottom(min(warnings.Height(c.W), c.H/2))
			list.Draw(c)
			warnings.Draw(below)
		}
		list.Chosen = func(f api.Found) {
			call(d, title, api.Recover, api.Ref{Session: f.ID}, func(outcome api.Outcome) {
				d.Close(page)
				d.report("Recovered " + outcome.Session.Title)(outcome)
			})
		}
		d.Push(page)
	})
}
