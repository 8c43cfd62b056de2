package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestARefusedMoveLeavesItsAgentUndisturbed(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	_, lib := y.published("lib")
	y.configure(engines.Image, fmt.Sprintf(`[targets.absent]
kind = "docker"
image = "localhost/absent:1"
[bundles.both]
primary_repo = "app"
repositories = [{ id = "app", url = %q, destination = "app" }, { id = "lib", url = %q, destination = "lib" }]
`, y.url, lib))
	whole, subdirectory := y.New(y.app), filepath.Dir(y.Write("app/sub/file", ""))
	for _, c := range []struct {
		session api.Session
		words   string
		flags   []string
	}{
		{y.New(y.Project("offline")), "git remote add origin", []string{"--target", "box"}},
		{y.New(subdirectory, "--isolated=false"), "subdirectory", []string{"--target", "box"}},
		{y.New("", "--bundle", "both", "--target", "box"), "several repositories", []string{"--target", "localhost"}},
		{whole, "lacks the image", []string{"--target", "absent"}},
		{whole, "at least", []string{"--target", "box", "--memory", "100m"}},
		{whole, "/no/such", []string{"--target", "box", "--mount", "/no/such"}},
	} {
		y.Refused(c.words, append([]string{"move", c.session.ID, "--yes"}, c.flags...)...)
		if now := y.Show(c.session.ID); now.Status() != "idle" || now.PID != c.session.PID {
			t.Errorf("after %q its agent %d is %s as %d", c.words, c.session.PID, now.Status(), now.PID)
		}
	}
}

func TestAMoveThatFailsLateLeavesASessionThatResumesWhereItWas(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	gitless := engines.Registry(t) + "/gitless:1"
	engines.Push(t, gitless, engines.BaseLayer(t))
	y.configure(gitless, "")
	s := y.New(y.app)
	y.Do(s.ID, "echo work >file")
	y.Refused("has no Git", "move", s.ID, "--target", "box", "--yes")
	y.nothingLeft(s.ID)
	if y.Show(s.ID).State == api.Stopped {
		y.Mj("resume", s.ID)
	}
	y.expect(s.ID, "pwd; cat file", s.Cwd+"\nwork")
}

func TestAMoveToOtherHardwareTakesTheHistoryFromItsMirrorAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	w, elsewhere := containerWorld(t), engines.DockerElsewhere(t)
	w.configure(elsewhere.Target(t, "there", "far", engines.Image, "none"))
	publish := func(script string) {
		w.git("-c", "alias.write=!"+script+"; git add .; git commit -qm More; git -c http.postBuffer=9m push -q origin HEAD:main", "write") // the forge takes no chunks
	}
	publish("head -c 2000000 /dev/urandom >large; mkdir many; for n in $(seq 20); do echo $n >many/$n; done")
	w.New(w.project, "--target", "there")
	publish("echo newer >newer") // so the mirror here has another pack
	s := w.startWithWork("Moving")
	const packs = "ls -S .git/objects/pack | head -1"
	archived := w.sh(s.ID, packs)

	w.Mj("move", s.ID, "--target", "there", "--yes")
	w.wantRemoved(s.Session)
	w.Mj("move", s.ID, "--target", "box", "--yes") // where its ignored file is
	w.wantFiles(s)
	if left := elsewhere.Leftovers(t, s.ID); left != nil {
		t.Errorf("left behind: %q", left)
	}
	w.Mj("move", s.ID, "--target", "there", "--yes")
	if got := w.sh(s.ID, "git fsck --no-dangling; cat newer; "+packs); !strings.HasPrefix(got, "newer\npack-") || strings.HasSuffix(got, archived) {
		t.Errorf("got %q, and the archive had %s", got, archived)
	}
}

func TestASavedSizeIsTheNextDefaultAndOvercommittingWarns(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	// It asks for more CPUs than any host has, and so gets them all.
	first := y.start("--cpus", "1000", "--memory", "4.5g", "--save-size")
	result := y.Exec(y.Command("new", "--profile", "agent", "--target", "box", "--cwd", y.app))
	second := y.Show(strings.TrimSpace(result.Stdout))
	defer y.Mj("destroy", "--yes", second.ID)
	if second.Size != first.Size || !strings.Contains(result.Stderr, "slow each other down") {
		t.Errorf("after %v came %v, and mj said %q", first.Size, second.Size, result.Stderr)
	}
	y.expect(second.ID, "cd /sys/fs/cgroup; cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes", fmt.Sprint(first.Size.Memory))
}

func TestContainerSettingsWaitForTheNextContainer(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	s, mounts := y.start(), []api.Mount{{Source: y.attachment("data")}}
	if _, err := api.Configure.Call(t.Context(), y.Daemon(), api.ResumeRequest{Session: s.ID, Mounts: &mounts}); err != nil {
		t.Fatal(err)
	}
	y.Mj("restart", s.ID)
	y.expect(s.ID, "test -e /mnt/data || echo not yet", "not yet")
	y.Mj("restart", s.ID, "--upgrade", "--yes")
	y.expect(s.ID, "cat /mnt/data/file", "original")
	if said := y.Exec(y.Command("stop", s.ID)).Stderr; !strings.Contains(said, "attachment") {
		t.Errorf("stop said nothing of the overlay: %q", said)
	}
}

func TestASealedContainerHasItsSecretAndTheEngineDoesNot(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	if err := os.Chmod(y.Write(filepath.Join(y.Config, "secrets.toml"), `TOKEN = "dummy-s3cret"`), 0o600); err != nil {
		t.Fatal(err)
	}
	y.configure(engines.Image, `network = "none"
environment = { TOKEN = { from_secret = "TOKEN" } }`)
	s := y.start()
	y.expect(s.ID, "echo $TOKEN; git log --format=%s; git fetch -q 2>/dev/null || echo cut off", "dummy-s3cret\nBegin\ncut off")
	if config := engines.Output(t, y.runtime.Command(t, "inspect", y.container(s.ID))); strings.Contains(config, "dummy-s3cret") {
		t.Errorf("Docker has the secret:\n%s", config)
	}
}

func TestASizeBelowTheMinimumThatATargetGaveSurvivesAResume(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	y.configure(engines.Image, "cpus = 1\nmemory = '1g'")
	s := y.start()
	y.Mj("stop", s.ID)
	y.Refused("at least", "resume", s.ID, "--memory", "2g")
	if now := rig.JSON[api.Session](y.World, "resume", s.ID); now.Size != s.Size {
		t.Errorf("%v became %v", s.Size, now.Size)
	}
	y.kill(s.ID)
	if now := rig.JSON[api.Session](y.World, "resume", s.ID, "--memory", "5g"); now.Size.Memory != 5<<30 {
		t.Errorf("an interrupted session was resumed with %v", now.Size)
	}
}

func TestDockersBuildCacheIsMeasuredAndCollected(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	s := y.start()
	y.expect(s.ID, "head -c 100000 /dev/zero >/opt/mj/cache/built", "")
	y.Mj("stop", s.ID)
	shown := func() bool { return strings.Contains(y.Mj("disk", "--collect"), "docker/app-") }
	if !shown() {
		t.Fatalf("a cache in use is not shown:\n%s", y.Mj("disk"))
	}
	y.Output(y.Program("sh", "-c", `touch -d '31 days ago' "$0"/build/*`, y.Cache))
	if shown() {
		t.Error("an idle cache is still there")
	}
}
