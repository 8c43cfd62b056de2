package archive

import (
	"errors"
	"os"
	"path/filepath"
	"time"
)

// TrashLife is how long a destroyed session can be brought back.
const TrashLife = 7 * 24 * time.Hour

// Trash puts a session's archives in the trash. It may be repeated.
func (s Store) Trash(session string) error { return s.shelve(session, liveDir, trashDir) }

// Untrash takes them out again. It may be repeated.
func (s Store) Untrash(session string) error { return s.shelve(session, trashDir, liveDir) }

// shelve moves a session's archives, and leaves the time of that as the
// modification time of their directory.
func (s Store) shelve(session, from, to string) error {
	dir, err := s.find(from, session)
	if dir == "" || err != nil {
		return err
	}
	project := filepath.Join(dir, "..", "..")
	held, err := openPayloads(project)
	if err != nil {
		return err
	}
	defer held.Close()
	refs, err := refsIn(dir)
	if err != nil {
		return err
	}
	destination := filepath.Join(project, to, session)
	for _, ref := range refs {
		if err := makeDir(destination); err != nil {
			return err
		}
		if err := rename(ref.Path, filepath.Join(destination, filepath.Base(ref.Path))); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

// A Holding is what the store has of one session.
type Holding struct {
	Project string
	Ref     Ref // the newest archive whose header is readable
	Header  Header
	Trashed time.Time // zero unless it is in the trash
}

// All returns every session that has an archive, in the trash or not.
func (s Store) All() (all []Holding, err error) {
	projects, err := children(string(s))
	if err != nil {
		return nil, err
	}
	for _, project := range projects {
		shelves, err := shelvesOf(project)
		if err != nil {
			return nil, err
		}
		for _, shelf := range shelves {
			for _, ref := range shelf.refs {
				if header, err := ref.Header(); err == nil {
					all = append(all, Holding{filepath.Base(project), ref, header, shelf.trashed})
					break
				}
			}
		}
	}
	return all, nil
}

// A shelf is the directory of one session's archives.
type shelf struct {
	dir     string
	refs    []Ref
	trashed time.Time
}

func shelvesOf(project string) (shelves []shelf, err error) {
	for _, kind := range []string{liveDir, trashDir} {
		dirs, err := children(filepath.Join(project, kind))
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			refs, listErr := refsIn(dir)
			info, statErr := os.Stat(dir)
			if err := errors.Join(listErr, statErr); err != nil {
				return nil, err
			}
			s := shelf{dir: dir, refs: refs}
			if kind == trashDir {
				s.trashed = info.ModTime()
			}
			shelves = append(shelves, s)
		}
	}
	return shelves, nil
}
