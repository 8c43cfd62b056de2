package rig

import (
	"fmt"
	"strconv"
	"strings"
)

// A Client is a terminal attached to the server.
type Client struct {
	*Terminal
	Name string // what tmux calls it

	tm     *Tmux
	prefix string
}

// Attach attaches a new client to the session "main".
func (tm *Tmux) Attach() *Client {
	tm.t.Helper()
	return tm.AttachTo("main")
}

// AttachTo attaches a new client to a session, which it creates if need be.
func (tm *Tmux) AttachTo(session string) *Client {
	tm.t.Helper()
	cmd := tm.command("-T", "256,RGB", "new-session", "-A", "-s", session)
	cmd.Dir = tm.Getenv("HOME")
	c := &Client{Terminal: NewTerminal(tm.t, cmd), tm: tm, prefix: tm.Run("show-options", "-gv", "prefix")}
	c.Until("tmux to draw", func(screen string) bool { return strings.TrimSpace(screen) != "" })
	c.Name = tm.ofClient("#{client_pid}", strconv.Itoa(cmd.Process.Pid), "#{client_name}")
	tm.t.Cleanup(c.logMessagesIfFailed)
	return c
}

func (c *Client) logMessagesIfFailed() {
	if !c.t.Failed() {
		return
	}
	log, _ := c.tm.Try("show-messages") // it needs a client, which may be gone
	for line := range strings.Lines(log) {
		if strings.Contains(line, c.Name+" message: ") {
			c.t.Log(strings.TrimSpace(line))
		}
	}
}

// ofClient does without display-message, whose -c is broken in tmux 3.2.
func (tm *Tmux) ofClient(key, value, format string) string {
	tm.t.Helper()
	return strings.Trim(tm.Run("list-clients", "-F", "#{?#{==:"+key+","+value+"},"+format+",}"), "\n")
}

// Resize changes the terminal's size, and waits until tmux knows. A key could otherwise overtake the new size, and
// tmux refuses a popup that was measured for a larger terminal.
func (c *Client) Resize(width, height int) {
	c.t.Helper()
	c.Terminal.Resize(width, height)
	width, height = shotSize(width, height)
	size := fmt.Sprintf("%dx%d", width, height)
	Eventually(c.t, "tmux to see the size "+size, func() bool {
		return c.tm.ofClient("#{client_name}", c.Name, "#{client_width}x#{client_height}") == size
	})
}

// Prefix presses tmux's prefix and then key.
func (c *Client) Prefix(key string) {
	c.t.Helper()
	c.Press(c.prefix, key)
}

// Pane returns the id of the pane that the client is in.
func (c *Client) Pane() string {
	c.t.Helper()
	return c.tm.ofClient("#{client_name}", c.Name, "#{pane_id}")
}

// WaitIn waits until the client is in a pane.
func (c *Client) WaitIn(pane string) {
	c.t.Helper()
	if !poll(func() bool { return c.Pane() == pane }) {
		c.t.Fatalf("the client is in pane %s, want %s; the screen:\n%s", c.Pane(), pane, c.Screen())
	}
}

// Popup runs a program in a popup over the whole client, and returns at once.
func (c *Client) Popup(argv ...string) {
	c.t.Helper()
	cmd := c.tm.command(append([]string{"display-popup", "-E", "-c", c.Name, "-w", "100%", "-h", "100%", "env"}, argv...)...)
	check(c.t, cmd.Start())
	go func() { _ = cmd.Wait() }() // with the popup or the server
}
