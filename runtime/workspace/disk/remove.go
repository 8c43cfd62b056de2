package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// removers is more than most machines have cores, since a removal may wait for the disk.
const removers = 16

// RemoveAll is os.RemoveAll that works in parallel, and also empties read-only directories.
func RemoveAll(dir string) error {
	if IsDir(dir) {
		removeChildren(os.OpenRoot, dir, make(chan struct{}, removers))
	}
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	unlocking := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // for another user's directory, the removal below reports the error
		}
		return nil
	})
	return errors.Join(unlocking, os.RemoveAll(dir))
}

// removeChildren removes what it can, with a goroutine for each place in busy. It leaves errors to the removal that follows.
func removeChildren(open func(string) (*os.Root, error), name string, busy chan struct{}) {
	dir, err := open(name)
	if err != nil {
		return
	}
	defer dir.Close()
	children, _ := fs.ReadDir(dir.FS(), ".")
	var helpers sync.WaitGroup
	defer helpers.Wait()
	for _, child := range children {
		remove := func() {
			if child.IsDir() {
				removeChildren(dir.OpenRoot, child.Name(), busy)
			}
			_ = dir.Remove(child.Name())
		}
		select {
		case busy <- struct{}{}:
			helpers.Go(func() {
				remove()
				<-busy
			})
		default:
			remove()
		}
	}
}
