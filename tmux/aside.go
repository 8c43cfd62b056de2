package tmux

import "context"

// Aside opens a narrower pane to the right of another, which keeps the focus.
func (s Server) Aside(ctx context.Context, beside string, p Program) (Pane, error) {
	return s.spawn(ctx, Command{"split-window", "-d", "-h", "-l", "40%", "-t", beside}, p)
}
