// Package rebase puts a session's work on top of the branch that it is headed for.
package rebase

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/base"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/lfs"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/prepare"
)

// A syncer is the state of one sync.
type syncer struct {
	protocol.SyncRequest
	git    git.Runner
	result protocol.Synced

	journal  *journal
	halfDone bool // it failed, and so did taking it back
}

// Sync serves [protocol.Sync].
func Sync(ctx context.Context, req protocol.SyncRequest, p rpc.Pipe) (protocol.Synced, error) {
	s := syncer{SyncRequest: req, git: git.In(req.Dir).WithEnv(req.Env...).WithEnv("GIT_EDITOR=true")}
	lfsObjects, err := s.receive(ctx, protocol.NewStream(p))
	if err != nil {
		return s.result, fmt.Errorf("receive the commits of %s: %w", req.Onto, err)
	}
	if err := checkReady(ctx, s.git, req.State); err != nil {
		return s.result, err
	}
	if s.journal, err = openJournal(ctx, req.Dir, os.O_CREATE); err != nil {
		return s.result, err
	}
	defer s.journal.unlock()
	if s.journal.Moving {
		return s.result, errors.New("another sync has just been interrupted: try again")
	}
	s.git = s.journal.writer(s.git)
	// From here on, it finishes or undoes its steps even if the caller has gone.
	if err = s.run(context.WithoutCancel(ctx)); err == nil && len(lfsObjects) > 0 && !s.hasLFSFilter(ctx) {
		s.result.Notices = append(s.result.Notices, "The new commits use Git LFS, so some files are pointers: run `git lfs install --local && git lfs checkout` in the session")
	}
	if !s.halfDone {
		err = errors.Join(err, s.journal.remove())
	}
	return s.result, err
}

// receive stores the new commits and their LFS objects, which no server may have yet.
func (s *syncer) receive(ctx context.Context, w protocol.Stream) ([]protocol.LFSObject, error) {
	objects, err := protocol.ReadMessage[[]protocol.LFSObject](w)
	if err != nil {
		return nil, err
	}
	if err := lfs.Receive(ctx, w.Reader, s.git, objects); err != nil {
		return nil, err
	}
	return objects, s.git.ReceivePack(ctx, w.Reader)
}

func (s *syncer) hasLFSFilter(ctx context.Context) bool {
	command, _ := s.git.Output(ctx, "config", "filter.lfs.smudge") // it fails if there is none
	return command != ""
}

func (s *syncer) run(ctx context.Context) error {
	if _, err := s.git.RevList(ctx, []string{s.Onto.Commit}, []string{s.State.Head}, "--quiet"); err != nil { // a ref to it would break `git gc`
		return fmt.Errorf("part of the history of %s is missing, so nothing has changed: "+
			"if your checkout or the session's is shallow, run `git fetch --unshallow` there (%w)", s.Onto, err)
	}
	if err := s.updateRefs(ctx); err != nil {
		return err
	}
	shared, err := s.advanceBase(ctx)
	if err != nil {
		return fmt.Errorf("%s shares no commit with the session: name another branch with --onto", s.Onto)
	}
	lacksBase := shared != s.State.Base
	forcePushed := lacksBase && !s.NewTarget && !s.Onto.BaseInOther && !s.baseJoinsBranches(ctx)
	how := " was force-pushed"
	if s.Onto.Remote == "" {
		how = " was rewritten"
	}
	whyMerge := s.State.Branch + " is pushed"
	if !s.Merge && s.hasMergeWithChanges(ctx) {
		s.Merge, whyMerge = true, "a rebase would drop what the session's merge commits change"
	}
	switch {
	case forcePushed && s.Merge:
		return fmt.Errorf("%s, and a merge would bring back the commits that it dropped. Since %s, nothing has changed: "+
			"in the session, run `git rebase --onto %s %.12s`, check the result, and push with --force-with-lease", s.Onto.String()+how, whyMerge, base.ShortRef(s.Onto.Branch), s.State.Base)
	case forcePushed:
		s.result.Notices = []string{s.Onto.String() + how + ", so the commits that it dropped are left out"}
	case shared == s.Onto.Commit && (!lacksBase || s.Merge || s.Onto.Remote == "" && !s.NewTarget):
		s.result.Result = api.UpToDate
		return nil
	}
	return s.moveWork(ctx)
}

