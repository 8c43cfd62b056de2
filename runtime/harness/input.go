package harness

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// A CursorLine is the text on the row of a terminal's cursor, without faint text after the cursor.
type CursorLine struct{ Before, After string }

// WithoutSpaces returns what stays the same when a space is typed.
func (line CursorLine) WithoutSpaces() CursorLine {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	return CursorLine{squeeze(line.Before), squeeze(line.After)}
}

// An inputBox says how a harness draws the place where a prompt is typed. Each one keeps the
// terminal's cursor there, even if it hides it.
type inputBox struct {
	markers      []string // one is all that stands before the cursor in an empty box, after any indent
	placeholders []string // how the hints in an empty box begin, unless they are faint
}

func (box inputBox) hasCursorAtStart(line CursorLine) bool {
	return slices.Contains(box.markers, strings.TrimLeft(line.Before, " "))
}

func (box inputBox) hasTextAfterCursor(line CursorLine) bool {
	text, _, _ := strings.Cut(line.After, "   ") // a border or a side bar may follow
	text = strings.TrimSpace(text)
	return text != "" && !slices.ContainsFunc(box.placeholders, func(hint string) bool { return strings.HasPrefix(text, hint) })
}

// A Keyboard knows what keys do in an agent's input box, and what is typed there.
type Keyboard struct {
	agent   *Agent
	boxSeen atomic.Bool // the screen has shown the definition's input box
	typed   int         // characters that the user has typed since Enter; Agent.mu guards it
}

// Input takes what the user types to the agent, before the agent gets it.
func (k *Keyboard) Input(keys []byte) {
	a := k.agent
	if a.def.typed != nil {
		a.def.typed(a, string(keys))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.status.Ready { // otherwise the keys go to a dialog
		k.typed = countTyped(k.typed, string(keys))
	}
}

// countTyped returns how many characters a line editor holds after keys, if it held n before.
func countTyped(n int, keys string) int {
	const recalled = 1 << 20 // a line from the history, of unknown length
	switch {
	case strings.Contains(keys, ansi.BracketedPasteStart) && !strings.HasSuffix(keys, "\r"):
		return n + len([]rune(ansi.Strip(keys)))
	case keys == "\x1b[A", keys == "\x1bOA":
		return recalled
	case strings.HasPrefix(keys, "\x1bO"): // another cursor key
		return n
	}
	for _, key := range ansi.Strip(keys) {
		switch {
		case strings.ContainsRune("\r\n\x03\x15", key): // Enter, Ctrl+C, Ctrl+U
			n = 0
		case key == '\x7f', key == '\b':
			n = max(n-1, 0)
		case !unicode.IsControl(key):
			n++
		}
	}
	return n
}

// ShowsInput reports whether we have recognised the agent's input box on its screen. It calls
// look only until we have. A version of a harness that draws another box is never recognised.
func (k *Keyboard) ShowsInput(look func() CursorLine) bool {
	a := k.agent
	if !k.boxSeen.Load() && a.def.input.markers != nil && a.def.input.hasCursorAtStart(look()) {
		k.boxSeen.Store(true)
	}
	return k.boxSeen.Load()
}

// InputIsEmpty reports whether a prompt that is typed now would stand alone. It reads that from
// the screen if it can, and otherwise goes by the keys that the user has typed.
func (k *Keyboard) InputIsEmpty(look func() CursorLine) bool {
	a := k.agent
	a.mu.Lock()
	typed := k.typed > 0
	a.mu.Unlock()
	if !k.ShowsInput(look) {
		return !typed
	}
	line := look()
	return a.def.input.hasCursorAtStart(line) && (!typed || !a.def.input.hasTextAfterCursor(line))
}

// PromptToType returns the text that gives the agent prompt. A harness takes Enter after a last
// word such as @file for the choice of a completion, and after a backslash for a new line. A space
// prevents both.
func (k *Keyboard) PromptToType(prompt string) string {
	a := k.agent
	lastWord := prompt[strings.LastIndexAny(prompt, " \t\n")+1:]
	if a.def.Staged() && (strings.IndexAny(lastWord, "@$") == 0 || strings.HasSuffix(lastWord, `\`)) {
		return prompt + " "
	}
	return prompt
}

// Submitting is called just before Enter is typed after a prompt.
func (k *Keyboard) Submitting(prompt string) {
	a := k.agent
	const afterPaste, retry = 300 * time.Millisecond, 2 * time.Second
	if !a.def.dropsEnter {
		return
	}
	time.Sleep(afterPaste)
	// A command may open a menu and no turn, so only a prompt's Enter is repeated.
	if before := a.Status(); before.Activity == api.Idle && !strings.HasPrefix(prompt, "/") {
		for n := range 5 {
			a.after(time.Duration(n+1)*retry, func() {
				if a.status.Activity == api.Idle && a.status.Turns == before.Turns {
					_ = a.options.Type([]byte("\r")) // fails only once the agent is gone
				}
			})
		}
	}
}

// InterruptKeys returns the keys that stop the agent's turn. It returns none for a harness that is idle, since
// the same keys would then open its history or end it.
func (k *Keyboard) InterruptKeys() string {
	a := k.agent
	if !a.def.Staged() {
		return "\x03"
	}
	if a.Status().Activity == api.Idle {
		return ""
	}
	return cmp.Or(a.def.interruptKeys, "\x1b")
}
