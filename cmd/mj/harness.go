package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

func init() {
	group := &cobra.Command{
		Use: "harness", Short: "List and install the pinned harnesses", GroupID: setupGroup,
		Example: "  mj harness list\n  mj harness install codex --machine builder",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say list, or install KIND") },
	}
	group.AddCommand(
		runtimeCommand(api.Runtimes, "list", "List the pinned versions, and which are installed", "  mj harness list"),
		runtimeCommand(api.InstallRuntime, "install KIND", "Install a harness now, rather than at its first launch", "  mj harness install claude"),
	)
	root.AddCommand(group)
}

func runtimeCommand(method rpc.Method[api.RuntimeRequest, []api.Runtime], use, short, example string) *cobra.Command {
	var req api.RuntimeRequest
	cmd := withJSON(&cobra.Command{Use: use, Short: short, Example: example, Args: cobra.ExactArgs(strings.Count(use, " "))})
	cmd.Flags().StringVar(&req.Machine, "machine", "", "on `MACHINE` (default: this one)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req.Name = strings.Join(args, "")
		runtimes, err := call(cmd.Context(), method, req)
		if err != nil {
			return err
		}
		return report(cmd, runtimes, func() {
			rows := [][]string{{"NAME", "VERSION", "PATH"}}
			for _, r := range runtimes {
				rows = append(rows, []string{r.Name, r.Version, cmp.Or(r.Path, "not installed")})
			}
			table(rows)
		})
	}
	return cmd
}
