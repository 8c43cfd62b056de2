package unixsocket_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/unixsocket"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestASocketComesBackHoweverItWasTakenAway(t *testing.T) {
	for name, takeAway := range map[string]func(top string) error{
		"deleted":                   func(top string) error { return os.Remove(top + "/a/b/s") },
		"renamed":                   func(top string) error { return os.Rename(top+"/a/b/s", top+"/a/b/t") },
		"its directory deleted":     func(top string) error { return os.RemoveAll(top + "/a") },
		"its directory renamed":     func(top string) error { return os.Rename(top+"/a/b", top+"/a/c") },
		"the one above was renamed": func(top string) error { return os.Rename(top+"/a", top+"/c") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			top := sandbox.SocketDir(t)
			path := top + "/a/b/s"
			makeDir := func() error { return os.MkdirAll(filepath.Dir(path), 0o700) }
			check(makeDir())
			first, err := unixsocket.Listen(path)
			check(err)
			l := unixsocket.Persistent(first, path, makeDir)
			defer l.Close()
			for range 2 { // the first time, the watch may not have begun
				check(os.RemoveAll(top + "/c"))
				check(os.RemoveAll(top + "/a/c"))
				check(takeAway(top))
				rig.Eventually(t, "the socket to answer", func() bool {
					conn, err := net.Dial("unix", path)
					return err == nil && conn.Close() == nil
				})
			}
		})
	}
}
