package workspace

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"os"
	"path"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A sighting is what a scan saw of one directory, kept to tell later whether
// anything there has changed.
type sighting struct {
	source string
	name   string
	names  uint64 // a digest of its children's; zero if it was not listed
	files  []sightedFile
}

type sightedFile struct {
	child   string
	inode   uint64
	changed int64
}

func sighted(child string, st *unix.Stat_t) sightedFile {
	return sightedFile{child, st.Ino, st.Ctim.Nano()}
}

var digestSeed = maphash.MakeSeed()

func digest(names []string) uint64 {
	sum := uint64(1)
	for _, name := range names {
		sum += maphash.String(digestSeed, name)
	}
	return sum
}

// A change is the path of something that is not as it was.
type change string

func (c change) Error() string { return string(c) }

// recheck names something that has changed since it was listed or read, or returns "".
func (v survey) recheck() string {
	var looks errgroup.Group
	looks.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for _, s := range v.scans {
		for _, seen := range s.sightings {
			looks.Go(seen.recheck)
		}
		for _, it := range s.items {
			if it.HasPayload() && it.Stamp == "" { // too fresh for its stamp to tell
				looks.Go(it.recheck)
			}
		}
	}
	found, _ := errors.AsType[change](looks.Wait())
	return string(found)
}

func (seen *sighting) recheck() error {
	dir, err := os.Open(seen.source)
	if err != nil {
		return change(seen.name)
	}
	defer dir.Close()
	if seen.names != 0 {
		if names, err := dir.Readdirnames(-1); err != nil || digest(names) != seen.names {
			return change(seen.name + "/")
		}
	}
	fd := int(dir.Fd())
	for _, f := range seen.files {
		var st unix.Stat_t
		if unix.Fstatat(fd, f.child, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || sighted(f.child, &st) != f {
			return change(path.Join(seen.name, f.child))
		}
	}
	return nil
}

func (it item) recheck() error {
	sum, err := it.read(func(int64) io.Writer { return io.Discard }, nil)
	if err != nil || !bytes.Equal(sum, it.sum) {
		return change(it.Path)
	}
	return nil
}
