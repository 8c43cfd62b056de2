package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A packageManager has shell commands for a checkout. The packages are real ones, repacked from programs that scripts/setup fetches.
type packageManager struct {
	name    string
	lock    string // writes the manifest and the lock file, given a folder, its URL and the folder of downloads
	install string
	test    string // needs what install made
}

const (
	npmLock    = "npm install --package-lock-only --no-audit --no-update-notifier"
	npmInstall = "npm ci --no-audit --no-fund --no-update-notifier --prefer-offline"
)

var packageManagers = []packageManager{
	{
		"npm", `node test/bench/testdata/npm-project.js "$0" "$1" "$2"/node/lib/node_modules/npm; ` + npmLock,
		npmInstall, "node_modules/.bin/semver 1.2.3",
	},
	{
		"npm-large", `node test/bench/testdata/npm-project.js "$0" "$1" "$2"/runtimes/claude-acp-*; ` + npmLock,
		npmInstall, `node -e 'require("zod")'`,
	},
	{"uv", `python3 test/bench/testdata/uv-project.py "$0" "$1"; uv lock`, "uv sync --locked", `.venv/bin/python -c 'import jinja2, sys; assert sys.prefix == sys.argv[1]' "$PWD/.venv"`},
}

// BenchmarkPrepared times a later start and a resume, until the agent is idle with its dependencies in place.
func BenchmarkPrepared(b *testing.B) {
	for _, manager := range packageManagers {
		b.Run(manager.name, func(b *testing.B) {
			p := newPreparedProject(b, manager)
			var id string
			start := func(target string) trial {
				return func() (took time.Duration) {
					id, took = p.untilTestsCanRun(p.newArgs(p.dir, target)...)
					return took
				}
			}
			resume := func() time.Duration {
				p.Mj("stop", id)
				_, took := p.untilTestsCanRun("resume", id)
				p.Mj("destroy", "--yes", id)
				return took
			}
			m := medians(5, p.byHand, start("localhost"), resume, start("box"), resume, p.withoutDependencies("localhost"), p.withoutDependencies("box"))
			b.Logf("mj new with no dependencies at all: %s on bare, %s on Docker", brief(m[5]), brief(m[6]))
			for i, work := range []string{"a later mj new, bare", "resume, bare", "a later mj new, Docker", "resume, Docker"} {
				ratio{work + ", " + manager.name, "git worktree add + install", 0.1}.report(b, m[i+1], m[0])
			}
		})
	}
}

// A preparedProject is a clone of this project with a lock file added, and a result ready on a bare and a Docker target.
type preparedProject struct {
	*rig.World
	packageManager
	b   *testing.B
	dir string
}

func newPreparedProject(b *testing.B, manager packageManager) preparedProject {
	programs := []string{download.NodeDir(b), filepath.Dir(sandbox.Need(b, sandbox.Downloads()+"/conda/moto_server/bin/python3")), filepath.Dir(sandbox.Need(b, "uv"))}
	path, docker := strings.Join(programs, ":"), engines.Start(b, "docker")
	p := preparedProject{World: rig.NewWorld(b, rig.Env(docker.Env...), rig.Env("PATH="+path+":"+os.Getenv("PATH"))), packageManager: manager, b: b}
	p.dir = p.Path("app")
	packages := engines.Dir(b)
	server := httptest.NewServer(http.FileServer(http.Dir(packages)))
	b.Cleanup(server.Close)

	p.Git(p.Home, "init", "-q", "-b", "main", p.dir)
	p.Git(p.dir, "pull", "-q", sandbox.Checkout(), "HEAD")
	p.sh(p.dir, "printf 'node_modules\n.venv\n' >>.gitignore; "+manager.lock, packages, server.URL, sandbox.Downloads())
	p.Commit(p.dir, "Add dependencies")
	p.Git(p.dir, "remote", "add", "origin", engines.NewForge(b, "").Publish(b, p.dir))
	p.Git(p.dir, "fetch", "-q")
	p.sh(p.Home, "cp -R app unprepared")
	p.Configure(fmt.Sprintf("[projects.app]\npath = %q\nprepare = %q\n", p.dir, manager.install) +
		docker.Target(b, "box", api.LocalMachine, engines.Image, "host") + fmt.Sprintf("environment.PATH = %q\n", path+":/usr/bin"))
	for _, target := range []string{"localhost", "box"} {
		p.WaitStatus(p.Mj(p.newArgs(p.dir, target)...), "idle") // a machine keeps its spares while the project has a session there
	}
	return p
}

func (p preparedProject) newArgs(dir, target string) []string {
	args := []string{"new", "--profile", "agent", "--cwd", dir, "--target", target}
	if target == "box" { // the image has neither Node nor Python
		args = append(args, "--mount", sandbox.Downloads()+":"+sandbox.Downloads()+":ro")
	}
	return args
}

func (p preparedProject) sh(dir, script string, args ...string) {
	cmd := p.Program("sh", slices.Concat([]string{"-ec", script}, args)...)
	cmd.Dir = dir
	p.Output(cmd)
}

// awaitRest waits until both targets have a result ready, and nothing is being deleted.
func (p preparedProject) awaitRest() {
	count := func(pattern string) int {
		found, _ := filepath.Glob(pattern) // the patterns are valid
		return len(found)
	}
	for deadline := time.Now().Add(5 * time.Minute); count(p.Cache+"/prepared/ready-*") < 2 ||
		count(p.Cache+"/prepared/dropped-*")+count(p.Path(".mj/clones/*.deleted"))+count(p.Path(".mj/clones/*.partial")) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.b.Fatal("no result was made ahead")
		}
	}
	awaitSpareVolumes(p.b, p.World, 1)
	syscall.Sync()
}

func (p preparedProject) byHand() time.Duration {
	dir := p.Path("worktree")
	defer p.Git(p.dir, "worktree", "remove", "--force", dir)
	defer p.sh(dir, p.test)
	p.awaitRest()
	return timed(func() {
		p.Git(p.dir, "worktree", "add", "-q", "--detach", dir)
		p.sh(dir, p.install)
	})()
}

// untilIdle times a command that starts a session, until its agent is idle.
func (p preparedProject) untilIdle(args ...string) (id string, took time.Duration) {
	p.awaitRest()
	took = timed(func() {
		id = rig.JSON[api.Session](p.World, args...).ID
		p.Mj("wait", id)
	})()
	return id, took
}

// untilTestsCanRun is untilIdle, and then checks that the dependencies work.
func (p preparedProject) untilTestsCanRun(args ...string) (id string, took time.Duration) {
	id, took = p.untilIdle(args...)
	p.Mj("exec", id, "--", "sh", "-ec", p.test)
	return id, took
}

// withoutDependencies is the trial of a start from a copy of the project that has no prepare command.
func (p preparedProject) withoutDependencies(target string) trial {
	return func() time.Duration {
		id, took := p.untilIdle(p.newArgs(p.Path("unprepared"), target)...)
		p.Mj("destroy", "--yes", id)
		return took
	}
}
