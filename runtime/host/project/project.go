// Package project is what a host does with the user's own checkouts, the clones of
// bare sessions, and the machine's mirrors and spare checkouts.
package project

import (
	"context"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/prepare"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

// Serve adds this package's calls to a host's server.
func Serve(s *rpc.Server, d dirs.Dirs) {
	wire.Inspect.Handle(s, func(ctx context.Context, dir string) (wire.Project, error) {
		p, err := clone.InspectSource(ctx, dir)
		if p.Top != "" {
			p.Clones, p.Inode = wire.Clones{Project: p.Top, Dir: clone.DefaultDir(p.Top, d.Data)}, disk.InodeOf(p.Top)
		}
		return p, err
	})
	wire.CountLocalWork.Handle(s, clone.CountLocalWork)
	wire.SuggestPrepare.Handle(s, prepare.Suggest)
	wire.Locate.Handle(s, locate)

	wire.Clone.Handle(s, clone.FromProject)
	wire.CheckVacant.Handle(s, eachClone(disk.CheckVacant))
	wire.SealClones.Handle(s, sealClones)
	wire.PutBack.Handle(s, eachClone(putBack))
	wire.Sweep.Handle(s, eachClone(sweep))

	wire.Mirror.Handle(s, cache(d.Cache).mirror)
	wire.ReadGitmodules.Handle(s, cache(d.Cache).readGitmodules)
	wire.MakeSpare.Handle(s, makeSpares)
	wire.ListCaches.Handle(s, cache(d.Cache).list)
	wire.CollectCaches.Handle(s, cache(d.Cache).collect)
}
