package restore

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/apply"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// safeKeys is the configuration that can't make Git run a command or reach
// outside the checkout, provided that its URLs and paths are checked.
var safeKeys = slices.Concat(gitconfig.PersonalKeys, []string{gitconfig.DroppedFilterKey}, strings.Fields(`core.repositoryformatversion core.filemode core.bare
	core.logallrefupdates core.symlinks core.ignorecase core.precomposeunicode core.autocrlf core.eol core.worktree core.sharedrepository
	core.sparsecheckout core.sparsecheckoutcone index.sparse lfs.repositoryformatversion
	extensions.objectformat extensions.partialclone extensions.refstorage extensions.worktreeconfig
	remote.pushdefault remote.*.url remote.*.pushurl remote.*.fetch remote.*.tagopt remote.*.promisor remote.*.partialclonefilter
	branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase branch.*.description
	submodule.active submodule.*.url submodule.*.active submodule.*.branch`))

// adaptRepositories updates the tree's repositories for their new path, and disarms them if
// asked. It looks at the filesystem and not the manifest, where a name may differ in case.
func (u *unpacker) adaptRepositories(ctx context.Context, personal gitconfig.Settings) error {
	if u.Name == protocol.ConversationTree {
		return nil
	}
	dirs := []string{"."}
	for _, e := range u.tree.Entries {
		if e.Kind == archive.Dir {
			dirs = append(dirs, string(e.Path))
		} else if base := path.Base(string(e.Path)); e.Kind == archive.File && (base == ".git" || base == "gitdir") && e.Size < 4096 {
			if err := u.updateWorktreeLink(string(e.Path)); err != nil {
				return err
			}
		}
	}
	for _, dir := range dirs {
		if u.Disarm && u.has(dir) {
			if err := u.disarm(ctx, dir); err != nil {
				return err
			}
		}
	}
	return u.addUserSettings(ctx, personal)
}

// updateWorktreeLink rewrites the tree's old path in a file that links a worktree and its
// repository.
func (u *unpacker) updateWorktreeLink(name string) error {
	text, err := u.root.ReadFile(name)
	before, after, found := strings.Cut(string(text), string(u.tree.Dir)+"/")
	if err != nil || !found || before != "" && before != "gitdir: " || string(u.tree.Dir) == u.Dir {
		return err
	}
	return u.root.WriteFile(name, []byte(before+u.Dir+"/"+after), 0o666)
}

func (u *unpacker) has(name string) bool {
	_, err := u.root.Lstat(name)
	return err == nil
}

// disarm removes anything that would make Git, run in dir, execute a command from the archive
// or work on a repository outside the tree.
func (u *unpacker) disarm(ctx context.Context, dir string) (err error) {
	in := func(name string) string { return path.Join(dir, name) }
	if info, statErr := u.root.Lstat(in(".git")); statErr == nil && !info.IsDir() && !u.pointsInside(in(".git"), "gitdir: ") {
		err = u.drop(in(".git"))
	}
	linked := u.has(in("HEAD")) && u.has(in("commondir"))
	if err != nil || !linked && (!u.has(in("objects")) || !u.has(in("refs"))) {
		return err
	}
	// This is a directory that Git would take for a repository.
	if linked && !u.pointsInside(in("commondir"), "") {
		err = u.drop(in("commondir"))
	}
	return errors.Join(err, u.dropLinks(dir), u.dropHooks(in("hooks")), u.drop(in("objects/info/alternates")), u.drop(in("remotes")), u.drop(in("branches")),
		u.drop(in(apply.JournalDir)), u.drop(in(path.Base(protocol.SyncJournal))), // settling one writes the files that it names
		u.disarmConfig(ctx, in("config")), u.disarmConfig(ctx, in("config.worktree")), u.disarmRebase(in("rebase-merge")))
}

// dropLinks removes the symbolic links in a repository, through which Git would write.
func (u *unpacker) dropLinks(gitDir string) (err error) {
	for _, e := range u.tree.Entries {
		if e.Kind == archive.Symlink && (gitDir == "." || strings.HasPrefix(string(e.Path), gitDir+"/")) {
			err = errors.Join(err, u.drop(string(e.Path)))
		}
	}
	return err
}

// pointsInside reports whether name is a file that holds the path of a directory in the tree.
func (u *unpacker) pointsInside(name, prefix string) bool {
	if info, err := u.root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return false
	}
	text, err := u.root.ReadFile(name)
	target, found := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	return err == nil && found && u.inside(path.Dir(name), target)
}

