package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// A forEachSession is a command that does the same to one session, to several, or with --all to every one
// that it applies to. T is what --json prints for a session.
type forEachSession[T any] struct {
	inAll func(api.Session) bool // whether --all includes a session
	run   func(ctx context.Context, session string) (T, error)
	line  func(T) string

	// confirmAll may refuse before --all does anything. It can be nil.
	confirmAll func([]api.Session) error
}

// command returns the command. allUsage is the help text of --all.
func (f forEachSession[T]) command(name, short, example, allUsage string) *cobra.Command {
	var all bool
	cmd := withJSON(&cobra.Command{Use: name + " SESSION...", Short: short, Example: example, ValidArgsFunction: completeSessions})
	cmd.Flags().BoolVar(&all, "all", false, allUsage)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if all == (len(args) > 0) {
			return errors.New("name one or more sessions as arguments, or pass --all instead")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			result, err := f.run(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return report(cmd, result, func() { fmt.Println(oneLine(f.line(result))) })
		}
		sessions, err := f.choose(cmd.Context(), args)
		if err != nil {
			return err
		}
		if len(sessions) == 0 {
			fmt.Fprintln(os.Stderr, "There is no session to", name+".")
		}
		results, failures := f.runAll(cmd, sessions)
		return errors.Join(failures, report(cmd, results, func() {}))
	}
	return cmd
}

// choose looks up every name first, so that a mistake in one of them changes nothing.
// Without names it returns the sessions of --all.
func (f forEachSession[T]) choose(ctx context.Context, names []string) (sessions []api.Session, err error) {
	for _, name := range names {
		s, err := call(ctx, api.Find, api.Ref{Session: name})
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(sessions, func(other api.Session) bool { return other.ID == s.ID }) {
			sessions = append(sessions, s)
		}
	}
	if len(names) > 0 {
		return sessions, nil
	}
	sessions, err = call(ctx, api.List, rpc.None{})
	sessions = slices.DeleteFunc(sessions, func(s api.Session) bool { return !f.inAll(s) })
	if err == nil && len(sessions) > 0 && f.confirmAll != nil {
		err = f.confirmAll(sessions)
	}
	return sessions, err
}

// runAll goes on after a failure, and prints each session's line as soon as that is done.
func (f forEachSession[T]) runAll(cmd *cobra.Command, sessions []api.Session) (results []T, failures error) {
	// The session that this command runs in goes last, since the command may end with it.
	if i := slices.IndexFunc(sessions, func(s api.Session) bool { return s.ID == os.Getenv(api.SessionVariable) }); i >= 0 {
		sessions = slices.Concat(sessions[:i], sessions[i+1:], sessions[i:i+1])
	}
	results = []T{}
	for _, s := range sessions {
		result, err := f.run(cmd.Context(), s.ID)
		switch { // much may have been done to the others
		case errors.Is(err, errNotAsked):
			err = errors.New(strings.Replace(err.Error(), errNotAsked.Error(), s.Title+" was left as it is: pass --yes to go ahead", 1))
		case errors.Is(err, errDeclined):
			err = errors.New(s.Title + " was left as it is")
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), s.Title+" ") {
				err = fmt.Errorf("%s: %w", s.Title, err)
			}
			failures = errors.Join(failures, err)
			continue
		}
		results = append(results, result)
		if !wantsJSON(cmd) && f.line != nil {
			fmt.Println(oneLine(f.line(result)))
		}
	}
	return results, failures
}

// completeSessions offers sessions for every argument.
func completeSessions(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completeSession(cmd, nil, typed)
}
