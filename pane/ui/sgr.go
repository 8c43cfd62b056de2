package ui

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gdamore/tcell/v2"
)

// A Screen is another terminal's display.
type Screen []Line

// ParseScreen reads text with SGR colours. It drops every other escape
// sequence, and the blank lines at the end or after another: a full-screen
// program keeps what matters at its top and bottom.
func ParseScreen(text string) (screen Screen) {
	style, used := Plain, 0
	for row := range strings.Lines(text) {
		var line Line
		for rest := strings.TrimRight(row, "\r\n"); rest != ""; {
			var plain, sequence string
			plain, rest, _ = strings.Cut(rest, "\x1b")
			line = append(line, Span{plain, style})
			sequence, rest = cutSequence(rest)
			if len(sequence) > 1 && sequence[0] == '[' && strings.HasSuffix(sequence, "m") {
				style = applySGR(style, strings.Split(sequence[1:len(sequence)-1], ";"))
			}
		}
		if screen = append(screen[:min(used+1, len(screen))], line); strings.TrimSpace(line.String()) != "" {
			used = len(screen)
		}
	}
	return screen[:used]
}

// Draw shows as much of the screen's bottom left corner as fits.
func (s Screen) Draw(c Canvas) {
	for y, line := range s[max(len(s)-c.H, 0):] {
		c.put(0, y, line)
	}
}

// cutSequence cuts an escape sequence off the text that follows its ESC.
func cutSequence(text string) (sequence, rest string) {
	for i := range len(text) {
		switch b := text[i]; {
		case text[0] == '[':
			if i > 0 && b >= '@' {
				return text[:i+1], text[i+1:]
			}
		case strings.IndexByte("]P_^X", text[0]) >= 0:
			if b == '\a' || b == '\\' && text[i-1] == '\x1b' {
				return text[:i+1], text[i+1:]
			}
		case b >= '0':
			return text[:i+1], text[i+1:]
		}
	}
	return text, ""
}

func applySGR(style Style, params []string) Style {
	for len(params) > 0 {
		sub := strings.Split(params[0], ":")
		params = params[1:]
		code, err := strconv.Atoi(sub[0])
		switch {
		case err != nil && sub[0] != "": // a private sequence
			return style
		case code == 0:
			style = Plain
		case code == 1:
			style = style.Bold(true)
		case code == 2:
			style = style.Dim(true)
		case code == 22:
			style = style.Bold(false).Dim(false)
		case code == 3, code == 23:
			style = style.Italic(code == 3)
		case code == 4, code == 24:
			style = style.Underline(code == 4 && sub[len(sub)-1] != "0")
		case code == 7, code == 27:
			style = style.Reverse(code == 7)
		case code == 9, code == 29:
			style = style.StrikeThrough(code == 9)
		case code >= 30 && code <= 58, code >= 90 && code <= 107:
			colour := tcell.ColorDefault
			switch {
			case code >= 90:
				colour = tcell.PaletteColor(code%10 + 8)
			case code%10 < 8:
				colour = tcell.PaletteColor(code % 10)
			case code%10 == 8 && len(sub) > 1:
				colour, _ = extendedColour(slices.DeleteFunc(sub[1:], func(s string) bool { return s == "" }))
			case code%10 == 8:
				colour, params = extendedColour(params)
			}
			switch code / 10 {
			case 3, 9:
				style = style.Foreground(colour)
			case 4, 10:
				style = style.Background(colour)
			}
		}
	}
	return style
}

// extendedColour reads 5;INDEX or 2;R;G;B.
func extendedColour(params []string) (colour tcell.Color, rest []string) {
	number := func(i int) int32 {
		n, _ := strconv.ParseUint(params[i], 10, 8)
		return int32(n)
	}
	switch {
	case len(params) >= 2 && params[0] == "5":
		return tcell.PaletteColor(int(number(1))), params[2:]
	case len(params) >= 4 && params[0] == "2":
		return tcell.NewRGBColor(number(1), number(2), number(3)), params[4:]
	}
	return tcell.ColorDefault, nil
}
