package workspace

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/host/project"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
)

// makeSpare makes a spare, though the project is too small to be given one.
func (b *fixture) makeSpare() string {
	b.Helper()
	spare := clone.SpareDir(b.inspect(b.source).Clones)
	b.ok(project.MakeSpare(b.ctx, b.source, spare))
	return spare
}

func TestACloneFromASpareIsLikeAnyOther(t *testing.T) {
	b := newFixture(t)
	inode := b.sh(b.makeSpare(), "echo tampered >run; touch stray; ls -i src/c")
	b.sh(b.source, "git rm -q b; echo newer >a; echo n >n; git add -A; git commit -qm newer; git push -q")
	_, dir := b.clone("s", "")
	b.equal(b.sh(dir, "ls -i src/c"), inode)
	b.equal(b.sh(dir, "git status -sb --ignored; cat a n run; test ! -e b; git fsck"), "## mj/s\nnewer\nn\ntrue")
}

func TestASpareOfTheSameCommitIsRepairedToo(t *testing.T) {
	b := newFixture(t)
	for i, harm := range []string{"true", "rm a", "echo six >a", "mkdir stray; touch stray/x", "rm -r .git"} {
		b.sh(b.makeSpare(), harm)
		_, dir := b.clone(fmt.Sprint(i), "")
		b.equal(b.sh(dir, "git status -sb --ignored; cat link"), fmt.Sprintf("## mj/%d\none", i))
	}
}

func TestASpareIsWrittenAgainWhenTheAttributesHaveChanged(t *testing.T) {
	b := newFixture(t)
	b.makeSpare()
	b.sh(b.source, "echo 'd text eol=crlf' >src/.gitattributes; git add -A; git commit -qm crlf; git push -q")
	_, dir := b.clone("s", "")
	b.equal(b.sh(dir, "git status -sb; tr '\\r' R <src/deep/d"), "## mj/s\nfourR")
}

func TestASpareIsNotUsedOnceTheSettingsOfACheckoutHaveChanged(t *testing.T) {
	const look = "git status -s; find . -name .git -prune -o -type f -print | sort | xargs cksum"
	for name, change := range map[string]string{
		"line endings":     "git config core.autocrlf true",
		"links":            "git config core.symlinks false",
		"local attributes": "mkdir -p .git/info; echo 'a text eol=crlf' >.git/info/attributes",
		"own attributes":   "echo 'a text eol=crlf' >../attributes",
		"a new filter":     "git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'",
		"a sparse project": "git sparse-checkout set nothing",
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.sh(b.source, "echo 'b filter=up' >.gitattributes; git add -A; git commit -qm up; git push -q; touch ../attributes; git config core.attributesFile "+b.dir+"/attributes")
			b.makeSpare()
			b.sh(b.source, change)
			_, first := b.clone("first", "")
			b.ok(disk.RemoveAll(clone.SpareDir(b.inspect(b.source).Clones)))
			_, second := b.clone("second", "")
			b.equal(b.sh(first, look), b.sh(second, look))
		})
	}
}

func TestARestoreKeepsNoFileThatAFilterWroteInTheSpare(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "touch -t 210001010000 .git/index")
	b.sh(b.source, `git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'
		echo 'b filter=up' >.gitattributes; git add -A; git commit -qm up; git push -q`)
	inode := b.sh(b.makeSpare(), "ls -i src/c")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "ls -i src/c; cat b"), inode+"\ntwo")
}

func TestEachOfARaceTakesASpareOfItsOwn(t *testing.T) {
	b := newFixture(t)
	var made, taken []string
	for _, spare := range clone.Spares(clone.SpareDir(b.inspect(b.source).Clones)) {
		b.ok(project.MakeSpare(b.ctx, b.source, spare))
		made = append(made, b.sh(spare, "ls -i src/c"))
	}
	for i := range made {
		_, dir := b.clone(fmt.Sprint(i), "")
		taken = append(taken, b.sh(dir, "ls -i src/c"))
	}
	b.equal(fmt.Sprint(taken), fmt.Sprint(made))
}

func TestARestoreFromASpareIsLikeAnyOther(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo work >a; git rm -qr src/deep; git commit -qam work; echo file >src/deep; rm link; mkdir link; echo dirty >b; touch -t 210001010000 .git/index")
	const look = "git status -sb --ignored; find . -name .git -prune -o -print | sort; cat a b run src/deep"
	want := b.sh(dir, look)
	inode := b.sh(b.makeSpare(), "echo tampered >run; touch stray; ls -i src/c")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "ls -i src/c"), inode)
	b.equal(b.sh(dir, look), want)
}

func TestAFileFromASpareIsNeverOlderThanTheArchivedOne(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	inode := b.sh(b.makeSpare(), "ls -i src/c")
	b.sh(dir, "touch -t 203001010000 src/c; touch -t 202912310000 "+b.dir+"/built; git status; touch -t 203101010000 .git/index")
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "ls -i src/c; find src -type f -newer "+b.dir+"/built; git status --short"), inode+"\nsrc/c")
}

func TestOnlyIdleCachesAndSparesAreCollected(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "mkdir -p cache/git/used cache/git/idle cache/git/recent cache/build/idle cache/runtimes/old .mj/clones/x."+rand.Text()+".deleted .mj/clones/live .mj/clones/mine.deleted source/.mj/clones/.spare; touch source/.mj/clones/.gitignore")
	for _, dir := range []string{"git/used", "git/idle", "build/idle", "runtimes/old"} {
		b.ok(os.Chtimes(filepath.Join(b.dir, "cache", dir), time.Time{}, time.Now().Add(-project.CacheLifetime-time.Hour)))
	}
	spare := b.makeSpare()
	_, err := wire.CollectCaches.Call(b.ctx, b.dial, wire.CollectRequest{Projects: []string{"used"}, Unused: []wire.Clones{b.inspect(b.source).Clones}})
	b.ok(err)
	b.equal(b.sh(b.dir, "test ! -e source/.mj; echo cache/*/* .mj/clones/*")+fmt.Sprint(" ", disk.Exists(spare)), "cache/git/recent cache/git/used cache/runtimes/old .mj/clones/live .mj/clones/mine.deleted false")
}