// advanceBase moves the base past those of the session's commits that the branch has merged, which
// must not be applied a second time. It returns the newest commit that the base shares with the branch.
func (s *syncer) advanceBase(ctx context.Context) (shared string, err error) {
	shared, err = s.git.Output(ctx, "merge-base", s.State.Head, s.Onto.Commit)
	if err != nil || shared == s.State.Base {
		return shared, err
	}
	s.State.Base = base.OfCommits(ctx, protocol.Checkout{Dir: s.Dir, Base: s.State.Base}, s.State.Head)
	return s.git.Output(ctx, "merge-base", s.State.Base, s.Onto.Commit)
}

// hasMergeWithChanges reports whether a merge commit of the session differs from what Git would
// make of its parents, as when it resolves a conflict. A rebase leaves out every merge commit.
func (s *syncer) hasMergeWithChanges(ctx context.Context) bool {
	changes, err := s.git.Output(ctx, "log", "--merges", "--remerge-diff", "--name-only", "--format=", "--no-show-signature", s.State.Base+".."+s.State.Head, "--")
	return err != nil || strings.TrimSpace(changes) != ""
}

// baseJoinsBranches reports whether the base is a merge that package base made, which no branch has.
func (s *syncer) baseJoinsBranches(ctx context.Context) bool {
	return !s.git.IsAncestor(ctx, s.State.Base, s.State.Head)
}

// updateRefs gives the new commit the names that the agent may look for.
func (s *syncer) updateRefs(ctx context.Context) error {
	branch := s.Onto.Branch
	ontoRef, localRef, remoteRef := base.RefPrefix+branch, "refs/heads/"+branch, "refs/remotes/"+s.Onto.String()
	refs, err := s.git.Refs(ctx, base.RefPrefix, localRef, "refs/remotes/"+s.Onto.Remote)
	if err != nil {
		return err
	}
	ids, names := map[string]string{}, []string{ontoRef}
	for _, r := range refs {
		ids[r.Name] = r.ID
		if other, found := strings.CutPrefix(r.Name, base.RefPrefix); found && other != branch && git.BranchesClash(other, branch) {
			err = errors.Join(err, s.git.Run(ctx, "update-ref", "-d", r.Name))
		}
	}
	if s.Onto.Remote != "" && slices.ContainsFunc(refs, func(r git.Ref) bool { return strings.HasPrefix(r.Name, "refs/remotes/") }) {
		names = append(names, remoteRef)
	}
	if ids[localRef] != "" && ids[localRef] == ids[ontoRef] && branch != s.State.Branch { // the agent has left it alone
		names = append(names, localRef)
	}
	var updates strings.Builder
	for _, name := range names {
		fmt.Fprintln(&updates, "update", name, s.Onto.Commit)
	}
	return errors.Join(err, s.git.WithInput(updates.String()).Run(ctx, "update-ref", "--create-reflog", "-m", "mj sync", "--stdin"))
}

// moveWork moves the commits and then the uncommitted work, and puts both back if either fails.
func (s *syncer) moveWork(ctx context.Context) error {
	if err := waitForIndex(s.Dir); err != nil {
		return err
	}
	j := s.journal
	j.note = note{State: s.State, Onto: s.Onto.Commit}
	j.Reflog, _ = readReflog(s.Dir)
	hide, err := j.revealHiddenFiles(ctx, s.git)
	if err != nil {
		return fmt.Errorf("look for uncommitted work: %w", err)
	}
	defer func() {
		if err := hide(); err != nil {
			s.result.Notices = append(s.result.Notices, "Git no longer skips some files that it was told to skip: "+err.Error())
		}
	}()
	if err = j.setAside(ctx, s.git); err != nil && !j.Moving {
		return fmt.Errorf("set the uncommitted work aside: %w", errors.Join(err, j.Aside.untrack(ctx)))
	}
	if err == nil {
		err = s.moveCommits(ctx)
	}
	if err == nil {
		if err = j.Aside.apply(ctx); err == nil {
			behind := updateSubmodules(ctx, s.git, s.State.Head)
			phrase.AppendList(&s.result.Notices, "These submodules are not at their new commits: %s. Run `git submodule update --init` in the session", behind)
			inputs := prepare.InputsChangedSince(ctx, s.Primary, s.Dir, s.State.Head)
			phrase.AppendList(&s.result.Notices, "The sync changed %s, so the dependencies may be out of date: a restart of the session runs the prepare command again", inputs)
			return j.Aside.drop(ctx)
		}
		s.result.Conflicts = unmergedFiles(ctx, s.git)
	}
	if undoErr := j.Aside.putBack(ctx, s.State.Head); undoErr != nil || git.UnfinishedOperation(s.Dir) != "" {
		s.halfDone = true
		return fmt.Errorf("the sync failed, and the next command takes it back once the cause is fixed: %w", errors.Join(err, undoErr))
	}
	if len(s.result.Conflicts) == 0 {
		return fmt.Errorf("the work could not be put on %s, so nothing has changed: %w", s.Onto, err)
	}
	s.result.Result = api.Conflicted
	return nil
}

