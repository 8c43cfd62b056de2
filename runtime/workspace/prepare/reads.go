package prepare

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// reads collects the files that a prepare command may read, by studying it and what it names.
// When in doubt it takes too many, which costs only a needless run. All its paths are absolute.
type reads struct {
	command protocol.PrepareCommand
	home    string
	tracked []string // sorted
	dirs    []string // where a relative path may start from
	studied map[string]bool

	files   []string
	unknown bool // it runs a program that may read any file
}

// addDir notes that the command may run in a directory. Those above it in its checkout count too,
// since a package manager looks upward for its workspace.
func (r *reads) addDir(dir string) {
	if slices.Contains(r.dirs, dir) {
		return
	}
	r.dirs = append(r.dirs, dir)
	if above := filepath.Dir(dir); isInCheckout(r.command, above) {
		r.addDir(above)
	}
}

// enter adds the directories that a word of the command may mean.
func (r *reads) enter(word string) {
	for _, path := range r.resolve(word) {
		if len(r.trackedUnder(path)) > 0 {
			r.addDir(path)
		}
	}
}

// resolve returns each path that a word of the command may mean.
func (r *reads) resolve(word string) (paths []string) {
	if name, ok := strings.CutPrefix(word, "~/"); ok {
		word = r.home + "/" + name
	}
	if filepath.IsAbs(word) {
		return []string{filepath.Clean(word)}
	}
	for _, dir := range r.dirs {
		if word != "" {
			paths = append(paths, filepath.Join(dir, word))
		}
	}
	return paths
}

// add takes the sources that are at the paths, and the tracked files under them.
func (r *reads) add(paths ...string) {
	for _, path := range paths {
		if r.isSource(path) {
			r.files = append(r.files, path)
		}
		r.files = append(r.files, r.trackedUnder(path)...)
	}
}

// addWord takes the sources that a word of the command may mean. It may have wildcards.
func (r *reads) addWord(word string) {
	r.add(r.resolve(word)...)
	for _, dir := range r.dirs {
		if strings.ContainsAny(word, "*?[{") {
			r.add(r.matching(dir, word+"/**")...)
		}
	}
}

// isSource reports whether a file is tracked, or outside the checkouts. Any other may be the command's own output.
func (r *reads) isSource(path string) bool {
	return r.isTracked(path) || !isInCheckout(r.command, path) && isRegular(path)
}

func (r *reads) isTracked(path string) bool {
	_, found := slices.BinarySearch(r.tracked, path)
	return found
}

func (r *reads) trackedUnder(dir string) []string {
	from, _ := slices.BinarySearch(r.tracked, dir+"/")
	to, _ := slices.BinarySearch(r.tracked, dir+"0") // the character after a slash
	return r.tracked[from:to]
}

// matching returns the tracked files that a glob matches from dir, whose own name is no pattern.
func (r *reads) matching(dir, glob string) (paths []string) {
	start, rest := doublestar.SplitPattern(filepath.Clean(glob))
	start = disk.Resolve(dir, start)
	for _, path := range r.trackedUnder(start) {
		if doublestar.MatchUnvalidated(rest, path[len(start)+1:]) {
			paths = append(paths, path)
		}
	}
	return paths
}

// study takes a file, tracked or not, and returns its text. It returns "" from the second time on.
func (r *reads) study(path string) string {
	if !r.isFirst(path) || !isRegular(path) {
		return ""
	}
	r.files = append(r.files, path)
	return readText(path)
}

// isFirst reports whether this is the first call with that key.
func (r *reads) isFirst(key string) bool {
	first := !r.studied[key]
	r.studied[key] = true
	return first
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readText returns "" for what is not a file that can be read.
func readText(path string) string {
	if !isRegular(path) {
		return ""
	}
	text, _ := os.ReadFile(path) // the command can't read it either
	return string(text)
}
