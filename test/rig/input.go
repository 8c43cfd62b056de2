package rig

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

var namedKeys = map[string]string{
	"Enter": "\r", "Escape": "\x1b", "Tab": "\t", "BTab": "\x1b[Z", "Space": " ", "BSpace": "\x7f", "DC": "\x1b[3~",
	"Up": "\x1b[A", "Down": "\x1b[B", "Right": "\x1b[C", "Left": "\x1b[D", "Home": "\x1b[H", "End": "\x1b[F",
	"PageUp": "\x1b[5~", "PageDown": "\x1b[6~", "PPage": "\x1b[5~", "NPage": "\x1b[6~",
	"F1": "\x1bOP", "F2": "\x1bOQ", "F3": "\x1bOR", "F4": "\x1bOS", "F5": "\x1b[15~", "S-Enter": "\x1b[13;2u",
}

// Press presses keys, named as in tmux: "g", "Enter", "C-n", "M-x". As on any
// terminal, Escape with a key straight after it reads as Alt and that key, so
// wait for what Escape does.
func (term *Terminal) Press(keys ...string) {
	term.t.Helper()
	for _, key := range keys {
		term.Type(term.encode(key))
	}
}

func (term *Terminal) encode(key string) string {
	term.t.Helper()
	switch {
	case utf8.RuneCountInString(key) == 1:
		return key
	case strings.HasPrefix(key, "M-"):
		return "\x1b" + term.encode(key[2:])
	case strings.HasPrefix(key, "C-") && len(key) == 3:
		return string(key[2] & 0x1f)
	case namedKeys[key] == "":
		term.t.Fatalf("the rig has no key %q", key)
	}
	return namedKeys[key]
}

// Type types text as it is.
func (term *Terminal) Type(text string) {
	term.t.Helper()
	_, err := term.pty.WriteString(text)
	check(term.t, err)
}

// Enter types a line and presses Enter.
func (term *Terminal) Enter(line string) {
	term.t.Helper()
	term.Type(line + "\r")
}

// Paste pastes text.
func (term *Terminal) Paste(text string) {
	term.t.Helper()
	term.Type(ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd)
}

// Click waits for text and clicks on its first character.
func (term *Terminal) Click(text string) {
	term.t.Helper()
	at := term.locate(text)
	term.Type("\x1b[<0;" + at + "M\x1b[<0;" + at + "m")
}

// WheelDown waits for text and turns the wheel one notch over it.
func (term *Terminal) WheelDown(text string) {
	term.t.Helper()
	term.Type("\x1b[<65;" + term.locate(text) + "M")
}

func (term *Terminal) locate(text string) string {
	term.t.Helper()
	before, _, _ := strings.Cut(term.WaitFor(text), text)
	lines := strings.Split(before, "\n")
	return fmt.Sprintf("%d;%d", ansi.StringWidth(lines[len(lines)-1])+1, len(lines))
}
