package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// planBranch chooses the branch of a new session. The start claims a name from the title
// again, since another session may take it first.
func (so sources) planBranch(p *Plan, name string) error {
	src := &p.Draft.Source
	others := so.registry.Branches(src.Key)
	switch {
	case !p.Draft.Isolated && name != "":
		return errors.New("--branch needs an isolated checkout, since a directory that is used directly stays on its branch: add --isolated")
	case !p.Draft.Isolated:
		return nil
	case name == "":
		p.Branch = p.Draft.FreeBranch(slices.Concat(p.UserBranches, others))
		return nil
	case !git.IsBranchName(name):
		return fmt.Errorf("%q can't be the name of a branch: choose another with --branch", name)
	case slices.Contains(others, name):
		p.Warnings = append(p.Warnings, fmt.Sprintf("another session has the branch %s too, so each must pull what the other pushes", name))
	}
	for _, other := range p.UserBranches {
		if other != name && git.BranchesClash(other, name) {
			return fmt.Errorf("Git can't have a branch %s beside %s: choose another with --branch", name, other)
		}
	}
	src.SetBranch(name)
	p.Branch, src.BranchGiven = name, true
	return nil
}
