package host

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/renameio/v2"
)

// widenPath adds to a Mac's thin SSH PATH what its login shells get.
func widenPath() error {
	if runtime.GOOS != "darwin" {
		return nil
	}
	path := filepath.SplitList(os.Getenv("PATH"))
	lists, _ := filepath.Glob("/etc/paths.d/*") // the pattern is well formed
	for _, list := range append([]string{"/etc/paths"}, lists...) {
		if text, err := os.ReadFile(list); err == nil {
			path = append(path, strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })...)
		}
	}
	return os.Setenv("PATH", strings.Join(append(path, "/opt/homebrew/bin", "/opt/homebrew/sbin"), ":"))
}

// steadyAgent gives workers a lasting name for the ssh-agent. A forwarded one
// has a new socket after every reconnection, and sessions outlive those.
func steadyAgent(name string) error {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" || socket == name {
		return nil
	}
	if err := renameio.Symlink(socket, name); err != nil {
		return err
	}
	return os.Setenv("SSH_AUTH_SOCK", name)
}
