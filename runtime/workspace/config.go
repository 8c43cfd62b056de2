package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A Setting is one line of Git's configuration.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Settings are in the order in which Git reads them.
type Settings []Setting

// personal is what a clone on any target takes over from the user.
var personal = strings.Fields(`user.name user.email diff.algorithm fetch.prune fetch.prunetags init.defaultbranch
	merge.conflictstyle pull.ff pull.rebase push.autosetupremote push.default rebase.autostash rerere.enabled rerere.autoupdate`)

// settings lists the configuration that args select.
func (g git) settings(ctx context.Context, args ...string) (all Settings, err error) {
	records, err := g.records(ctx, append([]string{"config", "-z", "--list"}, args...)...)
	for _, record := range records {
		all = append(all, parseSetting(record))
	}
	return all, err
}

func parseSetting(record string) Setting {
	key, value, given := strings.Cut(record, "\n")
	if !given {
		value = "true"
	}
	return Setting{key, value}
}

// parts splits the key. The subsection may hold dots, or be empty.
func (s Setting) parts() (section, subsection, name string) {
	section, rest, _ := strings.Cut(s.Key, ".")
	if i := strings.LastIndex(rest, "."); i >= 0 {
		return section, rest[:i], rest[i+1:]
	}
	return section, "", rest
}

// among reports whether s is one of keys, where * stands for a subsection or a name.
func (s Setting) among(keys []string) bool {
	section, subsection, name := s.parts()
	if subsection != "" {
		section += ".*"
	}
	return slices.Contains(keys, section+"."+name) || subsection != "" && slices.Contains(keys, section+".*")
}

func (all Settings) only(keys []string) Settings {
	return slices.DeleteFunc(slices.Clone(all), func(s Setting) bool { return !s.among(keys) })
}

// get returns the value that wins, or "".
func (all Settings) get(key string) (value string) {
	for _, s := range all {
		if s.Key == key {
			value = s.Value
		}
	}
	return value
}

// first is get for a key of which Git takes the first value.
func (all Settings) first(key string) string {
	if i := slices.IndexFunc(all, func(s Setting) bool { return s.Key == key }); i >= 0 {
		return all[i].Value
	}
	return ""
}

// rewrite applies to an address the longest match among the url.*.rule settings.
func (all Settings) rewrite(address, rule string) string {
	result, longest := address, 0
	for _, s := range all.only([]string{"url.*." + rule}) {
		if rest, found := strings.CutPrefix(address, s.Value); found && len(s.Value) > longest {
			_, base, _ := s.parts()
			result, longest = base+rest, len(s.Value)
		}
	}
	return result
}

// file returns the settings as the text of a configuration file.
func (all Settings) file() []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var out []byte
	var current string
	for _, s := range all {
		header, subsection, name := s.parts()
		if subsection != "" {
			header += ` "` + quote.Replace(subsection) + `"`
		}
		if header != current {
			out, current = fmt.Appendf(out, "[%s]\n", header), header
		}
		out = fmt.Appendf(out, "\t%s = \"%s\"\n", name, quote.Replace(s.Value))
	}
	return out
}

// env returns the variables that give a command these settings without showing
// them in its arguments.
func (all Settings) env() []string {
	env := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(all))}
	for i, s := range all {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.Value))
	}
	return env
}