func (s *syncer) moveCommits(ctx context.Context) error {
	if s.Merge {
		s.result.Result = api.Merged
		_, err := s.runOrAbort(ctx, "merge", "--ff", "-m", "Merge "+s.Onto.String()+" into "+s.State.Branch, s.Onto.Commit)
		return err
	}
	s.result.Result = api.Rebased
	for from := s.State.Base; ; {
		s.result.RebaseFrom = from
		stoppedAt, err := s.runOrAbort(ctx, "rebase", "--merge", "--no-autosquash", "--no-update-refs", "--onto", s.Onto.Commit, from)
		if err == nil && from != s.State.Base {
			s.result.Notices = append(s.result.Notices, fmt.Sprintf("%s has the session's commits up to %.12s already, as a squash", s.Onto, from))
		}
		if len(s.result.Conflicts) == 0 || stoppedAt == "" {
			return err
		}
		if from = s.endOfSquash(ctx, from, stoppedAt); from == "" {
			return err
		}
	}
}

// runOrAbort runs a merge or a rebase. If that fails, it records the conflicts, and returns the
// commit that a rebase could not apply.
func (s *syncer) runOrAbort(ctx context.Context, command string, args ...string) (stoppedAt string, err error) {
	s.result.Conflicts = nil
	err = s.git.Run(ctx, append([]string{"-c", "submodule.recurse=false", "-c", "maintenance.auto=false", command, "--quiet", "--no-autostash", "--no-rerere-autoupdate"}, args...)...)
	if err != nil {
		s.result.Conflicts, stoppedAt = unmergedFiles(ctx, s.git), s.git.ResolveCommit(ctx, "REBASE_HEAD")
		_ = s.git.Run(ctx, command, "--abort") // it may not have begun
	}
	return stoppedAt, err
}

// endOfSquash returns the first commit up to which the branch has all the session's work, or "", for a
// rebase that began after from. Applied one by one, such commits conflict with their squash. It takes
// the first, because a later one may take work back, and the branch would then seem to have that too.
func (s *syncer) endOfSquash(ctx context.Context, from, stoppedAt string) string {
	later, _ := s.git.RevList(ctx, []string{s.State.Head}, []string{stoppedAt}, "--reverse", "--topo-order", "--ancestry-path") // without them, it is a conflict
	for _, commit := range append([]string{stoppedAt}, later...) {
		merged, conflicts, err := s.git.MergeTree(ctx, s.Onto.Commit, commit)
		if err != nil || len(conflicts) > 0 {
			continue
		}
		changed, err := s.git.ChangedBetween(ctx, s.Onto.Commit, merged)
		if err == nil && len(changed) == 0 && (commit == s.State.Head || s.git.IsAncestor(ctx, from, commit)) {
			return commit
		}
	}
	return ""
}

func unmergedFiles(ctx context.Context, g git.Runner) []string {
	names, _ := g.Records(ctx, "diff-files", "-z", "--name-only", "--diff-filter=U") // without them, the failure is reported as it is
	return slices.Compact(names)
}

// updateSubmodules checks out the submodules whose commit differs between from and HEAD, and returns
// those that it could not. One that the agent has moved stays where it is.
func updateSubmodules(ctx context.Context, g git.Runner, from string) (behind []string) {
	if !disk.Exists(filepath.Join(g.Dir, ".gitmodules")) {
		return nil
	}
	records, _ := g.Records(ctx, "diff-tree", "-z", "-r", "--no-renames", "--ignore-submodules=none", from, "HEAD") // both commits were just read
	for change := range slices.Chunk(records, 2) {
		fields, name := strings.Fields(change[0]), change[len(change)-1] // the old and new modes, then the old and new ids
		if fields[1] != "160000" {
			continue
		}
		at := git.In(filepath.Join(g.Dir, name)).ResolveCommit(ctx, "HEAD")
		if at == "" && fields[0] == ":160000" { // it was never checked out
			continue
		}
		if at != "" && at != fields[2] || g.Run(ctx, "--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--", name) != nil {
			behind = append(behind, name)
		}
	}
	return behind
}
