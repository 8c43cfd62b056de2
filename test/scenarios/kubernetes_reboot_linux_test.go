package scenarios

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// The power cut is aimed between a container's creation and its start. One that comes later fails the start.
func TestAStartDoesNotWaitForAPodThatARebootLeftPending(t *testing.T) {
	sandbox.Slow(t)
	t.Parallel()
	node := engines.StartCluster(t).NewNode(t)
	w := newClusterWorld(t, node)
	watch := w.namespace.Kubectl("--namespace", w.namespace.Name, "get", "events", "--watch")
	events, err := watch.StdoutPipe()
	if err != nil || watch.Start() != nil {
		t.Fatal("the events can't be watched")
	}
	var said strings.Builder
	start := w.Command("new", "--profile", "agent", "--cwd", w.project, "--target", w.target)
	start.Stderr = &said
	if err := start.Start(); err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(3*rig.Patience, func() { _, _ = start.Process.Kill(), watch.Process.Kill() })
	for lines := bufio.NewScanner(events); lines.Scan(); {
		if strings.Contains(lines.Text(), "Created container: agent") {
			break
		}
	}
	node.Kill()
	_, _ = watch.Process.Kill(), watch.Wait()
	node.Start(t)

	err = start.Wait()
	if !hung.Stop() {
		t.Fatalf("the start hung, after saying %q", said.String())
	}
	t.Logf("the start ended with %v: %s", err, said.String())
	id := w.List()[0].ID
	if err != nil {
		w.Mj("resume", id)
	}
	w.WaitStatus(id, "idle")
}
