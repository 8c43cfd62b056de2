package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// View unpacks an archive under cacheDir on this computer, and calls use with a temporary
// workspace for reading its changes. That has no hooks, no settings that run commands, no
// ignored files and no unchanged files.
func View(ctx context.Context, from archive.Ref, cacheDir string, use func(Workspace) error) (err error) {
	source, err := from.Open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	dir, err := makeViewDir(cacheDir)
	if err != nil {
		return fmt.Errorf("make a directory to unpack the archive in: %w", err)
	}
	defer func() { err = errors.Join(err, disk.RemoveAll(dir)) }()
	dial, stop := serveInProcess(ctx)
	defer stop()

	w := Workspace{Dial: dial, Zone: localZone, isView: true}
	var p delivery
	for i := 0; source.Tree(checkoutTree(i)) != nil; i++ {
		t := *source.Tree(checkoutTree(i))
		if !hasRepository(&t) {
			break
		}
		w.foreign = w.foreign || t.Zone != localZone.String()
		partitionIgnored(&t, Zone{}, false)
		to := protocol.TreeDir{Name: t.Name, Dir: filepath.Join(dir, t.Name, filepath.Base(string(t.Dir)))}
		p.add(source, t, to, true, true)
		p.Destinations[i].View = true
		w.Checkouts = append(w.Checkouts, protocol.Checkout{Dir: to.Dir, Base: t.Base})
	}
	if _, err := p.deliver(ctx, dial, source); err != nil {
		return fmt.Errorf("unpack the archive to read it: %w", err)
	}
	return use(w)
}

// makeViewDir makes a temporary directory that the host removes if the daemon dies first.
func makeViewDir(cacheDir string) (string, error) {
	parent := filepath.Join(cacheDir, wire.ViewsDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "view-")
}

// serveInProcess serves a worker's workspace calls in this process.
func serveInProcess(ctx context.Context) (dial rpc.Dialer, stop func()) {
	var s rpc.Server
	workspace.ServeCopy(&s)
	near, far := net.Pipe()
	calling, errNear := rpc.Multiplex(near)
	serving, errFar := rpc.Demultiplex(far)
	if err := errors.Join(errNear, errFar); err != nil {
		return func(context.Context) (io.ReadWriteCloser, error) { return nil, err }, func() {}
	}
	var running sync.WaitGroup
	running.Go(func() { _ = s.Serve(ctx, serving) }) // it ends with the connection
	return calling.Dial, func() {
		calling.Close()
		running.Wait()
	}
}
