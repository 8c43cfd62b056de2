package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/state/hostname"
)

// An Environment is a table of variables whose secrets are not looked up yet.
type Environment map[string]Variable

// A Variable is plain text, unless one of its From fields is set.
type Variable struct {
	Text       string
	FromSecret string // a name in secrets.toml
	FromEnv    string // a variable of the daemon's

	// Hosts, with one of the From fields, are the only ones that get the value from a container.
	Hosts []hostname.Pattern

	place Place
}

func readEnvironment(t *table) Environment {
	if len(t.values) == 0 {
		return nil
	}
	env := Environment{}
	for _, name := range t.names() {
		if name == "" || strings.ContainsAny(name, "= \t\r\n\x00") {
			t.fail(name, "is not a variable's name, which has no spaces or =")
		}
		v := Variable{place: t.doc.place(t.key.Child(name))}
		if _, isReference := t.values[name].(map[string]any); isReference {
			ref := t.table(name)
			v.FromSecret, v.FromEnv = ref.word("from_secret"), ref.word("from_env")
			v.Hosts = readSecretHosts(ref)
			ref.done()
			if (v.FromSecret == "") == (v.FromEnv == "") {
				t.fail(name, `must be text, { from_secret = "NAME" } or { from_env = "NAME" }`)
			}
		} else {
			v.Text = t.verbatim(name)
		}
		env[name] = v
	}
	return env
}

// SecretsFile returns where secrets.toml is.
func (c *Config) SecretsFile() string { return filepath.Join(filepath.Dir(c.File), "secrets.toml") }

// Resolve returns env as sorted NAME=value strings. It reads secrets.toml anew,
// and only if env refers to it. No error holds a secret.
func (c *Config) Resolve(env Environment) ([]string, error) {
	var secrets map[string]string
	var resolved []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		v := env[name]
		value := v.Text
		var found bool
		switch {
		case v.FromEnv != "":
			if value, found = os.LookupEnv(v.FromEnv); !found {
				return nil, &Error{v.place, fmt.Sprintf("the daemon's environment has no %s: run `mj daemon stop`, then `mj list` from a shell that exports it", v.FromEnv)}
			}
		case v.FromSecret != "":
			if secrets == nil {
				var err error
				if secrets, err = readSecrets(c.SecretsFile()); err != nil {
					return nil, err
				}
			}
			if value, found = secrets[v.FromSecret]; !found {
				return nil, &Error{v.place, fmt.Sprintf(`%s has no %s: add the line %s = "…"`, c.SecretsFile(), v.FromSecret, Key{v.FromSecret})}
			}
		}
		resolved = append(resolved, name+"="+value)
	}
	return resolved, nil
}

// SecretValues returns all of secrets.toml, and the other variables of profiles and targets that look like
// secrets. It leaves out what it can't read, which no session can get either.
func (c *Config) SecretValues() []string {
	secrets, _ := readSecrets(c.SecretsFile())
	values := slices.Collect(maps.Values(secrets))
	add := func(env Environment) {
		for name, v := range env {
			if LooksSecret(name) || LooksSecret(v.FromEnv) || len(v.Hosts) > 0 {
				values = append(values, v.Text, os.Getenv(v.FromEnv))
			}
		}
	}
	for _, p := range c.Profiles {
		add(p.Environment)
	}
	for _, t := range c.Targets {
		add(t.Environment)
	}
	return values
}

func readSecrets(file string) (map[string]string, error) {
	data, err := readFile(file)
	if err != nil {
		return nil, err
	}
	doc, err := decode(file, data)
	if mistake, ok := errors.AsType[*Error](err); ok && len(data) <= MaxSize {
		// The parser's own message may quote the secret.
		mistake.Problem = `not valid TOML: write each secret once, as NAME = "value"`
	}
	if err != nil {
		return nil, err
	}
	root, secrets := (&reader{doc: doc}).root(), map[string]string{}
	for _, name := range root.names() {
		secrets[name] = root.verbatim(name)
	}
	return secrets, root.err()
}
