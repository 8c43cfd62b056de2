// Mj runs coding agents side by side in tmux. Each file here adds its commands
// to root: flags in, calls to the daemon out.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// The groups of `mj help`.
const (
	sessionGroup = "sessions"
	workGroup    = "work"
	setupGroup   = "setup"
)

var root = &cobra.Command{
	Use:   "mj",
	Short: "Run coding agents side by side in tmux",
	Long: `Run coding agents side by side in tmux. With no command, mj shows the dashboard.

A SESSION is an id, a unique prefix of one, or a title.
The exit code is 0 when done, 1 on failure and 2 for wrong usage.`,
	Version:       api.Version,
	SilenceErrors: true,
	SilenceUsage:  true,
}

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An exitCode ends mj with that code and no further word.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

func main() {
	root.AddGroup(
		&cobra.Group{ID: sessionGroup, Title: "Sessions:"},
		&cobra.Group{ID: workGroup, Title: "Their work:"},
		&cobra.Group{ID: setupGroup, Title: "Setup:"},
	)
	root.SetCompletionCommandGroupID(setupGroup)
	root.SetHelpCommandGroupID(setupGroup)

	// Whatever cobra refuses before a command begins is wrong usage.
	var begun bool
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		begun = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		os.Exit(int(code))
	}
	fmt.Fprintln(os.Stderr, "mj:", printable(err.Error()))
	if _, usage := errors.AsType[usageError](err); usage || !begun {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		os.Exit(2)
	}
	os.Exit(1)
}

// interruptible returns a context for a command that must tidy up when it is
// told to end. Others need none: the end of mj's connection cancels its call.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}
