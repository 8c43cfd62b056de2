package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/forge"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// A publishing is the state of one call of Publish.
type publishing struct {
	*PullRequests
	req     api.PublishRequest
	session *registry.Session
	record  record.Record

	repo         int
	remote       checkouts.Remote
	branch, base string // base is empty until it is known

	repository *forge.Repository  // nil on another forge
	open       *forge.PullRequest // the one to update, if any
	result     api.Published
}

// begin fills in the defaults that need neither the network nor the session's files.
func (ps *PullRequests) begin(ctx context.Context, req api.PublishRequest) (p *publishing, err error) {
	p = &publishing{PullRequests: ps, req: req}
	if p.session, err = ps.Work.Registry.Find(req.Session); err != nil {
		return nil, err
	}
	ps.Work.Checkouts.FollowMoves(ctx, p.session)
	r := p.session.Record()
	if !r.Source.Committed {
		return nil, fmt.Errorf("%s works in a folder with no Git commit, so it has nothing to push", r.Title)
	}
	if err := r.RefuseChild(); err != nil {
		return nil, err
	}
	for _, name := range []string{req.Branch, req.Base} {
		if name != "" && !git.IsBranchName(name) {
			return nil, fmt.Errorf("%q can't be the name of a branch: choose another", name)
		}
	}
	if p.repo, err = r.Source.RepoIndex(req.Repo); err != nil {
		return nil, err
	}
	if p.remote, err = ps.Work.Checkouts.Remote(ctx, r.Source, p.repo, req.Dir); err != nil {
		return nil, err
	}
	own := r.Source.Repos[p.repo]
	p.record, p.branch, p.base = r, req.Branch, cmp.Or(req.Base, own.Onto, p.remote.Default)
	if r.Isolated { // an agent must not choose where the user's credentials push
		p.branch = cmp.Or(req.Branch, r.Publication.LastPush(p.repo).Branch, own.Branch, r.BranchFromTitle())
	}
	p.result.Remote = gitconfig.WithoutPassword(p.remote.PushURL)
	return p, nil
}

// PlanPublish serves [api.PlanPublish].
func (ps *PullRequests) PlanPublish(ctx context.Context, req api.PublishRequest) (plan api.PublishPlan, err error) {
	p, err := ps.begin(ctx, req)
	if err != nil {
		return plan, err
	}
	if pr := p.record.PullRequest; pr.Open() {
		return api.PublishPlan{Remote: p.result.Remote, Branch: pr.Branch, Base: pr.Base}, nil
	}
	err = ps.Work.Read(ctx, p.session.ID, func(r record.Record, w workspace.Workspace) error {
		state, commits, err := p.checkWork(ctx, w)
		plan = api.PublishPlan{Remote: p.result.Remote, Branch: p.branch, Base: p.base}
		if plan.Title = r.Subject(); commits == 1 {
			plan.Title, _ = describe(r, []string{state.Subject})
		}
		return err
	})
	return plan, err
}

// Publish serves [api.Publish].
func (ps *PullRequests) Publish(ctx context.Context, req api.PublishRequest) (none api.Published, err error) {
	p, err := ps.begin(ctx, req)
	if err != nil {
		return none, err
	}
	var pushed wire.Pushed
	err = ps.Work.Read(ctx, p.session.ID, func(r record.Record, w workspace.Workspace) error {
		p.record = r
		state, _, err := p.checkWork(ctx, w)
		if err != nil {
			return err
		}
		if err := p.checkPullRequest(ctx, state); err != nil {
			return err
		}
		pushed, err = p.push(ctx, w, state)
		return err
	})
	if err != nil {
		return none, err
	}
	p.result.Branch, p.result.Commit = p.branch, pushed.Commit
	p.result.Notices = append(p.result.Notices, pushed.Notices...)
	var marking errgroup.Group
	marking.Go(func() error { return ps.markPushed(ctx, p.session) })
	if req.Repo == "" && len(p.record.Source.Repos) > 1 {
		p.notef("that was the primary repository: push the others with --repo NAME")
	}
	switch {
	case p.repository == nil:
		p.result.Link = forge.Link(p.remote.PushURL, pushed.Output)
		p.notef("no pull request was opened, since the remote is not on GitHub")
	case p.repository.NeedToken() != nil:
		p.result.Link = p.repository.CompareURL(p.base, p.head())
		p.notef("no pull request was opened, since %v", p.repository.NeedToken())
	default:
		err = p.propose(ctx, pushed.Messages)
	}
	if err := marking.Wait(); err != nil {
		p.notef("the session's Git does not know of the push yet: %v", err)
	}
	if err != nil {
		return none, fmt.Errorf("%s is pushed, but %w", p.branch, err)
	}
	return p.result, nil
}

