package workspace

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

// countingConn adds up what is written to it.
type countingConn struct {
	io.ReadWriteCloser
	written *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.written.Add(int64(len(p)))
	return c.ReadWriteCloser.Write(p)
}

func TestARestoreSendsOnlyWhatTheMachineLacks(t *testing.T) {
	const (
		history = 2 << 20
		// The session's pack also has a commit that no ref leads to.
		ownWork   = "echo own >own; git add own; git commit -qm own; echo lost >lost; git add lost; git commit -qm lost; git reset -q --hard HEAD~; git repack -qadk"
		samePacks = "git clone -q --bare source mirror.git"
		repacked  = "git clone -q --bare source mirror.git; cd mirror.git; git tag -am other other; git repack -qad"
		damage    = "; for f in objects/pack/*.pack; do chmod u+w $f; printf damage | dd of=$f bs=1 seek=5000 conv=notrunc; done"
		damaged   = samePacks + " --no-hardlinks; cd mirror.git" + damage
		// Git does not sync a loose object, so a power cut can leave one empty.
		emptied = "git init -q --bare mirror.git; cd mirror.git; git unpack-objects -q <$(ls ../source/.git/objects/pack/*.pack); " +
			"f=objects/$(git -C ../source rev-parse HEAD~ | sed 's,..,&/,'); rm -f $f; touch $f"
	)
	for name, c := range map[string]struct {
		work, mirror string
		areMirrors   bool
		sendsHistory bool
	}{
		"the same pack":                        {"true", samePacks, false, false},
		"a pack of that name that is damaged":  {"true", damaged, true, true},
		"another pack that is damaged":         {"true", repacked + damage, true, true},
		"a loose object that is empty":         {"true", emptied, true, true},
		"the same objects, loose":              {"true", "git init -q --bare mirror.git; git -C mirror.git unpack-objects -q <$(ls source/.git/objects/pack/*.pack)", true, false},
		"the same objects in another pack":     {"true", repacked, true, false},
		"all but the session's own objects":    {ownWork, repacked, true, false},
		"a repository that is not a mirror":    {ownWork, repacked, false, true},
		"a pack that Git was told to keep":     {"for f in .git/objects/pack/*.pack; do touch ${f%pack}keep; done", repacked, true, true},
		"a multi-pack index":                   {"git multi-pack-index write", repacked, true, true},
		"a mirror of something else":           {ownWork, "git init -q --bare mirror.git", true, true},
		"a mirror with another kind of hashes": {ownWork, "git init -q --object-format=sha256 o; git -C o commit -q --allow-empty -m o; git -C o gc -q; mv o/.git mirror.git", true, true},
		"no mirror":                            {ownWork, "true", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.sh(b.source, "head -c 2097152 /dev/urandom >large; git add large; git commit -qm large; git push -q; git gc -q")
			w, dir := b.clone("s", "")
			b.sh(dir, c.work)
			b.sh(b.dir, c.mirror)
			objects := b.sh(dir, "git cat-file --batch-all-objects --batch-check='%(objectname)'")
			const look = "git status -sb; git log --format=%H; cksum large"
			want := b.sh(dir, look)

			var sent atomic.Int64
			w.Dial = func(ctx context.Context) (io.ReadWriteCloser, error) {
				conn, err := b.dial(ctx)
				return countingConn{conn, &sent}, err
			}
			nearby := protocol.Nearby{GitDirs: []string{b.dir + "/mirror.git"}, AreMirrors: c.areMirrors}
			_, dir, _ = b.move(w, containerZone, RestoreOptions{Sources: []Sources{{Nearby: nearby}}})
			if sent.Load() > history != c.sendsHistory {
				t.Errorf("%d bytes were sent, and the history has %d", sent.Load(), history)
			}
			b.sh(b.dir, "rm -rf mirror.git")
			b.equal(b.sh(dir, look), want)
			b.equal(b.sh(dir, "git fsck --no-dangling; git count-objects -v | grep ^garbage; echo '"+objects+"' | git cat-file --batch-check='%(objectname)'"), "garbage: 0\n"+objects)
		})
	}
}
