package search

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/state/textindex"
)

const (
	hidden = "[secret]"
	// shortestSecret keeps values such as "true" or a port from being hidden everywhere.
	shortestSecret = 8
)

// keyPrefixes begin the keys of well-known services, and web tokens. They find those that we were not told of, or no longer are.
var keyPrefixes = strings.Fields("sk-ant- sk-proj- sk-or- sk- xai- AIza ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- xoxb- xoxp- eyJhbGci")

// secrets are the values to keep out of the index, the longest first.
type secrets []string

// findSecrets returns those of the config, of the profiles' logins, and of the daemon's environment,
// which is that of the user's shell. Each line of a value counts by itself, as a tool may print only one.
func findSecrets(cfg *config.Config) (found secrets) {
	values := cfg.SecretValues()
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); config.LooksSecret(name) && !strings.HasPrefix(value, "/") {
			values = append(values, value)
		}
	}
	for _, p := range harness.Profiles(cfg) {
		if d, err := harness.Lookup(harness.Kind(p.Kind)); err == nil {
			values = append(values, d.LoginSecrets(p.Home)...)
		}
	}
	for line := range strings.Lines(strings.Join(values, "\n")) {
		if line = strings.TrimSpace(line); len(line) >= shortestSecret {
			found = append(found, line)
		}
	}
	return found
}

// hide replaces each secret in a text, and its start where the text was cut short.
func (s secrets) hide(text string) string {
	for _, value := range s {
		if !strings.Contains(text, value[:shortestSecret]) {
			continue
		}
		lines := strings.Split(strings.ReplaceAll(text, value, hidden), "\n")
		for i, line := range lines {
			if at := strings.LastIndex(line, value[:shortestSecret]); at >= 0 && strings.HasPrefix(value, strings.TrimSuffix(line[at:], "…")) {
				lines[i] = line[:at] + hidden
			}
		}
		text = strings.Join(lines, "\n")
	}
	for _, prefix := range keyPrefixes {
		text = hideKeys(text, prefix)
	}
	return text
}

func hideKeys(text, prefix string) string {
	const shortest, characters = 20, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	if !strings.Contains(text, prefix) {
		return text
	}
	var kept strings.Builder
	for {
		before, after, found := strings.Cut(text, prefix)
		if !found {
			return kept.String() + text
		}
		text = strings.TrimLeft(after, characters)
		endsWord := prefix == "sk-" && strings.TrimRightFunc(before, unicode.IsLetter) != before // as in "disk-"
		if key := after[:len(after)-len(text)]; len(key) >= shortest && !endsWord {
			kept.WriteString(before + hidden)
		} else {
			kept.WriteString(before + prefix + key)
		}
	}
}

// learnSecrets adds the values that have become secrets, and erases the sources that were indexed with one
// of them, so that they are read again. It forgets none, since an old transcript still has a key that was replaced.
func (x *indexer) learnSecrets(ctx context.Context) error {
	all, erasures := slices.Clone(x.secrets), []textindex.Change{}
	for _, value := range findSecrets(x.sources.Config()) {
		if slices.Contains(all, value) {
			continue
		}
		all = append(all, value)
		keys, err := x.index.Holding(ctx, value)
		if err != nil {
			return err
		}
		for _, key := range keys {
			erasures = append(erasures, textindex.Change{Key: key})
		}
	}
	if len(erasures) > 0 {
		x.states = nil // they are read again
		if err := errors.Join(x.index.Apply(ctx, erasures), x.open()); err != nil {
			return err
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	x.secrets = all
	return nil
}

func (s secrets) indexed(m api.Message) textindex.Message {
	return textindex.Message{FromUser: m.Role == api.User, Text: s.hide(searchedText(m))}
}