func (p *publishing) notef(format string, args ...any) {
	p.result.Notices = append(p.result.Notices, fmt.Sprintf(format, args...))
}

func (p *publishing) head() forge.Head { return forge.HeadAt(p.remote.PushURL, p.branch) }

// checkWork refuses a session that has nothing to push, or no branch to push it to.
func (p *publishing) checkWork(ctx context.Context, w workspace.Workspace) (state protocol.Pushed, commits int, err error) {
	r := p.record
	w.Checkouts = w.Checkouts[p.repo : p.repo+1]
	var reading errgroup.Group
	reading.Go(func() (err error) {
		state, err = protocol.ReadPushed.Call(ctx, w.Dial, protocol.RemoteBranch{Dir: w.Checkouts[0].Dir, Name: p.branch})
		return err
	})
	work, err := w.Summary(ctx)
	err = cmp.Or(reading.Wait(), err)
	p.branch = cmp.Or(p.branch, state.Current)
	switch {
	case err != nil:
		return state, 0, err
	case !git.IsBranchName(state.Current) || !git.IsObjectID(state.Head):
		return state, 0, fmt.Errorf("%s is on no branch, as in the middle of a rebase: have the agent finish that first", r.Title)
	case work.Commits == 0 && work.Dirty > 0:
		return state, 0, fmt.Errorf("%s has no commits yet, only %s: have the agent commit first", r.Title, phrase.Count(work.Dirty, "uncommitted file"))
	case work.Commits == 0:
		return state, 0, fmt.Errorf("%s has no commits of its own, so there is nothing to push", r.Title)
	case p.repo == 0 && r.PullRequest.Open() && r.PullRequest.Branch != p.branch && p.req.Branch == "":
		return state, 0, fmt.Errorf("its pull request #%d is from the branch %s, which is not the session's own: name that with --branch to push there", r.PullRequest.Number, r.PullRequest.Branch)
	}
	return state, work.Commits, nil
}

// checkPullRequest finds the pull request to update, and meets the refusals that should come before a push.
func (p *publishing) checkPullRequest(ctx context.Context, state protocol.Pushed) error {
	repository, err := p.Forges.Open(ctx, p.remote.ProjectURL)
	if err == nil {
		p.repository = &repository
	} else if !errors.Is(err, forge.ErrNotGitHub) {
		return err
	}
	canAsk := p.repository != nil && repository.NeedToken() == nil
	if p.remote.Default == "" && canAsk {
		if p.remote.Default, err = repository.DefaultBranch(ctx); err != nil {
			return err
		}
	}
	p.base = cmp.Or(p.base, p.remote.Default, "main")
	if slices.Contains([]string{p.base, p.remote.Default, p.record.Source.Repos[p.repo].Onto}, p.branch) {
		return fmt.Errorf("a push to %s would need no pull request: name a branch for the work with --branch", p.branch)
	}
	if !canAsk {
		return nil
	}
	found, err := repository.Find(ctx, p.head())
	if err != nil || found == nil {
		return err
	}
	if found.Open() {
		p.open = found
		return nil
	}
	known := p.record.PullRequest
	isOwn := known != nil && known.URL == found.URL || slices.Contains(p.leases(state), found.Head)
	if !isOwn || p.req.New {
		return nil
	}
	if p.repo == 0 {
		if err := adopt(p.session, repository, found.PullRequest); err != nil {
			return err
		}
	}
	if found.Merged() {
		return fmt.Errorf("pull request #%d is merged, so nothing was pushed: for later work, run `mj sync %s` and then `mj pr %[2]s --new`", found.Number, p.record.ID)
	}
	return fmt.Errorf("pull request #%d was closed without a merge, so nothing was pushed: reopen it at %s, or open another with --new", found.Number, found.URL)
}

// lastPush returns the last push to the branch, or an empty one.
func (p *publishing) lastPush() record.Push {
	if last := p.record.Publication.LastPush(p.repo); last.Branch == p.branch {
		return last
	}
	return record.Push{Repo: p.repo, Branch: p.branch}
}

// leases returns the commits of the session's own at which the remote's branch may be. What
// a poll saw there does not count, since that may be a teammate's.
func (p *publishing) leases(state protocol.Pushed) []string {
	last := p.lastPush()
	return slices.Compact(slices.DeleteFunc([]string{state.Commit, last.Commit, last.Attempt}, func(id string) bool { return !git.IsObjectID(id) }))
}

