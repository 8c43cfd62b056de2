package restore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// Most of an archive is Git's objects, and the machine may have most of those. A file is taken from there
// if it is the same. But two mirrors of one remote seldom have the same packs, so a large pack is
// also compared object by object, and replaced with the mirror's objects and the few that it lacks.

const (
	packDir   = ".git/objects/pack/"
	largePack = 1 << 20 // a smaller one is sent as quickly as it is compared
)

// takeNearby creates e from the same file of a repository on this machine, and reports whether it did.
func (u *unpacker) takeNearby(e archive.Entry) bool {
	if len(u.Nearby.GitDirs) == 0 || !inGit(e) || !git.ImmutableFile().MatchString(string(e.Path)) {
		return false
	}
	for _, from := range u.nearbyPaths(e) {
		if info, err := os.Stat(from); err != nil || info.Size() != e.Size || disk.HashFile(from) != e.Sum {
			continue
		}
		if clone.ShareFile(from, filepath.Join(u.root.Name(), string(e.Path))) == nil {
			return true
		}
		_ = u.root.Remove(string(e.Path)) // a part of it may have been copied
	}
	return false
}

func (u *unpacker) nearbyPaths(e archive.Entry) (paths []string) {
	for _, gitDir := range u.Nearby.GitDirs {
		paths = append(paths, filepath.Join(gitDir, strings.TrimPrefix(string(e.Path), ".git/")))
	}
	return paths
}

// An archivedPack is one that a mirror's objects may replace.
type archivedPack struct {
	pack, index int      // positions among the tree's entries
	objects     []string // once its index is read
}

// receiveRepository writes the checkout's .git.
func (u *unpacker) receiveRepository(ctx context.Context) error {
	wanted, err := u.layOut(inGit)
	if err != nil {
		return err
	}
	packs := u.replaceablePacks(wanted)
	wanted = slices.DeleteFunc(wanted, func(i int) bool { return slices.ContainsFunc(packs, func(p archivedPack) bool { return p.pack == i }) })
	if err := u.receive(ctx, wanted); err != nil || len(packs) == 0 {
		return err
	}
	if err := u.gatherObjects(ctx, packs); err != nil {
		return err
	}
	var stillWanted []int
	if err := u.withObjectsOf(u.gitDir(), func(own git.Runner) (err error) {
		for _, p := range packs {
			if len(p.objects) == 0 || !own.HasObjects(ctx, p.objects) {
				stillWanted = append(stillWanted, p.pack)
				continue
			}
			err = errors.Join(err, u.removePack(string(u.tree.Entries[p.pack].Path)))
		}
		return err
	}); err != nil {
		return err
	}
	return u.receive(ctx, stillWanted)
}

func (u *unpacker) gitDir() string { return filepath.Join(u.root.Name(), ".git") }

func (u *unpacker) withObjectsOf(gitDir string, use func(git.Runner) error) error {
	return git.WithObjectsOf(gitDir, u.tree.Indexes[0].Format, use)
}

// mirror returns the last of the nearby repositories, which is the most complete, or "" if it is no mirror.
func (u *unpacker) mirror() string {
	if dirs := u.Nearby.GitDirs; u.Nearby.AreMirrors && len(dirs) > 0 && disk.Exists(dirs[len(dirs)-1]) {
		return dirs[len(dirs)-1]
	}
	return ""
}

// replaceablePacks returns the large packs among the wanted entries, but for those that mean more to Git than their objects.
func (u *unpacker) replaceablePacks(wanted []int) (packs []archivedPack) {
	if u.mirror() == "" || len(u.tree.Indexes) == 0 || u.tree.Indexes[0].GitDir != ".git" {
		return nil
	}
	positions := map[string]int{}
	for i, e := range u.tree.Entries {
		if strings.HasPrefix(string(e.Path), packDir+"multi-pack-index") { // it names the packs
			return nil
		} else if strings.HasPrefix(string(e.Path), packDir) {
			positions[string(e.Path)] = i
		}
	}
	for _, i := range wanted {
		e := u.tree.Entries[i]
		name, isPack := strings.CutSuffix(string(e.Path), ".pack")
		index, hasIndex := positions[name+".idx"]
		isMarked := func(suffix string) bool { return positions[name+suffix] != 0 }
		if isPack && hasIndex && e.Size >= largePack && !slices.ContainsFunc([]string{".keep", ".promisor", ".mtimes"}, isMarked) &&
			!slices.ContainsFunc(u.nearbyPaths(e), disk.Exists) { // one of that name has just been found to differ
			packs = append(packs, archivedPack{pack: i, index: index})
		}
	}
	return packs
}

// gatherObjects brings in the objects of each pack that the mirror has most of. What Git can't
// read or store is not an error, since its pack is then sent whole.
func (u *unpacker) gatherObjects(ctx context.Context, packs []archivedPack) error {
	var files []int
	var missing []string
	if err := u.withObjectsOf(u.mirror(), func(mirror git.Runner) error {
		for i, p := range packs {
			index, err := u.root.Open(string(u.tree.Entries[p.index].Path))
			if err != nil {
				continue
			}
			objects, listing := mirror.ListPack(ctx, u.tree.Indexes[0].Format, index)
			index.Close()
			if lacks, err := mirror.MissingObjects(ctx, objects); listing == nil && err == nil && len(lacks) < len(objects)/2 {
				packs[i].objects, files, missing = objects, append(files, p.pack, p.index), append(missing, lacks...)
			}
		}
		return nil
	}); err != nil || len(files) == 0 {
		return err
	}
	if err := u.takeNearbyObjects(); err != nil || len(missing) == 0 {
		return err
	}
	if err := u.request(files, missing); err != nil {
		return err
	}
	size, err := u.ReadSize()
	if err != nil || size == 0 {
		return err
	}
	pack := io.LimitReader(u.Reader, size)
	_ = u.withObjectsOf(u.gitDir(), func(own git.Runner) error {
		own.Stdin = pack
		return own.Run(ctx, "index-pack", "--stdin")
	})
	_, err = io.Copy(io.Discard, pack)
	return err
}

// takeNearbyObjects adds all the objects of the nearby repositories, but for files that are damaged.
func (u *unpacker) takeNearbyObjects() error {
	for _, gitDir := range u.Nearby.GitDirs {
		if err := clone.ShareObjects(gitDir, u.gitDir()); err != nil {
			return err
		}
	}
	archived := map[string]bool{}
	for _, e := range u.tree.Entries {
		archived[string(e.Path)] = true
	}
	files, err := fs.Glob(u.root.FS(), ".git/objects/*/*")
	for _, name := range files {
		if archived[name] || git.IsIntact(filepath.Join(u.root.Name(), name), u.tree.Indexes[0].Format) {
			continue
		}
		if err = errors.Join(err, u.root.RemoveAll(name)); !archived[stem(name)+".pack"] {
			err = errors.Join(err, u.removePack(name))
		}
	}
	return err
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// removePack removes a pack and the files that describe it, given the name of any of them.
func (u *unpacker) removePack(name string) (err error) {
	for _, suffix := range []string{".pack", ".idx", ".rev", ".bitmap"} {
		err = errors.Join(err, u.root.RemoveAll(stem(name)+suffix))
	}
	return err
}
