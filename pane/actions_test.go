package pane

import (
	"testing"

	"github.com/tmux-mj/tmux-mj/keymap"
)

func TestEveryActionOfTheKeymapDoesSomething(t *testing.T) {
	d := new(desk)
	for _, action := range keymap.Actions() {
		if action.OnSession && d.operations()[action.ID] == nil || !action.OnSession && d.screens()[action.ID] == nil {
			t.Errorf("%s does nothing", action.ID)
		}
	}
}
