package containers_test

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"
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

func TestTheOldestSparesMakeRoomForANewOne(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		spares := f.Engine.(*containers.Engine).Spares()
		for _, step := range []struct {
			project string
			gib     int64
			want    []string
		}{
			{"a", 4, []string{"docker/a"}},
			{"b", 6, []string{"docker/b", "docker/a"}},
			{"c", 1, []string{"docker/c", "docker/b"}},
			{"huge", 11, []string{"docker/huge"}},
		} {
			f.spec.Spare = engine.Spare{Project: step.project, Key: f.spec.Session}
			f.check(spares.Make(f.Context(), f.spec, func(string) (int64, error) { return step.gib << 30, nil }))
			var got []string
			for _, spare := range spares.List() {
				got = append(got, spare.Name)
			}
			volumes := engines.Output(f, exec.Command("docker", "volume", "ls", "-q", "--filter", "label=tmux-mj.owner=owner-"+f.spec.Session))
			if !slices.Equal(got, step.want) || len(strings.Fields(volumes)) != len(step.want) {
				f.Errorf("after %s the spares are %v, want %v; the volumes are\n%s", step.project, got, step.want, volumes)
			}
		}
		f.check(spares.Collect(f.Context(), nil, time.Hour))
	}, "docker")
}
