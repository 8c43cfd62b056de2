package workspace

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// sync returns one line with all that a sync said.
func (b *fixture) sync(w Workspace, named string) string {
	b.Helper()
	state, err := w.DescribeBranch(b.ctx, 0)
	b.ok(err)
	found, err := wire.FindOnto.Call(b.ctx, b.dial, wire.FindOntoRequest{Dir: b.source, Named: named, Usual: w.Checkouts[0].Onto, State: state})
	if err != nil {
		return err.Error()
	}
	synced, err := w.Sync(b.ctx, UserCheckout{Host: b.dial, Dir: b.source}, protocol.SyncRequest{
		Dir: w.Checkouts[0].Dir, State: state, Onto: found.Onto, Merge: found.Pushed, NewTarget: found.Branch != found.Usual,
	})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(synced.Result, " ", found.Onto, " ", synced.Conflicts, found.Notices, synced.Notices)
}

// syncScript defines what the scripts of the sync tests call. Each adds a file and commits it.
const syncScript = `add() { echo "${2:-$1}" >$1; git add -f $1; git commit -qm $1; }
	theirs() { (cd $T/peer; git pull -q; add "$@"; git push -q); }
	users() { (cd $T/source; add "$@"); }
	landed() { git -C $T/source pull -q --no-rebase "$PWD" HEAD; }
	`

func newSyncFixture(t *testing.T, base, script string) (b *fixture, w Workspace, dir string) {
	b = newFixture(t)
	b.sh(b.dir, "git clone -q origin.git peer")
	b.sh(b.source, "T="+b.dir+"; "+syncScript+"theirs old; git pull -q; git checkout -qb topic; add topic; git push -q origin topic; git checkout -q main")
	w, dir = b.clone("s", base)
	b.sh(dir, "T="+b.dir+"; "+syncScript+script)
	return b, w, dir
}

func TestASyncMovesOnlyTheSessionsOwnWork(t *testing.T) {
	for name, c := range map[string]struct{ base, script, onto, said, log string }{
		"nothing new":      {"", "add mine", "", "up-to-date origin/main", "mine old first"},
		"the remote's":     {"", "add mine; theirs new", "", "rebased origin/main", "mine new old first"},
		"the user's":       {"", "add mine; users new", "", "rebased main", "mine new old first"},
		"both":             {"", "add mine; users u; theirs t", "", "your main has commits that origin/main lacks", "mine t old first"},
		"both, told":       {"", "add mine; users u; theirs t", "main", "rebased main", "mine u old first"},
		"user's is behind": {"", "theirs t; git pull -q origin main; add mine", "main", "up-to-date main", "mine t old first"},
		"pushed":           {"", "add mine; git push -q; theirs new", "", "merged origin/main", "Merge origin/main into mj/s mine old first"},
		"pushed, user's":   {"", "add mine; git push -q; users u", "", "up-to-date origin/main", "mine old first"},
		"another target":   {"topic", "add mine", "origin/main", "rebased origin/main [] [] []", "mine old first"},
		"force-pushed":     {"", "add mine; cd $T/peer; git reset -q --hard HEAD~; add new; git push -qf", "", "force-pushed", "mine new first"},
		"rewound":          {"", "add mine; git -C $T/peer push -qf origin HEAD~:main", "", "force-pushed", "mine first"},
		"squashed":         {"", "add a 1; add a 2; theirs a 2", "", "as a squash", "a old first"},
		"squashed, more":   {"", "add a 1; add a 2; theirs a 2; add mine", "", "as a squash", "mine a old first"},
		"squashed twice":   {"", "add a 1; add a 2; add b 1; add b 2; theirs a 2; theirs b 2; add mine", "", "as a squash", "mine b a old first"},
		"merged":           {"", "add a 1; landed; add mine", "", "up-to-date main", "mine a old first"},
		"merged, edited":   {"", "add a 1; landed; users a 2; add mine", "", "rebased main", "mine a a old first"},
		"merged, reverted": {"", "add a 1; landed; users a one; add mine", "", "rebased main", "mine a a old first"},
		"plain merge":      {"", "add mine; theirs t; git pull -q --no-rebase origin main; theirs new", "", "rebased origin/main", "mine new t old first"},
	} {
		t.Run(name, func(t *testing.T) {
			b, w, dir := newSyncFixture(t, c.base, c.script)
			b.mentions([]string{b.sync(w, c.onto)}, c.said)
			b.equal(b.sh(dir, "echo $(git log --first-parent --format=%s) $(git status --short)"), c.log)
			sum, err := w.Summary(b.ctx)
			if b.ok(err); sum.Files != strings.Count(c.log, "mine") {
				t.Errorf("the counts are %+v", sum)
			}
		})
	}
}

