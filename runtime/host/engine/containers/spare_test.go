package containers_test

import (
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine/containers"
	"github.com/tmux-mj/tmux-mj/test/engines"
)

func TestASpareThatWasLeftHalfFilledIsNeverTakenAndIsCollected(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		e := f.Engine.(*containers.Engine)
		f.spec.Spare = engine.Spare{Project: "app", Key: f.spec.Session}
		var killed sync.WaitGroup
		killed.Go(func() {
			f.Error(e.Spares().Make(f.Context(), f.spec, func(session string) (int64, error) {
				link, err := e.Connect(f.Context(), session)
				if err == nil {
					f.expect(link, "touch /workspace/half", "")
					link.Close()
					runtime.Goexit() // as a kill does, this frees the lock and removes nothing
				}
				return 0, err
			}))
		})
		killed.Wait()
		f.start()
		f.expect(f.connect(), "ls -A /workspace", "")
		f.check(f.Remove(f.Context(), f.spec.Session))
		f.check(e.Spares().Collect(f.Context(), []string{"app"}, time.Hour))
		for _, kind := range []string{"container", "volume"} {
			if left := engines.Output(f, exec.Command("docker", kind, "ls", "-q", "--filter", "label=tmux-mj.owner=owner-"+f.spec.Session)); left != "" {
				f.Errorf("a %s is left: %s", kind, left)
			}
		}
	}, "docker")
}
