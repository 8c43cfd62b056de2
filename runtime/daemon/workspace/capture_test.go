package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/snapshot"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func (b *fixture) archived(ref archive.Ref) (paths []string) {
	b.Helper()
	m, err := ref.Load()
	b.ok(err)
	for e := range m.Files() {
		if !strings.HasPrefix(string(e.Path), ".git/") {
			paths = append(paths, string(e.Path))
		}
	}
	return paths
}

func TestFilesThatGitHasAreNotStoredAgain(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo changed >a; echo new >n; touch -t 210001010000 .git/index")
	b.equal(strings.Join(b.archived(b.checkpoint(w).Archive), " "), "a n")
}

func TestACheckpointLeavesTheAgentsIndexAndLocksAlone(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo changed >a; touch b .git/index.lock")
	before := b.files(dir) + b.sh(dir, "cksum .git/index")
	first := b.checkpoint(w)
	_, err := w.Summary(b.ctx)
	b.ok(err)
	b.equal(b.files(dir)+b.sh(dir, "cksum .git/index"), before)

	if again := b.checkpoint(w); !first.Changed || again.Changed || again.Archive.Path != first.Archive.Path {
		t.Fatalf("the checkpoints of the same files were %+v and %+v", first, again)
	}
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.sh(dir, "git add a") // the dead agent's lock did not come back
}

func TestARestoredIndexKnowsItsFiles(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "touch -t 210001010000 .git/index")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "git diff-files --name-only"), "link")
}

func TestManySmallFilesBetweenLargeOnesComeBack(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, `for size in 0 1 600000 600001 1048575 1048576 1048577 3000000; do
		mkdir "$size"; dd if=/dev/urandom bs=1024 count=3000 2>/dev/null | tail -c "$size" >"$size/large"
		for i in $(seq 70); do echo "$size $i" >"$size/small-$i"; done
	done`)
	before := b.files(dir)
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.files(dir), before)
}

func TestOnlyDirectoriesThatABuildRemakesAreLeftOut(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, `mkdir -p node_modules src/node_modules build/cache build/forged new/.venv kept
		touch package.json node_modules/x src/node_modules/x build/cache/x new/.venv/pyvenv.cfg kept/pyvenv.cfg new/file
		echo '*' >new/.venv/.gitignore; echo nonsense >build/forged/CACHEDIR.TAG; mkfifo pipe
		echo 'Signature: 8a477f597d28d172789f06886806bc55' >build/cache/CACHEDIR.TAG`)
	c := b.stop(w)
	b.mentions(c.Notices, "remakes it: build/cache, new/.venv, node_modules", "pipe")
	b.mentions(b.archived(c.Archive), "src/node_modules/x", "build/forged/CACHEDIR.TAG", "kept/pyvenv.cfg")
}

func TestARepositoryInAVirtualenvThatIgnoresItselfStaysIgnored(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "mkdir -p .venv/src .venv/lib; touch .venv/pyvenv.cfg .venv/lib/big; echo '*' >.venv/.gitignore; git clone -q . .venv/src/pkg")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "git status --short; ls -A .venv"), ".gitignore\nsrc")
}

func TestTooManyIgnoredFilesAreRefusedUntilLeft(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "mkdir build; echo KEY >.env; touch build/model.bin notes.bin")
	b.ok(os.Truncate(dir+"/build/model.bin", snapshot.MaxIgnored+1))
	err := w.Preflight(b.ctx, nil)
	b.refused(err, "1GiB  build")
	if _, err := w.Seal(b.ctx, CaptureOptions{}); !errors.Is(err, protocol.ErrTooManyIgnored) || !disk.Exists(dir+"/.env") {
		t.Fatalf("Seal gave %v, and the files are back: %v", err, disk.Exists(dir+"/.env"))
	}
	b.mentions(b.checkpoint(w).Notices, "over 1 GiB: build")
	b.refused(w.Preflight(b.ctx, []string{"[a"}), "not a valid glob")

	c := b.stop(w, "*.bin")
	b.mentions(c.Notices, "as asked: build/model.bin")
	b.mentions(b.archived(c.Archive), ".env", "notes.bin") // which is not ignored
}

// A hookedConn is a connection that acts once, just before the call's end of data.
type hookedConn struct {
	io.ReadWriteCloser
	act func()
}

func (m hookedConn) Write(frame []byte) (int, error) {
	if len(frame) == 5 { // a frame with no body
		m.act()
	}
	return m.ReadWriteCloser.Write(frame)
}

