package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/pane/chat"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

func eitriCommand() *cobra.Command {
	var cancel bool
	cmd := &cobra.Command{
		Use: "eitri SESSION", Short: "Watch what a Council's second agent is doing",
		Example: "  mj eitri fix-login\n  mj eitri fix-login --cancel",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			daemon, err := api.Connect(cmd.Context())
			if err != nil {
				return err
			}
			worker := api.DialWorker.Dialer(daemon, api.Ref{Session: args[0]})
			switch {
			case cancel:
				_, err = protocol.Cancel.Call(cmd.Context(), worker, protocol.Eitri)
				return err
			case !onTerminal():
				return usagef("watching Eitri needs a terminal")
			}
			return chat.WatchEitri(cmd.Context(), worker)
		},
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "end its tasks, and let Thor go on")
	return cmd
}

func reviewCommand() *cobra.Command {
	var send bool
	cmd := sessionCommand("review SESSION", "Have a second agent read a session's changes",
		"  mj review fix-login\n  mj review fix-login --send\n  mj review status fix-login",
		func(cmd *cobra.Command, args []string) error {
			if send {
				s, err := call(cmd.Context(), api.Find, api.Ref{Session: args[0]})
				if err != nil {
					return err
				}
				if !s.TakesFindings() {
					return fmt.Errorf("%s is a shell, which would run the findings as commands: leave out --send", s.Title)
				}
			}
			review, err := call(cmd.Context(), api.RunReview, api.Ref{Session: args[0]})
			if err == nil {
				err = report(cmd, review, func() { printFindings(review) })
			}
			if err == nil && send && review.Findings != "" {
				_, err = call(cmd.Context(), api.Send, api.TextRequest{Session: args[0], Text: review.Prompt()})
			}
			return err
		})
	cmd.Flags().BoolVar(&send, "send", false, "also give the findings to the session's agent")
	cmd.AddCommand(sessionCommand("status SESSION", "Show whether a session can be reviewed, and what the last review found",
		"  mj review status fix-login",
		func(cmd *cobra.Command, args []string) error {
			return callAndReport(cmd, api.ReviewStatus, api.Ref{Session: args[0]}, printReviewState)
		}))
	return cmd
}

func printFindings(review api.Review) {
	if review.Findings == "" {
		fmt.Println(review.Profile, "found nothing wrong")
		return
	}
	fmt.Println(printable(review.Findings))
}

func printReviewState(state api.ReviewState) {
	if !state.Enabled {
		fmt.Println(printable(state.Reason))
		return
	}
	when := "when asked"
	if state.Trigger == "push" {
		when = "when asked and before each push"
	}
	fmt.Println(state.Profile, "reviews", when)
	if state.Running {
		fmt.Println("a review is under way")
	}
	if state.Last != nil {
		fmt.Printf("\nThe review of %s:\n", state.Last.Finished.Local().Format(time.DateTime))
		printFindings(*state.Last)
	}
}
