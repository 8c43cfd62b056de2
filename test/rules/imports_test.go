// Package rules holds the tests of the house rules.
package rules

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tmux-mj/tmux-mj/"

// goList returns the words of a line for each package.
func goList(t *testing.T, args ...string) (lines [][]string) {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).CombinedOutput()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func under(path string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(path+"/", tree+"/") })
}

func TestImportsPointOneWay(t *testing.T) {
	allowed := map[string][]string{
		"cmd":     {"keymap", "pane", "runtime", "state", "tmux"},
		"pane":    {"pane", "keymap", "tmux", "state/config", "state/dirs", "runtime/api", "runtime/background", "runtime/rpc", "runtime/daemon/windows", "runtime/harness", "runtime/host/sizing", "runtime/host/engine", "runtime/protocol", "runtime/transfer", "runtime/worker/council"},
		"keymap":  {"runtime/api"},
		"runtime": {"runtime", "keymap", "state", "tmux"},
		"state":   {"state"},
		"tmux":    {},
	}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...") {
		from := strings.TrimPrefix(line[0], module)
		top, _, _ := strings.Cut(from, "/")
		for _, imported := range line[1:] {
			if to, ours := strings.CutPrefix(imported, module); ours && top != "test" && !under(to, allowed[top]...) {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
}

// The daemon's half of the workspace code trusts nothing that the other half says,
// so no code that runs beside a session's files may depend on it.
func TestWorkspaceCodeStaysInItsOwnProcess(t *testing.T) {
	for tree, unwanted := range map[string][]string{
		"runtime/workspace/...":    {"runtime/daemon", "runtime/worker", "runtime/host/project", "runtime/host/land"},
		"runtime/worker/...":       {"runtime/daemon", "runtime/host/project", "runtime/host/land"},
		"runtime/host/...":         {"runtime/daemon"},
		"runtime/daemon/workspace": {"runtime/host/project", "runtime/host/land"},
	} {
		for _, line := range goList(t, "-deps", module+tree) {
			if under(strings.TrimPrefix(line[0], module), unwanted...) {
				t.Errorf("%s depends on %s", tree, line[0])
			}
		}
	}
}

func TestCallDeclarationsImportNoWorkspaceCode(t *testing.T) {
	for _, line := range goList(t, "-deps", module+"runtime/protocol", module+"runtime/wire") {
		// Package gitconfig holds only values, and runs nothing.
		if to := strings.TrimPrefix(line[0], module); under(to, "runtime/workspace", "runtime/daemon") && to != "runtime/workspace/gitconfig" {
			t.Errorf("runtime/protocol or runtime/wire depends on %s", to)
		}
	}
}

func TestEachProgramLinksOnlyWhatItNeeds(t *testing.T) {
	for program, unwanted := range map[string][]string{
		"cmd/mj":        {"k8s.io", "github.com/moby/moby", "github.com/containerd", "github.com/aws", "google.golang.org/grpc", "github.com/modelcontextprotocol", module + "runtime/host/project", module + "runtime/host/land"},
		"cmd/mj-kube":   {"k8s.io/client-go/kubernetes", "k8s.io/api/apps", "github.com/moby/moby", "github.com/containerd", "github.com/aws"},
		"cmd/mj-worker": {"k8s.io", "github.com/aws", "zombiezen.com", module + "runtime/daemon"},
	} {
		for _, line := range goList(t, "-deps", module+program) {
			if under(line[0], unwanted...) {
				t.Errorf("%s links %s", program, line[0])
			}
		}
	}
}
