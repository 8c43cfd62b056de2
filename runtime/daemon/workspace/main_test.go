package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tmux-mj/tmux-mj/runtime/host/conflicts"
	"github.com/tmux-mj/tmux-mj/runtime/host/land"
	"github.com/tmux-mj/tmux-mj/runtime/host/onto"
	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/state/dirs"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.MainFunc(func() int {
		settings := gitconfig.Settings{
			{Key: "user.name", Value: "Test"}, {Key: "user.email", Value: "test@example.com"}, {Key: "init.defaultbranch", Value: "main"},
			{Key: "protocol.file.allow", Value: "always"}, {Key: "core.editor", Value: "true"}, {Key: "gc.auto", Value: "0"}, {Key: "maintenance.auto", Value: "false"},
		}
		if err := os.WriteFile(os.Getenv("HOME")+"/.gitconfig", settings.Text(), 0o600); err != nil {
			panic(err)
		}
		return m.Run()
	})
}

var (
	containerZone = Zone{Machine: "local", Container: true}
	remoteZone    = Zone{Machine: "builder"}
)

// A fixture is a host, a store, and a project with a remote.
type fixture struct {
	*testing.T
	ctx    context.Context
	dir    string
	dial   rpc.Dialer
	store  archive.Store
	source string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	b := &fixture{T: t, ctx: t.Context(), dir: dir, store: archive.Store(dir + "/archives"), source: dir + "/source"}
	b.ok(err)
	sockets := sandbox.SocketDir(t)
	l, err := net.Listen("unix", sockets+"/s")
	b.ok(err)
	var s rpc.Server
	workspace.Serve(&s)
	land.Serve(&s)
	onto.Serve(&s)
	conflicts.Serve(&s, dir+"/cache")
	project.Serve(&s, dirs.Dirs{Cache: dir + "/cache", Data: dir + "/data"})
	done := make(chan error)
	go func() { done <- s.Serve(b.ctx, l) }()
	t.Cleanup(func() { b.ok(<-done); b.ok(disk.RemoveAll(dir)) })
	b.dial = rpc.Unix(sockets + "/s")
	b.sh(dir, `git init -q --template= --bare origin.git; git init -q --template= source; cd source; mkdir -p src/deep
		echo one >a; echo two >b; seq 40 >src/c; echo four >src/deep/d; echo true >run; chmod +x run; ln -s a link
		printf '.env\nbuild/\n*.log\nnode_modules\n' >.gitignore
		git add -A; git commit -qm first; git remote add origin ../origin.git; git push -qu origin main; git remote set-head origin main`)
	return b
}

func (b *fixture) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *fixture) refused(err error, words string) {
	b.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		b.Fatalf("got the error %v, want one with %q", err, words)
	}
}

func (b *fixture) equal(got, want string) {
	b.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		b.Fatalf("-want +got:\n%s", diff)
	}
}

func (b *fixture) mentions(lines []string, words ...string) {
	b.Helper()
	for _, word := range words {
		if !strings.Contains(strings.Join(lines, "\n"), word) {
			b.Fatalf("%q does not mention %q", lines, word)
		}
	}
}

func (b *fixture) sh(dir, script string) string {
	b.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (b *fixture) inspect(dir string) wire.Project {
	b.Helper()
	p, err := wire.Inspect.Call(b.ctx, b.dial, dir)
	b.ok(err)
	return p
}

// clone starts a session on this machine, and returns its checkout too.
func (b *fixture) clone(session, base string) (Workspace, string) {
	b.Helper()
	c, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: session, Base: base})
	b.ok(err)
	return Workspace{Dial: b.dial, Store: b.store, Project: "p", Session: session, Zone: localZone, Checkouts: c.Checkouts}, c.Checkouts[0].Dir
}

func (b *fixture) checkpoint(w Workspace) Captured {
	b.Helper()
	c, err := w.Checkpoint(b.ctx, CaptureOptions{})
	b.ok(err)
	return c
}

func (b *fixture) stop(w Workspace, leave ...string) Captured {
	b.Helper()
	b.ok(w.Preflight(b.ctx, leave))
	c, err := w.Seal(b.ctx, CaptureOptions{Leave: leave})
	b.ok(err)
	b.ok(project.Discard(b.ctx, w.Clones(), false))
	b.ok(w.Sweep(b.ctx))
	return c
}

// move stops w and restores it in a zone, in a new directory unless that is the local one.
func (b *fixture) move(w Workspace, to Zone, opts RestoreOptions) (Workspace, string, []string) {
	b.Helper()
	stopped := b.stop(w)
	dir := filepath.Join(b.dir, clone.UsualDir, w.Session)
	if to != localZone {
		parent, err := os.MkdirTemp(b.dir, "zone")
		b.ok(err)
		dir = parent + "/app"
	}
	w.Zone, w.Checkouts = to, []protocol.Checkout{{Dir: dir}}
	if to == localZone {
		opts.Sources = []Sources{{Spare: clone.SpareDir(wire.Clones{Project: b.source, Dir: filepath.Dir(dir)})}}
	}
	r, err := w.Restore(b.ctx, stopped.Archive, opts)
	b.ok(err)
	w.Checkouts = r.Checkouts
	return w, dir, r.Notices
}

// files describes all that is under dir: names, modes, contents, links and times.
// An index holds inode numbers, so it is left to state.
func (b *fixture) files(dir string) string {
	b.Helper()
	var out strings.Builder
	b.ok(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir)
		if err != nil || name == "" || d.Name() == "index" || name == "/"+clone.MarkerFile {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		fmt.Fprintf(&out, "%q %v %s", name, info.Mode(), target)
		if d.Type().IsRegular() {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			fmt.Fprintf(&out, "%.6x", sha256.Sum256(content))
			if !git.ImmutableFile().MatchString(name) {
				fmt.Fprint(&out, " ", info.ModTime().UnixNano())
			}
		}
		fmt.Fprintln(&out)
		return nil
	}))
	return out.String()
}

// state is the files and what Git makes of them.
func (b *fixture) state(dir string) string {
	b.Helper()
	// Beside an old index every file is compared by content, and none by its times.
	return b.sh(dir, `export GIT_OPTIONAL_LOCKS=0; index=$(git rev-parse --git-path index); export GIT_INDEX_FILE=$(mktemp); trap 'rm "$GIT_INDEX_FILE"' EXIT
		cp "$index" "$GIT_INDEX_FILE"; touch -t 198001010000 "$GIT_INDEX_FILE"; git ls-files --stage -v; git status --porcelain=v2 --branch --ignored`) + "\n" + b.files(dir)
}
