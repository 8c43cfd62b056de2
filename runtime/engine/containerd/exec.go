//go:build linux

package containerd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/containerd/containerd/api/types/runc/options"
	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/typeurl/v2"

	"github.com/tmux-mj/tmux-mj/runtime/engine/driver"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// Exec implements [driver.Driver].
func (d *Driver) Exec(ctx context.Context, id driver.ID, argv []string) (io.ReadWriteCloser, error) {
	container, task, err := d.running(ctx, id)
	if err != nil {
		return nil, err
	}
	spec, err := container.Spec(ctx)
	if err != nil {
		return nil, err
	}
	spec.Process.Args, spec.Process.Cwd = argv, "/"
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	conn := rpc.Join(out, in)
	ended := make(chan struct{})
	streams := cio.NewCreator(cio.WithStreams(signalling{stdin, ended}, stdout, io.Discard), cio.WithFIFODir(filepath.Join(id.Dir, "fifo")))
	process, err := task.Exec(ctx, fmt.Sprint(os.Getpid(), "-", rand.Text()), spec.Process, streams)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	lasting := context.WithoutCancel(ctx)
	exited, err := process.Wait(lasting)
	if err == nil {
		err = process.Start(ctx)
	}
	if err != nil {
		conn.Close()
	}
	go func() {
		endAbandoned(lasting, task)
		select {
		case <-exited:
		case <-ended:
		}
		// What this misses goes with the task.
		_, _ = process.Delete(lasting, client.WithProcessKill)
		stdin.Close()
		stdout.Close()
	}()
	return conn, err
}

// A signalling reader closes ended at its first error, which must be its last read.
type signalling struct {
	io.Reader
	ended chan struct{}
}

func (s signalling) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil {
		close(s.ended)
	}
	return n, err
}

// endAbandoned ends the commands of hosts that have died. The shim holds their
// input open, so they would wait for as long as the container runs.
func endAbandoned(ctx context.Context, task client.Task) {
	processes, _ := task.Pids(ctx)
	for _, p := range processes {
		var details options.ProcessDetails
		if p.Info == nil || typeurl.UnmarshalTo(p.Info, &details) != nil {
			continue
		}
		var host int
		if _, err := fmt.Sscanf(details.ExecID, "%d-", &host); err != nil || syscall.Kill(host, 0) == nil {
			continue
		}
		if process, err := task.LoadProcess(ctx, details.ExecID, nil); err == nil {
			_, _ = process.Delete(ctx, client.WithProcessKill) // or by the next Exec
		}
	}
}
