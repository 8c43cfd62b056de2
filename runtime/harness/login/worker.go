package login

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Copies guards the logins in a worker's staged homes. The zero value is ready.
type Copies struct {
	mu sync.Mutex // held from reading a login to writing it
}

// Replace runs writeSettings and then writes l's login in home. It keeps tokens that the last agent
// refreshed while no daemon was watching.
func (c *Copies) Replace(ctx context.Context, d *harness.Definition, home string, l harness.Launch, writeSettings func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, err := stagedStore(d, home).read(ctx) // first, because the settings may say whose it is
	if err != nil {
		return err
	}
	if err := writeSettings(); err != nil || len(l.Login.File) == 0 {
		return err
	}
	v := stagedStore(d, home) // they may say where it goes, too
	newest, _ := v.Merge(l.Login, previous, l.Origin())
	return v.write(ctx, newest)
}

// Serve answers a [Syncer]. open returns the definition and the directory of a home.
func (c *Copies) Serve(s *rpc.Server, open func(harness.HomeID) (*harness.Definition, string, error)) {
	protocol.WatchLogin.Handle(s, func(ctx context.Context, p harness.HomeID, send func(harness.Login) error) error {
		d, dir, err := open(p)
		if err != nil {
			return err
		}
		return stagedStore(d, dir).watch(ctx, func() error {
			held, err := stagedStore(d, dir).read(ctx) // the settings that choose the file may have been half written
			if err != nil {
				return err
			}
			return send(held)
		})
	})
	protocol.OfferLogin.Handle(s, func(ctx context.Context, o protocol.LoginOffer) (none rpc.None, err error) {
		d, dir, err := open(o.Home)
		if err != nil {
			return none, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		v := stagedStore(d, dir)
		if isBeingWritten(v.name) {
			return none, nil // a new file in its place would lose the harness's refresh
		}
		return none, v.accept(ctx, o.Login, harness.FromUser)
	})
}

// isBeingWritten reports whether a file has just been emptied. One that stays empty was left by a kill or a full disk.
func isBeingWritten(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Size() == 0 && time.Since(info.ModTime()) < time.Minute
}
