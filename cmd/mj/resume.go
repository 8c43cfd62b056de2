package main

import (
	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

func init() {
	root.AddCommand(
		resumeCommand(api.Resume, "resume", "Bring a stopped session back, and print its id",
			"  mj resume fix-login\n  mj resume fix-login --target builder --profile claude-work"),
		resumeCommand(api.Move, "move", "Take a session to another target or profile, and print its id",
			"  mj move fix-login --target docker --memory 16g"),
		resumeCommand(api.Fork, "fork", "Start a second session with the same files and conversation, and print its id",
			"  mj fork fix-login --target podman"),
	)
}

func resumeCommand(method rpc.Method[api.ResumeRequest, api.Outcome], name, short, example string) *cobra.Command {
	var req api.ResumeRequest
	var container containerFlags
	cmd := onSession(sessionGroup, name+" SESSION", short, example, func(cmd *cobra.Command, args []string) error {
		size, mounts, err := container.parse()
		if err != nil {
			return err
		}
		req.Caller, req.Session, req.Size = scriptCaller(), args[0], size
		if cmd.Flags().Changed("mount") {
			req.Mounts = new(append([]api.Mount{}, mounts...)) // as null it would mean "keep them"
		}
		outcome, err := confirmed(cmd.Context(), method, &req, &req.Consent)
		if err != nil {
			return err
		}
		return reportOutcome(cmd, outcome, outcome.Session.ID)
	})
	cmd.Flags().StringVar(&req.Target, "target", "", "the `TARGET` to run on (default: the same)")
	cmd.Flags().StringVar(&req.Profile, "profile", "", "the `PROFILE` to run (default: the same)")
	cmd.Flags().BoolVar(&req.CarryIgnored, "carry-ignored", false, "let ignored files, such as .env, reach a container or another machine")
	cmd.Flags().BoolVarP(&req.Yes, "yes", "y", false, "answer yes to any question")
	container.add(cmd)
	completeChoices(cmd)
	return cmd
}
