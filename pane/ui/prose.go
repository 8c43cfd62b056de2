package ui

import (
	"slices"
	"strings"
)

// Prose is wrapped text that scrolls.
type Prose struct {
	Lines []Line

	first, height, total int
}

// Bullet returns text with a mark before it. In Prose its further lines are
// indented to match. A dim mark doesn't dim the text.
func Bullet(style Style, mark, text string) Line {
	return Line{{mark + hang, style}, {text, style.Dim(false)}}
}

// hang ends the span that a paragraph's further lines are indented by.
const hang = "\t"

func (p *Prose) wrap(width int) (lines []Line) {
	for _, line := range p.Lines {
		var lead, indent Line
		if len(line) > 1 && strings.HasSuffix(line[0].Text, hang) {
			lead, line = line[:1:1], line[1:]
			indent = Styled(Plain, strings.Repeat(" ", lead.Width()))
		}
		for _, part := range line.Wrap(width - lead.Width()) {
			lines, lead = append(lines, slices.Concat(lead, part)), indent
		}
	}
	return lines
}

// Height returns how many rows the text needs at a width.
func (p *Prose) Height(width int) int { return len(p.wrap(width - 4)) }

// Draw implements Widget.
func (p *Prose) Draw(c Canvas) {
	lines := p.wrap(c.W - 4)
	p.height, p.total = c.H, len(lines)
	p.scroll(0)
	for y, line := range lines[p.first:] {
		c.Pad(2).Print(0, y, line)
	}
	c.Scrollbar(p.first, p.total)
	c.OnWheel(func(rows int) { p.scroll(3 * rows) })
}

func (p *Prose) scroll(rows int) { p.first = max(min(p.first+rows, p.total-p.height), 0) }

// Handle implements Widget.
func (p *Prose) Handle(event Event) bool {
	rows := Motion(event, p.height, p.total, true)
	p.scroll(rows)
	return rows != 0
}
