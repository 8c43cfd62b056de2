package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

const (
	inspectCall rpc.Method[string, Project]  = "workspace.inspect"
	versionCall rpc.Method[rpc.None, string] = "workspace.version"
)

// A Project is a directory that a session may start from. A plain folder has
// only Dir, Key and Personal.
type Project struct {
	Dir string `json:"dir"` // absolute, with no symbolic links
	Key string `json:"key"` // shared by all of a repository's worktrees

	Top    string `json:"top,omitempty"`
	Subdir string `json:"subdir,omitempty"` // Dir relative to Top; empty at the top
	GitDir string `json:"git_dir,omitempty"`
	Linked bool   `json:"linked,omitempty"` // a linked worktree
	Head   string `json:"head,omitempty"`   // empty before the first commit
	Branch string `json:"branch,omitempty"` // empty when detached

	Remote  string `json:"remote,omitempty"` // the name of the one that counts
	URL     string `json:"url,omitempty"`
	PushURL string `json:"push_url,omitempty"`
	Default string `json:"default,omitempty"` // the remote's default branch, as last fetched

	Personal Settings `json:"personal,omitempty"` // for a clone on any target
	Local    Settings `json:"local,omitempty"`    // for a clone beside this one
}

// local is what a clone takes over from the configuration of a source on the
// same machine: where to fetch and push, how to sign, and how files are stored.
var local = strings.Fields(`remote.*.* remote.pushdefault url.*.* core.sshcommand credential.helper
	user.signingkey commit.gpgsign gpg.format filter.*.* lfs.url extensions.objectformat extensions.partialclone
	core.filemode core.symlinks core.ignorecase core.precomposeunicode core.autocrlf core.eol`)

// Inspect describes a directory on the host's machine. It may begin with ~.
func Inspect(ctx context.Context, host rpc.Dialer, dir string) (Project, error) {
	return inspectCall.Call(ctx, host, dir)
}

// GitVersion returns the version of Git on the host's machine, such as 2.39.5.
func GitVersion(ctx context.Context, host rpc.Dialer) (string, error) {
	return versionCall.Call(ctx, host, rpc.None{})
}

// Start returns the branch that an isolated checkout starts on by default.
func (p Project) Start() string { return cmp.Or(p.Default, p.Branch, "HEAD") }

// Networked reports whether another machine could clone the project's remote.
func (p Project) Networked() bool { return networked(p.URL) }

func networked(address string) bool {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return slices.Contains([]string{"https", "http", "ssh", "git"}, u.Scheme)
	}
	host, rest, found := strings.Cut(address, ":") // as in scp
	return found && host != "" && host[0] != '-' && !strings.Contains(host, "/") && !strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, ":")
}

// Key returns a name for files that is short, readable and particular to identity.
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

func version(ctx context.Context, _ rpc.None) (string, error) {
	out, err := git{}.output(ctx, "version")
	number, _, _ := strings.Cut(strings.TrimPrefix(out, "git version "), " ")
	return number, err
}

func inspect(ctx context.Context, dir string) (p Project, err error) {
	if p.Dir, err = canonical(dir); err != nil {
		return p, err
	}
	p.Key = Key(filepath.Base(p.Dir), p.Dir)

	g := git{dir: p.Dir}
	var config []string
	var heads string
	var configErr, headsErr error
	var others sync.WaitGroup
	others.Go(func() { config, configErr = g.records(ctx, "config", "-z", "--list", "--show-scope") })
	others.Go(func() {
		heads, headsErr = g.output(ctx, "for-each-ref", "--format=%(HEAD)%(refname) %(symref)", "refs/heads", "refs/remotes/*/HEAD")
	})
	// Without a commit this fails, having printed the paths.
	out, err := g.output(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--quiet", "--verify", "HEAD")
	others.Wait()
	lines := strings.Split(out, "\n")
	if len(lines) < 3 {
		if errors.Is(err, errNoGit) || strings.Contains(fmt.Sprint(err), "not a git repository") {
			p.read(config, "")
			return Project{Dir: p.Dir, Key: p.Key, Personal: p.Personal}, nil
		}
		return p, fmt.Errorf("%s is not a working tree that Git can use: %w", p.Dir, err)
	}
	if err := cmp.Or(configErr, headsErr); err != nil {
		return p, err
	}
	p.Top, p.GitDir, p.Linked = lines[0], lines[2], lines[1] != lines[2]
	if len(lines) > 3 {
		p.Head = lines[3]
	}
	p.Subdir = strings.TrimPrefix(strings.TrimPrefix(p.Dir, p.Top), "/")
	p.Key = Key(filepath.Base(strings.TrimSuffix(p.GitDir, "/.git")), p.GitDir)
	p.read(config, heads)
	if p.Remote != "" { // only Git knows what insteadOf makes of a URL
		others.Go(func() { p.PushURL, configErr = g.output(ctx, "remote", "get-url", "--push", "--", p.Remote) })
		p.URL, err = g.output(ctx, "remote", "get-url", "--", p.Remote)
		others.Wait()
		return p, cmp.Or(err, configErr)
	}
	return p, nil
}

// read fills in what comes from the configuration and the branches.
func (p *Project) read(config []string, heads string) {
	var all Settings
	var remotes []string
	for pair := range slices.Chunk(config, 2) {
		scope, s := pair[0], parseSetting(pair[len(pair)-1])
		all = append(all, s)
		section, remote, name := s.parts()
		if section == "remote" && name == "url" {
			remotes = append(remotes, remote)
		}
		if section == "remote" && strings.HasSuffix(name, "url") && !strings.Contains(s.Value, ":") && !filepath.IsAbs(s.Value) && !strings.HasPrefix(s.Value, "~") {
			s.Value = filepath.Join(p.Top, s.Value)
		}
		if (scope == "local" || scope == "worktree") && s.among(local) {
			p.Local = append(p.Local, s)
		}
	}
	p.Personal = all.only(personal)

	targets := map[string]string{}
	for line := range strings.SplitSeq(heads, "\n") {
		if name, current := strings.CutPrefix(line, "*refs/heads/"); current {
			p.Branch, _, _ = strings.Cut(name, " ")
		}
		name, target, _ := strings.Cut(strings.TrimSpace(line), " ")
		targets[name] = target
	}
	for _, remote := range append([]string{"origin", all.get("branch." + p.Branch + ".remote")}, remotes...) {
		if slices.Contains(remotes, remote) {
			prefix := "refs/remotes/" + remote + "/"
			p.Remote, p.Default = remote, strings.TrimPrefix(targets[prefix+"HEAD"], prefix)
			return
		}
	}
}

func canonical(dir string) (string, error) {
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
	return filepath.EvalSymlinks(dir)
}
