package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/state/archive"
)

// LossesBeside is Losses for what an archive has of a container's workspace
// outside its checkouts.
func LossesBeside(from archive.Ref) ([]string, error) {
	names, err := filesIn(from, func(t archive.Tree, _ archive.Entry) bool { return t.Name == aroundTree })
	if len(names) == 0 {
		return nil, err
	}
	return []string{plural(len(names), "file") + " beside the checkout: " + enumerate(names)}, nil
}

// MadeIgnored reports whether an archive has an ignored file that the checkout at
// top, on this machine, does not have just so. Top may be empty.
func MadeIgnored(from archive.Ref, top string) (bool, error) {
	names, err := filesIn(from, func(_ archive.Tree, e archive.Entry) bool {
		return e.Ignored && (top == "" || !holds(filepath.Join(top, string(e.Path)), e.Payload))
	})
	return len(names) > 0, err
}

// holds reports whether the file at name has that content.
func holds(name string, p archive.Payload) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() != p.Size {
		return false
	}
	f, err := os.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == p.Sum
}

func filesIn(from archive.Ref, keep func(archive.Tree, archive.Entry) bool) (names []string, err error) {
	m, err := from.Load()
	if err != nil {
		return nil, err
	}
	for _, t := range m.Trees {
		for _, e := range t.Entries {
			if e.Kind != archive.Dir && keep(t, e) {
				names = append(names, string(e.Path))
			}
		}
	}
	return names, nil
}
