//go:build !linux

package sandbox

import "errors"

func confine([]string) (int, error) { return 0, errors.ErrUnsupported }

func runInit() (int, error) { return 0, errors.ErrUnsupported }
