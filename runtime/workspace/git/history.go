package git

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
)

// ChangedBetween returns the paths that differ, also submodules that a setting hides from diffs.
func (g Runner) ChangedBetween(ctx context.Context, a, b string) ([]string, error) {
	return g.Records(ctx, "diff-tree", "-z", "-r", "--name-only", "--no-renames", "--ignore-submodules=none", a, b)
}

type Ref struct{ Name, ID, Target string }

func (g Runner) Refs(ctx context.Context, patterns ...string) (refs []Ref, err error) {
	out, err := g.Output(ctx, append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(symref)"}, patterns...)...)
	for line := range strings.Lines(out) {
		if fields := append(strings.Fields(line), ""); len(fields) > 2 {
			refs = append(refs, Ref{fields[0], fields[1], fields[2]})
		}
	}
	return refs, err
}

// CommitTree makes a commit as the user, or as tmux-mj if the user has no identity.
func (g Runner) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	settings, err := g.Settings(ctx)
	if err != nil {
		return "", err
	}
	if sign, _ := g.Output(ctx, "config", "--type=bool", "commit.gpgsign"); sign == "true" { // it fails if that is not set
		args = append(args, "--gpg-sign")
	}
	if cmp.Or(settings.Get("user.email"), os.Getenv("EMAIL")) == "" {
		args = append([]string{"-c", "user.name=" + cmp.Or(settings.Get("user.name"), "tmux-mj"), "-c", "user.email=tmux-mj@localhost"}, args...)
	}
	return g.WithInput(strings.TrimSpace(message)+"\n").Output(ctx, args...)
}

func (g Runner) IsAncestor(ctx context.Context, older, newer string) bool {
	return g.Run(ctx, "merge-base", "--is-ancestor", older, newer) == nil
}

// StablePatchArgs give a patch that is the same wherever the change applies, whatever the user's
// diff settings are. The one line of context tells apart the same line added at different positions.
var StablePatchArgs = []string{
	"--patch", "--unified=1", "--inter-hunk-context=0", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv", "--diff-algorithm=myers",
	"--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", "--ignore-submodules=none",
}

// RevList lists the history of some commits, without the history of others. It skips commits
// that the repository lacks.
func (g Runner) RevList(ctx context.Context, of, without []string, options ...string) ([]string, error) {
	out, err := g.WithInput(RevisionInput(of, without)).Output(ctx, slices.Concat([]string{"rev-list", "--ignore-missing"}, options, []string{"--stdin"})...)
	return strings.Fields(out), err
}

// Subjects lists the commits up to tip, without the history of others, for the message of a squash.
func (g Runner) Subjects(ctx context.Context, tip string, without []string) (string, error) {
	return g.WithInput(RevisionInput([]string{tip}, without)).Output(ctx, "rev-list", "--reverse", "--no-merges", "--no-commit-header", "--format=* %s", "--stdin")
}

// RevisionInput returns the input for a command's --stdin that selects what RevList would.
func RevisionInput(of, without []string) string {
	var lines strings.Builder
	for _, id := range of {
		lines.WriteString(id + "\n")
	}
	for _, id := range without {
		if id != "" {
			lines.WriteString("^" + id + "\n")
		}
	}
	return lines.String()
}
