package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
)

// localKeys are the settings that a clone copies from a project on the same machine: where to
// fetch and push, and how files are stored. Package gitsetup brings the rest.
var localKeys = strings.Fields(`remote.*.* remote.pushdefault url.*.* core.sshcommand credential.helper
	filter.*.* lfs.url extensions.objectformat extensions.partialclone
	core.filemode core.symlinks core.ignorecase core.precomposeunicode core.autocrlf core.eol core.sharedrepository
	core.sparsecheckout core.sparsecheckoutcone index.sparse`)

// InspectSource describes a directory that a session may start from.
func InspectSource(ctx context.Context, dir string) (p wire.Project, err error) {
	if p.Dir, err = CanonicalDir(dir); err != nil {
		return p, wire.ErrNoDir.Errorf("%v", err)
	}
	p.Key = disk.Key(filepath.Base(p.Dir), p.Dir)

	g := git.Runner{Dir: p.Dir}
	var config []string
	var reading errgroup.Group
	reading.Go(func() (err error) {
		config, err = g.Records(ctx, "config", "-z", "--list", "--show-scope")
		return err
	})
	// In a repository without a commit this fails, but still prints the paths.
	out, err := g.Output(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "HEAD", "--symbolic-full-name", "HEAD", "--")
	configErr, lines := reading.Wait(), strings.Split(out, "\n")
	switch {
	case len(lines) < 3 && (errors.Is(err, git.ErrNotInstalled) || strings.Contains(fmt.Sprint(err), "not a git repository")):
		takeSettings(&p, config)
		p.Git, err = gitsetup.Read(ctx, p, config)
		return wire.Project{Dir: p.Dir, Key: p.Key, Personal: p.Personal, Git: p.Git}, err
	case len(lines) < 3 || configErr != nil:
		return p, fmt.Errorf("%s is not a working tree that Git can use: %w", p.Dir, cmp.Or(err, configErr))
	case err == nil && len(lines) > 4:
		if p.Head = lines[3]; lines[4] != "HEAD" {
			p.Branch = strings.TrimPrefix(lines[4], "refs/heads/")
		}
	}
	p.Top, p.GitDir, p.Linked = lines[0], lines[2], lines[1] != lines[2]
	if !disk.Within(p.Top, p.Dir) { // Git spells the path in another way
		prefix, err := g.Output(ctx, "rev-parse", "--show-prefix")
		if err != nil {
			return p, err
		}
		p.Dir = filepath.Join(p.Top, prefix)
	}
	p.Subdir = strings.TrimPrefix(strings.TrimPrefix(p.Dir, p.Top), "/")
	p.Key = disk.Key(filepath.Base(strings.TrimSuffix(p.GitDir, "/.git")), p.GitDir)
	chooseRemote(&p, takeSettings(&p, config))
	if p.Git, err = gitsetup.Read(ctx, p, config); err != nil {
		return p, err
	}
	p.Branches, err = git.RefNames(ctx, p.GitDir, "refs/heads/")
	return p, err
}

// takeSettings fills in p.Local and p.Personal from the output of `git config --show-scope`,
// and returns all the settings.
func takeSettings(p *wire.Project, listing []string) (all gitconfig.Settings) {
	for pair := range slices.Chunk(listing, 2) {
		scope, s := pair[0], gitconfig.ParseRecord(pair[len(pair)-1])
		if all = append(all, s); s.Matches([]string{"remote.*.url", "remote.*.pushurl"}) && !strings.Contains(s.Value, ":") && !strings.HasPrefix(s.Value, "~") {
			s.Value = disk.Resolve(p.Top, s.Value)
		}
		if (scope == "local" || scope == "worktree") && s.Matches(localKeys) {
			p.Local = append(p.Local, s)
		}
	}
	p.Personal = all.Only(gitconfig.PersonalKeys)
	return all
}

func chooseRemote(p *wire.Project, all gitconfig.Settings) {
	candidates := []string{"origin", all.Get("branch." + p.Branch + ".remote")}
	for _, s := range all.Only([]string{"remote.*.url"}) {
		_, name, _ := s.Parts()
		candidates = append(candidates, name)
	}
	for _, name := range candidates {
		address := all.First("remote." + name + ".url")
		if address == "" {
			continue
		}
		p.Remote, p.URL = name, all.RewriteURL(address, "insteadof")
		if p.PushURL = all.RewriteURL(address, "pushinsteadof"); p.PushURL == address {
			p.PushURL = p.URL
		}
		if address := all.First("remote." + name + ".pushurl"); address != "" {
			p.PushURL = all.RewriteURL(address, "insteadof")
		}
		p.Default = defaultBranch(p.GitDir, name)
		for _, upstream := range []string{all.Get("branch." + cmp.Or(p.Default, p.Branch) + ".remote"), "upstream"} {
			if upstream != name && all.First("remote."+upstream+".url") != "" {
				p.Upstream, p.Default = upstream, cmp.Or(defaultBranch(p.GitDir, upstream), p.Default)
				p.UpstreamURL = all.RewriteURL(all.First("remote."+upstream+".url"), "insteadof")
				break
			}
		}
		return
	}
}

// defaultBranch returns a remote's default branch as last fetched, or "".
func defaultBranch(gitDir, remote string) string {
	// A symbolic ref is never packed. If this file is missing, a clone asks the remote.
	head, _ := os.ReadFile(filepath.Join(gitDir, "refs", "remotes", remote, "HEAD"))
	if branch, found := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/remotes/"+remote+"/"); found {
		return branch
	}
	return ""
}

// CanonicalDir expands ~, resolves symbolic links and corrects the case. The directory must exist.
func CanonicalDir(dir string) (string, error) {
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = home + dir[1:]
	}
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%q is not an absolute path: begin it with / or ~/", dir)
	}
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist: create it, or choose another directory", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is not a directory: choose the one that holds it", dir)
	}
	dir, err = filepath.EvalSymlinks(dir)
	return disk.StoredSpelling(dir), err
}
