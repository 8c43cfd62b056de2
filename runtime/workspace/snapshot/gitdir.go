package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// commonDirNames are the parts of the main Git directory that a linked worktree uses.
var commonDirNames = strings.Fields("config hooks info logs refs packed-refs rr-cache shallow objects lfs")

// visitGitDir lists the checkout's repository as a self-contained .git, even if the checkout
// is a linked worktree or borrows objects from another repository.
func (s *scan) visitGitDir(ctx context.Context) error {
	own, common := git.Dirs(s.Dir)
	if !disk.Exists(own) {
		return s.visitPath(ctx, s.Dir+"/.git", ".git", scope{inGit: true})
	}
	s.add(scannedFile{Entry: archive.Entry{Path: ".git", Kind: archive.Dir, Mode: 0o755}})
	in := scope{inGit: true}
	if err := s.visitDir(ctx, own, ".git", in); err != nil {
		return err
	}
	for _, name := range commonDirNames {
		if source := filepath.Join(common, name); common != own && disk.Exists(source) {
			if err := s.visitPath(ctx, source, ".git/"+name, in); err != nil {
				return err
			}
		}
	}
	for _, borrowed := range git.ObjectDirs(common)[1:] {
		if info, err := os.Stat(borrowed); err == nil && info.IsDir() {
			if err := s.visitDir(ctx, borrowed, ".git/objects", in); err != nil {
				return err
			}
		}
	}
	return nil
}

// isTransient reports whether a file in Git's directory must not be archived: it belongs to a
// running process, points outside the checkout, or holds secrets.
func isTransient(name string) bool {
	dir, base := filepath.Split(name)
	return strings.HasSuffix(base, ".lock") && !strings.HasPrefix(name, protocol.WithheldDir) ||
		strings.Contains(dir, "/objects/") && !strings.Contains(dir, "/refs/") && (strings.HasPrefix(base, "tmp_") || strings.HasPrefix(base, ".tmp-")) ||
		base == gitconfig.SecretsFile && !strings.Contains(dir, "/refs/") || slices.Contains(transientPaths, name)
}

// isSourceDir reports whether the child of the directory that is open as fd holds the settings that a repository
// got from the user's checkout. A submodule or a branch may have the same name.
func isSourceDir(fd int, child string) bool {
	has := func(name string) bool { return unix.Faccessat(fd, name, unix.F_OK, 0) == nil }
	return child == gitconfig.SourceDir && has("HEAD") && has("config") && has("refs")
}

var transientPaths = strings.Fields(clone.MarkerFile + " " + protocol.PrepareStamp + " " + protocol.SyncJournal +
	" .git/gc.pid .git/commondir .git/gitdir .git/locked .git/objects/info/alternates .git/lfs/tmp")
