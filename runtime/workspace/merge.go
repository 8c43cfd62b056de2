package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// mayMerge refuses a checkout in which the user is in the middle of something.
func (l *landing) mayMerge(ctx context.Context) error {
	own, _ := gitDirs(l.git.dir)
	for file, doing := range map[string]string{
		"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert",
	} {
		if exists(filepath.Join(own, file)) {
			return fmt.Errorf("%s is in the middle of a %s, so nothing has changed: finish or abort that first", l.git.dir, doing)
		}
	}
	switch l.current {
	case "":
		return fmt.Errorf("%s is on no branch with a commit, so nothing has changed: switch to the one to merge into", l.git.dir)
	case l.Branch:
		return fmt.Errorf("%s is checked out, and can't be merged into itself: switch to the branch to merge into", l.Branch)
	}
	changed, err := l.git.records(ctx, "status", "-z", "--porcelain", "--no-renames", "--untracked-files=no")
	for i := range changed {
		changed[i] = changed[i][3:]
	}
	if len(changed) > 0 {
		return fmt.Errorf("%s is dirty, with uncommitted changes to %s, so nothing has changed: commit or stash them, or land only a branch", l.git.dir, enumerate(changed))
	}
	return err
}

// merge makes the whole commit apart from the working tree, and only then moves to it.
func (l *landing) merge(ctx context.Context) error {
	l.result.Into = l.current
	next, err := l.merged(ctx)
	if err != nil {
		return err
	}
	if next == l.head {
		l.result.Notices = append(l.result.Notices, l.current+" has all of this already")
		return nil
	}
	// Hooks may be tracked files, which the agent may just have written.
	err = l.git.with("GIT_REFLOG_ACTION="+l.mark()).run(context.WithoutCancel(ctx), "-c", "core.hooksPath="+os.DevNull, "-c", "branch."+l.current+".mergeOptions=",
		"merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", next)
	if err != nil {
		return fmt.Errorf("%s could not take the work, and nothing has changed: %w", l.git.dir, err)
	}
	return nil
}

// merged returns the commit that the checked-out branch should be on.
func (l *landing) merged(ctx context.Context) (string, error) {
	tip := l.result.Commit
	fork, err := l.git.output(ctx, "merge-base", l.head, tip)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s shares no history with the session, so nothing has changed: land only a branch", l.current)
	case fork == tip:
		return l.head, nil
	case fork == l.head && l.How == api.AsMerge && l.Message == "":
		return tip, nil
	}
	records, err := l.git.records(ctx, "merge-tree", "-z", "--write-tree", "--name-only", "--no-messages", l.head, tip)
	if len(records) > 1 {
		return "", fmt.Errorf("the work conflicts with %s in %s, so nothing has changed: ask the agent to rebase, or land only a branch and merge that by hand", l.current, enumerate(records[1:]))
	} else if err != nil {
		return "", err
	}
	if l.How == api.AsMerge {
		return l.git.commitTree(ctx, records[0], cmp.Or(l.Message, "Merge branch '"+l.Branch+"'"), l.head, tip)
	}
	if before, err := l.git.output(ctx, "rev-parse", l.head+"^{tree}"); err != nil || before == records[0] {
		return l.head, err
	}
	subjects, err := l.git.output(ctx, "rev-list", "--reverse", "--no-merges", "--no-commit-header", "--format=* %s", tip, "^"+l.head, "--")
	if err != nil {
		return "", err
	}
	return l.git.commitTree(ctx, records[0], cmp.Or(l.Message, strings.Join([]string{l.Title, subjects}, "\n\n")), l.head)
}
