package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestWatchFollowsTheFileHoweverItIsSaved(t *testing.T) {
	d := scratch(t)
	heard := make(chan string, 100)
	go func() {
		err := Watch(t.Context(), d, func(c *Config, err error) {
			if err != nil {
				heard <- err.Error()
			} else {
				heard <- "eitri=" + c.Council.Eitri + "."
			}
		})
		heard <- fmt.Sprint("ended: ", err)
	}()
	hear := func(want string) {
		t.Helper()
		for got := ""; !strings.Contains(got, want); {
			select {
			case got = <-heard:
			case <-time.After(time.Minute):
				t.Fatalf("waited for %q, and last heard %q", want, got)
			}
		}
	}
	naming := func(profile string) string { return "[council]\neitri = '" + profile + "'" }
	hear("eitri=.")

	write(t, Path(d), naming("created"))
	hear("created")

	write(t, Path(d)+"~", naming("renamed"))
	must(t, os.Rename(Path(d)+"~", Path(d)))
	hear("renamed")

	write(t, Path(d), "[council]\neitry = 'x'")
	hear("config.toml:2: council.eitry")

	dotfiles := filepath.Join(d.Home, "dotfiles")
	write(t, filepath.Join(dotfiles, "mj.toml"), naming("linked"))
	must(t, os.Remove(Path(d)))
	must(t, os.Symlink("../../dotfiles/mj.toml", Path(d)))
	hear("linked")
	write(t, filepath.Join(dotfiles, "mj.toml"), naming("behind-the-link"))
	hear("behind-the-link")

	must(t, os.RemoveAll(filepath.Dir(d.Config)))
	hear("eitri=.")

	write(t, filepath.Join(dotfiles, "tmux-mj", "config.toml"), naming("stowed"))
	must(t, os.Symlink(dotfiles, filepath.Dir(d.Config)))
	hear("stowed")
	write(t, Path(d), naming("again"))
	hear("again")
}
