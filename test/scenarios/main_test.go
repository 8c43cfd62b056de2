// Package scenarios uses the built programs as a person would, in real tmux.
package scenarios

import (
	"testing"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }
