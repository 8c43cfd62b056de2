//go:build !linux

package sandbox

import (
	"errors"
	"os"
)

func confine(env []string) (int, error) {
	return exitCode(again(os.Args[0], "scratch", env))
}

func runInit() (int, error) { return 0, errors.ErrUnsupported }
