package workspace

import (
	"context"
	"path/filepath"
)

// Patch returns, for a reviewer, all that has changed in the checkouts since
// their bases: committed, merged, uncommitted or untracked. It runs where they are.
func Patch(ctx context.Context, checkouts []Checkout) (patch string, err error) {
	for _, c := range checkouts {
		dir, err := filepath.Rel(checkouts[0].Dir, c.Dir)
		if err != nil {
			return "", err
		}
		err = repo(c.Dir).snapshot(ctx, func(g git, tree string) error {
			changes, err := g.output(ctx, "diff-tree", "-p", "--find-renames",
				"--src-prefix="+filepath.Join("a", dir)+"/", "--dst-prefix="+filepath.Join("b", dir)+"/", c.Base, tree)
			if changes != "" {
				patch += changes + "\n"
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return patch, nil
}
