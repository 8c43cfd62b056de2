package harness

// Sandboxed reports whether k confines its own commands, in a way that fails
// under Landlock.
func (k Kind) Sandboxed() bool { return k == Codex }

// ReadsForItself reports whether k must not be offered an ACP client's reading
// of files. Gemini CLI takes "not found" for a failure, and then creates no file.
func (k Kind) ReadsForItself() bool { return k == Gemini }

// State returns the directories that an agent started from l has to write,
// whatever it is asked to do.
func (a *Agent) State(l Launch) (dirs []string) {
	dirs = []string{a.Home}
	if l.Profile.Kind == Command && l.Profile.Home != "" && l.local() {
		dirs = append(dirs, l.Profile.Home)
	}
	return dirs
}
