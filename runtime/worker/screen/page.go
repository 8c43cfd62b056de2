package screen

import (
	"fmt"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// A page is a screen as text.
type page struct {
	lines  []string
	cursor uv.Position
}

// lines renders the screen.
func (m *model) lines() []string {
	lines := make([]string, m.vt.Height())
	cells := make(uv.Line, m.vt.Width())
	for y := range lines {
		for x := range cells {
			cells[x] = *m.vt.CellAt(x, y)
		}
		lines[y] = render(cells)
	}
	return lines
}

// render gives a line with its colours and no blanks at the end.
func render(line uv.Line) string {
	end := len(line)
	for end > 0 && line[end-1].Content == " " && line[end-1].Style.IsZero() {
		end--
	}
	return line[:end].Render()
}

// page leaves out the blank lines under the cursor.
func (m *model) page() *page {
	p := &page{m.lines(), m.vt.CursorPosition()}
	for len(p.lines) > p.cursor.Y+1 && p.lines[len(p.lines)-1] == "" {
		p.lines = p.lines[:len(p.lines)-1]
	}
	return p
}

func (m *model) covered() []string {
	if m.main == nil {
		return nil
	}
	return m.main.lines
}

// restore draws a page that may be of another size, and keeps the cursor on
// its character.
func (m *model) restore(p *page) {
	pen, cols := m.pen.String(), m.vt.Width()
	m.feed("\x1b[m\x1b[r\x1b[H\x1b[J")
	var row, cursorRow int
	for i, line := range p.lines {
		if i > 0 {
			m.write([]byte("\r\n"))
		}
		m.write([]byte(line))
		height := max((ansi.StringWidth(line)+cols-1)/cols, 1)
		if i == p.cursor.Y {
			cursorRow = row + min(p.cursor.X/cols, height-1)
		}
		row += height
	}
	m.wrapping = false
	m.feed(moveTo(uv.Pos(p.cursor.X%cols, cursorRow-max(row-m.vt.Height(), 0))) + pen)
}

func (m *model) resize(cols, rows int) {
	p := m.page()
	m.vt.Resize(cols, rows)
	m.region = ""
	if m.main == nil {
		m.restore(p)
	}
}

func moveTo(at uv.Position) string { return fmt.Sprintf("\x1b[%d;%dH", max(at.Y, 0)+1, at.X+1) }