func TestUncommittedWorkSurvivesASync(t *testing.T) {
	b, w, dir := newSyncFixture(t, "", `add mine; echo s >a; git stash -q; echo staged >a; git add a; echo more >>a; rm b; sed -i.log 1d src/c
		echo u >untracked; echo n >named; git add -N named; echo same >same; theirs same; theirs src/c "$(seq 41)"`)
	b.mentions([]string{b.sync(w, "")}, "rebased")
	b.equal(b.sh(dir, "git stash list --format=%s | cut -c1-3; git status --short; cat a; echo $(sed -n '1p;$p' src/c)"), "WIP\nMM a\n D b\n A named\n M src/c\n?? untracked\nstaged\nmore\n2 41")
}

func TestASyncKeepsWorkThatAPlainRebaseWouldLose(t *testing.T) {
	for name, c := range map[string]struct{ script, look, want string }{
		"no longer tracked": {"add .env old; git rm -q --cached .env; git commit -qm untrack; echo mine >.env", "cat .env; git status -s --ignored", "mine\n!! .env"},
		"being untracked":   {"git rm -q --cached a; echo mine >a", "cat a; git status -s", "mine\nD  a\n?? a"},
		"hidden from Git": {
			"git update-index --assume-unchanged a; git update-index --skip-worktree b; echo mine | tee a >b; rm run",
			"cat a b; git ls-files -v a b", "mine\nmine\nh a\nS b",
		},
		"in a merge commit":         {"add mine; theirs t; git pull -q --no-rebase --no-commit origin main; echo fix >a; git commit -qam merge", "cat a", "fix"},
		"a resolved conflict":       {"add a mine; theirs a theirs; git pull -q --no-rebase origin main || add a both", "cat a", "both"},
		"taken back after a squash": {"add c 1; add c 2; theirs c 2; git rm -q c; git commit -qm undo", "git ls-files c; git log -1 --format=%s", "undo"},
	} {
		t.Run(name, func(t *testing.T) {
			b, w, dir := newSyncFixture(t, "", c.script+"; theirs new")
			said := b.sync(w, "")
			b.equal(b.sh(dir, "cat new || echo '"+strings.ReplaceAll(said, "'", "")+"'; git stash list; "+c.look), "new\n"+c.want)
		})
	}
}

func TestASyncGetsPastAFileThatGitAlwaysSeesAsChanged(t *testing.T) {
	const crlf = `theirs dos "$(printf 'x\r')"; theirs .gitattributes 'dos text'; git pull -q origin main; touch -t 200101010000 dos; echo mine >b; `
	for name, c := range map[string]struct{ script, said string }{
		"rebase":   {"add mine; theirs new", "rebased"},
		"merge":    {"add mine; git push -q; theirs new", "merged"},
		"conflict": {"add a mine; theirs a theirs", "conflict origin/main [a]"},
	} {
		t.Run(name, func(t *testing.T) {
			b, w, dir := newSyncFixture(t, "", crlf+c.script)
			b.mentions([]string{b.sync(w, "")}, c.said)
			b.equal(b.sh(dir, "git stash list; cat b; find .git -name 'mj-sync*'"), "mine")
		})
	}
}

