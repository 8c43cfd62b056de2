// Package sandbox confines a test binary. On Linux its tests get network,
// mount and process namespaces of their own: loopback is the only interface,
// /tmp and /run are private, and every process ends with the binary. On any
// system they get a scratch HOME and none of the caller's variables.
// MJ_TEST_NO_NAMESPACES=1 makes Linux do without the namespaces, as macOS must.
package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// stageVariable tells a copy of the test binary which part it plays.
const stageVariable = "MJ_TEST_STAGE"

// Main runs m's tests in the sandbox and exits. Call it from TestMain.
func Main(m *testing.M) { MainFunc(m.Run) }

// MainFunc is Main for any function that returns an exit code.
func MainFunc(run func() int) {
	var code int
	var err error
	switch os.Getenv(stageVariable) {
	case "":
		code, err = enter()
	case "init":
		code, err = runInit()
	default:
		code = run()
		for _, f := range atExit {
			f()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = 1
	}
	os.Exit(code)
}

var (
	atExitMu sync.Mutex
	atExit   []func()
)

// SocketDir returns a new directory with a short path. The path of a socket must fit in 104 bytes on
// macOS, and t.TempDir has the test's name in it.
func SocketDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "mj")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// AtExit runs f after the tests. It is for what would outlast the sandbox's namespaces.
func AtExit(f func()) {
	atExitMu.Lock()
	defer atExitMu.Unlock()
	atExit = append(atExit, f)
}

// ciVariable holds the value of CI, which the programs under test must not see: Gemini CLI would show no UI.
const ciVariable = "MJ_TEST_CI"

func ci() string { return cmp.Or(os.Getenv("CI"), os.Getenv(ciVariable)) }

func enter() (int, error) {
	// Not under /tmp: Codex objects to a home there, and it may not be on disk.
	scratch, err := os.MkdirTemp("/var/tmp", "mj")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	if scratch, err = filepath.EvalSymlinks(scratch); err != nil { // on macOS /var is a link, and Git prints real paths
		return 0, err
	}
	if err := os.Chmod(scratch, 0o755); err != nil {
		return 0, err
	}
	env := []string{"HOME=" + scratch, "TMPDIR=" + scratch, "LANG=C.UTF-8", "TERM=xterm-256color", "GIT_CONFIG_NOSYSTEM=1"}
	env = append(env, "PATH="+filepath.Join(Downloads(), "bin")+":"+os.Getenv("PATH"))
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "MJ_TEST_") || strings.HasPrefix(name, "RAPID_") {
			env = append(env, entry)
		}
	}
	env = append(env, ciVariable+"="+ci())
	goEnv, err := goSettings()
	if err != nil {
		return 0, err
	}
	if env = append(env, goEnv...); runtime.GOOS != "linux" || os.Getenv("MJ_TEST_NO_NAMESPACES") != "" {
		return runWithoutNamespaces(scratch, env)
	}
	return confine(env)
}

// goSettings lets a test build Go programs from the caches that are already filled.
func goSettings() ([]string, error) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "GOMOD"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	env := []string{"GOPROXY=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0"}
	for i, value := range strings.SplitN(strings.TrimSuffix(string(out), "\n"), "\n", len(names)) {
		env = append(env, names[i]+"="+value)
	}
	return env, nil
}

// Checkout returns the top of the source tree.
func Checkout() string { return filepath.Dir(os.Getenv("GOMOD")) }

// Downloads returns where scripts/setup keeps what tests can't fetch for
// themselves. Every user can read it, and its bin is first on the tests' PATH.
func Downloads() string { return cmp.Or(os.Getenv("MJ_TEST_DOWNLOADS"), "/var/tmp/tmux-mj-downloads") }

// Need returns the path of a program, and gives up the test without it.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, filepath.Base(program))
	}
	return path
}

// NeedIsolation gives up a test that starts a harness, an engine or a cloud
// client unless it has no way out to any network.
func NeedIsolation(t testing.TB) {
	t.Helper()
	if os.Getenv(stageVariable) != "isolated" {
		Missing(t, "a network namespace")
	}
}

// Missing skips the test for want of something, or in CI fails it.
func Missing(t testing.TB, what string) {
	t.Helper()
	if ci() != "" {
		t.Fatalf("%s is missing, and CI may skip nothing", what)
	}
	t.Skipf("skipped: %s is missing; scripts/test sets it up", what)
}

// Slow leaves the test to `scripts/test --all`.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("MJ_TEST_ALL") == "" {
		t.Skip("slow: scripts/test --all runs it")
	}
}

// again returns a command that runs this binary in another stage.
func again(program, stage string, env []string) *exec.Cmd {
	cmd := exec.Command(program, os.Args[1:]...)
	cmd.Env = append(env, stageVariable+"="+stage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func exitCode(cmd *exec.Cmd) (int, error) {
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}
