package workspace

import (
	"context"
	"errors"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/apply"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/rebase"
)

// Settle makes checkouts whole again after a process was killed in a sync, or in the merge of a child's work.
func Settle(ctx context.Context, checkouts ...string) (err error) {
	for _, dir := range checkouts {
		err = errors.Join(err, rebase.UndoInterrupted(ctx, dir), apply.Settle(ctx, dir))
	}
	return err
}

type settler func(ctx context.Context, checkouts ...string) error

// after returns a handler that first settles the checkouts of its request.
func after[Req, Resp any](settle settler, handle func(context.Context, Req) (Resp, error), dirs func(Req) []string) func(context.Context, Req) (Resp, error) {
	return func(ctx context.Context, req Req) (none Resp, err error) {
		if err := settle(ctx, dirs(req)...); err != nil {
			return none, err
		}
		return handle(ctx, req)
	}
}

func afterDuplex[Req, Resp any](settle settler, handle func(context.Context, Req, rpc.Pipe) (Resp, error), dirs func(Req) []string) func(context.Context, Req, rpc.Pipe) (Resp, error) {
	return func(ctx context.Context, req Req, p rpc.Pipe) (none Resp, err error) {
		if err := settle(ctx, dirs(req)...); err != nil {
			return none, err
		}
		return handle(ctx, req, p)
	}
}

// CheckoutDirs returns the directory of each checkout.
func CheckoutDirs(checkouts []protocol.Checkout) (dirs []string) {
	for _, c := range checkouts {
		dirs = append(dirs, c.Dir)
	}
	return dirs
}

func snapshotDirs(req protocol.SnapshotRequest) []string { return treeDirs(req.TreeDirs) }

func treeDirs(trees []protocol.TreeDir) (dirs []string) {
	for _, t := range trees {
		if t.IsCheckout() {
			dirs = append(dirs, t.Dir)
		}
	}
	return dirs
}