func TestASyncNamesALockOnTheIndexAndLeavesIt(t *testing.T) {
	b, w, dir := newSyncFixture(t, "", "add mine; theirs new; touch .git/index.lock")
	for _, work := range []string{"true", "echo mine >a"} {
		b.sh(dir, work)
		b.mentions([]string{b.sync(w, "")}, "its index is locked")
	}
	b.sh(dir, "rm .git/index.lock")
	b.mentions([]string{b.sync(w, "")}, "rebased")
}

func TestASyncBringsTheLFSFilesOfUnpushedCommits(t *testing.T) {
	sandbox.Need(t, "git-lfs")
	b := newFixture(t)
	early, _ := b.clone("early", "main")
	b.sh(b.source, "git lfs install --local; git lfs track '*.dat'; git add -A; git commit -qm lfs")
	w, dir := b.clone("s", "main")
	b.sh(b.source, "echo content >x.dat; git add x.dat; git commit -qm x")
	b.equal(b.sync(w, "main"), "rebased main [] [] []")
	b.equal(b.sh(dir, "cat x.dat; git status -s"), "content")
	b.sh(early.Checkouts[0].Dir, "git config filter.lfs.process ''; git config filter.lfs.smudge ''; git config filter.lfs.clean ''; git config filter.lfs.required false")
	b.mentions([]string{b.sync(early, "main")}, "git lfs checkout")
}

func TestCommitsAreSentFromAMirrorThatGitMayNotDiscover(t *testing.T) {
	b := newSerialFixture(t)
	w, _ := b.clone("s", "")
	for _, entry := range (gitconfig.Settings{{Key: "safe.barerepository", Value: "explicit"}}).Env() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	state, err := w.DescribeBranch(b.ctx, 0)
	b.ok(err)
	onto := protocol.Onto{Branch: "main", Remote: "origin", Commit: state.Base}
	_, err = w.Sync(b.ctx, UserCheckout{Host: b.dial, Dir: b.dir + "/origin.git"}, protocol.SyncRequest{Dir: w.Checkouts[0].Dir, State: state, Onto: onto})
	b.ok(err)
}

func TestASyncThatFailsChangesNothingAndNamesTheCause(t *testing.T) {
	const dirty = "echo staged >b; git add b; echo more >>b; echo u >untracked; "
	for name, c := range map[string]struct{ base, script, onto, said string }{
		"commit":               {"", "add a mine; theirs a theirs", "", "conflict origin/main [a]"},
		"merge":                {"", "add a mine; git push -q; theirs a theirs", "", "conflict origin/main [a]"},
		"uncommitted":          {"", "add mine; echo mine >a; theirs a theirs", "", "conflict origin/main [a]"},
		"untracked":            {"", "echo mine >new; theirs new", "", "conflict origin/main [new]"},
		"ignored":              {"", "echo mine >.env; theirs .env", "", "conflict origin/main [.env]"},
		"hook":                 {"", "add mine; theirs new; printf '#!/bin/sh\\necho not today >&2; exit 1' >.git/hooks/pre-rebase; chmod +x .git/hooks/*", "", "git rebase: not today"},
		"file to directory":    {"", "rm a; mkdir a; echo mine >a/x; theirs new", "", "a has changed between a file and a directory"},
		"directory to file":    {"", "rm -r src; echo mine >src; theirs new", "", "src has changed between a file and a directory"},
		"a repository":         {"", "git init -q build/lib; echo mine >build/lib/a; theirs build", "", "overwrite the repository build/lib/"},
		"in a repository":      {"", "git init -q build; echo mine >build/a; mkdir $T/peer/build; theirs build/a", "", "overwrite the repository build/"},
		"hidden edit":          {"", "git update-index --assume-unchanged a; echo mine >a; theirs a theirs", "", "conflict origin/main [a]"},
		"unfinished":           {"", "git bisect start >/dev/null; theirs new", "", "in the middle of a bisect"},
		"detached":             {"", "git checkout -q --detach; theirs new", "", "on no branch"},
		"no network":           {"", "mv $T/origin.git $T/away", "", "could not fetch origin/main"},
		"deleted":              {"topic", "git -C $T/peer push -q origin :topic", "", "topic was deleted from origin"},
		"no such branch":       {"", "true", "nonsense", "has a branch nonsense"},
		"no name":              {"", "true", "--upload-pack=x", "not the name of a branch"},
		"force-pushed, pushed": {"", "add mine; git push -q; git -C $T/peer push -qf origin HEAD~:main", "", "origin/main was force-pushed"},
	} {
		t.Run(name, func(t *testing.T) {
			b, w, dir := newSyncFixture(t, c.base, c.script)
			const look = "git rev-parse HEAD; git stash list; git status --short --ignored; git diff; git diff --cached; git ls-files -oz | xargs -0 grep -r --exclude-dir=.git ''; git ls-files -v; grep -rs . a || true"
			want := b.sh(dir, dirty+look)
			b.mentions([]string{b.sync(w, c.onto)}, c.said)
			b.equal(b.sh(dir, look), want)
		})
	}
}

