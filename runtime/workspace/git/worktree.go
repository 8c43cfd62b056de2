package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

// Status returns one record for each uncommitted file, after headers that begin with #.
func (g Runner) Status(ctx context.Context) ([]string, error) {
	return g.Records(ctx, "status", "-z", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
}

// CountDirty returns the number of files in the result of Status.
func CountDirty(status []string) int { return len(status) - len(WithPrefix(status, "# ")) }

// WithPrefix returns the records that begin with prefix, without it.
func WithPrefix(records []string, prefix string) (rests []string) {
	for _, record := range records {
		if rest, found := strings.CutPrefix(record, prefix); found {
			rests = append(rests, rest)
		}
	}
	return rests
}

// WithScratchIndex calls use with a runner that has an empty, temporary index and a temporary
// directory for new objects. So nothing that it does changes the repository.
func (g Runner) WithScratchIndex(use func(g Runner, index string) error) error {
	dir, err := os.MkdirTemp("", "mj-git-")
	if err != nil {
		return err
	}
	_, common := Dirs(g.Dir)
	index, objects := filepath.Join(dir, "index"), filepath.Join(dir, "objects")
	if err = os.MkdirAll(objects+"/info", 0o700); err == nil {
		err = os.WriteFile(objects+"/info/alternates", []byte(common+"/objects\n"), 0o600)
	}
	if err == nil {
		quiet := gitconfig.Settings{{Key: "core.splitindex", Value: "false"}, {Key: "core.hookspath", Value: os.DevNull}, {Key: "core.safecrlf", Value: "false"}}
		err = use(g.WithEnv("GIT_INDEX_FILE="+index, "GIT_OBJECT_DIRECTORY="+objects).WithEnv(quiet.Env()...), index)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// IsRepository reports whether a name in Git's list of untracked files is a nested repository.
// Git lists no other directories there.
func IsRepository(untracked string) bool { return strings.HasSuffix(untracked, "/") }

// WithIndexCopy is WithScratchIndex with a copy of the repository's index.
func (g Runner) WithIndexCopy(use func(g Runner, index string) error) error {
	own, _ := Dirs(g.Dir)
	return g.WithScratchIndex(func(scratch Runner, index string) error {
		if info, err := os.Stat(own + "/index"); err == nil {
			// Git uses the index's timestamp to decide which entries are too new to trust.
			if err := errors.Join(disk.CopyFile(own+"/index", index, 0o600), os.Chtimes(index, info.ModTime(), info.ModTime())); err != nil {
				return err
			}
		}
		return use(scratch, index)
	})
}

// WriteTree adds the files to the index as they are now, and returns its tree.
func (g Runner) WriteTree(ctx context.Context, names []string) (string, error) {
	if err := g.WithInput(strings.Join(names, "\x00")).Run(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return "", err
	}
	return g.Output(ctx, "write-tree")
}

// ReadTree makes the index and the working tree match a commit. LFS files are
// left as pointers, to be fetched all at once. For fewer files than the threshold,
// starting Git's workers takes longer than they save.
func (g Runner) ReadTree(ctx context.Context, commit string) error {
	return g.WithEnv("GIT_LFS_SKIP_SMUDGE=1").Run(ctx, "-c", "checkout.workers=0", "-c", "checkout.thresholdForParallelism=1000", "-c", "core.hooksPath="+os.DevNull,
		"read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
}

// ConvertedFiles returns the tracked files, of those that pathspecs leave, that a checkout may
// change in more than their line endings. Such a change need not show in the size.
func (g Runner) ConvertedFiles(ctx context.Context, pathspecs ...string) ([]string, error) {
	return g.Records(ctx, append([]string{"ls-files", "-z", "--", ":(exclude,attr:!filter !working-tree-encoding !ident)"}, pathspecs...)...)
}

func (g Runner) Untracked(ctx context.Context) ([]string, error) {
	return g.Records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
}

// Reveal makes Git look at the files that it was told to assume unchanged or to skip, if they
// exist. It takes the records of `git ls-files -v`, and returns the function that hides them again.
func (g Runner) Reveal(ctx context.Context, records []string) (hide func() error, err error) {
	mark := func(prefix string) (err error) {
		for flag, tags := range map[string]string{"assume-unchanged": "hs", "skip-worktree": "Ss"} {
			var names []string
			for _, record := range records {
				if strings.Contains(tags, record[:1]) && disk.Exists(filepath.Join(g.Dir, record[2:])) {
					names = append(names, record[2:])
				}
			}
			if len(names) > 0 {
				err = errors.Join(err, g.WithInput(strings.Join(names, "\x00")).Run(ctx, "update-index", prefix+flag, "-z", "--stdin"))
			}
		}
		return err
	}
	return func() error { return mark("--") }, mark("--no-")
}
