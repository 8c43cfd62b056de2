package screen

import (
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
)

// modes holds the last sequence that set each mode, in the order in which they
// came. Sending them again gives any terminal the same state.
type modes []mode

type mode struct{ name, sequence string }

// set with an empty sequence forgets the mode.
func (ms *modes) set(name, sequence string) {
	*ms = append(slices.DeleteFunc(*ms, func(m mode) bool { return m.name == name }), mode{name, sequence})
}

func (ms modes) has(sequence string) bool {
	return slices.ContainsFunc(ms, func(m mode) bool { return m.sequence == sequence })
}

// lasting are the private modes worth sending again: cursor keys, wrapping,
// the cursor's looks, the mouse, focus, bracketed paste and theme reports.
var lasting = strings.Fields("1 7 12 25 1000 1002 1003 1004 1005 1006 1007 1015 2004 2031")

// control carries out a sequence as tmux does, where vt would differ.
func (m *model) control(sequence string) {
	body, final := sequence[1:len(sequence)-1], sequence[len(sequence)-1]
	switch {
	case strings.HasPrefix(body, "[?") && (final == 'h' || final == 'l'):
		for number := range strings.SplitSeq(body[2:], ";") {
			m.privateMode(number, final)
		}
	case body == "" && (final == '=' || final == '>'):
		m.modes.set("keypad", sequence)
	case strings.HasPrefix(body, "[>4") && final == 'm':
		m.modes.set("extended keys", sequence)
	case strings.HasPrefix(body, "[>") && final == 'u':
		m.modes.set("kitty keys", sequence)
	case strings.HasPrefix(body, "[<") && final == 'u':
		m.modes.set("kitty keys", "")
	case strings.HasSuffix(body, " ") && final == 'q':
		m.modes.set("cursor", sequence)
	case sequence == "\x1b7", sequence == "\x1b[s":
		m.saved, m.savedPen = m.vt.CursorPosition(), m.pen
	case sequence == "\x1b8", sequence == "\x1b[u":
		m.feed("\x1b[m" + m.savedPen.String() + moveTo(m.saved))
	case sequence == "\x1bE":
		m.feed("\r\n")
	case sequence == "\x1b[3J":
		m.history = history{}
	case sequence == "\x1b[1J":
		m.eraseAbove()
	case sequence == "\x1bc":
		m.feed("\x1b[2J" + sequence)
		m.modes, m.pen, m.savedPen, m.saved, m.region = nil, uv.Style{}, uv.Style{}, uv.Position{}, ""
	case len(body) > len("[9999") && !strings.ContainsRune("Hfr", rune(final)):
		// vt would loop that many times.
	default:
		m.feed(sequence)
	}
}

func (m *model) privateMode(number string, final byte) {
	sequence := "\x1b[?" + number + string(final)
	switch number {
	case "47", "1047", "1049":
		m.alternate(final == 'h')
	case "7":
		m.feed(sequence)
	}
	if slices.Contains(lasting, number) {
		m.modes.set(number, sequence)
	}
}

func (m *model) alternate(on bool) {
	switch main := m.main; {
	case on && main == nil:
		m.main = m.page()
		m.feed("\x1b[m\x1b[2J" + m.pen.String())
	case !on && main != nil:
		m.main = nil
		m.restore(main)
	}
}

// eraseAbove spares the rest of the cursor's line.
func (m *model) eraseAbove() {
	at := m.vt.CursorPosition()
	if at.Y > 0 {
		m.feed(moveTo(uv.Pos(0, at.Y-1)) + "\x1b[1J" + moveTo(at))
	}
	m.feed("\x1b[1K")
}
