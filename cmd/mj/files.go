package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/transfer"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// attachFiles returns the paths under which a session's agent can read files of this computer.
func attachFiles(ctx context.Context, session string, files []string) (attached []string, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	s, err := call(ctx, api.Find, api.Ref{Session: session})
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		there, err := transfer.Attach(ctx, workerOf(s.ID), s, file)
		if err != nil {
			return nil, err
		}
		attached = append(attached, there)
	}
	return attached, nil
}

// cutSession splits SESSION:PATH. As with scp, a colon after a slash is part of a local path.
func cutSession(arg string) (session, path string) {
	if session, path, found := strings.Cut(arg, ":"); found && session != "" && !strings.Contains(session, "/") {
		return session, path
	}
	return "", arg
}

func copyCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "cp FROM TO",
		Short: "Copy a file or a directory to or from a session",
		Long: `Copy a file or a directory to or from a running session, as cp -R would. One of the two is SESSION:PATH,
which is relative to the agent's directory.

Symbolic links and .git are not copied out of a session, and are named.`,
		Example: "  mj cp data.csv fix-login:testdata/\n  mj cp fix-login:coverage .",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, stop := interruptible(cmd)
			defer stop()
			fromSession, from := cutSession(args[0])
			toSession, to := cutSession(args[1])
			var copied api.Copied
			switch {
			case (fromSession == "") == (toSession == ""):
				return usagef("exactly one of FROM and TO must be SESSION:PATH")
			case toSession != "":
				copied, err = transfer.CopyIn(ctx, workerOf(toSession), from, to)
			default:
				copied, err = transfer.CopyOut(ctx, workerOf(fromSession), from, to)
			}
			if err != nil {
				return fmt.Errorf("copy %s: %w", args[0], err)
			}
			if len(copied.Skipped) > 0 {
				fmt.Fprintln(os.Stderr, "mj: left out links, special files and .git:", phrase.List(copied.Skipped))
			}
			return report(cmd, copied, func() {})
		},
	})
}
