package branchsync

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/session"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/base"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// syncing is the state of one sync of a session.
type syncing struct {
	req api.SyncRequest
	op  *session.Operation

	results []api.SyncedRepository
	prompt  string // for the agent, if there is a conflict
}

// A step is the sync of one repository.
type step struct {
	protocol.SyncRequest
	from workspace.UserCheckout
}

// syncAll finds every repository's branch before it changes any.
func (s *syncing) syncAll(ctx context.Context, w workspace.Workspace, archived func() error) (err error) {
	r := s.op.Record()
	steps := make([]step, len(w.Checkouts))
	for i := range steps {
		if steps[i], err = s.plan(ctx, r, w, i); err != nil {
			return inRepository(r, i, err)
		}
	}
	if err := archived(); err != nil {
		return err
	}
	defer func() {
		if slices.ContainsFunc(s.results, func(repo api.SyncedRepository) bool { return repo.Result == api.Rebased || repo.Result == api.Merged }) {
			session.EndStep(ctx, s.op, archive.Sync)
		}
	}()
	for i, step := range steps {
		if err := s.run(ctx, r, w, i, step); err != nil {
			return inRepository(r, i, err)
		}
	}
	return nil
}

func inRepository(r record.Record, i int, err error) error {
	if len(r.Source.Repos) == 1 {
		return err
	}
	return fmt.Errorf("in %s: %w", r.Source.Repos[i].Name, err)
}

func (s *syncing) plan(ctx context.Context, r record.Record, w workspace.Workspace, i int) (st step, err error) {
	find := wire.FindOntoRequest{}
	usual, hasTarget := r.Source.Target(i)
	if find.Usual = usual; i == 0 {
		find.Named = s.req.Onto
	}
	if !hasTarget && find.Named == "" {
		return st, fmt.Errorf("%s started from %s, which is no branch: name the branch that its work is headed for with --onto", r.Title, r.Source.Start)
	}
	if find.State, err = w.DescribeBranch(ctx, i); err != nil {
		return st, err
	}
	st.from = s.op.Checkouts.UserCheckout(r.Source, i)
	if find.Mirror = st.from.Dir == ""; find.Mirror {
		if st.from, err = s.updateMirror(ctx, r, i); err != nil {
			return st, err
		}
	}
	if find.Dir = st.from.Dir; r.Source.Machine == api.LocalMachine {
		find.Env = gitsetup.CallersFetchEnv(s.req.Caller.Env)
	}
	found, err := wire.FindOnto.Call(ctx, st.from.Host, find)
	if err != nil {
		return st, err
	}
	if found.Branch != found.Usual && (found.Branch == find.State.Branch || found.Branch == r.Source.Repos[i].Branch) {
		return st, fmt.Errorf("%s is the session's own branch: to get what others have added to it, run `git pull` in the session", found.Branch)
	}
	s.op.Notice(found.Notices...)
	st.SyncRequest = protocol.SyncRequest{
		Dir: w.Checkouts[i].Dir, Primary: w.Checkouts[0].Dir, State: find.State, Onto: found.Onto, Env: s.op.Sites.Open(r.Site, r.Source.Key).GitEnv(),
		Merge: found.Pushed || i == 0 && r.PullRequest != nil, NewTarget: !hasTarget || found.Branch != found.Usual,
	}
	return st, nil
}

// updateMirror is for a repository of which the user has no checkout.
func (s *syncing) updateMirror(ctx context.Context, r record.Record, i int) (mirror workspace.UserCheckout, err error) {
	p, err := s.op.Planner.Relaunch(ctx, r, s.req.Caller)
	if err != nil {
		return mirror, err
	}
	if i >= len(p.Contents.Bundle.Repositories) {
		return mirror, errors.New("it has no project to take commits from: run `git pull --rebase` in the session, with the remote and the branch")
	}
	contents := p.Contents.Only(i)
	req := wire.MirrorRequest{Project: r.Source.Key, Bundle: contents.Bundle, Git: contents.Fetch, MustBeFresh: true}
	if req.Credentials, err = p.Contents.Credentials(); err != nil {
		return mirror, err
	}
	mirror.Host = s.op.Fleet.Host(r.Site.MirrorMachine())
	mirrored, err := wire.Mirror.Call(ctx, mirror.Host, req)
	mirror.Dir = path.Join(mirrored.Dir, clone.MirrorName(req.Bundle.Repositories[0]))
	return mirror, err
}

func (s *syncing) run(ctx context.Context, r record.Record, w workspace.Workspace, i int, st step) error {
	rpc.Progress(ctx, "putting the work on "+st.Onto.String())
	synced, err := w.Sync(ctx, st.from, st.SyncRequest)
	if errors.Is(err, rpc.ErrLost) {
		_, _ = w.DescribeBranch(ctx, i) // which takes back half a sync before the agent sees it; if this can't, the next call does
		return fmt.Errorf("%w; the sync is either whole or taken back: run it again", err)
	} else if err != nil {
		return err
	}
	s.op.Notice(synced.Notices...)
	s.results = append(s.results, api.SyncedRepository{
		Name: r.Source.Repos[i].Name, Onto: st.Onto.String(), Commit: st.Onto.Commit, Result: synced.Result, Conflicts: synced.Conflicts,
	})
	if synced.Result == api.Conflicted {
		if err := s.req.Ask("%s conflicts with %s in %s, so its files have not changed. It has the new commits now, and its agent can be asked to resolve the conflict.",
			r.Title, st.Onto, phrase.List(synced.Conflicts)); err != nil {
			return err
		}
		s.prompt = strings.TrimSpace(s.prompt + " " + conflictPrompt(st.SyncRequest, synced))
	}
	if r.Source.Repos[i].Onto == st.Onto.Branch {
		return nil
	}
	return s.op.Session.ChangeOnDisk(func(r *record.Record) {
		r.Source.Repos = slices.Clone(r.Source.Repos)
		r.Source.Repos[i].Onto = st.Onto.Branch
	})
}

func conflictPrompt(req protocol.SyncRequest, synced protocol.Synced) string {
	ref := base.ShortRef(req.Onto.Branch)
	command := fmt.Sprintf("git rebase --onto %s %.12s", ref, synced.RebaseFrom)
	if synced.RebaseFrom == "" {
		command = "git merge " + ref
	}
	return fmt.Sprintf("%s has new commits, which conflict with your work in %s. They are in the repository at %s already, as %s, so do not fetch. "+
		"Commit any uncommitted work, run %q, resolve each conflict so that the intent of both sides is kept, and finish the %s. Then check that the result works.",
		req.Onto, phrase.List(synced.Conflicts), req.Dir, ref, command, strings.Fields(command)[1])
}
