package scenarios

import (
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/engines"
)

func TestASpareVolumeCanBeRemovedAndGoesWhenTheDiskFills(t *testing.T) {
	t.Parallel()
	engines.Start(t, "docker") // it skips the test where no disk can be mounted
	root := engines.Dir(t)
	resize := func(flags uintptr, size string) {
		if err := syscall.Mount("tmpfs", root, "tmpfs", flags, "size="+size); err != nil {
			t.Fatal(err)
		}
	}
	resize(0, "20g")
	t.Cleanup(func() { _ = syscall.Unmount(root, syscall.MNT_DETACH) }) // otherwise it goes with the test's namespace
	docker, _ := engines.NewDocker(t, "--data-root", root)
	w := worldOn(t, docker)
	w.pushLock("v1")
	w.configurePrepare(fakeInstall, "")
	first := w.start()
	own := w.ownVolume(first)
	pruned, _ := w.awaitSpareVolume(own)
	engines.Output(t, docker.Command(t, "volume", "rm", pruned))
	w.wantMade(w.start(), "v1 ahead")
	w.awaitSpareVolume(own, pruned)

	w.Mj("disk", "--collect")
	w.awaitSpareVolume(own, pruned)
	resize(syscall.MS_REMOUNT, "5g")
	w.Mj("disk", "--collect")
	if left := w.workspaceVolumes(); len(left) != 2 {
		t.Errorf("two sessions on a full disk have %q", left)
	}
}
