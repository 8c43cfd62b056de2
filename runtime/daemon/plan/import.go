package plan

import (
	"cmp"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/importer"
)

// findImport returns the conversation that req continues, if any, and takes from it what req leaves open.
func (pl *Planner) findImport(req *api.NewRequest) (c importer.Conversation, err error) {
	if req.Resume == "" {
		return c, nil
	}
	pl.Fleet.Reload()
	if c, err = importer.Find(pl.Fleet.Config(), req.Resume, req.Profile); err != nil {
		return c, err
	}
	req.Profile = cmp.Or(req.Profile, c.Profile)
	if req.Bundle == "" {
		req.Dir = cmp.Or(req.Dir, c.Dir)
	}
	return c, nil
}

// planImport makes a new session go on with a copy of c.
func (p *Plan) planImport(c importer.Conversation) error {
	if c.ID == "" {
		return nil
	}
	d := &p.Draft
	d.Conversation, d.Author, d.ImportFrom = c.ID, c.Kind, c.Profile
	d.ImportTitle = c.Title
	if d.Isolated {
		p.Notices = append(p.Notices, "the conversation goes on in a new checkout, without the uncommitted work in "+c.Dir)
	}
	if c.Kind != p.Profile.Kind {
		return p.planConversation(*d)
	}
	return nil
}
