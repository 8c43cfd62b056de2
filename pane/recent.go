package pane

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/state/dirs"
)

// The palette's last choices are a cache, one id to a line. Without it the
// palette is merely in its usual order, so errors are not worth a word.
const (
	recentFile = "palette"
	mostRecent = 5
)

func loadRecent() []string {
	d, err := dirs.Find()
	if err != nil {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(d.Cache, recentFile))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func saveRecent(id string, before []string) {
	ids := append([]string{id}, slices.DeleteFunc(before, func(old string) bool { return old == id })...)
	if d, err := dirs.Find(); err == nil && os.MkdirAll(d.Cache, 0o700) == nil {
		_ = os.WriteFile(filepath.Join(d.Cache, recentFile), []byte(strings.Join(ids[:min(len(ids), mostRecent)], "\n")), 0o600)
	}
}
