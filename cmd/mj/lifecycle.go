package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

func init() {
	root.AddCommand(stopCommand(), restartCommand(), destroyCommand(), checkpointCommand(), renameCommand())
}

// onSession makes a command that reports, and whose arguments are the words of
// use after its name, a session first.
func onSession(group, use, short, example string, run func(*cobra.Command, []string) error) *cobra.Command {
	return withJSON(&cobra.Command{
		Use: use, Short: short, Example: example, GroupID: group, RunE: run,
		Args:              cobra.ExactArgs(strings.Count(use, " ")),
		ValidArgsFunction: completeSession,
	})
}

// survivor returns the pid to spare when an agent ends its own session, which
// also hangs up this terminal.
func survivor() int {
	if os.Getenv(api.SessionVariable) == "" {
		return 0
	}
	signal.Ignore(syscall.SIGHUP)
	return os.Getpid()
}

func stopCommand() *cobra.Command {
	var leave []string
	cmd := onSession(sessionGroup, "stop SESSION", "Archive a session, verify the archive, and tear the session down",
		"  mj stop fix-login\n  mj stop fix-login --leave 'datasets/**'",
		func(cmd *cobra.Command, args []string) error {
			outcome, err := call(cmd.Context(), api.Stop, api.StopRequest{Session: args[0], Leave: leave, From: survivor()})
			if err != nil {
				return err
			}
			return reportOutcome(cmd, outcome, "stopped "+outcome.Session.Title)
		})
	cmd.Flags().StringArrayVar(&leave, "leave", nil, "do not archive ignored files that match `GLOB`; they are deleted")
	return cmd
}

func restartCommand() *cobra.Command {
	var req api.RestartRequest
	var interrupted bool
	restart := func(cmd *cobra.Command, session string) (api.Outcome, error) {
		req := req
		req.Caller, req.Session = scriptCaller(), session
		return confirmed(cmd.Context(), api.Restart, &req, &req.Consent)
	}
	cmd := onSession(sessionGroup, "restart SESSION", "Start the agent again, on the same files and conversation",
		"  mj restart fix-login\n  mj restart --interrupted   # after a reboot",
		func(cmd *cobra.Command, args []string) error {
			if !interrupted {
				outcome, err := restart(cmd, args[0])
				if err != nil {
					return err
				}
				return reportOutcome(cmd, outcome, "restarted "+outcome.Session.Title)
			}
			sessions, failures := call(cmd.Context(), api.List, rpc.None{})
			back := []api.Session{}
			for _, s := range sessions {
				if !s.Interrupted {
					continue
				}
				if outcome, err := restart(cmd, s.ID); err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", s.Title, err))
				} else {
					remark(outcome)
					back = append(back, outcome.Session)
				}
			}
			return errors.Join(failures, report(cmd, back, func() { fmt.Println("restarted", len(back), "sessions") }))
		})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if interrupted {
			return cobra.ExactArgs(0)(cmd, args)
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
	cmd.Flags().BoolVar(&req.Upgrade, "upgrade", false, "in a new container, from the refreshed image")
	cmd.Flags().BoolVar(&interrupted, "interrupted", false, "every session whose worker is gone, in place of SESSION")
	cmd.Flags().BoolVarP(&req.Yes, "yes", "y", false, "answer yes to any question")
	return cmd
}

func destroyCommand() *cobra.Command {
	var req api.DestroyRequest
	cmd := onSession(sessionGroup, "destroy SESSION", "Remove a session; its last archive stays in the trash for 7 days",
		"  mj destroy fix-login --yes",
		func(cmd *cobra.Command, args []string) error {
			req.Session, req.From = args[0], survivor()
			outcome, err := confirmed(cmd.Context(), api.Destroy, &req, &req.Consent)
			if err != nil {
				return err
			}
			return reportOutcome(cmd, outcome, "destroyed "+outcome.Session.Title)
		})
	cmd.Flags().BoolVarP(&req.Yes, "yes", "y", false, "even if its work exists nowhere else")
	return cmd
}

func checkpointCommand() *cobra.Command {
	return onSession(sessionGroup, "checkpoint SESSION", "Archive a session while it runs on, and print the archive's path",
		"  mj checkpoint fix-login",
		func(cmd *cobra.Command, args []string) error {
			outcome, err := call(cmd.Context(), api.Checkpoint, api.Ref{Session: args[0]})
			if err != nil {
				return err
			}
			return reportOutcome(cmd, outcome, outcome.Session.Archive.Path)
		})
}

func renameCommand() *cobra.Command {
	return onSession(sessionGroup, "rename SESSION TEXT", "Change a session's title", "  mj rename 3fa2 'fix login'",
		func(cmd *cobra.Command, args []string) error {
			s, err := call(cmd.Context(), api.Rename, api.TextRequest{Session: args[0], Text: args[1]})
			if err != nil {
				return err
			}
			return report(cmd, s, func() {})
		})
}
