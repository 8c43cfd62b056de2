package rig_test

import (
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestAClientPressesKeysClicksAndSeesPopups(t *testing.T) {
	rig.Variants(t, func(t *testing.T, variant rig.Option) {
		tm := rig.StartTmux(t, variant)
		me := tm.Attach()
		first := me.Pane()
		tm.Run("rename-window", "-t", first, "first")
		me.Prefix("c")
		tm.WaitFormat("main", "#{session_windows}", "2")
		me.Click("first")
		me.WaitIn(first)

		me.Popup("sh", "-c", `echo who?; read -r name; printf '\033[1;34m╭─%s\033[0m\n' "$name"; read -r _`)
		me.WaitFor("who?")
		me.Enter(`it's 100% "@\ ◐`)
		me.WaitFor(`╭─it's 100% "@\ ◐`)
		me.Snap("rig")
		me.Press("Enter")
		me.WaitGone("who?")
	})
}

func TestAScreenshotHasTheThemesBackground(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shot.png")
	rig.StartTmux(t).Attach().Screenshot(path, rig.Light)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	if r, _, _, _ := picture.At(1, 1).RGBA(); r>>8 != rig.Light.Background>>16 {
		t.Errorf("the corner is %v", picture.At(1, 1))
	}
}
