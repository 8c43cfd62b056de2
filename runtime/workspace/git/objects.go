package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

// ImmutableFile matches the files of a Git directory that never change: loose
// objects, packs, LFS objects, and the shared part of a split index.
var ImmutableFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/objects/(\w\w/([0-9a-f]{38}|[0-9a-f]{62})|pack/pack-[0-9a-f]+\.(pack|idx|rev)|\w\w/\w\w/[0-9a-f]{64})$|/sharedindex\.[0-9a-f]{40,64}$`)
})

// InitDir creates the smallest directory that Git accepts as a repository.
func InitDir(dir, head string, config gitconfig.Settings) error {
	version := "0"
	if config.Get("extensions.objectformat") != "" || config.Get("extensions.partialclone") != "" {
		version = "1"
	}
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, "refs"), 0o777),
		os.MkdirAll(filepath.Join(dir, "objects"), 0o777),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte(head+"\n"), 0o666),
		os.WriteFile(filepath.Join(dir, "config"), append(gitconfig.Settings{{Key: "core.repositoryformatversion", Value: version}}, config...).Text(), 0o666),
	)
}

// WithObjectsOf calls use with a runner that sees nothing of a repository but its
// objects: no configuration, no replacements, no remote to fetch from.
func WithObjectsOf(gitDir, format string, use func(Runner) error) (err error) {
	neutral, err := os.MkdirTemp("", "mj-git-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(neutral)) }()
	if err := InitDir(neutral, "ref: refs/heads/main", gitconfig.Settings{{Key: "extensions.objectformat", Value: format}}); err != nil {
		return err
	}
	return use(Runner{Dir: neutral}.WithEnv("GIT_DIR=.", "GIT_OBJECT_DIRECTORY="+filepath.Join(gitDir, "objects")))
}

// ReadBlobs calls each with the size of every file's blob, or -1 if that is missing, and with its content if asked.
func ReadBlobs(ctx context.Context, gitDir, format string, files []IndexEntry, content bool, each func(i int, size int64, r io.Reader) error) error {
	return WithObjectsOf(gitDir, format, func(g Runner) error { return g.readBlobs(ctx, files, content, each) })
}

func (g Runner) readBlobs(ctx context.Context, files []IndexEntry, content bool, each func(i int, size int64, r io.Reader) error) error {
	var names strings.Builder
	for _, f := range files {
		names.WriteString(f.Blob() + "\n")
	}
	mode := "--batch-check"
	if content {
		mode = "--batch"
	}
	g = g.WithInput(names.String())

	r, w := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		w.CloseWithError(g.Stream(ctx, w, "cat-file", "--buffer", mode+"=%(objectsize) %(objecttype)"))
	})
	defer running.Wait()
	defer r.Close()
	out := bufio.NewReaderSize(r, 64<<10)
	for i := range files {
		line, err := out.ReadString('\n')
		if err != nil {
			return fmt.Errorf("read Git's objects: %w", err)
		}
		size, err := strconv.ParseInt(strings.TrimSuffix(line, " blob\n"), 10, 64)
		if err != nil {
			size = -1
		}
		if err := each(i, size, io.LimitReader(out, size)); err != nil {
			return err
		}
		if content {
			if _, err := out.Discard(1); err != nil {
				return err
			}
		}
	}
	return nil
}

// ObjectDirs returns a repository's object directory and those that it borrows from.
func ObjectDirs(gitDir string) []string {
	dirs := []string{filepath.Join(gitDir, "objects")}
	for i := 0; i < len(dirs) && i < 16; i++ {
		alternates, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates")) // most have none
		for line := range strings.Lines(string(alternates)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				dirs = append(dirs, disk.Resolve(dirs[i], line))
			}
		}
	}
	return dirs
}

// Dirs returns the Git directory of the working tree at top, and the directory that holds its
// objects. They differ only for a linked worktree.
func Dirs(top string) (own, common string) {
	own = filepath.Join(top, ".git")
	if pointer, err := os.ReadFile(own); err == nil {
		own = disk.Resolve(top, strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:")))
	}
	if pointer, err := os.ReadFile(filepath.Join(own, "commondir")); err == nil {
		return own, disk.Resolve(own, strings.TrimSpace(string(pointer)))
	}
	return own, own
}

const SparsePatternsFile = "info/sparse-checkout"

func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// HasObjects reports whether the repository has every one of the objects.
func (g Runner) HasObjects(ctx context.Context, ids []string) bool {
	missing, err := g.MissingObjects(ctx, ids)
	return err == nil && len(missing) == 0
}

// MissingObjects returns those of the objects that the repository lacks.
func (g Runner) MissingObjects(ctx context.Context, ids []string) (missing []string, err error) {
	out, err := g.WithEnv("GIT_NO_LAZY_FETCH=1").WithInput(strings.Join(ids, "\n")).Output(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	for line := range strings.SplitSeq(out, "\n") {
		if id, isMissing := strings.CutSuffix(line, " missing"); isMissing {
			missing = append(missing, id)
		}
	}
	return missing, err
}

// LinkedWorktrees returns the linked worktrees of a repository that still exist.
func LinkedWorktrees(gitDir string) (dirs []string) {
	for _, own := range disk.Subdirs(filepath.Join(gitDir, "worktrees")) {
		pointer, err := os.ReadFile(filepath.Join(own, "gitdir"))
		dir := filepath.Dir(disk.Resolve(own, strings.TrimSpace(string(pointer))))
		if err == nil && disk.Exists(filepath.Join(dir, ".git")) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
