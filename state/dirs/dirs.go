// Package dirs says where tmux-mj keeps things on this machine.
package dirs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const name = "tmux-mj"

// Dirs holds absolute paths. None of them need exist yet.
type Dirs struct {
	Home   string
	Config string // config.toml and secrets.toml
	Data   string // what can't be made again: the store, archives, sessions' state
	Cache  string // what can
}

// Find follows the XDG base directory rules, on macOS too.
func Find() (Dirs, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Dirs{}, err
	}
	xdg := func(variable, usual string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, name)
		}
		return filepath.Join(home, usual, name)
	}
	return Dirs{
		Home:   home,
		Config: xdg("XDG_CONFIG_HOME", ".config"),
		Data:   xdg("XDG_DATA_HOME", ".local/share"),
		Cache:  xdg("XDG_CACHE_HOME", ".cache"),
	}, nil
}

// Sockets makes and returns the owner-only directory for this data directory's
// sockets. Like tmux's it is under /tmp: a socket's path must fit in 104 bytes,
// and XDG_RUNTIME_DIR vanishes at logout.
func (d Dirs) Sockets() (string, error) {
	mine := filepath.Join("/tmp", name+"-"+strconv.Itoa(os.Getuid()))
	if err := os.MkdirAll(mine, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(mine)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not a directory of yours alone, so sockets there would be unsafe: remove it", mine)
	}
	sum := sha256.Sum256([]byte(d.Data))
	dir := filepath.Join(mine, hex.EncodeToString(sum[:6]))
	return dir, os.MkdirAll(dir, 0o700)
}
