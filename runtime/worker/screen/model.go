package screen

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// A model is an emulator, and the state that the emulator keeps to itself or
// would keep at too high a price.
type model struct {
	vt      *vt.Emulator
	history history
	modes   modes
	pen     uv.Style
	region  string // the sequence that set the margins, unless they are the screen's

	saved    uv.Position // by DECSC, with
	savedPen uv.Style

	// main is what the alternate screen covers, while that is shown. vt's own
	// alternate screen grows a scrollback that can't be limited.
	main *page

	wrapping bool // a wide character has filled the line
}

// stride is how much the emulator gets at once. Its scrollback, at a hundred
// bytes a cell, is emptied after each.
const stride = 1024

func newModel(cols, rows int) *model {
	m := &model{vt: vt.NewEmulator(cols, rows)}
	m.vt.InputPipe().(io.Closer).Close() // or its answers would wait for a reader
	m.vt.RegisterCsiHandler('m', func(params ansi.Params) bool {
		uv.ReadStyle(params, &m.pen)
		return false
	})
	m.vt.RegisterCsiHandler('r', func(params ansi.Params) bool {
		top, _, _ := params.Param(0, 1)
		bottom, _, _ := params.Param(1, 0)
		if bottom == 0 || bottom > m.vt.Height() {
			bottom = m.vt.Height()
		}
		if top <= 1 && bottom == m.vt.Height() {
			m.region = ""
		} else if top < bottom {
			m.region = fmt.Sprintf("\x1b[%d;%dr", top, bottom)
		}
		return false
	})
	return m
}

func (m *model) write(output []byte) {
	for k, token := range tokens(output) {
		switch {
		case k == text:
			m.print(token)
		case isStyle(k, token):
			_, _ = m.vt.Write(token) // fails only when closed
		case k == str:
			m.modes.set("title", string(token))
		case k == csi, k == escape:
			m.wrapping = false
			m.control(string(token))
		}
	}
}

// feed gives the emulator something short.
func (m *model) feed(output string) {
	_, _ = m.vt.WriteString(output) // fails only when closed
	if m.vt.ScrollbackLen() == 0 {
		return
	}
	if m.main == nil {
		for _, line := range m.vt.Scrollback().Lines() {
			m.history.add(render(line))
		}
	}
	m.vt.ClearScrollback()
}

// print wraps wide characters itself, since vt drops them at the margin.
func (m *model) print(chars []byte) {
	rest := strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.IsControl(r) {
			return -1
		}
		return r
	}, string(chars)) // also mends invalid UTF-8, in which vt would see controls
	for rest != "" {
		if m.wrapping && rest[0] >= ' ' {
			m.feed("\r\n")
		}
		n, wide := narrowRun(rest)
		m.wrapping = false
		if wide {
			if m.vt.CursorPosition().X == m.vt.Width()-1 {
				m.feed("\r\n")
			}
			m.wrapping = m.vt.CursorPosition().X == m.vt.Width()-2
		}
		m.feed(rest[:n])
		rest = rest[n:]
	}
}

// narrowRun measures the narrow characters that s begins with, up to about a
// stride, or else its first character, which is wide.
func narrowRun(s string) (n int, wide bool) {
	for n < min(len(s), stride) {
		if s[n] < utf8.RuneSelf {
			n++
			continue
		}
		cluster, width := ansi.FirstGraphemeCluster(s[n:], ansi.GraphemeWidth)
		if width > 1 && n == 0 {
			return len(cluster), true
		} else if width > 1 {
			break
		}
		n += len(cluster)
	}
	return n, false
}

// skip stands in for plain lines that scroll everything out of reach. All that
// is left of them is the pen.
func (m *model) skip(lines []byte) {
	reset := max(bytes.LastIndex(lines, []byte("\x1b[0m")), 0)
	for k, token := range tokens(lines[reset:]) {
		if isStyle(k, token) {
			m.write(token)
		}
	}
	m.wrapping = false
	m.feed("\x1b[H\x1b[J")
	if m.main == nil {
		m.history = history{}
	}
}