// killedSyncs syncs a checkout with each kind of uncommitted work, and then puts it back as it was at each of
// Git's hooks and filters. A kill there would have left just that. It yields what lookAtWork printed before the sync.
func killedSyncs(t *testing.T, script string) (b *fixture, w Workspace, dir string, moments iter.Seq[string]) {
	b, w, dir = newSyncFixture(t, "", `add mine; add gone; git rm -q gone; git commit -qm gone; theirs new; theirs same; theirs z; `+script+`
		echo s >a; git stash -q; echo staged >a; git add a; echo more >>a; rm b; echo n >named; git add -N named; echo same >same; echo u >untracked
		git update-index --assume-unchanged run; echo hidden >run`)
	before := b.sh(dir, lookAtWork)
	b.sh(dir, `mkdir -p .git/hooks .git/info `+b.dir+`/killed; cd .git/hooks
		echo '#!/bin/sh
		test ! -d `+b.dir+`/killed || cp -Rp . `+b.dir+`/killed/$(ls `+b.dir+`/killed | wc -l | tr -d " ")' >post-index-change
		chmod +x post-index-change; (cat post-index-change; echo 'cat >/dev/null') >reference-transaction; chmod +x reference-transaction
		echo 'z filter=copy' >../info/attributes; git config filter.copy.smudge '.git/hooks/post-index-change; cat'`)
	b.sync(w, "")
	b.sh(b.dir, "mv killed moments")
	return b, w, dir, func(yield func(string) bool) {
		copies := disk.Subdirs(b.dir + "/moments")
		if len(copies) < 10 {
			t.Fatalf("the sync had only %d steps", len(copies))
		}
		for _, moment := range copies {
			t.Log(b.sh(b.dir, "rm -rf "+dir+"; mv "+moment+" "+dir+"; find "+dir+" -name '*.lock' -print -exec touch -t 200101010000 {} +; echo "+moment))
			if !yield(before) {
				return
			}
		}
	}
}

const lookAtWork = `git symbolic-ref HEAD; git rev-parse HEAD; git stash list; git status --short; git diff; git diff --cached; git ls-files -v; cat run same
	find .git -name '*.lock' -o -name 'rebase-*' -o -name MERGE_HEAD -o -name 'mj-sync*'`

func TestASyncThatIsKilledAtAnyStepIsTakenBack(t *testing.T) {
	for name, script := range map[string]string{"rebase": "true", "merge": "git push -q", "conflict": "add src/c mine; theirs src/c theirs",
		"one file from both": `theirs both "$(seq 9)"; git pull -q --rebase origin main; add both "$(seq 0 9)"; add both "$(seq -1 9)"; theirs both "$(seq 10)"`} {
		t.Run(name, func(t *testing.T) {
			b, w, dir, moments := killedSyncs(t, script)
			n := 0
			for before := range moments {
				if n++; n%7 == 1 || os.Getenv("MJ_TEST_ALL") != "" { // a rebase has about a hundred
					b.ok(w.Preflight(b.ctx, nil))
					b.equal(b.sh(dir, lookAtWork), before)
				}
			}
		})
	}
}