func TestAWriteAfterTheCaptureFailsTheStop(t *testing.T) {
	for write, words := range map[string]string{
		"echo y >new":       "new changed while",
		"echo six >src/c":   "src/c changed while",
		"touch src/deep/e":  "src/deep/ changed while",
		"git branch late":   "/ changed while",
		"mkdir -p ../s/out": "again while",
	} {
		t.Run(write, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, "touch -t 210001010000 .git/index; echo x >new")
			w.Dial = func(ctx context.Context) (io.ReadWriteCloser, error) {
				conn, err := b.dial(ctx)
				return hookedConn{conn, func() { b.sh(dir+disk.AsideSuffix, write) }}, err
			}
			_, err := w.Seal(b.ctx, CaptureOptions{})
			b.refused(err, words)
			b.sh(dir, "test -s new")
		})
	}
}

func TestAStopEndsTheFiltersThatACountRuns(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	pipe := b.dir + "/pipe"
	b.sh(dir, "mkfifo "+pipe+"; echo changed >a; echo 'a filter=wait' >.git/info/attributes; git config filter.wait.clean 'cat "+pipe+"'")
	counted := make(chan error, 1)
	go func() {
		_, err := w.Summary(b.ctx)
		counted <- err
	}()
	held, err := os.OpenFile(pipe, os.O_WRONLY, 0) // this returns once the filter runs
	b.ok(err)
	defer held.Close()
	b.stop(w)
	select {
	case err := <-counted:
		b.refused(err, "being stopped")
	case <-time.After(time.Minute):
		t.Fatal("the filter outlived the stop")
	}
}

func TestAStopSucceedsWhileTheRestOfASpareIsRemoved(t *testing.T) {
	b := newFixture(t)
	w, _ := b.clone("s", "")
	w, dir, _ := b.move(w, containerZone, RestoreOptions{})
	w.ParentDir = filepath.Dir(dir)
	b.sh(w.ParentDir, "mkdir -p "+protocol.SpareName+"/unused")
	w.Dial = func(ctx context.Context) (io.ReadWriteCloser, error) {
		conn, err := b.dial(ctx)
		return hookedConn{conn, func() {
			_, err := protocol.RemoveSpare.Call(ctx, b.dial, w.ParentDir)
			b.ok(err)
		}}, err
	}
	_, err := w.Seal(b.ctx, CaptureOptions{})
	b.ok(err)
	b.equal(b.sh(w.ParentDir, "ls -A"), "app")
}

func TestAStopThatWasInterruptedCanBeUndoneOrFinished(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	want := b.state(dir)
	for range 2 {
		_, err := w.Seal(b.ctx, CaptureOptions{})
		b.ok(err)
	}
	b.ok(errors.Join(w.PutBack(b.ctx), w.PutBack(b.ctx)))
	b.equal(b.state(dir), want)
	b.stop(w)
	b.ok(project.Discard(b.ctx, w.Clones(), true))
	b.equal(b.sh(b.dir, "ls -A .mj/clones"), "")
}

func TestADirectoryUsedDirectlyIsNeverMovedOrDeleted(t *testing.T) {
	b := newFixture(t)
	_, others := b.clone("other", "")
	for _, dir := range []string{b.source, others} {
		want := b.state(dir)
		b.stop(Workspace{Dial: b.dial, Store: b.store, Project: "p", Session: "s", Zone: localZone, Checkouts: []protocol.Checkout{{Dir: dir}}})
		b.equal(b.state(dir), want)
	}
	b.refused(project.Discard(b.ctx, []string{b.source}, true), "not a clone of ours")
}

func TestASessionOutlivesItsSourceAndRemote(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, "head -c 1200000 /dev/urandom >big; git add big; git commit -qm big; git push -q; git gc -q")
	w, dir := b.clone("s", "")
	b.sh(dir, "echo work >a; git commit -qam work")
	want, c := b.state(dir), b.stop(w)
	b.sh(b.dir, "rm -rf source origin.git")
	_, err := w.Restore(b.ctx, c.Archive, RestoreOptions{})
	b.ok(err)
	b.equal(b.state(dir), want)
	b.sh(dir, "git fsck")
}

func TestALinkedWorktreeThatBorrowsObjectsMovesWhole(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q --shared source borrower; cd borrower; git worktree add -q -b side ../linked; cd ../linked; echo x >a; git add a; echo y >b")
	const look = "git status --porcelain --branch; git log --all --format=%H; git diff HEAD"
	want := b.sh(b.dir+"/linked", look)
	w := Workspace{Dial: b.dial, Store: b.store, Project: "p", Session: "s", Zone: localZone, Checkouts: []protocol.Checkout{{Dir: b.dir + "/linked"}}}
	_, dir, _ := b.move(w, containerZone, RestoreOptions{})
	b.sh(b.dir, "rm -rf source borrower linked")
	b.equal(b.sh(dir, look), want)
	b.sh(dir, "git fsck; git commit -qam more")
}

func TestAWorktreeInsideTheCheckoutFollowsAMove(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "git worktree add -q trees/side; echo x >trees/side/a")
	w, _, _ = b.move(w, containerZone, RestoreOptions{})
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir+"/trees/side", "git status --short --branch; git worktree prune -n"), "## side\n M a")
}

func TestEveryKindOfDamageIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	earlier := b.checkpoint(w)
	before, err := filepath.Glob(string(b.store) + "/p/*/*")
	b.ok(err)
	b.sh(dir, "echo small >a; head -c 1200000 /dev/urandom >big")
	c := b.stop(w)
	after, err := filepath.Glob(string(b.store) + "/p/payloads/*")
	b.ok(err)
	for _, file := range append(slices.DeleteFunc(after, func(f string) bool { return slices.Contains(before, f) }), c.Archive.Path) {
		whole, err := os.ReadFile(file)
		b.ok(err)
		flipped := slices.Clone(whole)
		flipped[len(whole)/2] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:len(whole)-1], nil} {
			if b.ok(os.Remove(file)); damaged != nil {
				b.ok(os.WriteFile(file, damaged, 0o600))
			}
			if _, err := w.Restore(b.ctx, c.Archive, RestoreOptions{}); !errors.Is(err, archive.ErrDamaged) {
				t.Fatalf("with %s damaged, Restore gave %v", file, err)
			}
			b.equal(b.sh(b.dir, "ls .mj/clones"), "")
			good, _, err := b.store.LastGood(b.ctx, "s")
			b.ok(err)
			b.equal(good.Path, earlier.Archive.Path)
		}
		b.ok(os.WriteFile(file, whole, 0o600))
	}
}

func TestAStopReplacesPayloadsDamagedSinceTheCheckpoint(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo small >a; head -c 1200000 /dev/urandom >big")
	want := b.state(dir)
	b.checkpoint(w)
	b.sh(string(b.store), "for f in p/payloads/*; do printf rot | dd of=$f conv=notrunc; done")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.state(dir), want)
}

func TestTheConversationIsKeptEvenIfALaterRunHasNone(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "mkdir -p home/projects/x/agents; cd home; echo hi >projects/x/1.jsonl; echo sub >projects/x/agents/2; echo token >auth.json")
	w := Workspace{Dial: b.dial, Store: b.store, Project: "p", Session: "s", Zone: localZone}
	w.Conversation = Conversation{b.dir + "/home", []string{"projects/x/1.jsonl", "projects/x/agents", "missing"}}
	b.stop(w)
	b.sh(b.dir, "rm -r home")
	_, err := w.Restore(b.ctx, b.stop(w).Archive, RestoreOptions{})
	b.ok(err)
	b.equal(b.sh(b.dir+"/home", "grep -r . . | sort"), "./projects/x/1.jsonl:hi\n./projects/x/agents/2:sub")
}

func TestFilesBesideAContainersCheckoutAreKept(t *testing.T) {
	b := newFixture(t)
	w, _ := b.clone("s", "")
	w, dir, _ := b.move(w, containerZone, RestoreOptions{})
	w.ParentDir = filepath.Dir(dir)
	b.sh(w.ParentDir, "echo plan >notes")
	b.checkpoint(w)
	b.sh(w.ParentDir, "rm -r app notes") // as when its volume is lost
	c, err := w.Seal(b.ctx, CaptureOptions{})
	b.ok(err)
	w.ParentDir, w.Checkouts = b.dir+"/next", []protocol.Checkout{{Dir: b.dir + "/next/app"}}
	_, err = w.Restore(b.ctx, c.Archive, RestoreOptions{})
	b.ok(err)
	b.equal(b.sh(w.ParentDir, "cat notes app/a"), "plan\none")
}

func TestANameNeedNotBeUTF8(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("APFS refuses such names")
	}
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, `n=$(printf 'caf\351%%41'); mkdir $n; echo x >$n/$n; ln -s $n $n.link`)
	want := b.state(dir)
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.state(dir), want)
}

func TestAnUnpushedLFSObjectSurvives(t *testing.T) {
	sandbox.Need(t, "git-lfs")
	b := newFixture(t)
	b.sh(b.source, "git lfs install --local; git lfs track '*.dat'; echo first >x.dat; git add -A; git commit -qm lfs")
	w, dir := b.clone("s", "main")
	b.equal(b.sh(dir, "cat x.dat; git status --short"), "first")
	b.sh(dir, "echo second >x.dat; git commit -qam second; echo third >x.dat; git commit -qam third")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "cat x.dat; git checkout -q HEAD~; cat x.dat"), "third\nsecond")
}

func TestMemoryDoesNotGrowWithAFile(t *testing.T) {
	sandbox.Slow(t)
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "touch huge")
	b.ok(os.Truncate(dir+"/huge", 2<<30))
	b.move(w, localZone, RestoreOptions{})
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapSys > 256<<20 {
		t.Fatalf("the heap grew to %d MiB for a file of 2 GiB", stats.HeapSys>>20)
	}
}
