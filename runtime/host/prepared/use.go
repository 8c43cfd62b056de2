package prepared

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/prepare"
)

func (c Cache) has(_ context.Context, id wire.OutputsID) (bool, error) {
	ready, err := c.entry(readyPrefix, id.Recipe)
	if err != nil {
		return false, err
	}
	if m, ok := ready.read(); ok && m.OutputsID == id {
		return true, nil
	} else if c.room(c.Dir) <= 0 {
		return false, errors.New("the disk is too full to make a result ahead")
	}
	return false, nil
}

// ReadyPack returns the file of the result that is ready for containers with a recipe, or "".
func (c Cache) ReadyPack(recipe string) string {
	ready, err := c.entry(readyPrefix, recipe)
	if m, ok := ready.read(); err != nil || !ok || !m.Packed || m.Failure != "" {
		return ""
	}
	return ready.pack()
}

func (c Cache) claim(ctx context.Context, recipe string) (session string, err error) {
	ready, err := c.entry(readyPrefix, recipe)
	if err != nil {
		return "", err
	}
	err = c.locked(ctx, func() error {
		m, ok := ready.read()
		if !ok || m.Packed || m.Failure != "" {
			return nil
		}
		claimed, err := c.entry(sessionPrefix, m.Session)
		if err != nil {
			return err
		}
		session = m.Session
		return c.replace(ready, claimed)
	})
	return session, err
}

func (c Cache) use(ctx context.Context, req wire.UseOutputsRequest) (used wire.UsedOutputs, err error) {
	own, err := c.entry(sessionPrefix, req.Place.Session)
	if err != nil {
		return used, err
	}
	if disk.Exists(string(own)) {
		return wire.UsedOutputs{Dropped: true}, c.useUp(ctx, own, req)
	}
	if req.Recipe == "" {
		return used, nil
	}
	ready, err := c.entry(readyPrefix, req.Recipe)
	if err != nil {
		return used, err
	}
	switch m, ok := ready.read(); {
	case !ok || m.OutputsID != req.OutputsID:
	case m.Failure != "":
		used.Failure = m.Failure
	case m.Packed:
		// If the entry is replaced now, the container gets another result with that one's stamp, and so runs the command.
		if err = c.deliver(ctx, ready, m, req); err == nil {
			_ = os.Chtimes(ready.manifestFile(), time.Time{}, time.Now()) // it only delays the expiry
		} else if ctx.Err() == nil { // it may be damaged, so have it made again
			used.Dropped, err = true, errors.Join(err, c.discard(ready))
		}
	}
	return used, err
}

// useUp delivers a session's own entry if that fits, and drops it in any case.
func (c Cache) useUp(ctx context.Context, own entry, req wire.UseOutputsRequest) error {
	busy := c.newEntry(busyPrefix)
	err := c.locked(ctx, func() error {
		return errors.Join(os.Chtimes(string(own), time.Time{}, time.Now()), os.Rename(string(own), string(busy)))
	})
	if m, ok := busy.read(); err == nil && ok && m.OutputsID == req.OutputsID {
		err = c.deliver(ctx, busy, m, req)
	}
	return errors.Join(err, c.discard(busy))
}

// deliver gives nothing to a site of another kind, or with other paths, than the outputs were made at.
func (c Cache) deliver(ctx context.Context, e entry, m manifest, req wire.UseOutputsRequest) error {
	container := c.Container(req.Place)
	switch {
	case !slices.Equal(m.Outputs.Checkouts, req.Checkouts), m.Packed != (container != nil):
		return nil
	case !m.Packed:
		return prepare.MoveIn(e.files(), m.Outputs)
	}
	return container.Lend(e.pack(), func(pack string) error {
		_, err := protocol.UnpackOutputs.Call(ctx, container.Worker(), protocol.UnpackRequest{Pack: pack, Spare: wire.SpareDir, Checkouts: req.Checkouts})
		return err
	})
}
