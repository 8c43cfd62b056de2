package harness

import (
	"path/filepath"
	"slices"
)

// trustedDirs returns the directories to mark as trusted.
func (p *plan) trustedDirs() []string {
	switch {
	case p.Target.Container():
		return append([]string{p.Dir}, p.Roots...)
	case p.Trusted:
		return []string{physical(p.Dir)}
	}
	return nil
}

// lineage returns dir and the directories above it, nearest first.
func lineage(dir string) (dirs []string) {
	for dir := physical(dir); filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); dir == "/" {
			break
		}
	}
	return dirs
}

// physical resolves links, as harnesses do before they look a directory up.
func physical(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

func isCheckout(dir string) bool { return exists(filepath.Join(dir, ".git")) }

// withRepository returns dir and then the top of its Git checkout, if that is
// another directory. Most harnesses file trust under one of the two.
func withRepository(dir string) []string {
	dirs := lineage(dir)
	if top := slices.IndexFunc(dirs, isCheckout); top > 0 {
		return []string{dirs[0], dirs[top]}
	}
	return dirs[:min(1, len(dirs))]
}

// trustedRepositories is trustedDirs for a harness that trusts whole checkouts.
func (p *plan) trustedRepositories() (dirs []string) {
	for _, dir := range p.trustedDirs() {
		dirs = append(dirs, withRepository(dir)...)
	}
	return dirs
}
