package harness

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// An agent may be confined where its worker is not, and can plant links in its
// home. So these follow none out of dir.

func readIn(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}

// writeIn replaces a file, or a link in its place, in one step.
func writeIn(dir, name string, data []byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	part := ".part-" + rand.Text()
	if err = root.WriteFile(part, data, 0o600); err == nil {
		err = root.Rename(part, name)
	}
	if err != nil {
		return errors.Join(err, root.RemoveAll(part))
	}
	return nil
}

func move(dir, from, to string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return root.Rename(from, to)
}
