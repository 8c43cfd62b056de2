package ui

import (
	"math"
	"slices"
	"strings"
)

// A TextView is wrapped text that scrolls.
type TextView struct {
	Lines []Line
	// Continued, if set, begins the further rows of a wrapped line, for text whose own line breaks matter.
	Continued string

	first, height, total int
}

// Bullet returns text with a mark before it. In a TextView its wrapped lines are
// indented to match. A dim mark doesn't dim the text.
func Bullet(style Style, mark, text string) Line {
	return Line{{mark + indentMark, style}, {text, style.Dim(false)}}
}

// indentMark ends a line's first span, whose width is then the indent of the wrapped lines.
const indentMark = "\t"

func (p *TextView) wrap(width int) (lines []Line) {
	for _, line := range p.Lines {
		var lead, indent Line
		if len(line) > 1 && strings.HasSuffix(line[0].Text, indentMark) {
			lead, line = line[:1:1], line[1:]
			indent = Styled(Plain, strings.Repeat(" ", lead.Width()))
		}
		if lead == nil && p.Continued != "" && line.Width() > width {
			indent = Styled(Dim, p.Continued)
		}
		for _, part := range line.Wrap(width - indent.Width()) {
			lines, lead = append(lines, slices.Concat(lead, part)), indent
		}
	}
	return lines
}

// Height returns how many rows the text needs at a width.
func (p *TextView) Height(width int) int { return len(p.wrap(width - 4)) }

func (p *TextView) Draw(c Canvas) {
	lines := p.wrap(c.W - 4)
	p.height, p.total = c.H, len(lines)
	p.scroll(0)
	for y, line := range lines[p.first:] {
		c.Pad(2).Print(0, y, line)
	}
	c.Scrollbar(p.first, p.total)
	c.OnWheel(func(rows int) { p.scroll(3 * rows) })
}

// ScrollToEnd makes the next frame show the last lines.
func (p *TextView) ScrollToEnd() { p.first = math.MaxInt32 }

func (p *TextView) scroll(rows int) { p.first = max(min(p.first+rows, p.total-p.height), 0) }

func (p *TextView) Handle(event Event) bool {
	rows := Motion(event, p.height, p.total, true)
	p.scroll(rows)
	return rows != 0
}
