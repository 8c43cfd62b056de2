package window

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

var errDaemonStopped = errors.New("the daemon is stopped; the agent runs on")

func daemonSocket() (string, error) {
	d, err := dirs.Find()
	if err != nil {
		return "", err
	}
	return api.Socket(d)
}

// follow keeps up with the daemon's word on the session. It replaces a daemon
// that has crashed, once. One that was told to stop, or that fails to start, it
// leaves to the user.
func (w *window) follow(ctx context.Context) {
	var pause time.Duration
	for known, start, crashed := false, true, false; ctx.Err() == nil; pause = longer(pause) {
		heard, err := w.listen(ctx)
		if gone := errors.Is(err, api.ErrNoSession); err == nil || gone && (known || heard) {
			w.quit(errDone)
			return
		} else if gone {
			w.quit(err)
			return
		}
		if heard {
			known, start, crashed, pause = true, false, true, 0
		} else if _, removed := os.Stat(w.daemonSocket); start || crashed && removed == nil {
			_, err = api.Connect(ctx)
			w.do(ctx, func() { w.daemonOff = err })
			start, crashed, pause = false, false, 0
		} else {
			w.do(ctx, func() { w.daemonOff = cmp.Or(w.daemonOff, errDaemonStopped) })
		}
		select {
		case <-time.After(pause):
		case <-w.wake:
			start = true
		case <-ctx.Done():
		}
	}
}

// listen lasts as long as one call of api.Present.
func (w *window) listen(ctx context.Context) (heard bool, err error) {
	for presence, err := range api.Present.Events(ctx, rpc.Unix(w.daemonSocket), api.OpenRequest{Caller: w.caller, Session: w.id}) {
		if err != nil {
			return heard, err
		}
		heard = true
		w.do(ctx, func() { w.hear(ctx, presence) })
	}
	return heard, nil
}

func (w *window) hear(ctx context.Context, presence api.Presence) {
	w.presence, w.daemonOff, w.pause = presence, nil, 0
	s := presence.Session
	if s.State == api.Failed && s.Detail != w.told {
		w.told = s.Detail
		w.tell(s.Detail)
	}
	if w.cutOff() && w.detach != nil {
		w.detach() // a dead link may never say so
	}
	w.attach(ctx)
}

// cutOff reports whether the daemon has lost the link that we need. It will try
// again by itself, once for all windows.
func (w *window) cutOff() bool {
	s := w.presence.Session
	return s.State == api.Running && s.Activity == api.Unreachable && w.presence.Socket == ""
}
