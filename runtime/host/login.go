package host

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/renameio/v2"
)

// widenPath adds to the thin PATH of an SSH command where people install programs.
func widenPath(home string) error {
	path := filepath.SplitList(os.Getenv("PATH"))
	if runtime.GOOS == "darwin" {
		lists, _ := filepath.Glob("/etc/paths.d/*") // the pattern is well formed
		for _, list := range append([]string{"/etc/paths"}, lists...) {
			if text, err := os.ReadFile(list); err == nil {
				path = append(path, strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })...)
			}
		}
		path = append(path, "/opt/homebrew/bin", "/opt/homebrew/sbin")
	}
	return os.Setenv("PATH", strings.Join(append(path, filepath.Join(home, ".local/bin"), filepath.Join(home, "bin")), ":"))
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
