package usage

import (
	"context"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/config"
)

func TestSessionsGoOnAfterAResetOnlyAsThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, sessions := new(config.Config), registry.New(nil, noPublisher{})
		cfg.Limits.Working = 2
		change := func(id string, change func(*record.Record)) { sessions.Get(id).ChangeInMemory(change) }
		add := func(id string, age time.Duration, ancestors ...string) {
			change(id, func(r *record.Record) {
				r.ID, r.Phase, r.Activity, r.Harness, r.Child.Ancestors = id, record.Running, api.Idle, "claude", ancestors
				r.Usage.Limit = &api.Limit{Since: time.Now().Add(-age), Until: time.Now()}
				r.Site.Machine = api.LocalMachine
			})
		}
		add("first", 3*time.Hour)
		add("second", 2*time.Hour)
		add("third", time.Hour)
		add("busy", 0)
		change("busy", func(r *record.Record) { r.Usage.Limit, r.InTurn = nil, true })

		prompted, refuse, tasks := make(chan string, 10), make(chan struct{}), background.NewGroup(t.Context())
		defer tasks.Wait()
		defer tasks.Cancel()
		tasks.Go(Resets{
			Accounts: &Accounts{registry: sessions, config: func() *config.Config { return cfg }}, Tasks: tasks,
			Worker: func(r record.Record) rpc.Dialer {
				return func(ctx context.Context) (io.ReadWriteCloser, error) {
					prompted <- r.ID
					select {
					case <-refuse:
					case <-ctx.Done():
					}
					return nil, protocol.ErrDraft
				}
			},
			TakingRoom: func() (map[string]bool, <-chan struct{}) {
				ids := map[string]bool{}
				sessions.EachLive(func(r *record.Record) {
					if r.InTurn || r.Usage.Limit != nil {
						ids[r.ID] = true
					}
				})
				return ids, nil
			},
		}.Run)
		want := func(when string, ids ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(prompted) > 0 {
				got = append(got, <-prompted)
			}
			if !slices.Equal(got, ids) {
				t.Fatalf("%s, %q are prompted, want %q", when, got, ids)
			}
		}
		want("at the reset", "first")
		refuse <- struct{}{}
		want("when that has a draft", "second")
		if !sessions.Get("first").Record().Usage.NeedsUser() {
			t.Error("a session with a draft keeps its room")
		}
		change("busy", func(r *record.Record) { r.InTurn = false })
		want("when a turn ends", "third")
		add("child", 0, "busy")
		want("with no room", "child")
	})
}
