package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// Git runs git in dir, and returns what it printed.
func (w *World) Git(dir string, args ...string) string {
	w.t.Helper()
	return w.Output(w.Program(sandbox.Need(w.t, "git"), append([]string{"-C", w.Path(dir)}, args...)...))
}

// Project makes a repository in the home, with README.md committed on main and
// no remote, and returns its path.
func (w *World) Project(name string) string {
	w.t.Helper()
	dir := filepath.Dir(w.Write(filepath.Join(name, "README.md"), "# "+name+"\n"))
	w.Git(dir, "init", "-q")
	w.Commit(dir, "Begin")
	return dir
}

// LargeProject is Project with so many further files, packed as after a clone.
func (w *World) LargeProject(name string, files int) string {
	w.t.Helper()
	dir := w.Project(name)
	var stream strings.Builder
	stream.WriteString("commit refs/heads/main\ncommitter Test <test@example.com> now\ndata 4\nFill\nfrom refs/heads/main^0\n")
	for i := range files {
		text := strings.Repeat(fmt.Sprintf("line of file %d\n", i), 40)
		fmt.Fprintf(&stream, "M 644 inline src/%d/%d.txt\ndata %d\n%s\n", i/100, i, len(text), text)
	}
	fill := w.Program("git", "-C", dir, "fast-import", "--quiet", "--date-format=now")
	fill.Stdin = strings.NewReader(stream.String())
	w.Output(fill)
	w.Git(dir, "reset", "-q", "--hard")
	return dir
}

// Commit commits everything in dir, and returns the commit's id.
func (w *World) Commit(dir, message string) string {
	w.t.Helper()
	w.Git(dir, "add", "-A")
	w.Git(dir, "commit", "-q", "--allow-empty", "-m", message)
	return w.Git(dir, "rev-parse", "HEAD")
}

// Origin gives a project a bare repository as its origin, and returns its path.
func (w *World) Origin(project string) string {
	w.t.Helper()
	origin := w.Path("origins", filepath.Base(project)+".git")
	check(w.t, os.MkdirAll(filepath.Dir(origin), 0o755))
	w.Git(project, "clone", "-q", "--bare", ".", origin)
	w.Git(project, "remote", "add", "origin", origin)
	w.Git(project, "push", "-q", "-u", "origin", "HEAD")
	w.Git(project, "remote", "set-head", "origin", "--auto")
	return origin
}
