package harness

import (
	"cmp"
	"path/filepath"
)

// Sandboxed reports whether k confines its own commands, in a way that fails
// under Landlock.
func (k Kind) Sandboxed() bool { return k == Codex }

// ReadsForItself reports whether k must not be offered an ACP client's reading
// of files. Gemini CLI takes "not found" for a failure, and then creates no file.
func (k Kind) ReadsForItself() bool { return k == Gemini }

// State returns the directories that an agent started from l has to write,
// whatever it is asked to do.
func (a *Agent) State(l Launch) (dirs []string) {
	env := environ(a.Env)
	switch dirs = []string{a.Home}; l.Profile.Kind {
	case OpenCode:
		dirs = append(dirs,
			filepath.Join(cmp.Or(env.get("XDG_STATE_HOME"), env.get("HOME")+"/.local/state"), "opencode"),
			filepath.Join(cmp.Or(env.get("XDG_CACHE_HOME"), env.get("HOME")+"/.cache"), "opencode"))
	case Command:
		if l.Profile.Home != "" && l.local() {
			dirs = append(dirs, l.Profile.Home)
		}
	}
	return dirs
}
