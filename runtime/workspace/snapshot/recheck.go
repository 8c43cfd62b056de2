package snapshot

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"os"
	"path"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// A dirState is what a scan saw of one directory, kept to detect later changes.
type dirState struct {
	source string
	name   string
	names  uint64 // a digest of its children's names; zero if it was not listed
	files  []fileState
}

type fileState struct {
	child   string
	inode   uint64
	changed int64
}

func stateOf(child string, st *unix.Stat_t) fileState {
	return fileState{child, st.Ino, st.Ctim.Nano()}
}

var digestSeed = maphash.MakeSeed()

func digest(names []string) uint64 {
	sum := uint64(1)
	for _, name := range names {
		sum += maphash.String(digestSeed, name)
	}
	return sum
}

// A changedPath is the path of a file or directory that changed after the scan.
type changedPath string

func (c changedPath) Error() string { return string(c) }

// recheck returns the path of something that changed after it was listed or read, or "".
func (v scanSet) recheck() string {
	var group errgroup.Group
	group.SetLimit(disk.Workers())
	for _, s := range v.scans {
		for _, seen := range s.dirStates {
			group.Go(seen.recheck)
		}
		for _, file := range s.files {
			if file.HasPayload() && file.Stamp == "" { // too new for a reliable stamp
				group.Go(file.recheck)
			}
		}
	}
	found, _ := errors.AsType[changedPath](group.Wait())
	return string(found)
}

func (seen *dirState) recheck() error {
	dir, err := os.Open(seen.source)
	if err != nil {
		return changedPath(seen.name)
	}
	defer dir.Close()
	if seen.names != 0 {
		// What is left of a container's spare is removed in the background, and no archive holds it.
		names, err := dir.Readdirnames(-1)
		if err != nil || digest(names) != seen.names && digest(append(names, protocol.SpareName)) != seen.names {
			return changedPath(seen.name + "/")
		}
	}
	fd := int(dir.Fd())
	for _, f := range seen.files {
		var st unix.Stat_t
		if unix.Fstatat(fd, f.child, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || stateOf(f.child, &st) != f {
			return changedPath(path.Join(seen.name, f.child))
		}
	}
	return nil
}

func (file scannedFile) recheck() error {
	sum, err := file.read(func(int64) io.Writer { return io.Discard }, nil)
	if err != nil || !bytes.Equal(sum, file.sum) {
		return changedPath(file.Path)
	}
	return nil
}
