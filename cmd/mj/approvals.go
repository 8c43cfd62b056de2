package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tmux-mj/tmux-mj/pane/show"
	"github.com/tmux-mj/tmux-mj/pane/ui"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

func approvalsCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:     "approvals",
		Short:   "List pending approval requests, oldest first",
		Example: "  mj approvals --json | jq -r '.[] | select(.text == \"go test ./...\") | .id' | xargs -n1 mj approve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return callAndReport(cmd, api.Approvals, rpc.None{}, func(approvals []api.Approval) {
				if len(approvals) == 0 {
					fmt.Println("No agent is waiting for you.")
				}
				for _, a := range approvals {
					printHanging(oneLine(a.ID)+"  ", oneLine(fmt.Sprintf("%s in %s  %s", a.Who, a.Title, cmp.Or(a.Tool, a.Summary))))
					for line := range strings.Lines(printable(show.RequestText(a))) {
						printWrapped("  │ ", "  "+cmp.Or(show.Continued(a), "│ "), strings.TrimSuffix(line, "\n"))
					}
					printChoices(a)
				}
			})
		},
	})
}

// printWrapped prints text after a mark. On a terminal it breaks the text between words, and puts next before each further row.
func printWrapped(mark, next, text string) {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if width -= ui.Styled(ui.Plain, mark).Width(); err != nil || width < 20 {
		fmt.Println(mark + text)
		return
	}
	for _, row := range ui.Styled(ui.Plain, strings.ReplaceAll(text, "\t", "    ")).Wrap(width) {
		fmt.Println(mark + row.String())
		mark = next
	}
}

func printHanging(mark, text string) {
	printWrapped(mark, strings.Repeat(" ", ui.Styled(ui.Plain, mark).Width()), text)
}

// printChoices gives the command for each answer, unless a plain yes and no are all there is.
func printChoices(a api.Approval) {
	if len(a.Choices) == 0 {
		printHanging("  ", fmt.Sprintf("Answer it with keys or in its window: mj keys %s KEY, mj open %[1]s", a.Session))
	}
	if slices.Equal(a.Choices, api.YesOrNo()) {
		return
	}
	for _, c := range a.Choices {
		command := "mj approve " + a.ID + " " + c.ID
		switch c.ID {
		case api.ChoiceAllow:
			command = "mj approve " + a.ID
		case api.ChoiceDeny:
			command = "mj deny " + a.ID
		case api.ChoiceText:
			command = "mj approve " + a.ID + " --text …"
		}
		printHanging(fmt.Sprintf("  %-29s ", oneLine(command)), oneLine(strings.TrimSuffix(c.Label+": "+c.Detail, ": ")))
	}
	if a.Multiple {
		fmt.Println("  You may give several numbers.")
	}
}

func approveCommand() *cobra.Command {
	cmd := answerCommand("approve ID [CHOICE...]", "Approve a pending request, or choose one of its answers", true)
	cmd.Example = "  mj approve k3v7q2xa\n  mj approve k3v7q2xa always\n  mj approve k3v7q2xa 2\n  mj approve k3v7q2xa --text 'use SQLite'"
	cmd.Args = cobra.MinimumNArgs(1)
	return cmd
}

func denyCommand() *cobra.Command {
	cmd := answerCommand("deny ID", "Deny a pending request, or close a dialog", false)
	cmd.Example = "  mj deny eitri:k3v7q2xa\n  mj deny k3v7q2xa --text 'add a step for the tests'"
	cmd.Args = cobra.ExactArgs(1)
	return cmd
}

func answerCommand(use, short string, allow bool) *cobra.Command {
	d := api.Decision{Allow: allow}
	cmd := withJSON(&cobra.Command{
		Use:   use,
		Short: short,
		Long: short + ". `mj approvals` gives the ids and the choices.\n\n" +
			"It succeeds once the agent has taken the answer. The first answer wins, wherever it is given; a later one fails.",
		ValidArgsFunction: completeAnswer,
		RunE: func(cmd *cobra.Command, args []string) error {
			d.ID, d.Choices = args[0], args[1:]
			if len(d.Choices) > 0 && d.Text != "" && !slices.Contains(d.Choices, api.ChoiceDeny) {
				d.Choices = append(d.Choices, api.ChoiceText)
			}
			return callAndReport(cmd, api.Answer, d, func(a api.Approval) {
				fmt.Println(oneLine(show.Answer(a, d) + " in " + a.Title + ": " + a.Summary))
			})
		},
	})
	cmd.Flags().StringVar(&d.Text, "text", "", map[bool]string{true: "answer a question in your own words", false: "tell the agent why, if the request takes a reason"}[allow])
	return cmd
}

func completeAnswer(cmd *cobra.Command, args []string, _ string) (offers []string, _ cobra.ShellCompDirective) {
	approvals, _ := call(cmd.Context(), api.Approvals, rpc.None{}) // a shell has nowhere to show an error
	for _, a := range approvals {
		if len(args) == 0 {
			offers = append(offers, a.ID+"\t"+oneLine(a.Title+": "+a.Summary))
		} else if a.ID == args[0] && cmd.Name() == "approve" {
			for _, c := range a.Choices {
				offers = append(offers, oneLine(c.ID)+"\t"+oneLine(c.Label))
			}
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
