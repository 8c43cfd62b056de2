//go:build linux

package containerd

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/engine"
	"github.com/tmux-mj/tmux-mj/runtime/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Link implements [driver.Linker]. Root on the container's own kernel can dial
// the worker's socket, which spares an exec that takes half as long as the start.
func (d *Driver) Link(ctx context.Context, id driver.ID) (rpc.Link, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ; ; time.Sleep(time.Millisecond) { // the worker may have only just been started
		_, task, err := d.running(ctx, id)
		if err != nil {
			return nil, err
		}
		root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", task.Pid()))
		if err != nil {
			return nil, err
		}
		l := link{root}
		if conn, err := l.Dial(ctx); err == nil {
			return l, conn.Close()
		}
		l.Close()
	}
}

// A link holds a container's filesystem, and follows no symbolic link out of it.
type link struct{ *os.Root }

func (l link) Dial(ctx context.Context) (io.ReadWriteCloser, error) {
	socket, err := l.OpenFile(strings.TrimPrefix(engine.WorkerSocket, "/"), unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return rpc.Unix(fmt.Sprint("/proc/self/fd/", socket.Fd()))(ctx)
}
