package plan

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// Resume plans a new site for the files and the conversation of r.
func (pl *Planner) Resume(ctx context.Context, r record.Record, req api.ResumeRequest) (*Plan, error) {
	return pl.planNewSite(ctx, r, req, false)
}

// Fork plans a second session with the files and the conversation of r. It leaves ForkOf to the caller.
func (pl *Planner) Fork(ctx context.Context, r record.Record, req api.ResumeRequest) (*Plan, error) {
	r.ID, r.Created, r.Race, r.Isolated = record.NewID(), time.Now(), "", r.Source.Committed
	r.Hosts, r.PendingMerge = nil, nil
	r.Child = record.Child{Limit: r.Child.Limit} // the parent did not start this one
	return pl.planNewSite(ctx, r, req, true)
}

func (pl *Planner) planNewSite(ctx context.Context, r record.Record, req api.ResumeRequest, isFork bool) (*Plan, error) {
	draft := r
	draft.Profile, draft.Target = cmp.Or(req.Profile, r.Profile), cmp.Or(req.Target, r.Target)
	p, err := pl.begin(ctx, draft, req.Caller)
	if err != nil {
		return nil, err
	}
	d := &p.Draft
	p.lastSize = r.Size
	if d.Harness != r.Harness {
		d.Model = ""
	}
	if !p.Traits().Sized {
		if len(d.Mounts) > 0 && req.Mounts == nil {
			p.Notices = append(p.Notices, "its attachments are dropped: a bare target has none")
		}
		d.Size, d.Mounts = api.Size{}, nil
	}
	d.Size = api.Size{CPUs: cmp.Or(req.Size.CPUs, d.Size.CPUs), Memory: cmp.Or(req.Size.Memory, d.Size.Memory)}
	if req.Mounts != nil {
		d.Mounts = *req.Mounts
	}
	if p.Traits().OwnDisk || p.Target.Machine != r.Source.Machine {
		err = p.planAwayFromProject(isFork)
	} else {
		err = pl.sources.planBesideProject(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	if !p.Traits().OwnDisk && len(r.Source.Repos) > 1 {
		return nil, fmt.Errorf("bundle %s has several repositories, which can't become one checkout: choose a container target", r.Source.Bundle)
	}
	if err := p.planConversation(r); err != nil {
		return nil, err
	}
	if err := pl.sources.tryRemotes(ctx, p); err != nil {
		return nil, err
	}
	p.CarryIgnored = req.CarryIgnored || d.Source.Settings(p.Config).CarryIgnored
	if err := pl.finish(ctx, p); err != nil {
		return nil, err
	}
	p.checkBoundary()
	return p, nil
}

// planAwayFromProject plans a site that can't see the user's checkout, or says why there can be none.
func (p *Plan) planAwayFromProject(isFork bool) error {
	d, src := &p.Draft, p.Draft.Source
	switch {
	case src.Bundle != "", src.Dir == "":
	case isFork && src.Committed && src.Machine != api.LocalMachine:
		// Nothing may depend on that machine, since a fork is how work is saved when it is lost.
		d.Source = record.Source{Key: src.Key, Subdir: src.Subdir, Committed: true, Repos: src.Repos}
		p.Notices = append(p.Notices, "the fork leaves its project on "+src.Machine+", and with it any setup command, check command and Git credentials")
	case src.Machine != api.LocalMachine:
		return fmt.Errorf("its project is a checkout on %s, which only a bare target there can have: use one, or copy the session with `mj fork`", src.Machine)
	case src.Subdir != "":
		return fmt.Errorf("it works in a subdirectory of %s, and only a whole checkout can leave this machine's bare target: start a session at the top", src.Top)
	case p.Traits().OwnDisk || !src.Committed:
		if err := checkHasRemote(src); err != nil {
			return err
		}
	}
	if len(d.AddDirs) > 0 {
		d.AddDirs, p.Notices = nil, append(p.Notices, "its further directories stay behind")
	}
	d.Isolated, p.OwnClone = true, !p.Traits().OwnDisk
	return nil
}

// planBesideProject plans a site that shares a disk with the user's checkout, if that is still there.
func (so sources) planBesideProject(ctx context.Context, p *Plan) error {
	if found, moved := so.checkouts.Locate(ctx, p.Draft); moved {
		p.Draft.ApplyMove(found)
	}
	src := p.Draft.Source
	project, err := wire.Inspect.Call(ctx, so.fleet.Host(src.Machine), cmp.Or(src.Top, src.Dir))
	switch {
	case err != nil && (!p.Draft.Isolated || fleet.IsConnectionError(err)):
		return err
	case p.Draft.Isolated && project.Top != src.Top:
		p.OwnClone = true
		p.Notices = append(p.Notices, src.Top+" has been moved or is no longer a checkout, so the clone goes among the session's own files: land its work with `mj land --into DIR`")
	default:
		p.useProject(project)
	}
	return nil
}

// planConversation sees that the conversation of r can go on at the planned site.
func (p *Plan) planConversation(r record.Record) error {
	facts := p.Profile.Kind.Facts()
	switch {
	case r.Conversation == "":
		return nil
	case r.Author != p.Profile.Kind:
		p.Notices = append(p.Notices, fmt.Sprintf("%s starts a new conversation, with a hand-over of the one that %s had", facts.Title, r.Author.Facts().Title))
		return nil
	case !facts.FixedDir, p.OwnClone && r.Target == p.Target.ID:
		return nil
	}
	if last := r.LastClone(); last != "" && p.Contents.Project.Top != "" && r.Target == p.Target.ID { // wherever new clones go now
		p.Draft.Source.ClonesDir, p.Contents.Project.Clones.Dir = path.Dir(last), path.Dir(last)
	}
	if p.Draft.Source.Cwd(p.Site()) == r.Cwd {
		return nil
	}
	return fmt.Errorf("%s can't go on with a conversation in another directory than %s: keep to a target like %s, or hand over to another harness with --profile",
		facts.Title, r.Cwd, r.Target)
}

// CheckSameBoundary is for a site that is made with no question asked. The name of its target may mean
// another machine or engine by now, even this computer.
func (p *Plan) CheckSameBoundary() error {
	if last := p.Draft.Boundary; p.leavesBoundary || last.Target != "" && !p.Boundary(p.Site()).SameTarget(last) {
		return fmt.Errorf("target %s has changed since %s last ran, so its files can't go there unasked: `mj resume %s` brings it back", p.Target.ID, p.Draft.Title, p.Draft.ID)
	}
	return nil
}
