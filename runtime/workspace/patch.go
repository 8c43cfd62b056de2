package workspace

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

const diffCall rpc.Duplex[diffRequest, rpc.None] = "workspace.diff"

type diffRequest struct {
	Checkout Checkout `json:"checkout"`
	Prefix   string   `json:"prefix,omitempty"`
	Binary   bool     `json:"binary,omitempty"`
}

// Diff writes a patch of all that has changed in one checkout since its base:
// committed, uncommitted or untracked. Its paths begin with prefix.
func (w Workspace) Diff(ctx context.Context, out io.Writer, checkout int, prefix string, binary bool) error {
	_, err := diffCall.Call(ctx, w.Dial, diffRequest{w.Checkouts[checkout], prefix, binary}, func(s *rpc.Stream) error {
		_, err := io.Copy(out, s)
		return err
	})
	return err
}

// Patch is Diff for a reviewer who is where the checkouts are, in the first.
func Patch(ctx context.Context, checkouts []Checkout) (string, error) {
	var patch strings.Builder
	for _, c := range checkouts {
		prefix, err := filepath.Rel(checkouts[0].Dir, c.Dir)
		if err == nil {
			err = diffRequest{Checkout: c, Prefix: prefix}.write(ctx, &patch)
		}
		if err != nil {
			return "", err
		}
	}
	return patch.String(), nil
}

func diff(ctx context.Context, req diffRequest, p rpc.Pipe) (rpc.None, error) {
	return rpc.None{}, req.write(ctx, p)
}

// write uses Git's plumbing, which heeds none of the user's diff settings and
// never refreshes the index.
func (req diffRequest) write(ctx context.Context, out io.Writer) error {
	options := []string{"--patch", "--src-prefix=" + filepath.Join("a", req.Prefix) + "/", "--dst-prefix=" + filepath.Join("b", req.Prefix) + "/"}
	if req.Binary {
		options = append(options, "--binary")
	}
	g := repo(req.Checkout.Dir)
	var untracked []string
	var listing errgroup.Group
	listing.Go(func() (err error) {
		untracked, err = g.untracked(ctx)
		return err
	})
	listing.Go(func() error {
		return g.stream(ctx, out, slices.Concat([]string{"-c", "core.quotepath=false", "diff-index", "--find-renames"}, options, []string{req.Checkout.Base, "--"})...)
	})
	if err := listing.Wait(); err != nil {
		return err
	}
	return g.intending(ctx, untracked, func(g git) error {
		return g.stream(ctx, out, append([]string{"-c", "core.quotepath=false", "diff-files"}, options...)...)
	})
}

func (g git) untracked(ctx context.Context) ([]string, error) {
	return g.records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
}
