package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// offerPrepare finds the usual prepare command for a project that has a lock file and no such
// command, unless the user has been offered it before.
func (ch commandChooser) offerPrepare(ctx context.Context, p *Plan) {
	src := p.Draft.Source
	if p.Commands.Prepare != "" || !p.Draft.Isolated || src.Dir == "" || slices.Contains(ch.preferences.Get().OfferedPrepare, src.Key) {
		return
	}
	if dir := offerDir(p); disk.Within(src.Top, dir) { // else the command would be saved for other projects too
		p.PrepareOffer, _ = wire.SuggestPrepare.Call(ctx, ch.fleet.Host(src.Machine), dir) // the page works without it
	}
}

// offerDir returns the directory of the project that an offered command would be saved in.
func offerDir(p *Plan) string {
	src := p.Draft.Source
	_, dir := p.Config.LocateProject(cmp.Or(src.Bundle, src.Dir))
	return cmp.Or(dir, src.Dir)
}

// takeOfferAnswer plans with the offered command if the user wants it.
func (ch commandChooser) takeOfferAnswer(ctx context.Context, p *Plan) {
	if p.offerAnswer == nil {
		return
	}
	if ch.offerPrepare(ctx, p); p.PrepareOffer == "" {
		p.offerAnswer = nil
	} else if *p.offerAnswer {
		p.Commands.Prepare, p.Commands.PrepareSubdir = p.PrepareOffer, subdirOf(p.Draft.Source.Top, offerDir(p))
	}
}

// saveOfferAnswer sees that the offer is not made again, and saves an accepted command in config.toml.
func (ch commandChooser) saveOfferAnswer(p *Plan) error {
	if p.offerAnswer == nil {
		return nil
	}
	src := p.Draft.Source
	if p.Commands.Prepare != "" {
		cfg, _, err := ch.fleet.LaunchConfig()
		if err == nil {
			err = cfg.SetPrepare(src.Bundle, src.Dir, p.Commands.Prepare)
		}
		if err != nil {
			return fmt.Errorf("save the prepare command of %s: %w", cmp.Or(src.Bundle, src.Dir), err)
		}
		ch.fleet.Reload()
	}
	ch.preferences.RememberPrepareOffer(src.Key)
	return nil
}
