package scenarios

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// workspaceVolumes returns the names of those that the world's data directory owns.
func (w *targetWorld) workspaceVolumes() []string {
	mine := "label=tmux-mj.owner=" + strings.TrimSpace(w.Read(filepath.Join(w.Data, "owner")))
	names := strings.Fields(engines.Output(w.t, w.engine.Command(w.t, "volume", "ls", "-q", "--filter", mine)))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "-workspace") })
}

// ownVolume returns that of a session that took no spare.
func (w *targetWorld) ownVolume(s api.Session) string {
	return slices.DeleteFunc(w.workspaceVolumes(), func(name string) bool { return !strings.Contains(name, s.ID) })[0]
}

// awaitSpareVolume waits for one beside the volumes that are known. It returns that, and the inodes of two of its files.
func (w *targetWorld) awaitSpareVolume(known ...string) (volume, inodes string) {
	w.t.Helper()
	rig.Eventually(w.t, "a spare volume", func() bool {
		return slices.ContainsFunc(rig.JSON[[]api.Footprint](w.World, "disk"), func(f api.Footprint) bool { return f.Kind == "spare" })
	})
	others := slices.DeleteFunc(w.workspaceVolumes(), func(name string) bool { return slices.Contains(known, name) })
	if len(others) != 1 {
		w.t.Fatalf("beside %q there are %q", known, others)
	}
	dir := engines.Output(w.t, w.engine.Command(w.t, "volume", "inspect", "--format", "{{.Mountpoint}}", others[0]))
	source, _ := filepath.Glob(dir + "/.mj-spare/*/package.json")
	made, _ := filepath.Glob(dir + "/.mj-spare/*/*/made")
	if len(source) != 1 || len(made) != 1 {
		w.t.Fatalf("the spare has %q and %q", source, made)
	}
	return others[0], fmt.Sprint(disk.InodeOf(source[0]), "\n", disk.InodeOf(made[0]))
}

func TestALaterContainerTakesAVolumeThatWasFilledAhead(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"docker", "podman"} {
		t.Run(kind, func(t *testing.T) {
			y := newYard(t, kind, api.LocalMachine)
			y.Git(y.app, "config", "--global", "credential.helper", "!f() { echo username=me; echo password="+forgePassword+"; }; f")
			w := &targetWorld{World: y.World, t: t, target: "box", project: y.app, engine: &y.runtime, toml: y.runtime.Target(t, "box", y.machine, engines.Image, "host")}
			w.pushLock("v1")
			w.configurePrepare(fakeInstall, "")
			first := w.start()
			own := w.ownVolume(first)
			taken, inodes := w.awaitSpareVolume(own)

			w.Write(w.Path(w.project, "README.md"), "main has moved")
			w.Commit(w.project, "Move on")
			w.git("push", "-q", "origin", "HEAD:main")
			second := w.start()
			w.wantMade(second, "v1 ahead")
			y.expect(second.ID, "stat -c %i package.json node_modules/made; cat README.md; git status --short; git fsck", inodes+"\nmain has moved")
			worked := w.addWork(second)
			next, _ := w.awaitSpareVolume(own, taken)
			y.expect(second.ID, "ls -A /workspace", "app")

			// A container that is made again gets its session's volume, and not the spare.
			for _, s := range []api.Session{first, second} {
				w.sh(s.ID, "echo $MJ_SESSION >/workspace/mine")
				engines.Output(t, y.runtime.Command(t, "rm", "-f", y.container(s.ID)))
				w.Await(s.ID, "its death", func(s api.Session) bool { return s.Interrupted })
				w.Mj("restart", s.ID)
				y.expect(s.ID, "cat /workspace/mine", s.ID)
			}
			w.wantFiles(worked)
			if strays := rig.JSON[[]api.Found](w.World, "recover"); len(strays) > 0 {
				t.Errorf("taken for orphans: %+v", strays)
			}

			w.Mj("stop", second.ID)
			w.resume(second.ID)
			w.wantFiles(worked)
			w.awaitSpareVolume(own, next)

			w.Mj("destroy", "--yes", first.ID)
			w.Mj("destroy", "--yes", second.ID)
			w.Mj("disk", "--collect")
			if left := w.workspaceVolumes(); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}
