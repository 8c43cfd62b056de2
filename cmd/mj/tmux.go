package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/keymap"
	"github.com/tmux-mj/tmux-mj/pane"
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/tmux"
)

func resurrectCommand() *cobra.Command {
	return &cobra.Command{
		Use: "tmux-resurrect FILE", Short: "Remove the sessions' windows from a layout that tmux-resurrect saved",
		Example: "  set -g @resurrect-hook-post-save-layout 'mj tmux-resurrect'   # in tmux.conf", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return windows.RemoveFromLayout(cmd.Context(), windows.Caller().Socket, args[0])
		},
	}
}

func tmuxInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tmux-init", Short: "Bind the keys in the running tmux server",
		Example: "  run-shell 'mj tmux-init'   # in tmux.conf, if you don't use tpm\n  mj tmux-init --remove",
		Args:    cobra.NoArgs,
	}
	remove := cmd.Flags().Bool("remove", false, "restore the keys, and remove the hooks and placeholders")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		socket, err := tmux.Enclosing().Path(cmd.Context())
		if errors.Is(err, tmux.ErrNoServer) {
			return fmt.Errorf("%w: start tmux first, or put run-shell 'mj tmux-init' in tmux.conf", err)
		} else if err != nil {
			return err
		}
		mj, err := windows.Self()
		if err != nil {
			return err
		}
		if *remove {
			return errors.Join(tellDaemon(cmd, api.Leave, socket), windows.Remove(cmd.Context(), socket), mj.RemoveSidebar(cmd.Context(), socket))
		}
		conflicts, err := mj.Init(cmd.Context(), socket)
		for _, b := range conflicts { // not on stdout, which run-shell lays over the user's pane
			fmt.Fprintf(os.Stderr, "note: %s; choose another with: %s\n", b.Conflict, b.Fix)
		}
		if err == nil {
			err = errors.Join(tellDaemon(cmd, api.Greet, socket), mj.InitSidebar(cmd.Context(), socket))
		}
		if err != nil { // tpm drops what a plugin prints
			_ = tmux.Server{Socket: socket}.Announce(cmd.Context(), "mj: "+err.Error())
		}
		return err
	}
	return cmd
}

// tellDaemon starts no daemon, but replaces one of an older build.
func tellDaemon(cmd *cobra.Command, method rpc.Method[api.Caller, rpc.None], socket string) error {
	_, daemon, err := findDaemon(cmd)
	if daemon.PID != 0 {
		_, err = call(cmd.Context(), method, api.Caller{Socket: socket})
	}
	return err
}

// actionCommand is the command that our tmux keys run.
func actionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "action ID", Hidden: true, Args: cobra.ExactArgs(1)}
	var pressed api.Caller
	cmd.Flags().StringVar(&pressed.Client, "client", "", "the tmux client that pressed the key")
	cmd.Flags().StringVar(&pressed.Pane, "pane", "", "its current pane")
	cmd.Flags().StringVar(&pressed.Session, "tmux-session", "", "its tmux session")
	sessions := cmd.Flags().String("sessions", "", "the sessions in its window, the nearest first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, _, _ := strings.Cut(strings.TrimSpace(*sessions), " ")
		if pressed.Client == "" { // typed in a pane
			caller, err := windows.WithViewer(cmd.Context(), windows.Caller())
			if err != nil {
				return err
			}
			return act(cmd.Context(), args[0], caller, session)
		}
		os.Unsetenv("TMUX_PANE") // a tmux server started inside another inherits this from the outer one
		pressed.Socket = windows.Caller().Socket
		if err := act(cmd.Context(), args[0], pressed, session); err != nil {
			return tmux.Server{Socket: pressed.Socket, Pane: pressed.Pane}.Message(cmd.Context(), pressed.Client, "mj: "+err.Error())
		}
		return nil
	}
	return cmd
}

func act(ctx context.Context, id string, caller api.Caller, session string) error {
	debug.SetGCPercent(200) // at 100, a popup collects garbage in the middle of its first frame
	caller.Env = os.Environ()
	return pane.Run(ctx, keymap.ID(id), caller, session)
}

// seen marks sessions as read. Our tmux hooks run it.
func seen(cmd *cobra.Command, ids []string) (err error) {
	for _, id := range ids {
		_, failed := call(cmd.Context(), api.Seen, api.Ref{Session: id})
		err = errors.Join(err, failed)
	}
	return err
}
