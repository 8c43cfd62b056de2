package ui

import (
	"bytes"
	"strings"

	"github.com/gdamore/tcell/v2"
)

const escapeKey = "\x1b[27u" // which, unlike the bare byte, can't be the start of another key

// unambiguous rewrites the keys that tcell would take for the start of a sequence, and whose end it would
// then wait for without a limit. tmux sends two Escs as one key if they come within its escape-time.
var unambiguous = strings.NewReplacer(
	"\x1b\x1b[", "\x1b\x1b[", "\x1b\x1bO", "\x1b\x1bO", // Alt with an arrow, in some terminals
	"\x1b\x1b", escapeKey+escapeKey,
	"\x1b]", "", "\x1bX", "", "\x1b^", "", "\x1b_", "", // no page has these Alt keys
)

// A keyboard is a terminal's device, with its input made unambiguous.
type keyboard struct {
	tcell.Tty
	pending bytes.Buffer
}

func (k *keyboard) Read(p []byte) (int, error) {
	if k.pending.Len() == 0 {
		n, err := k.Tty.Read(p)
		if k.pending.WriteString(unambiguous.Replace(string(p[:n]))); k.pending.Len() == 0 {
			return 0, err
		}
	}
	return k.pending.Read(p)
}

func openScreen() (tcell.Screen, error) {
	device, err := tcell.NewDevTty()
	if err != nil {
		return nil, err
	}
	screen, err := tcell.NewTerminfoScreenFromTty(&keyboard{Tty: device})
	if err != nil {
		return nil, err
	}
	return screen, screen.Init()
}
