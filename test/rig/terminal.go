package rig

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// A Terminal is a terminal emulator, 100×30 at first, with a program in it.
type Terminal struct {
	t   testing.TB
	pty *os.File
	cmd *exec.Cmd

	mu      sync.Mutex
	screen  *vt.Emulator
	raw     strings.Builder
	bells   int
	changed chan struct{} // closed and replaced with each output
}

// NewTerminal starts cmd in a terminal, which closes when the test ends.
func NewTerminal(t testing.TB, cmd *exec.Cmd) *Terminal {
	t.Helper()
	width, height := shotSize(100, 30)
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
	check(t, err)
	term := &Terminal{t: t, pty: master, cmd: cmd, screen: vt.NewEmulator(width, height), changed: make(chan struct{})}
	term.screen.SetCallbacks(vt.Callbacks{Bell: func() { term.bells++ }})
	go func() { _, _ = io.Copy(display{term}, master) }()
	go func() {
		_, _ = io.Copy(master, term.screen) // its answers to queries
		term.screen.Close()
	}()
	t.Cleanup(term.Close)
	return term
}

type display struct{ *Terminal }

func (d display) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.changed = make(chan struct{})
	d.raw.Write(p)
	return d.screen.Write(p)
}

// Close ends the program, as closing a terminal's window does.
func (term *Terminal) Close() {
	_ = term.cmd.Process.Kill() // it may have ended by itself
	_ = term.cmd.Wait()
	term.screen.Close()
	term.pty.Close()
}

// Width returns the terminal's.
func (term *Terminal) Width() int {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.Width()
}

// Resize changes the terminal's size.
func (term *Terminal) Resize(width, height int) {
	term.t.Helper()
	width, height = shotSize(width, height)
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen.Resize(width, height)
	check(term.t, pty.Setsize(term.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

// Screen returns the text on display, popups and status line included.
func (term *Terminal) Screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.screen.String()
}

// Raw returns every byte that the terminal has been sent.
func (term *Terminal) Raw() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.raw.String()
}

// Bells returns how often the bell has rung.
func (term *Terminal) Bells() int {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.bells
}

// Until waits until the screen satisfies ok, and returns it.
func (term *Terminal) Until(what string, ok func(screen string) bool) string {
	term.t.Helper()
	deadline := time.After(Patience)
	for {
		term.mu.Lock()
		screen, changed := term.screen.String(), term.changed
		term.mu.Unlock()
		if ok(screen) {
			return screen
		}
		select {
		case <-changed:
		case <-deadline:
			rule := strings.Repeat("═", 100)
			term.t.Fatalf("waited %v for %s; the screen:\n%s\n%s\n%[3]s", Patience, what, rule, screen)
		}
	}
}

// WaitFor waits until all of texts are on the screen, and returns it.
func (term *Terminal) WaitFor(texts ...string) string {
	term.t.Helper()
	return term.Until(`"`+strings.Join(texts, `" and "`)+`"`, func(screen string) bool {
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return false
			}
		}
		return true
	})
}

// WaitGone waits until text is not on the screen.
func (term *Terminal) WaitGone(text string) string {
	term.t.Helper()
	return term.Until(`"`+text+`" to go`, func(screen string) bool { return !strings.Contains(screen, text) })
}