func (p *publishing) push(ctx context.Context, w workspace.Workspace, state protocol.Pushed) (pushed wire.Pushed, err error) {
	host := p.Work.Fleet.Host(p.remote.Machine)
	req := wire.PushRequest{Dir: p.remote.Dir, Remote: p.remote.Name, Branch: p.branch, Leases: p.leases(state)}
	if req.Dir == "" {
		req.Repository = protocol.Repository{URL: p.remote.PushURL}
		mirrors, err := wire.Mirror.Call(ctx, host, wire.MirrorRequest{Project: p.record.Source.Key, Bundle: protocol.Bundle{Repositories: []protocol.Repository{req.Repository}}})
		if err != nil {
			return pushed, err
		}
		req.Mirrors = mirrors.Dir
	}
	store := func(push record.Push) error {
		return p.session.ChangeOnDisk(func(r *record.Record) { r.Publication.SetPush(push) })
	}
	intent := p.lastPush()
	intent.Attempt = state.Head // for the next lease, if we never learn that it arrived
	if err := store(intent); err != nil {
		return pushed, err
	}
	if pushed, err = w.Push(ctx, p.repo, host, req); err == nil {
		return pushed, p.session.ChangeOnDisk(func(r *record.Record) {
			r.Publication.SetPush(record.Push{Repo: p.repo, Branch: p.branch, Commit: pushed.Commit})
			if pr := r.PullRequest; p.repo == 0 && pr.Merged() && pr.Branch == p.branch && pr.Head != pushed.Commit {
				r.PullRequest = nil // or this push would count as merged with it
			}
		})
	} else if ctx.Err() != nil || errors.Is(err, rpc.ErrLost) {
		return pushed, fmt.Errorf("the push was cut short, and can be repeated: %s", err.Error())
	}
	return pushed, errors.Join(err, store(p.record.Publication.LastPush(p.repo)))
}

// propose opens or updates the pull request.
func (p *publishing) propose(ctx context.Context, messages []string) (err error) {
	proposal := forge.Proposal{Title: p.req.Title, Body: p.req.Body, Base: p.req.Base, Draft: p.req.Draft}
	var pr forge.PullRequest
	if p.open != nil {
		pr, err = p.repository.Update(ctx, *p.open, proposal)
	} else {
		rpc.Progress(ctx, "opening a pull request")
		title, body := describe(p.record, messages)
		if p.record.Issue != 0 && p.repo == 0 {
			body = strings.TrimSpace(fmt.Sprintf("%s\n\nCloses #%d", body, p.record.Issue))
		}
		proposal.Title, proposal.Body, proposal.Base = cmp.Or(p.req.Title, title), cmp.Or(p.req.Body, body), p.base
		pr, err = p.repository.Create(ctx, p.head(), proposal)
	}
	if err == nil && p.repo == 0 {
		err = notePushSeen(p.session, pr.PullRequest)
	}
	if err != nil {
		return err
	}
	if pr.Open() {
		pr.Head = p.result.Commit // GitHub takes a moment to see a push
	} else if pr.Head != p.result.Commit {
		p.notef("pull request #%d was %s before the push arrived: open another with --new", pr.Number, pr.State)
	}
	p.result.PullRequest, p.result.Link, p.result.Opened = &pr.PullRequest, pr.URL, p.open == nil
	if p.repo != 0 {
		p.notef("only the pull request of the primary repository is followed")
		return nil
	}
	if err := adopt(p.session, *p.repository, pr.PullRequest); err != nil {
		return err
	}
	p.wake(p.session, readChanges)
	return nil
}

// describe returns a title and a body: the message of a single commit, or else the session's
// title and a list of the subjects. They are within GitHub's limits.
func describe(r record.Record, messages []string) (title, body string) {
	title = r.Subject()
	for _, message := range messages {
		subject, rest, _ := strings.Cut(strings.TrimSpace(message), "\n")
		if len(messages) == 1 {
			title, body = cmp.Or(subject, title), rest
		} else {
			body += "- " + subject + "\n"
		}
	}
	return fmt.Sprintf("%.250s", title), fmt.Sprintf("%.60000s", strings.TrimSpace(body))
}

// markPushed tells a running session's Git of the pushes that it does not know of. A stopped
// one is told once it runs again.
func (ps *PullRequests) markPushed(ctx context.Context, s *registry.Session) error {
	r := s.Record()
	for _, push := range r.Publication.Pushes {
		if !push.NeedsMark() || r.Phase != record.Running {
			continue
		}
		w := ps.Work.Checkouts.InUse(r)
		if _, err := protocol.MarkPushed.Call(ctx, w.Dial, protocol.RemoteBranch{Dir: w.Checkouts[push.Repo].Dir, Name: push.Branch, Commit: push.Commit}); err != nil {
			return err
		}
		if err := s.ChangeOnDisk(func(r *record.Record) {
			if last := r.Publication.LastPush(push.Repo); last.Branch == push.Branch && last.Commit == push.Commit {
				last.Marked = true
				r.Publication.SetPush(last)
			}
		}); err != nil {
			return err
		}
	}
	return nil
}
