package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// A stamp says what the prepare command last succeeded with.
type stamp struct {
	Key       string   `json:"key"`
	Inputs    []string `json:"inputs"`    // sorted
	Checkouts []string `json:"checkouts"` // a virtualenv works at no other path
	Ignored   []string `json:"ignored"`   // the ignored directories that there were afterwards

	// A result may lean on files that a new container lacks, such as a Python that uv has downloaded.
	Linked    []string `json:"linked,omitempty"`    // the files outside the checkouts that its symbolic links lead to
	Downloads []string `json:"downloads,omitempty"` // those of usualDownloads that there were afterwards

	HooksPaths map[string]string `json:"hooks_paths,omitempty"` // by checkout, the core.hooksPath inside it that there was afterwards
}

// usualDownloads are where the usual commands put, outside the checkout, what the packages need to run.
var usualDownloads = []string{"$HOME/.yarn/berry/cache", "$HOME/.cache/puppeteer", "$XDG_CACHE_HOME/Cypress", "$XDG_CACHE_HOME/ms-playwright"}

func findDownloads(env environ.List) []string {
	return slices.DeleteFunc(slices.Clone(usualDownloads), func(dir string) bool { return !disk.IsDir(os.Expand(dir, env.Get)) })
}

// stampOutput is the stamp as one of the outputs.
var stampOutput = protocol.Output{Path: protocol.PrepareStamp}

func stampPath(primary string) string { return filepath.Join(primary, protocol.PrepareStamp) }

func readStamp(primary string) (last stamp, found bool) {
	text, err := os.ReadFile(stampPath(primary))
	found = err == nil && json.Unmarshal(text, &last) == nil
	return last, found
}

// EnableHooks sets the core.hooksPath that the command set, as husky does, in each checkout that has none.
// A result that was made ahead has the hooks' files, and not that setting.
func EnableHooks(ctx context.Context, c protocol.PrepareCommand) (err error) {
	last, _ := readStamp(c.Checkouts[0])
	for _, checkout := range c.Checkouts {
		g, dir := git.In(checkout), last.HooksPaths[checkout]
		if dir != "" && g.Run(ctx, "config", "core.hooksPath") != nil {
			err = errors.Join(err, g.Run(ctx, "config", "--", "core.hooksPath", dir))
		}
	}
	return err
}

// IsCurrent reports whether the checkouts have the result that the command would give now.
func IsCurrent(ctx context.Context, c protocol.PrepareCommand, env environ.List) bool {
	last, found := readStamp(c.Checkouts[0])
	if !found {
		return false
	}
	key, err := Key(ctx, c, env)
	downloads := findDownloads(env)
	return err == nil && key != "" && key == last.Key && slices.Equal(last.Checkouts, c.Checkouts) &&
		!slices.ContainsFunc(slices.Concat(last.Ignored, last.Linked), isMissing) &&
		!slices.ContainsFunc(last.Downloads, func(dir string) bool { return !slices.Contains(downloads, dir) })
}

// InputsChangedSince returns the files of a checkout that the command has read, and that differ between a commit and HEAD.
func InputsChangedSince(ctx context.Context, primary, checkout, commit string) []string {
	last, found := readStamp(primary)
	if !found {
		return nil
	}
	changed, _ := git.In(checkout).ChangedBetween(ctx, commit, "HEAD") // they are only for a notice
	return slices.DeleteFunc(changed, func(name string) bool {
		_, isInput := slices.BinarySearch(last.Inputs, filepath.Join(checkout, name))
		return !isInput
	})
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// Begin must be called before the command runs, so that one which is cut short is run again.
func Begin(c protocol.PrepareCommand) error { return os.RemoveAll(stampPath(c.Checkouts[0])) }

// Finish must be called after the command has succeeded. It gives the checkouts their own copy of
// each installed file, and writes the stamp.
func Finish(ctx context.Context, c protocol.PrepareCommand, env environ.List) (err error) {
	now := stamp{Checkouts: c.Checkouts, Downloads: findDownloads(env), HooksPaths: map[string]string{}}
	for _, checkout := range c.Checkouts {
		if err := walk(ctx, checkout, func(name string, d fs.DirEntry) error {
			path := filepath.Join(checkout, name)
			if d.Type() == fs.ModeSymlink {
				now.noteLink(path)
			}
			return unshare(path, d)
		}); err != nil {
			return fmt.Errorf("copy the files that the prepare command linked: %w", err)
		}
		if dir, err := git.In(checkout).Output(ctx, "config", "--local", "core.hooksPath"); err == nil && filepath.IsLocal(dir) {
			now.HooksPaths[checkout] = dir
		}
		ignored, err := git.In(checkout).Records(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
		if err != nil {
			return err
		}
		for _, name := range ignored {
			if strings.HasSuffix(name, "/") {
				now.Ignored = append(now.Ignored, filepath.Join(checkout, name))
			}
		}
	}
	if now.Key, now.Inputs, err = keyAndInputs(ctx, c, env); err != nil {
		return err
	}
	text, err := json.Marshal(now)
	return errors.Join(err, os.WriteFile(stampPath(c.Checkouts[0]), text, 0o666))
}

func (s *stamp) noteLink(link string) {
	target, _ := os.Readlink(link) // one that has vanished is not needed
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	if !slices.ContainsFunc(s.Checkouts, func(dir string) bool { return disk.Within(dir, filepath.Clean(target)) }) && !isMissing(target) {
		s.Linked = append(s.Linked, target)
	}
}
