package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/runtime/api"
)

func prCommand() *cobra.Command {
	var req api.PublishRequest
	var draft bool
	cmd := sessionCommand("pr SESSION", "Push a session's commits, open or update its pull request, and print the link",
		"  mj pr fix-login --draft\n  mj pr status fix-login\n  mj pr status fix-login --send checks,comments",
		func(cmd *cobra.Command, args []string) (err error) {
			if req.Session = args[0]; cmd.Flags().Changed("draft") {
				req.Draft = &draft
			}
			if req.Body, err = textArg(req.Body); err != nil {
				return err
			}
			if req.Dir != "" {
				if req.Dir, err = absolute(req.Dir); err != nil {
					return err
				}
			}
			published, err := call(cmd.Context(), api.Publish, req)
			if err != nil {
				return err
			}
			printRemarks(api.Outcome{Notices: published.Notices})
			return report(cmd, published, func() {
				fmt.Fprintln(os.Stderr, oneLine(show.Published(published)))
				fmt.Println(oneLine(cmp.Or(published.Link, published.Remote)))
			})
		})
	flags := cmd.Flags()
	flags.BoolVar(&draft, "draft", false, "make it a draft; --draft=false marks it ready for review")
	flags.StringVar(&req.Title, "title", "", "its title's `TEXT` (default a single commit's subject, or the session's title)")
	flags.StringVar(&req.Body, "body", "", "its description's `TEXT`, or - for standard input (default from the commits)")
	flags.StringVar(&req.Base, "base", "", "the `BRANCH` to merge into (default the one that the work is headed for)")
	flags.StringVar(&req.Branch, "branch", "", "the `BRANCH` to push to (default the session's own)")
	flags.BoolVar(&req.New, "new", false, "open another one after the last was closed or merged")
	flags.StringVar(&req.Dir, "from", "", "push from the checkout at `DIR` on this machine (default the one that the session came from)")
	flags.StringVar(&req.Repo, "repo", "", "the repository `NAME` of a bundle (default the primary one)")
	cmd.AddCommand(prStatusCommand())
	return cmd
}

// The values of --send.
const sendChecks, sendComments, sendAllComments = "checks", "comments", "all-comments"

func prStatusCommand() *cobra.Command {
	var send []string
	cmd := sessionCommand("status SESSION", "Show a pull request's failed checks and unresolved comments",
		"  mj pr status fix-login\n  mj pr status fix-login --send checks",
		func(cmd *cobra.Command, args []string) error {
			for _, what := range send {
				if what != sendChecks && what != sendComments && what != sendAllComments {
					return usagef("--send %s: choose from %s, %s and %s", what, sendChecks, sendComments, sendAllComments)
				}
			}
			s, err := call(cmd.Context(), api.Find, api.Ref{Session: args[0]})
			if err != nil {
				return err
			} else if send != nil && !s.TakesFindings() {
				return fmt.Errorf("%s is a shell, which would run the text as commands: leave out --send", s.Title)
			}
			feedback, err := call(cmd.Context(), api.ReadFeedback, api.Ref{Session: s.ID})
			if err == nil {
				err = report(cmd, feedback, func() { printFeedback(feedback) })
			}
			if err != nil || send == nil {
				return err
			}
			prompt := chosenFeedback(feedback, send).Prompt()
			if prompt == "" {
				printRemarks(api.Outcome{Notices: []string{"there is nothing to send for --send " + strings.Join(send, ",")}})
				return nil
			}
			_, err = call(cmd.Context(), api.Send, api.TextRequest{Session: s.ID, Text: prompt})
			return err
		})
	cmd.Flags().StringSliceVar(&send, "send", nil, "also give the agent `WHAT`: checks, comments (of people with write access) or all-comments")
	return cmd
}

func chosenFeedback(f api.Feedback, send []string) api.Feedback {
	if !slices.Contains(send, sendChecks) {
		f.Failures = nil
	}
	switch {
	case slices.Contains(send, sendAllComments):
	case slices.Contains(send, sendComments):
		f = f.FromWriters()
	default:
		f.Comments = nil
	}
	return f
}

func printFeedback(f api.Feedback) {
	fmt.Println(show.PullRequest(&f.PullRequest).String(), oneLine(f.PullRequest.URL))
	for _, check := range f.Failures {
		fmt.Print(printable(fmt.Sprintf("\n%s failed %s\n%s", check.Name, check.URL, api.Quote(check.Log))))
	}
	for _, comment := range f.Comments {
		fmt.Print(printable(fmt.Sprintf("\n%s\n%s", comment.Heading(), api.Quote(comment.Body))))
	}
}
