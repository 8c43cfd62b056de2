package window

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

var errDaemonStopped = errors.New("the daemon is stopped")

func daemonSocket() (string, error) {
	d, err := dirs.Find()
	if err != nil {
		return "", err
	}
	return api.Socket(d)
}

// follow keeps up with the daemon's word on the session. It starts a daemon
// that has crashed, but one that was told to stop only when woken.
func (w *window) follow(ctx context.Context) {
	var pause time.Duration
	for known, wanted := false, true; ctx.Err() == nil; {
		heard, err := w.listen(ctx)
		known = known || heard
		if gone := errors.Is(err, api.ErrNoSession); err == nil || gone && known {
			w.quit(errDone)
			return
		} else if gone {
			w.quit(err)
			return
		}
		if heard {
			pause, wanted = 0, false
		} else if _, gone := os.Stat(w.daemonSocket); errors.Is(gone, fs.ErrNotExist) && !wanted {
			err = errDaemonStopped
		} else if _, failed := api.Connect(ctx); failed != nil {
			err = failed
		}
		if pause > 0 {
			w.do(ctx, func() { w.daemonOff = err })
		}
		select {
		case <-time.After(pause):
		case <-w.wake:
			wanted = true
		case <-ctx.Done():
		}
		pause = longer(pause)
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
	if s.Activity != api.Unreachable || s.Interrupted || presence.Socket != "" {
		w.attach(ctx)
	} else if w.detach != nil {
		w.detach() // a dead link may never say so
	}
}
