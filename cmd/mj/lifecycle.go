package main

import (
	"context"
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

// sessionCommand makes a command with --json whose first argument is a session. It takes one argument for each
// word of use after the name.
func sessionCommand(use, short, example string, run func(*cobra.Command, []string) error) *cobra.Command {
	return withJSON(&cobra.Command{
		Use: use, Short: short, Example: example, RunE: run,
		Args:              cobra.ExactArgs(strings.Count(use, " ")),
		ValidArgsFunction: completeSession,
	})
}

// ownPID returns the pid that the worker must not kill when an agent stops its own session. That also hangs up
// this terminal, so SIGHUP is ignored.
func ownPID() int {
	if os.Getenv(api.SessionVariable) == "" {
		return 0
	}
	signal.Ignore(syscall.SIGHUP)
	return os.Getpid()
}

func isRunning(s api.Session) bool { return s.State == api.Running }

func stopCommand() *cobra.Command {
	var leave []string
	var children leftChildren
	cmd := forEachSession[api.Session]{
		inAll: isRunning, line: verbAndTitle("stopped"),
		run: func(ctx context.Context, session string) (api.Session, error) {
			return children.note(call(ctx, api.Stop, api.StopRequest{Session: session, Leave: leave, From: ownPID()}))
		},
	}.command("stop", "Archive sessions, verify the archives, and remove their environments",
		"  mj stop fix-login\n  mj stop fix-login --leave 'datasets/**'\n  mj stop --all", "stop every running session")
	cmd.Flags().StringArrayVar(&leave, "leave", nil, "do not archive ignored files that match `GLOB`; they are deleted")
	children.offerAfter(cmd)
	return cmd
}

func restartCommand() *cobra.Command {
	var flags api.RestartRequest
	var interrupted bool
	restart := func(ctx context.Context, session string) (api.Session, error) {
		req := flags // consent is for one session
		req.Session, req.Caller = session, scriptCaller()
		return runOperation(ctx, api.Restart, &req, &req.Consent)
	}
	cmd := forEachSession[api.Session]{inAll: isRunning, run: restart, line: verbAndTitle("restarted")}.command(
		"restart", "Start agents again, on the same files and conversations",
		"  mj restart fix-login\n  mj restart --interrupted   # after a reboot", "restart every running session")
	checkArgs, restartChosen := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if !interrupted {
			return checkArgs(cmd, args)
		} else if len(args) > 0 {
			return errors.New("give --interrupted or a SESSION, not both")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !interrupted {
			return restartChosen(cmd, args)
		}
		each := forEachSession[api.Session]{inAll: func(s api.Session) bool { return s.Interrupted }, run: restart}
		sessions, err := each.choose(cmd.Context(), nil)
		back, failures := each.runAll(cmd, sessions)
		return errors.Join(err, failures, report(cmd, back, func() { fmt.Println("restarted", len(back), "sessions") }))
	}
	cmd.Flags().BoolVar(&flags.Upgrade, "upgrade", false, "use a new container, from the refreshed image")
	cmd.Flags().BoolVar(&interrupted, "interrupted", false, "restart every session whose worker is gone, instead of SESSION")
	cmd.Flags().BoolVarP(&flags.Yes, "yes", "y", false, "answer yes to any question")
	cmd.MarkFlagsMutuallyExclusive("all", "interrupted")
	return cmd
}

func destroyCommand() *cobra.Command {
	var yes bool
	var children leftChildren
	cmd := forEachSession[api.Session]{
		inAll: func(api.Session) bool { return true }, line: verbAndTitle("destroyed"),
		run: func(ctx context.Context, session string) (api.Session, error) {
			req := api.DestroyRequest{Session: session, From: ownPID(), Consent: api.Consent{Yes: yes}}
			return children.note(confirmed(ctx, api.Destroy, &req, &req.Consent))
		},
		confirmAll: func(sessions []api.Session) error {
			if yes {
				return nil
			}
			question := "This destroys every session:"
			for _, s := range sessions {
				question += "\n  " + s.Title + " (" + s.Status() + ")"
			}
			return askUser(errors.New(question))
		},
	}.command("destroy", "Remove sessions; their last archives stay in the trash for 7 days",
		"  mj destroy fix-login --yes\n  mj destroy fix-login add-search", "destroy every session, running or not, after listing them")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even if a session's work exists nowhere else")
	children.offerAfter(cmd)
	return cmd
}

func checkpointCommand() *cobra.Command {
	return sessionCommand("checkpoint SESSION", "Archive a session without stopping it, and print the archive's path",
		"  mj checkpoint fix-login",
		func(cmd *cobra.Command, args []string) error {
			return operate(cmd, api.Checkpoint, &api.Ref{Session: args[0]}, nil, func(s api.Session) string { return s.Archive.Path })
		})
}

func renameCommand() *cobra.Command {
	return sessionCommand("rename SESSION TEXT", "Change a session's title", "  mj rename 3fa2 'fix login'",
		func(cmd *cobra.Command, args []string) error {
			return callAndReport(cmd, api.Rename, api.TextRequest{Session: args[0], Text: args[1]}, func(api.Session) {})
		})
}

func resumeCommand(method rpc.Method[api.ResumeRequest, api.Outcome], name, short, example string) *cobra.Command {
	var req api.ResumeRequest
	var container containerFlags
	cmd := sessionCommand(name+" SESSION", short, example, func(cmd *cobra.Command, args []string) error {
		size, mounts, err := container.parse()
		if err != nil {
			return err
		}
		req.Caller, req.Session, req.Size = scriptCaller(), args[0], size
		if cmd.Flags().Changed("mount") {
			req.Mounts = new(append([]api.Mount{}, mounts...)) // as null it would mean "keep them"
		}
		return operate(cmd, method, &req, &req.Consent, sessionID)
	})
	if method == api.Fork {
		cmd.Flags().StringVar(&req.Title, "title", "", "the new session's `TITLE` (default: the same, with a number)")
	}
	cmd.Flags().StringVar(&req.Target, "target", "", "the `TARGET` to run on (default: the same)")
	cmd.Flags().StringVar(&req.Profile, "profile", "", "the `PROFILE` to run (default: the same)")
	cmd.Flags().BoolVar(&req.CarryIgnored, "carry-ignored", false, "let ignored files, such as .env, reach a container or another machine")
	cmd.Flags().BoolVarP(&req.Yes, "yes", "y", false, "answer yes to any question")
	container.add(cmd)
	completeChoices(cmd)
	return cmd
}
