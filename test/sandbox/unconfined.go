package sandbox

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
)

// failingPrograms has the exit code of a stand-in for each program that would reach the user's own things.
var failingPrograms = map[string]int{
	"security":  44, // the Keychain has no such item
	"osascript": 1,  // the clipboard and notifications
	"container": 1,  // Apple's engine
}

// runWithoutNamespaces runs the tests where they can see the user's engines and desktop. Every daemon
// looks for those, so it is sent to sockets that don't exist and to programs that fail.
func runWithoutNamespaces(scratch string, env environ.List) (int, error) {
	dir := filepath.Join(scratch, "stand-ins")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return 0, err
	}
	for name, code := range failingPrograms {
		if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, "#!/bin/sh\nexit %d\n", code), 0o755); err != nil {
			return 0, err
		}
	}
	absent := filepath.Join(dir, "absent")
	env.Set("PATH", dir+":"+env.Get("PATH"))
	env = append(env, "DOCKER_HOST=unix://"+absent, "CONTAINER_HOST=unix://"+absent, "CONTAINERD_ADDRESS="+absent)
	return exitCode(again(os.Args[0], "scratch", env))
}