// inside reports whether target, resolved from dir through any symbolic links, is a directory
// in the tree.
func (u *unpacker) inside(dir, target string) bool {
	if filepath.IsAbs(target) {
		rest, found := strings.CutPrefix(target, u.Dir+"/")
		if !found {
			return false
		}
		dir, target = ".", rest
	}
	info, err := u.root.Stat(dir + "/" + target)
	return err == nil && info.IsDir()
}

func (u *unpacker) drop(name string) error {
	if !u.has(name) {
		return nil
	}
	if entries, err := fs.ReadDir(u.root.FS(), name); err != nil || len(entries) > 0 {
		u.dropped = append(u.dropped, name)
	}
	return u.root.RemoveAll(name)
}

func (u *unpacker) dropHooks(dir string) error {
	if info, err := u.root.Lstat(dir); err != nil || !info.IsDir() {
		return u.drop(dir)
	}
	hooks, err := fs.ReadDir(u.root.FS(), dir)
	for _, hook := range hooks {
		if !strings.HasSuffix(hook.Name(), ".sample") {
			err = errors.Join(err, u.drop(path.Join(dir, hook.Name())))
		}
	}
	return err
}

func (u *unpacker) disarmConfig(ctx context.Context, name string) error {
	if !u.has(name) {
		return nil
	}
	err := u.editConfig(ctx, name, func(all gitconfig.Settings) (kept gitconfig.Settings) {
		for _, s := range all {
			section, subsection, key := s.Parts()
			switch lost := (gitconfig.Setting{Key: gitconfig.DroppedFilterKey, Value: subsection}); {
			case u.View && strings.HasPrefix(u.tree.Zone, protocol.ContainerZonePrefix) && section == "remote" && key == "url" && !gitconfig.IsNetworkURL(s.Value):
				kept = append(kept, gitconfig.Setting{Key: gitconfig.LostRemoteKey, Value: subsection})
			case u.isSafe(s, all, path.Dir(name)):
				kept = append(kept, s)
			case section == "filter" && !slices.Contains(kept, lost):
				kept = append(kept, lost)
				fallthrough
			case s != gitconfig.IncludeSecrets && s != gitconfig.IncludeSource:
				u.dropped = append(u.dropped, s.Key)
			}
		}
		return kept
	})
	if _, refused := errors.AsType[*git.Error](err); refused {
		return u.drop(name)
	}
	return err
}

// isSafe reports whether s may stay. all are the settings of the repository at gitDir.
func (u *unpacker) isSafe(s gitconfig.Setting, all gitconfig.Settings, gitDir string) bool {
	switch _, _, key := s.Parts(); {
	case strings.HasPrefix(s.Key, "filter.lfs."):
		return slices.Contains([]string{"true", "git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"}, s.Value)
	case !s.Matches(safeKeys):
		return false
	case u.View && strings.HasSuffix(key, "url") && u.tree.Zone != protocol.LocalZone: // a partial clone would fetch from it
		return false
	case s.Key == "core.worktree":
		return u.inside(gitDir, s.Value)
	case strings.HasSuffix(key, "url"):
		// Git runs the hooks of a local remote, so that must not be one of the archive's.
		return gitconfig.IsNetworkURL(s.Value) || u.outsideSessions(strings.TrimPrefix(s.Value, "file://"))
	case key == "remote" || key == "pushremote" || key == "pushdefault":
		return s.Value == "." || all.Get("remote."+s.Value+".url") != ""
	}
	return true
}

// outsideSessions reports whether dir is an absolute path that no session writes to.
func (u *unpacker) outsideSessions(dir string) bool {
	dir = filepath.Clean(dir)
	return filepath.IsAbs(dir) && !strings.Contains(dir, "/"+clone.UsualDir+"/") && (!u.Clone || !disk.Within(filepath.Dir(u.Dir), dir))
}

// disarmRebase removes the commands from an unfinished rebase.
func (u *unpacker) disarmRebase(dir string) error {
	name := path.Join(dir, "git-rebase-todo")
	if !u.has(name) {
		return nil
	}
	text, err := u.root.ReadFile(name)
	if err != nil {
		return err
	}
	var kept []byte
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") {
			u.dropped = append(u.dropped, "the exec lines of a rebase")
		} else {
			kept = append(kept, line...)
		}
	}
	// A strategy is the name of a program.
	return errors.Join(u.root.WriteFile(name, kept, 0o666), u.drop(path.Join(dir, "strategy")))
}
