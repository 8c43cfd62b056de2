package harness

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// An environ is NAME=value pairs, of which the last for a name counts.
type environ []string

func (e environ) get(name string) string {
	for _, pair := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *environ) set(name, value string) {
	e.unset(name)
	*e = append(*e, name+"="+value)
}

func (e *environ) add(pairs ...string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		e.set(name, value)
	}
}

func (e *environ) unset(names ...string) {
	*e = slices.DeleteFunc(*e, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(names, name)
	})
}

// lookPath finds a program as a shell in dir with this environment would.
func (e environ) lookPath(program, dir string) (string, error) {
	places := filepath.SplitList(e.get("PATH"))
	if rest, ok := strings.CutPrefix(program, "~/"); ok {
		program = filepath.Join(e.get("HOME"), rest)
	}
	if strings.Contains(program, "/") {
		if !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
		return exec.LookPath(program)
	}
	for _, place := range places {
		if path, err := exec.LookPath(filepath.Join(place, program)); err == nil && filepath.IsAbs(place) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on the agent's PATH (%s): install it there, or give the profile its full path", program, e.get("PATH"))
}

// quote makes one word of s for sh and fish.
func quote(s string) string {
	return "'" + strings.NewReplacer(`'`, `'"'"'`, `\`, `'"\\"'`).Replace(s) + "'"
}
