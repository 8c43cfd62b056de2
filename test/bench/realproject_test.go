package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// newRealYard is a yard whose project is Go's own source, about 15,000 files, with a commit for each of its
// packages' top directories and a remote on the network.
func newRealYard(b *testing.B, w *rig.World) yard {
	y := yard{w, b, w.Project("go")}
	w.Output(w.Program("sh", "-ec", `cd "$0"; git config gc.auto 0; root=$(go env GOROOT); cp -R "$root/src" "$root/test" .; chmod -R u+w .
		for dir in src/*/; do git add -f "$dir"; git commit -qm "Add $dir"; done; git add -f .; git commit -qm 'Add the rest'; git gc -q`, y.project))
	w.Git(y.project, "remote", "add", "origin", engines.NewForge(b, "").Publish(b, y.project))
	w.Git(y.project, "fetch", "-q")
	return y
}

// addWorktree is the trial of the floor for a new checkout.
func (y yard) addWorktree() time.Duration {
	add, _ := y.worktree()
	return add
}

// destroyAll leaves the project without sessions.
func (y yard) destroyAll() {
	for _, s := range y.List() {
		y.Mj("destroy", "--yes", s.ID)
	}
}

func BenchmarkRealProject(b *testing.B) {
	y := newRealYard(b, rig.NewWorld(b))
	var second time.Duration
	m := medians(3, y.addWorktree,
		func() time.Duration {
			y.destroyAll()
			y.removeSpare()
			first := y.settled(func() { y.start() })
			second = timed(func() { y.start() })()
			return first
		},
		func() time.Duration { return second },
		func() time.Duration {
			y.destroyAll()
			return y.settled(func() { y.Mj("new", "true", "--profile", "agent", "--count", "4", "--cwd", y.project) })
		})
	const floor = "git worktree add"
	ratio{"the first mj new, Go's source", floor, 1}.report(b, m[1], m[0])
	ratio{"another straight after", floor, 1}.report(b, m[2], m[0])
	ratio{"a race of four", floor, 1}.report(b, m[3], m[0])
}

// awaitSpareVolumes waits until the machines have so many ready.
func awaitSpareVolumes(b *testing.B, w *rig.World, count int) {
	rig.Eventually(b, "the spare volumes", func() bool {
		isOther := func(f api.Footprint) bool { return f.Kind != "spare" || f.Path != "" }
		return len(slices.DeleteFunc(rig.JSON[[]api.Footprint](w, "disk"), isOther)) >= count
	})
}

func BenchmarkRealProjectInDocker(b *testing.B) {
	docker, elsewhere := engines.Start(b, "docker"), engines.DockerElsewhere(b)
	q := &quay{World: rig.NewWorld(b, rig.Env(docker.EnvAway(b)...)), b: b, runtime: docker}
	q.Configure(docker.Target(b, "near", api.LocalMachine, engines.Image, "none") + elsewhere.Target(b, "far", "far", engines.Image, "none"))
	y := newRealYard(b, q.World)
	// A machine keeps its spare while the project has a session there.
	first := y.New(y.project, "--target", "far")
	// From now on a new mirror has other packs than that machine's.
	y.Do(first.ID, "echo newer >newer; git add newer; git commit -qm Newer")
	y.Mj("land", "--merge", first.ID)
	y.Git(y.project, "push", "-q", "origin", "HEAD:main")
	y.New(y.project, "--target", "near")
	s := y.New(y.project, "--target", "near")
	launch := func(target string) trial {
		return func() time.Duration {
			y.Mj("destroy", "--yes", s.ID)
			awaitSpareVolumes(b, y.World, 2)
			return y.settled(func() {
				s = rig.JSON[api.Session](y.World, "new", "--profile", "agent", "--cwd", y.project, "--target", target)
				y.Mj("wait", s.ID)
			})
		}
	}
	afterWork := func(args ...string) trial {
		return func() time.Duration {
			y.Do(s.ID, "echo work >>src/fmt/print.go")
			awaitSpareVolumes(b, y.World, 2)
			return y.settled(func() { y.Mj(append(args, s.ID)...) })
		}
	}
	m := medians(3, y.addWorktree,
		timed(func() {
			cmd, _ := q.run("--rm", "true")
			engines.Output(b, cmd)
		}),
		func() time.Duration {
			name := q.sleeper()
			return timed(func() { q.remove(name) })()
		},
		launch("far"), launch("near"), afterWork("stop"), launch("near"), afterWork("move", "--yes", "--target", "far"))
	y.destroyAll()
	ratio{"a later launch on Docker, Go's source", "run --rm + 0.25 × git worktree add", 1}.report(b, m[4], m[1]+m[0]/4)
	ratio{"its first verified stop", "rm -f + 0.5 s", 1}.report(b, m[5], m[2]+time.Second/2)
	ratio{"a move to a machine that has the mirror", "a launch there + 1 s", 1}.report(b, m[7], m[3]+time.Second)
}

func BenchmarkResumeUntracked(b *testing.B) {
	y := newYard(b, 200)
	s := y.start()
	for i := range 50_000 {
		y.Write(fmt.Sprintf("%s/data/%d/%d.txt", s.Cwd, i/100, i), strings.Repeat(fmt.Sprintln("row", i), 1+i%200))
	}
	ratio{"resume with 50,000 untracked files", "cp -a", 1.2}.measure(b, 3,
		func() time.Duration {
			y.Mj("stop", s.ID)
			return y.settled(func() { y.Mj("resume", s.ID) })
		},
		func() time.Duration {
			defer os.RemoveAll(y.Path("copy"))
			y.Mj("show", s.ID) // takes as long as the count that follows a resume, which would slow the copy
			return y.settled(func() { y.Output(y.Program("cp", "-a", filepath.Join(s.Cwd, "data"), y.Path("copy"))) })
		})
}
