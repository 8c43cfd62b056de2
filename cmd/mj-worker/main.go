// Mj-worker is the part of tmux-mj that runs where the agents do. The daemon
// starts it; an agent may call `mj-worker status`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// commands is filled by the file of each.
var commands = map[string]func(ctx context.Context, args []string) error{}

func main() {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: mj-worker status working|waiting|idle\nIts other commands are for mj to run.")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := commands[os.Args[1]](ctx, os.Args[2:])
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "mj-worker:", err)
		os.Exit(1)
	}
}