func TestWhatIsDoneAfterASyncWasKilledIsKept(t *testing.T) {
	b, w, dir, moments := killedSyncs(t, "true")
	later := []func(before string){
		func(before string) {
			w, dir, _ := b.move(w, localZone, RestoreOptions{})
			b.equal(b.sh(dir, lookAtWork), before)
			b.mentions([]string{b.sync(w, "")}, "rebased")
		},
		func(before string) { // as for a stopped session, whose archive is made with no preflight
			_, err := w.Seal(b.ctx, CaptureOptions{})
			b.ok(errors.Join(err, w.PutBack(b.ctx)))
			b.equal(b.sh(dir, lookAtWork), before)
		},
		func(string) {
			pushed, err := protocol.ReadPushed.Call(b.ctx, b.dial, protocol.RemoteBranch{Dir: dir})
			b.ok(err)
			b.equal(pushed.Current+" "+pushed.Subject, "mj/s gone")
		},
		func(string) {
			b.sh(dir, "echo later >src/deep/d; echo later >a; echo later >new")
			b.checkpoint(w)
			b.equal(b.sh(dir, "git branch --show-current; cat src/deep/d a new named; git show stash:a"), "mj/s\nlater\nlater\nlater\nn\nstaged\nmore")
		},
		func(string) {
			b.sh(dir, "echo staged later >mine; git add mine; printf n >new; rm src/c; ln -sf elsewhere z; rm src/deep/d; mkdir src/deep/d; echo below >src/deep/d/e")
			b.checkpoint(w)
			b.equal(b.sh(dir, "cat mine new; echo; readlink z; cat src/deep/d/e; test -e src/c || echo deleted"), "staged later\nn\nelsewhere\nbelow\ndeleted")
		},
		func(before string) {
			b.sh(dir, "git rebase --abort")
			b.checkpoint(w)
			b.equal(b.sh(dir, lookAtWork), before)
		},
		func(string) {
			b.sh(dir, "git commit -qm later --allow-empty")
			b.checkpoint(w)
			b.equal(b.sh(dir, "git log -1 --format=%s; git show stash:a"), "later\nstaged\nmore")
		},
	}
	for before := range moments {
		if len(later) > 0 && b.sh(dir, "test ! -d .git/rebase-merge || find .git -name '*.lock' | wc -l | tr -d ' '") == "0" {
			later[0](before)
			later = later[1:]
		}
	}
	if len(later) > 0 {
		t.Error("too few steps were within the rebase")
	}
}

func TestASyncChecksOutASubmodulesNewCommit(t *testing.T) {
	b, w, dir := newSyncFixture(t, "", "add mine; git clone -q --bare $T/origin.git $T/lib.git; cd $T/peer; git submodule -q add $T/lib.git lib; git commit -qm lib; git push -q")
	b.equal(b.sync(w, ""), "rebased origin/main [] [] []")
	b.equal(b.sh(dir, "git status --short; cat lib/old"), "old")
}

func TestHistoryThatAShallowCheckoutLacksIsNamedWithTheFix(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "T="+b.dir+"; "+syncScript+"mv source peer; theirs old; theirs base; git clone -q --depth 1 file://$T/origin.git source")
	w, dir := b.clone("s", "")
	b.sh(dir, "T="+b.dir+"; "+syncScript+"add mine; theirs skipped; theirs new; cd $T/source; git fetch -q --depth 1; git reset -q --hard origin/main")
	b.mentions([]string{b.sync(w, "")}, "git fetch --unshallow")
	b.sh(dir, "git log --all")
	_, err := b.land(w, api.AsSquash, false)
	b.refused(err, "git fetch --unshallow")

	b.sh(dir, "git fetch -q --unshallow; git merge -q --no-edit $(git commit-tree -m side -p HEAD~3 HEAD~3^{tree})")
	_, err = b.land(w, api.AsBranch, false)
	b.refused(err, "git fetch --unshallow")

	b.sh(b.source, "git fetch -q --unshallow")
	b.mentions([]string{b.sync(w, "")}, "rebased")
	_, err = b.land(w, api.AsSquash, false)
	b.ok(err)
}
