package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// call makes one call to the daemon, showing its progress on a terminal.
func call[Req, Resp any](ctx context.Context, method rpc.Method[Req, Resp], req Req) (resp Resp, err error) {
	daemon, err := api.Connect(ctx)
	if err != nil {
		return resp, err
	}
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil {
		const clearLine = "\r\x1b[K"
		defer fmt.Fprint(os.Stderr, clearLine)
		ctx = rpc.WithProgress(ctx, func(line string) { fmt.Fprintf(os.Stderr, "%s%.*s", clearLine, width-1, oneLine(line)) })
	}
	resp, err = method.Call(ctx, daemon, req)
	if errors.Is(err, rpc.ErrLost) {
		err = fmt.Errorf("%w; `mj list` shows how far it got", err)
	}
	return resp, err
}

// confirmed is like call, but asks the user any question that the daemon answers with, and then calls again.
// consent points into req, or is nil if there can be no question.
func confirmed[Req, Resp any](ctx context.Context, method rpc.Method[Req, Resp], req *Req, consent *api.Consent) (Resp, error) {
	resp, err := call(ctx, method, *req)
	if consent == nil || !errors.Is(err, api.ErrConfirm) {
		return resp, err
	}
	if refused := askUser(err); refused != nil {
		return resp, refused
	}
	consent.Agree(err)
	return confirmed(ctx, method, req, consent)
}

var (
	errNotAsked = errors.New("Nothing was done: pass --yes to go ahead")
	errDeclined = errors.New("nothing was done")
)

// askUser returns an error unless the user answers yes on the terminal.
func askUser(question error) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("%w\n%w", question, errNotAsked)
	}
	fmt.Fprintf(os.Stderr, "%s\nGo ahead? [y/N] ", printable(question.Error()))
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}

func textArg(arg string) (string, error) { return api.TextArg(arg, os.Stdin) }

// completeSession offers sessions for a command's first argument.
func completeSession(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var offers []string
	if len(args) == 0 {
		sessions, _ := call(cmd.Context(), api.List, rpc.None{}) // a shell has nowhere to show an error
		for _, s := range sessions {
			offers = append(offers, s.ID+"\t"+oneLine(s.Title)+" ("+s.Status()+")")
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

// completeChoices offers values for whichever of --profile, --target, --pool and --bundle cmd has.
func completeChoices(cmd *cobra.Command) {
	for _, flag := range []string{"profile", "target", "pool", "bundle"} {
		if cmd.Flags().Lookup(flag) == nil {
			continue
		}
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			choices, _ := call(cmd.Context(), api.ListChoices, rpc.None{})
			offers := map[string][]string{"bundle": choices.Bundles}
			for _, p := range choices.Profiles {
				offers["profile"] = append(offers["profile"], p.ID)
			}
			for _, t := range choices.Fleet.Targets {
				if t.Available {
					offers["target"] = append(offers["target"], t.ID)
				}
			}
			offers["pool"] = offers["target"]
			return offers[flag], cobra.ShellCompDirectiveNoFileComp
		}))
	}
}
