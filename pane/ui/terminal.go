package ui

import (
	"cmp"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/gdamore/tcell/v2"
)

// A terminal is the screen that tview and canvases draw on. tview clears the
// screen before each frame, which makes tcell send all of it again; a terminal
// hands tcell only the cells that differ from the frame before.
type terminal struct {
	tcell.Screen
	monochrome    bool
	width, height int
	cells, shown  []cell
	zones         []zone // where the mouse does something, topmost last

	stale atomic.Bool // tcell no longer holds what is in shown
}

// A cell with no text is blank, or covered by a wide one on its left.
type cell struct {
	text  string
	wide  bool
	style Style
}

type zone struct {
	area  Canvas
	click func(x, y int)
	wheel func(rows int)
}

func openTerminal() (*terminal, error) {
	// tmux speaks UTF-8 to its panes whatever their locale says.
	tcell.RegisterEncoding("US-ASCII", tcell.GetEncoding("UTF-8"))
	tcell.SetEncodingFallback(tcell.EncodingFallbackUTF8)
	screen, err := openScreen()
	if err != nil {
		return nil, fmt.Errorf("this needs a terminal (`mj help` lists the commands for scripts): %w", err)
	}
	if screen.HasPendingEvent() {
		screen.PollEvent() // the first resize event, which would draw the first frame twice
	}
	screen.EnableMouse(tcell.MouseButtonEvents)
	return &terminal{Screen: screen, monochrome: os.Getenv("NO_COLOR") != ""}, nil
}

// Init does nothing: tview would drop the error, so openTerminal has done it.
func (t *terminal) Init() error { return nil }

// PollEvent recognises two more forms of Enter: a line feed (in a paste, or typed before the terminal was
// raw), and ctrl+m after Alt.
func (t *terminal) PollEvent() tcell.Event {
	event := t.Screen.PollEvent()
	if _, resized := event.(*tcell.EventResize); resized {
		t.stale.Store(true) // even if it is back to the size of the last frame
	}
	switch key, _ := event.(*tcell.EventKey); {
	case key == nil:
	case key.Key() == tcell.KeyCtrlJ:
		return tcell.NewEventKey(tcell.KeyEnter, 0, tcell.ModNone)
	case key.Rune() == 'm' && key.Modifiers() == tcell.ModAlt|tcell.ModCtrl:
		return tcell.NewEventKey(tcell.KeyEnter, 0, tcell.ModAlt)
	}
	return event
}

func (t *terminal) Clear() {
	if w, h := t.Size(); t.stale.Swap(false) || w != t.width || h != t.height {
		t.width, t.height = w, h
		t.cells, t.shown = make([]cell, w*h), make([]cell, w*h)
		t.Screen.Clear()
	}
	clear(t.cells)
	t.zones = t.zones[:0]
	t.HideCursor()
}

func (t *terminal) SetContent(x, y int, main rune, combining []rune, style Style) {
	shown, width, _ := glyph(string(main) + string(combining))
	t.set(x, y, cell{shown, width > 1, style})
}

func (t *terminal) set(x, y int, c cell) {
	if x < 0 || y < 0 || x >= t.width || y >= t.height {
		return
	}
	if t.monochrome {
		c.style = c.style.Foreground(tcell.ColorDefault).Background(tcell.ColorDefault)
	}
	if c.text == " " {
		c.text = ""
	}
	row := t.cells[y*t.width:][:t.width]
	if x > 0 && row[x-1].wide {
		row[x-1] = cell{}
	}
	if row[x] = c; c.wide && x+1 < t.width {
		row[x+1] = cell{}
	}
}

// join replaces a vertical line, if there is one at that place.
func (t *terminal) join(x, y int, tee string) {
	if i := y*t.width + x; x >= 0 && x < t.width && t.cells[i].text == "│" {
		t.cells[i].text = tee
	}
}

func (t *terminal) Show() {
	for i := range t.cells {
		if c := &t.cells[i]; *c != t.shown[i] {
			t.shown[i] = *c
			t.Put(i%t.width, i/t.width, cmp.Or(c.text, " "), c.style)
		}
	}
	t.Screen.Show()
}

// dimAll dims what has been drawn so far, as the background of a dialog.
func (t *terminal) dimAll() {
	for i := range t.cells {
		if c := &t.cells[i]; c.text == "" {
			c.style = Plain
		} else {
			c.style = Dim
		}
	}
	t.zones = t.zones[:0]
	t.HideCursor()
}
