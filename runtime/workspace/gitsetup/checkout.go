package gitsetup

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// CheckoutKey returns a hash of what decides, beside the commit and the filters, which files Git
// writes in a clone of p on this machine, and with which line endings.
func CheckoutKey(p wire.Project) string {
	keys := []string{"core.autocrlf", "core.eol", "core.symlinks", "core.sparsecheckout"}
	own, _ := git.Dirs(p.Top)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", p.Git.All.Only(keys), p.Local.Only(keys))
	for _, file := range []string{
		filepath.Join(p.GitDir, "info", "attributes"), filepath.Join(own, git.SparsePatternsFile),
		resolve(p.Top, withDefaultFiles(p.Git.All).Get("core.attributesfile")),
	} {
		fmt.Fprintf(sum, " %q", disk.HashFile(file))
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
