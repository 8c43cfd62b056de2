package main

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/forward"
)

func forwardCommand() *cobra.Command {
	var stop bool
	cmd := sessionCommand("forward SESSION [[LOCAL:]PORT]", "Forward a session's ports to this machine's loopback",
		"  mj forward web-app\n  mj forward web-app 3000\n  mj forward web-app 8080:3000",
		func(cmd *cobra.Command, args []string) error {
			switch ref := (api.Ref{Session: args[0]}); {
			case stop && len(args) > 1:
				return usagef("--stop takes no port: it ends all forwarding in the background")
			case stop:
				return callAndReport(cmd, api.StopForwarding, ref, func([]api.Forward) {})
			case len(args) > 1:
				return forwardPort(cmd, ref, args[1])
			default:
				return callAndReport(cmd, api.ForwardPorts, ref, func(all []api.Forward) {
					for _, f := range all {
						fmt.Printf("http://%s leads to port %d\n", f.Address, f.Port)
					}
				})
			}
		})
	cmd.Args = cobra.RangeArgs(1, 2)
	cmd.Long = `Forward a port in a session's container or machine to this machine's loopback, until interrupted.
Without LOCAL it takes the same number if that is free, and otherwise any.

With no port, forward all that the session listens on now, in the background, until it stops or the daemon does.`
	cmd.Flags().BoolVar(&stop, "stop", false, "end the forwarding in the background")
	return cmd
}

func forwardPort(cmd *cobra.Command, ref api.Ref, ports string) error {
	local, far, chosen := strings.Cut(ports, ":")
	if !chosen {
		far = local
	}
	port, err := strconv.ParseUint(far, 10, 16)
	near, bad := strconv.ParseUint(local, 10, 16)
	if bad != nil || err != nil || port == 0 {
		return usagef("%q is not a port: give a number from 1 to 65535, or LOCAL:PORT", ports)
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	session, err := call(ctx, api.Find, ref)
	if err != nil {
		return err
	} else if session.State != api.Running {
		return fmt.Errorf("session %s is %s, so nothing listens in it", session.ID, session.State)
	}
	var l net.Listener
	if chosen {
		l, err = forward.Listen(ctx, workerOf(session.ID), uint16(near), uint16(port))
	} else {
		l, err = forward.ListenNear(ctx, workerOf(session.ID), uint16(port))
	}
	if err != nil {
		return err
	}
	defer l.Close()
	if err := report(cmd, map[string]string{"address": l.Addr().String()}, func() {
		fmt.Printf("http://%s leads to port %d of %s. Ctrl-C ends it.\n", l.Addr(), port, oneLine(session.Title))
	}); err != nil {
		return err
	}
	return forward.Serve(ctx, l, workerOf(session.ID), uint16(port), func(err error) { fmt.Fprintln(os.Stderr, "mj:", printable(err.Error())) })
}
