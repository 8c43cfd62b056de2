package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// planStart takes where a new session is asked to start.
func (p *Plan) planStart(req api.NewRequest) error {
	src, project := &p.Draft.Source, p.Contents.Project
	switch {
	case req.Here && req.Base != "":
		return errors.New("--here and --base both say where to start: leave out one of them")
	case req.Here && !p.Draft.Isolated:
		return errors.New("--here copies your branch and changes into an isolated checkout: leave out --isolated=false")
	case req.Here && project.Top == "":
		return fmt.Errorf("--here needs a checkout of yours, and the primary repository of %s has none: leave it out", src.Bundle)
	case req.Base != "" && !p.Draft.Isolated:
		return errors.New("--base needs an isolated checkout, since a directory that is used directly stays on its branch: add --isolated")
	case req.Here && (req.Branch == "" || req.Branch != project.Branch): // a branch that is continued keeps the usual target
		req.Base = cmp.Or(project.Branch, "HEAD")
	}
	src.Start, src.Here, p.Base = req.Base, req.Here, cmp.Or(req.Base, p.Base)
	return nil
}

// chooseCloneRoute decides whether the first checkout must be made on this machine and sent. A
// site that can't see the project needs that for whatever the project's own remote may lack.
func (p *Plan) chooseCloneRoute(ctx context.Context) {
	src, project := p.Draft.Source, p.Contents.Project
	p.Contents.Start, p.Contents.Here = src.Start, src.Here
	if p.SendsClone = p.OwnClone; p.Traits().OwnDisk && project.Top != "" {
		p.SendsClone = src.Here || project.Upstream != "" ||
			src.BranchGiven && slices.Contains(project.Branches, src.Repos[0].Branch) ||
			src.Start != "" && !strings.HasPrefix(src.Start, project.Remote+"/") && git.In(project.Top).ResolveCommit(ctx, src.Start) != ""
	}
	p.CarryIgnored = src.Settings(p.Config).CarryIgnored
}
