package containers

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
)

// lateCreation is how long a runtime is given to finish a container whose client has died.
const lateCreation = 10 * time.Second

// creatingMark is a file that exists while the runtime is being asked for a container.
func creatingMark(id driver.ID) string { return filepath.Join(id.Dir, "creating") }

func (e *Engine) createMarked(ctx context.Context, c driver.Container) error {
	if err := os.WriteFile(creatingMark(c.ID), nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(creatingMark(c.ID))
	return e.driver.Create(ctx, c)
}

// awaitLateCreation waits for the container that a killed host had asked for. If its volumes were removed
// meanwhile, the runtime would make them again without our labels, and they would block the session for good.
func (e *Engine) awaitLateCreation(ctx context.Context, id driver.ID) {
	mark, err := os.Stat(creatingMark(id))
	if err != nil {
		return
	}
	defer os.Remove(creatingMark(id))
	ctx, cancel := context.WithTimeout(ctx, min(lateCreation, lateCreation-time.Since(mark.ModTime())))
	defer cancel()
	for errors.Is(e.driver.Check(ctx, id), engine.ErrGone) {
		if !background.Sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
}
