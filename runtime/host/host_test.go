package host

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/dirs"
)

func write(t *testing.T, root, name, text string) {
	t.Helper()
	path := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestPathsCompleteAsTheyAreSpelt(t *testing.T) {
	home := t.TempDir()
	for _, file := range []string{"src/app/f", "Sites/f", "script", ".secret/f"} {
		write(t, home, file, "")
	}
	h := &host{dirs: dirs.Dirs{Home: home}}
	for prefix, want := range map[string][]string{
		"~":            {"~/Sites", "~/src"},
		"~/s":          {"~/Sites", "~/src"},
		"~/.":          {"~/.secret"},
		home + "/src/": {home + "/src/app"},
		"/no/such/":    nil,
	} {
		if got, err := h.completePath(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %q, %v", prefix, got, err)
		}
	}
}

func TestAWorkerThatArrivesDamagedIsNotKept(t *testing.T) {
	dir, sum := t.TempDir(), fmt.Sprintf("%x", sha256.Sum256([]byte("program")))
	if err := keepWorker(dir, sum, strings.NewReader("progra")); err == nil {
		t.Error("a truncated one was accepted")
	}
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("it left %v", left)
	}
	if err := keepWorker(dir, sum, strings.NewReader("program")); err != nil {
		t.Error(err)
	}
}

func TestDoctorKnowsWhatSystemdEndsAtLogout(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	if checks := checkLinger(root); checks != nil {
		t.Errorf("without systemd: %+v", checks)
	}
	for _, step := range []struct {
		file, text string
		want       api.Verdict
	}{
		{"run/systemd/system/unit", "", api.Warning},
		{"var/lib/systemd/linger/" + me.Username, "", api.Ready},
		{"etc/systemd/logind.conf", "#KillUserProcesses=yes\n", api.Ready},
		{"etc/systemd/logind.conf.d/site.conf", "[Login]\nKillUserProcesses=yes\n", api.Broken},
	} {
		write(t, root, step.file, step.text)
		if got := checkLinger(root)[0]; got.Status != step.want {
			t.Errorf("with %s: %+v", step.file, got)
		}
	}
}
