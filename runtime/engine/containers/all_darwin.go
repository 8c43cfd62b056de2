package containers

import (
	"github.com/tmux-mj/tmux-mj/runtime/engine"
	"github.com/tmux-mj/tmux-mj/runtime/engine/driver"
)

// addNative adds nothing: containerd needs Linux.
func addNative(map[engine.Kind]driver.Driver) {}
