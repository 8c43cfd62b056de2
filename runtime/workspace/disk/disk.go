// Package disk has the filesystem operations that the workspace packages share.
package disk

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
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Workers returns how many goroutines should read or write a tree's files at once.
func Workers() int { return min(runtime.GOMAXPROCS(0), 8) }

func Measure(ctx context.Context, dirs []string) (total int64, err error) {
	for _, dir := range dirs {
		err = errors.Join(err, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil { // skip what is gone or unreadable
				total += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
			return ctx.Err()
		}))
	}
	return total, err
}

// Subdirs returns the paths of the directories in dir, which may be missing.
func Subdirs(dir string) (dirs []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			dirs = append(dirs, filepath.Join(dir, e.Name()))
		}
	}
	return dirs
}

func OlderThan(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

// Key returns a short, readable file name that begins with name and is unique to identity.
func Key(name, identity string) string {
	readable := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%.32s-%x", readable, sum[:6])
}

// HashFile returns a file's SHA-256, or "" if it can't be read.
func HashFile(name string) string {
	f, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// InodeOf returns 0 for a path that does not exist.
func InodeOf(path string) uint64 {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return 0
	}
	return st.Ino
}

func Resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func CopyFile(from, to string, perm fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	return errors.Join(err, destination.Close())
}

func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Within reports whether the clean absolute path is dir or lies under it.
func Within(dir, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

func IsDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// FileAbove returns the parent of a path under top that exists and is not a directory, or "".
func FileAbove(top, name string) string {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if parent := filepath.Join(top, name[:i]); !IsDir(parent) && Exists(parent) {
			return name[:i]
		}
	}
	return ""
}

// HasRoomToSpare reports whether 10 GiB and a tenth of the disk that holds dir are free.
func HasRoomToSpare(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Bavail*uint64(stat.Bsize) >= 10<<30 && stat.Bavail >= stat.Blocks/10
}

// SyncDir makes the names in a directory outlast a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
