package workspace

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

var replacements = map[string]string{
	"deleted and made again": `d=$PWD; cd ..; rm -rf $d; mkdir $d; cd $d`,
	"no .git":                "rm -rf .git",
	"no objects":             "rm -rf .git/objects/?? .git/objects/pack/*",
	"a new repository":       "rm -rf .git; git init -q; git add .; git commit -qm again",
	"a new clone":            `d=$PWD; cd ..; rm -rf $d; git clone -q ../../source $d; cd $d`,
}

func TestAReplacedCheckoutNeverDisplacesTheWork(t *testing.T) {
	for name, replace := range replacements {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, "echo precious >w; git add w; git commit -qm precious; echo unsaved >u")
			b.checkpoint(w)
			b.sh(dir, replace)
			for i := range archive.Keep + 1 {
				b.sh(dir, fmt.Sprintf("echo %d >later", i))
				b.mentions(b.checkpoint(w).Gaps, "no longer the session's repository")
			}
			b.ok(b.store.Collect(b.ctx, time.Now()))
			stopped, err := w.Seal(b.ctx, CaptureOptions{})
			b.ok(errors.Join(err, project.Discard(b.ctx, w.Clones(), false)))
			losses, err := ArchivedLosses(b.ctx, stopped.Archive, b.dir, LossOptions{})
			b.ok(err)
			b.mentions(losses, "1 commit on mj/s", "in place of the checkout")
			_, err = w.Restore(b.ctx, stopped.Archive, RestoreOptions{})
			b.ok(err)
			const look, want = "git log -1 --format=%s; cat u mj-found-*/later", "precious\nunsaved\n3"
			b.equal(b.sh(dir, look), want)
			_, dir, _ = b.move(w, localZone, RestoreOptions{})
			b.equal(b.sh(dir, look), want)
		})
	}
}

func TestACheckoutLostBeforeItsFirstCheckpointIsClonedAgain(t *testing.T) {
	for name, c := range map[string][2]string{
		"deleted":          {"rm -rf $PWD", "one"},
		"no .git":          {"rm -rf .git", "one\none"},
		"a new repository": {replacements["a new repository"], "one\none"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, c[0])
			if err := w.Preflight(b.ctx, nil); !errors.Is(err, protocol.ErrCheckoutMissing) {
				t.Fatalf("Preflight gave %v", err)
			}
			stopped, err := w.Seal(b.ctx, CaptureOptions{})
			b.ok(errors.Join(err, project.Discard(b.ctx, w.Clones(), false)))
			_, err = w.Restore(b.ctx, stopped.Archive, RestoreOptions{Clone: func(int) (protocol.Checkout, error) {
				again, _ := b.clone("s", "")
				return again.Checkouts[0], nil
			}})
			b.ok(err)
			b.equal(b.sh(dir, "git log --format=%s; cat $(find . -name a)"), "first\n"+c[1])
		})
	}
}

func TestARepositoryWithABadIndexIsStillTheSessions(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo junk >.git/index")
	want := b.files(dir)
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.files(dir), want)
}

func TestAStopKeepsWritesThroughAMemoryMap(t *testing.T) {
	for name, c := range map[string]struct {
		size   int
		commit string
	}{
		"small":     {100, "true"},
		"middling":  {64 << 10, "true"},
		"large":     {2 * archive.Large, "true"},
		"committed": {100, "git add db; git commit -qm db; touch -t 210001010000 .git/index"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.ok(os.WriteFile(dir+"/db", make([]byte, c.size), 0o644))
			f, err := os.OpenFile(dir+"/db", os.O_RDWR, 0)
			b.ok(err)
			mapped, err := unix.Mmap(int(f.Fd()), 0, c.size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			b.ok(err)
			copy(mapped, "old")
			var st unix.Stat_t
			b.ok(unix.Stat(dir+"/db", &st))
			for !disk.StampIsReliable(&st, time.Now()) {
				time.Sleep(time.Millisecond)
			}
			b.sh(dir, c.commit)
			b.checkpoint(w)
			copy(mapped, "NEW")
			b.ok(errors.Join(unix.Munmap(mapped), f.Close()))
			losses, err := w.Losses(b.ctx, nil, LossOptions{})
			b.ok(err)
			b.mentions(losses, "1 uncommitted file")
			_, dir, _ = b.move(w, localZone, RestoreOptions{})
			b.equal(b.sh(dir, "head -c3 db"), "NEW")
		})
	}
}

func TestARepositoryInBuildOutputIsKept(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "mkdir -p build/lib build/src; touch build/pyvenv.cfg build/lib/big; git init -q build/src/pkg; cd build/src/pkg; echo w >w; git add w; git commit -qm mine; echo u >u")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "ls build; cd build/src/pkg; git log --format=%s; cat u"), "src\nmine\nu")
}
