package work

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// landingsUnderWay has the checkouts whose files a landing may be changing.
const landingsUnderWay store.Table[landingUnderWay] = "landing-under-way"

type landingUnderWay struct{ Machine, Dir string }

// landWhole lands, and sees that the checkout is not left half changed if the host or this
// daemon is killed meanwhile.
func (wk Work) landWhole(ctx context.Context, w workspace.Workspace, to destination) (landed api.Landed, err error) {
	host := wk.Fleet.Host(to.machine)
	if to.How == api.AsBranch { // it changes no file
		return w.Land(ctx, to.repo, host, to.LandOptions)
	}
	key, at := record.NewID(), landingUnderWay{to.machine, to.Dir}
	if err := landingsUnderWay.Put(wk.Checkouts.Store, key, at); err != nil {
		return landed, fmt.Errorf("the landing could not be recorded, so nothing has changed: %w", err)
	}
	landed, err = w.Land(ctx, to.repo, host, to.LandOptions)
	if err == nil || ctx.Err() == nil && !fleet.IsConnectionError(err) {
		_ = landingsUnderWay.Delete(wk.Checkouts.Store, key) // if it stays, the next daemon finds nothing to settle
		return landed, err
	}
	wk.Tasks.Go(func(ctx context.Context) { wk.settle(ctx, key, at) })
	return landed, fmt.Errorf("the landing was cut short, and will be finished or undone: land again to be sure that it is there (%s)", err.Error())
}

// SettleInterrupted finishes or undoes the landings that an earlier daemon began.
func (wk Work) SettleInterrupted(context.Context) {
	all, err := landingsUnderWay.All(wk.Checkouts.Store)
	if err != nil {
		log.Printf("read the interrupted landings: %v", err)
	}
	for key, at := range all {
		wk.Tasks.Go(func(ctx context.Context) { wk.settle(ctx, key, at) })
	}
}

// settle tries until the checkout's machine answers.
func (wk Work) settle(ctx context.Context, key string, at landingUnderWay) {
	for pause := 100 * time.Millisecond; ; pause = min(4*pause, 10*time.Minute) {
		_, err := wire.SettleLanding.Call(ctx, wk.Fleet.Host(at.Machine), at.Dir)
		if ctx.Err() == nil && !fleet.IsConnectionError(err) {
			if err = errors.Join(err, landingsUnderWay.Delete(wk.Checkouts.Store, key)); err != nil {
				log.Printf("settle the landing in %s: %v", at.Dir, err)
			}
			return
		}
		if !background.Sleep(ctx, pause) {
			return
		}
	}
}
