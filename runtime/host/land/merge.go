package land

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/apply"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// checkCanMerge fails if the checkout has an unfinished Git operation, or no branch to merge into.
func (l *landing) checkCanMerge() error {
	switch operation := git.UnfinishedOperation(l.Git.Dir); {
	case operation != "":
		return fmt.Errorf("%s is in the middle of a %s, so nothing has changed: finish or abort that first", l.Git.Dir, operation)
	case l.current == "":
		return fmt.Errorf("%s is on no branch with a commit, so nothing has changed: switch to the one to merge into", l.Git.Dir)
	case l.current == l.Branch:
		return fmt.Errorf("%s is checked out, and can't be merged into itself: switch to the branch to merge into", l.Branch)
	}
	return nil
}

// planMerge builds the commit for the checked-out branch, and adds the move to it to u.
func (l *landing) planMerge(ctx context.Context, s protocol.ExportHeader, u *apply.Update) error {
	l.result.Into, l.partial = l.current, s.Uncommitted > 0 && !l.Uncommitted
	l.bases = slices.DeleteFunc(s.Bases, func(id string) bool { return !l.Git.IsAncestor(ctx, id, s.Tip) })
	l.missingBases = slices.DeleteFunc(slices.Clone(l.bases), func(id string) bool { return l.Git.IsAncestor(ctx, id, l.head) })
	now := pastLanding{s.Tip, s.Head, disk.Key("", s.Branch)}
	next, err := l.mergedCommit(ctx, l.lastLanding(ctx, now))
	if err != nil {
		return err
	}
	if next == l.head {
		l.notef("%s has all of this already", l.current)
		return nil
	}
	if err := l.refuseConflictMarkers(ctx, l.head, next); err != nil {
		return err
	}
	if u.Files, err = l.ChangedFiles(ctx, l.head, next); err != nil {
		return err
	}
	if err := l.RefuseFilesInTheWay(ctx, u.Files, ", or land only a branch"); err != nil {
		return err
	}
	u.Into = apply.RefMove{Name: "refs/heads/" + l.current, Old: l.head, New: next}
	u.Message = strings.Join(slices.Concat([]string{u.Message, now.tip, now.head, now.branch, string(l.How)}, l.missingBases, []string{l.Branch}), " ")
	return l.noteTakenBack(ctx, u.Files)
}

// mergedCommit returns the commit that the checked-out branch should be on.
func (l *landing) mergedCommit(ctx context.Context, last pastLanding) (string, error) {
	tip := l.result.Commit
	fork, err := l.Git.Output(ctx, "merge-base", l.head, tip)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s shares no history with the session, so nothing has changed: land only a branch, or run `git fetch --unshallow` if your checkout is shallow", l.current)
	case fork == tip:
		return l.head, nil
	case l.How == api.AsMerge && len(l.missingBases) > 0:
		return "", l.errWouldMergeOthers(ctx)
	case fork == l.head && l.How == api.AsMerge && l.Message == "":
		return tip, nil
	}
	tree, err := l.mergeAfter(ctx, last)
	if err != nil {
		return "", err
	}
	before, err := l.Git.Output(ctx, "rev-parse", l.head+"^{tree}")
	subject := l.How.Subject(l.Title, l.Branch)
	switch {
	case err != nil, before == tree && (l.How == api.AsSquash || last.tip != last.head):
		return l.head, err
	case l.How == api.AsMerge:
		return l.Git.CommitTree(ctx, tree, cmp.Or(l.Message, subject), l.head, tip)
	}
	subjects, err := l.Git.Subjects(ctx, tip, append([]string{l.head, last.head}, l.bases...))
	if err != nil {
		return "", err
	}
	return l.Git.CommitTree(ctx, tree, cmp.Or(l.Message, subject+"\n\n"+subjects), l.head)
}

// errWouldMergeOthers refuses a merge, which can't leave out any of the history of what it merges.
func (l *landing) errWouldMergeOthers(ctx context.Context) error {
	others, err := l.Git.RevList(ctx, l.missingBases, []string{l.head})
	return cmp.Or(err, fmt.Errorf("a merge would also bring %s from before the session's work, which %s lacks, so nothing has changed: "+
		"update %[2]s first, or use --squash, or run `%s`", phrase.Count(len(others), "commit"), l.current, l.syncCommand()))
}

func (l *landing) syncCommand() string { return "mj sync " + l.Session + " --onto " + l.current }

// mergeTrees merges the session's own changes into the checked-out branch, as if both sides
// descended from shared, which may be empty.
func (l *landing) mergeTrees(ctx context.Context, shared string) (tree string, err error) {
	tree, conflicts, err := l.Git.MergeTreeAfter(ctx, l.head, l.result.Commit, shared, l.missingBases)
	if len(conflicts) > 0 {
		return "", fmt.Errorf("the work conflicts with %s in %s, so nothing has changed: run `%s` and let the agent resolve it, or land only a branch and merge that by hand",
			l.current, phrase.List(conflicts), l.syncCommand())
	}
	return tree, err
}

func (l *landing) refuseConflictMarkers(ctx context.Context, from, to string) error {
	marked, err := l.NewConflictMarkers(ctx, from, to)
	if len(marked) > 0 {
		return fmt.Errorf("the work has conflict markers in %s, so nothing has changed: have the agent resolve them. "+
			"If they are meant, commit them in the session, land only a branch and merge that by hand", phrase.List(marked))
	}
	return err
}
