package ui

import (
	"strings"
	"unicode"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/uniseg"
)

// A Style is a colour and attributes. The styles here use only the terminal's
// own palette, so they suit light and dark themes alike.
type Style = tcell.Style

// The styles of every screen.
var (
	Plain  = tcell.StyleDefault
	Bold   = Plain.Bold(true)
	Dim    = Plain.Dim(true)
	Accent = Plain.Foreground(tcell.ColorTeal)
	Good   = Plain.Foreground(tcell.ColorGreen)
	Warn   = Plain.Foreground(tcell.ColorOlive)
	Bad    = Plain.Foreground(tcell.ColorMaroon)
)

// A Span is text in one style. Nothing in the text is markup, and control
// characters never reach the terminal, so anybody's text can go in as it is.
type Span struct {
	Text  string
	Style Style
}

// A Line is spans side by side.
type Line []Span

// Styled returns a line of one span.
func Styled(style Style, text string) Line { return Line{{text, style}} }

// Add returns l with one more span.
func (l Line) Add(style Style, text string) Line {
	return append(l[:len(l):len(l)], Span{text, style})
}

// Map returns l with each span's style changed.
func (l Line) Map(change func(Style) Style) Line {
	changed := make(Line, len(l))
	for i, span := range l {
		changed[i] = Span{span.Text, change(span.Style)}
	}
	return changed
}

func (l Line) String() string {
	if len(l) == 1 {
		return l[0].Text
	}
	var text strings.Builder
	for _, span := range l {
		text.WriteString(span.Text)
	}
	return text.String()
}

// Width returns how many cells l takes.
func (l Line) Width() (width int) {
	for _, span := range l {
		for rest := span.Text; rest != ""; {
			var w int
			_, w, rest = glyph(rest)
			width += w
		}
	}
	return width
}

// glyph cuts the first character off text, in the form that it is drawn in.
func glyph(text string) (shown string, width int, rest string) {
	if b := text[0]; b >= ' ' && b <= '~' && (len(text) == 1 || text[1] < 0x80) {
		return text[:1], 1, text[1:]
	}
	shown, rest, width, _ = uniseg.FirstGraphemeClusterInString(text, -1)
	switch {
	case strings.ContainsAny(shown, "\t\r\n"):
		return " ", 1, rest
	case strings.ContainsFunc(shown, unprintable):
		return "�", 1, rest
	}
	return shown, min(width, 2), rest
}

func unprintable(r rune) bool {
	return r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Bidi_Control)
}

// Slice returns the part of l between two byte offsets of its text.
func (l Line) Slice(from, to int) (part Line) {
	for _, span := range l {
		if lo, hi := max(from, 0), min(to, len(span.Text)); lo < hi {
			part = append(part, Span{span.Text[lo:hi], span.Style})
		}
		from, to = from-len(span.Text), to-len(span.Text)
	}
	return part
}

// Wrap breaks l at newlines, and at spaces or if need be within words so that
// no line is wider than width.
func (l Line) Wrap(width int) (lines []Line) {
	text := l.String()
	start, space, used := 0, 0, 0
	for at := 0; at < len(text); {
		shown, w, rest := glyph(text[at:])
		next := len(text) - len(rest)
		full := used+w > width && at > start
		switch {
		case text[next-1] == '\n', full && shown == " ":
			lines = append(lines, l.Slice(start, at))
			start = next
		case full:
			if space > start {
				at = space
			}
			lines = append(lines, l.Slice(start, at))
			start = at
		default:
			if shown == " " {
				space = next
			}
			at, used = next, used+w
			continue
		}
		at, used = start, 0
	}
	if start < len(text) || lines == nil {
		lines = append(lines, l.Slice(start, len(text)))
	}
	return lines
}
