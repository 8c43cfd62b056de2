package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

// staleWorker is the age at which a build of mj-worker leaves the cache. Running
// ones are not disturbed, and one that is still wanted is sent again.
const staleWorker = 30 * 24 * time.Hour

// workersDir holds builds of mj-worker, each named by its SHA-256. The script
// that starts a host over SSH knows this path too.
func workersDir(d dirs.Dirs) string { return filepath.Join(d.Cache, "workers") }

// Install puts the running program into the cache if it is whole.
func Install(d dirs.Dirs, sum string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	f, err := os.Open(self)
	if err != nil {
		return err
	}
	defer f.Close()
	return keepWorker(workersDir(d), sum, f)
}

func (h *host) putWorker(_ context.Context, sum string, p rpc.Pipe) (rpc.None, error) {
	return rpc.None{}, keepWorker(workersDir(h.dirs), sum, p)
}

func keepWorker(dir, sum string, program io.Reader) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := renameio.NewPendingFile(filepath.Join(dir, sum), renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(f, hash), program); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != sum {
		return fmt.Errorf("mj-worker arrived damaged: its SHA-256 is %s, not %s", got, sum)
	}
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return sweepWorkers(dir)
}

func sweepWorkers(dir string) error {
	builds, err := os.ReadDir(dir)
	for _, build := range builds {
		if info, statErr := build.Info(); statErr == nil && len(build.Name()) == 2*sha256.Size && time.Since(info.ModTime()) > staleWorker {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, build.Name())))
		}
	}
	return err
}

// worker returns the path of a build of mj-worker.
func (h *host) worker(sum string) (string, error) {
	path := filepath.Join(workersDir(h.dirs), sum)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = wire.ErrNoWorker
	}
	return path, err
}
