package workspace

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func (b *fixture) land(w Workspace, how api.Landing, uncommitted bool) (api.Landed, error) {
	return w.Land(b.ctx, 0, b.dial, protocol.LandOptions{Dir: b.source, Branch: "mj/work", How: how, Uncommitted: uncommitted, Session: "s", Title: "Work"})
}

// everyKindOfChange stages edits, new and deleted files, a mode, and each kind of path in place of another.
const everyKindOfChange = `echo more >>a; chmod -x run; git rm -qr src link; mkdir -p link new/dir; echo file >src; echo x >link/x
	echo y >new/dir/y; ln -s new/dir shortcut; echo last >z; git add -A`

// userState is the refs, the index, the files and the locks of the user's checkout.
func (b *fixture) userState() string {
	b.Helper()
	return b.sh(b.source, `git for-each-ref; git ls-files --stage; git --no-optional-locks status -sb --ignored
		find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort; find .git -name '*.lock' -o -name mj-landing`)
}

func TestTheDiffAppliesToTheBaseAndGivesTheSameTree(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, `git config diff.noprefix true; git config color.ui always; git mv src/c moved; git commit -qm move; echo x >>a; chmod +x b
		git rm -q --cached run; echo false >run; rm -r src/deep; echo file >src/deep; head -c 99 /dev/urandom >'bin [1]'; touch empty; echo y >x.log; ln -s b new`)
	const tree = "git add -A; git write-tree"
	b.checkLiveAndArchived(w, b.sh(b.dir, "cp -a "+dir+" copy; cd copy; "+tree), func(w Workspace) (string, error) {
		var patch strings.Builder
		err := w.Diff(b.ctx, &patch, 0, "", true)
		b.ok(os.WriteFile(b.dir+"/patch", []byte(patch.String()), 0o600))
		return b.sh(b.dir, "rm -rf fresh; git clone -q origin.git fresh; cd fresh; git apply ../patch; "+tree), err
	})
}

func TestLandingMakesABranchAndFollowsTheSession(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q origin.git peer; cd peer; git commit -q --allow-empty -m upstream; git push -q")
	w, dir := b.clone("s", "")
	_, err := b.land(w, api.AsBranch, false)
	b.refused(err, "nothing to land")
	b.sh(dir, "echo work >a; git commit -qam work; echo dirty >b; echo new >n; echo secret >.env")
	landed, err := b.land(w, api.AsBranch, false)
	b.ok(err)
	b.mentions(landed.Notices, "2 uncommitted files")

	b.sh(dir, "git commit -q --amend -m amended")
	before := b.state(dir)
	b.checkLiveAndArchived(w, "Uncommitted work of Work\namended\nupstream\nfirst\nb\nn\n## main...origin/main", func(w Workspace) (string, error) {
		_, err := b.land(w, api.AsBranch, true)
		return b.sh(b.source, "git log --format=%s mj/work; git diff --name-only mj/work~ mj/work; git fsck --no-dangling; git status -sb"), err
	})
	b.equal(b.state(dir), before)
	losses, err := w.Losses(b.ctx, nil, LossOptions{UserCheckouts: []UserCheckout{{b.dial, b.source}}})
	b.ok(err)
	b.equal(strings.Join(losses, ""), "ignored files: .env")

	b.sh(b.source, "git checkout -q mj/work; git commit -q --allow-empty -m mine; git checkout -q main")
	_, err = b.land(w, api.AsBranch, false)
	b.refused(err, "not this session's")
}

func TestLandingMergesOrSquashes(t *testing.T) {
	for how, want := range map[api.Landing]string{api.AsMerge: "Merge branch 'mj/work'\n5", api.AsSquash: "Work\n\n* one\n* two\n3"} {
		t.Run(string(how), func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, `echo 1 >a; git commit -qam one; mkdir h; printf '#!/bin/sh\ntouch ran\n' >h/post-merge; chmod +x h/*; git add h; git commit -qm two`)
			b.sh(b.source, "git config core.hooksPath h; echo mine >b; git commit -qam mine; touch untracked")
			for range 2 {
				_, err := b.land(w, how, false)
				b.ok(err)
				b.equal(b.sh(b.source, `echo "$(git log -1 --format=%B)"; git rev-list --count HEAD; cat a b; git status -s`), want+"\n1\nmine\n?? untracked")
			}
			b.sh(b.source, "git branch -qD mj/work")
			losses, err := w.Losses(b.ctx, nil, LossOptions{UserCheckouts: []UserCheckout{{b.dial, b.source}}})
			b.ok(err)
			b.equal(strings.Join(losses, ""), "")
		})
	}
}

func TestALandingThatIsRefusedChangesNothing(t *testing.T) {
	for words, mine := range map[string]string{
		"conflicts with main in a":    "echo mine >a; git commit -qam mine",
		"uncommitted changes to a":    "echo mine >a",
		"changes to a, which":         "echo mine >a; git add a",
		"run `mj sync s --onto main`": "git rm -q a; git commit -qm mine",
		"move .env/mine away":         "mkdir .env; echo mine >.env/mine",
		"move build away":             "echo mine >build",
		"unresolved conflicts in b":   "echo 1 >b; git stash -q; echo 2 >b; git commit -qam 2; git stash pop -q >/dev/null || true",
		"middle of a bisect":          "git bisect start >/dev/null",
		"its index is locked":         "touch .git/index.lock",
		"main.lock":                   "touch .git/refs/heads/main.lock",
		"work.lock":                   "mkdir .git/refs/heads/mj; touch .git/refs/heads/mj/work.lock",
		"smudge filter":               "echo 'z filter=f' >.gitattributes; git config filter.f.smudge false; git config filter.f.required true",
		"signal: killed":              "echo 'z filter=f' >.gitattributes; git config filter.f.smudge 'kill -9 $PPID'",
		"on no branch":                "git checkout -q --detach",
		"would be overwritten":        "echo mine >.env",
		"beside mj":                   "git branch mj",
		"middle of a merge":           "git rev-parse HEAD >.git/MERGE_HEAD",
		"shares no commit":            "rm -rf .git; git init -q; git commit -q --allow-empty -m other",
	} {
		t.Run(words, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, everyKindOfChange+"; mkdir build; echo theirs | tee .env >build/out; git add -f .env build; git commit -qm theirs")
			b.sh(b.source, mine)
			want := b.userState()
			_, err := b.land(w, api.AsMerge, false)
			b.refused(err, words)
			b.equal(b.userState(), want)
		})
	}
}

func TestATreeThatWouldWriteIntoGitsDirectoryIsNotLanded(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, `tree=$(printf '040000 tree %s\t.GIT\n' $(git rev-parse HEAD:src) | git mktree); git update-ref HEAD $(git commit-tree -p HEAD -m x $tree)`)
	_, err := b.land(w, api.AsBranch, false)
	b.refused(err, "hasDotgit")
}

func TestLFSFilesLandWithTheirCommits(t *testing.T) {
	sandbox.Need(t, "git-lfs")
	b := newFixture(t)
	b.sh(b.source, "git lfs install --local; git lfs track '*.dat'; echo 'y.dat -diff' >>.gitattributes; git add -A; git commit -qm lfs")
	w, dir := b.clone("s", "main")
	b.sh(dir, "echo content >x.dat; echo more >y.dat; git add *.dat; git commit -qm x")
	_, err := b.land(w, api.AsMerge, false)
	b.ok(err)
	b.equal(b.sh(b.source, "cat x.dat y.dat"), "content\nmore")
}

func TestALaterLandingTakesBackWhatTheAgentDid(t *testing.T) {
	for _, how := range []api.Landing{api.AsMerge, api.AsSquash} {
		for name, commit := range map[string]string{"committed": "; git add -A; git commit -qm work", "uncommitted": ""} {
			t.Run(string(how)+" "+name, func(t *testing.T) {
				b := newFixture(t)
				w, dir := b.clone("s", "")
				for _, step := range [][3]string{
					{"echo first >a; echo unsafe >b; touch debug", "first unsafe debug"},
					{"echo second >a; echo two >b; rm debug", "second two", "taken back its earlier changes to b, debug"},
					{"true", "second two"},
				} {
					b.sh(dir, step[0]+commit+" || true")
					b.sh(b.source, "echo mine >>src/c; git commit -qam mine")
					landed, err := b.land(w, how, true)
					b.ok(err)
					b.mentions(landed.Notices, step[2])
					b.equal(b.sh(b.source, "echo $(cat a b; ls | grep debug; git status -s)"), step[1])
				}
				b.equal(b.sh(b.source, "grep -c mine src/c"), "3")
			})
		}
	}
}

func TestALaterLandingTellsTheLastOnesCommitsFromItsUncommittedWork(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	for _, script := range []string{
		"echo first >a; echo unsafe >b; git commit -qam work; echo kept >notes",
		"echo second >a; echo two >b; git commit -qam more; rm notes",
	} {
		b.sh(dir, script)
		_, err := b.land(w, api.AsSquash, true)
		b.ok(err)
	}
	b.equal(b.sh(b.source, "cat a b notes"), "second\ntwo\nkept")
}

func TestALaterLandingUndoesNothingThatTheAgentDidNot(t *testing.T) {
	const sync = "git fetch -q $SOURCE main; git reset -q --hard FETCH_HEAD; git clean -fdq; "
	for name, c := range map[string]struct {
		user, agent  string
		uncommitted  bool
		want, notice string
	}{
		"another branch":  {"", "git add -A; git commit -qm first; git checkout -qb next origin/main; echo second >b", true, "first second new", "keeps all of that"},
		"cleared away":    {"", "git reset -q --hard; git clean -fdq; echo second >b", true, "first second new", "no longer has, in a, n"},
		"commits only":    {"", "echo second >b; git commit -qm second b", false, "first second new", "stayed in the session"},
		"made again":      {"git rm -q n; git commit -qm drop", sync + "echo new >n", true, "first two new", ""},
		"edited by both":  {"echo mine >a; git commit -qam mine", sync + "echo last >a", true, "last two new", ""},
		"reverted by you": {"git revert --no-edit HEAD", "", true, "first two new", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, "echo first >a; echo new >n")
			_, err := b.land(w, api.AsSquash, true)
			b.ok(err)
			b.sh(b.source, c.user)
			b.sh(dir, "SOURCE="+b.source+"; "+c.agent)
			landed, err := b.land(w, api.AsSquash, c.uncommitted)
			b.ok(err)
			b.mentions(landed.Notices, c.notice)
			b.equal(b.sh(b.source, "echo $(cat a b n)"), c.want)
		})
	}
}

func TestALandingLeavesUnrelatedFilesExactlyAsTheyWere(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, everyKindOfChange+"; git commit -qm work")
	const look = "git status -s; git diff; git diff --cached; ls -i b staged planned untracked"
	want := b.sh(b.source, "echo staged | tee staged >b; git add b staged; echo unstaged >>b; touch planned untracked; git add -N planned; "+look)
	before := b.sh(b.source, "git rev-parse HEAD")
	_, err := b.land(w, api.AsSquash, false)
	b.ok(err)
	b.equal(b.sh(b.source, look), want)
	b.equal(b.sh(b.source, "git rev-parse HEAD^{tree} ORIG_HEAD"), b.sh(dir, "git rev-parse HEAD^{tree}")+"\n"+before)
}

func TestHalfDoneWorkIsNotLanded(t *testing.T) {
	const diverge = "git checkout -qb other; for n in 1 2; do echo $n >b; git commit -qam $n; done; git checkout -q -; echo 3 >b; git commit -qam 3; "
	for words, script := range map[string]string{
		"middle of a merge":         "! git merge other",
		"middle of a rebase":        "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD~",
		"middle of a cherry-pick":   "! git cherry-pick other",
		"cherry-pick or revert":     "! git cherry-pick other~ other; git commit -qam first",
		"middle of a revert":        "! git revert other",
		"middle of a bisect":        "git bisect start",
		"middle of a `git am`":      "git format-patch -1 --stdout other | { ! git am; }",
		"unresolved conflicts in b": "echo 4 >b; git stash -q; echo 5 >b; git commit -qam 5; ! git stash pop",
		"conflict markers in b":     "! git merge other; git reset -q",
	} {
		t.Run(words, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(dir, diverge+script)
			b.checkLiveAndArchived(w, b.userState(), func(w Workspace) (string, error) {
				for _, how := range []api.Landing{api.AsBranch, api.AsSquash} {
					_, err := b.land(w, how, true)
					b.refused(err, words)
				}
				return b.userState(), nil
			})
		})
	}
}

func TestOnlyNewConflictMarkersStopAMerge(t *testing.T) {
	b := newFixture(t)
	const conflict = `printf '<<<<<<< ours\n1\n=======\n2\n>>>>>>> theirs\n'`
	b.sh(b.source, "(seq 20; "+conflict+") >example; git add example; git commit -qm example")
	w, dir := b.clone("s", "main")
	b.sh(dir, `git mv example moved; sed -i.old s/ours/mine/ moved; printf 'Heading\n=======\n' >a; git commit -qam harmless`)
	_, err := b.land(w, api.AsMerge, false)
	b.ok(err)
	b.sh(dir, conflict+" >>moved; git commit -qam careless")
	_, err = b.land(w, api.AsMerge, false)
	b.refused(err, "conflict markers in moved")
	b.sh(b.source, "echo 'moved -diff' >.gitattributes; git add .gitattributes")
	_, err = b.land(w, api.AsMerge, false)
	b.refused(err, "conflict markers in moved")
}

func TestABranchKeepsWhatALaterLandingDrops(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	for _, step := range []struct{ script, notice, branches string }{
		{"echo 1 >one", "", "1"},
		{"echo 2 >one", "replaces what was landed on mj/work in one", "1"},
		{"git add one; git commit -qm one", "", "1"},
		{"git reset -q --hard HEAD~; echo 2 >two", "in one, so the last landing is kept as the branch mj/work-replaced-", "2"},
	} {
		b.sh(dir, step.script)
		landed, err := b.land(w, api.AsBranch, true)
		b.ok(err)
		b.mentions(landed.Notices, step.notice)
		b.equal(b.sh(b.source, "git branch --list 'mj/*' | grep -c ."), step.branches)
	}
	b.equal(b.sh(b.source, "git show $(git branch --list '*-replaced-*' --format='%(refname)'):one mj/work:two"), "2\n2")
}

func TestABranchThatASquashWentIntoIsNotTheSessionsToReplace(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo work >a; git commit -qam work")
	_, err := b.land(w, api.AsSquash, false)
	b.ok(err)
	b.sh(b.source, "git checkout -q --detach")
	_, err = w.Land(b.ctx, 0, b.dial, protocol.LandOptions{Dir: b.source, Branch: "main", How: api.AsBranch, Session: "s"})
	b.refused(err, "not this session's")
}

func TestALandingHoldsOnlyTheSessionsOwnChanges(t *testing.T) {
	const theirs = "cd ../peer; echo theirs >>theirs; git add .; git commit -qm theirs; git push -q"
	for name, c := range map[string]struct{ before, user, agent string }{
		"behind":   {before: theirs},
		"diverged": {before: theirs, user: "echo mine >b; git commit -qam mine"},
		"rebased":  {user: theirs, agent: "git pull -q --rebase origin main"},
		"merged":   {user: theirs, agent: "git pull -q --no-rebase origin main"},
		"merged two branches": {
			user:  "echo mine >b; git commit -qam mine; " + theirs,
			agent: "git pull -q --no-rebase origin main; git pull -q --no-rebase $SOURCE main",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.sh(b.source, "git clone -q ../origin.git ../peer; "+c.before)
			w, dir := b.clone("s", "")
			b.sh(b.source, c.user)
			b.sh(dir, "SOURCE="+b.source+"; echo work >a; git commit -qam work; "+c.agent)
			_, err := b.land(w, api.AsMerge, false)
			b.refused(err, "would also bring 1 commit")
			for _, subject := range []string{"work", "more"} {
				_, err = b.land(w, api.AsSquash, false)
				b.ok(err)
				b.equal(b.sh(b.source, "git show --format=%b --name-only | grep ."), "* "+subject+"\na")
				b.sh(dir, "echo more >>a; git commit -qam more")
			}
		})
	}
}

func TestALandingBringsASubmodulesCommitsAndNamesTheRestOfItsWork(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, `git clone -q ../origin.git ../lib; git submodule -q add "$PWD/../lib" lib; git config -f .gitmodules submodule.lib.ignore dirty
		git -C lib checkout -q --detach; git -C lib commit -q --allow-empty -m pinned; git -C lib push -q origin HEAD:refs/pull/1/head; git add lib; git commit -qam lib`)
	w, dir := b.clone("s", "main")
	b.sh(dir, "echo edit >lib/a")
	_, err := b.land(w, api.AsBranch, true)
	b.refused(err, "1 uncommitted file in the submodule lib")
	b.sh(dir, "git -C lib commit -q --allow-empty -m inside; echo work >a")
	want := "1 uncommitted file in the submodule lib stayed in the session: commit and push from there\n" +
		"1 commit in the submodule lib landed on its branch mj/work: push that before the project\ntrue\n" + b.sh(dir, "git -C lib rev-parse HEAD HEAD")
	b.checkLiveAndArchived(w, want, func(w Workspace) (string, error) {
		b.sh(b.source, "git -C lib update-ref -d refs/heads/mj/work; git -C lib prune; git update-ref -d refs/heads/mj/work")
		landed, err := b.land(w, api.AsBranch, true)
		return fmt.Sprint(strings.Join(landed.Notices, "\n"), "\n", landed.Partial, "\n", b.sh(b.source, "git rev-parse mj/work:lib; git -C lib rev-parse mj/work")), err
	})
}

func TestASubmoduleThatTheUserLacksIsNamedAndNoOtherRepositoryIsWritten(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, "git clone -q ../origin.git lib")
	w, dir := b.clone("s", "main")
	b.sh(dir, `git submodule -q add -f "`+b.dir+`/origin.git" lib; git -C lib commit -q --allow-empty -m inside; git add -f lib; git commit -qam lib`)
	landed, err := b.land(w, api.AsBranch, false)
	b.ok(err)
	b.equal(fmt.Sprint(landed.Notices, landed.Partial, b.sh(b.source, "git -C lib branch --list 'mj/*'")),
		"[1 commit in the submodule lib stayed in the session: run `git submodule update --init --recursive`, and land again] true")
}

func TestLandingsAtOnceAllArrive(t *testing.T) {
	b := newFixture(t)
	var sessions []Workspace
	for _, name := range []string{"s1", "s2", "s3", "s4"} {
		w, dir := b.clone(name, "")
		b.sh(dir, "touch "+name+"; git add .; git commit -qm work")
		sessions = append(sessions, w)
	}
	var group errgroup.Group
	for _, w := range sessions {
		group.Go(func() error {
			_, err := w.Land(b.ctx, 0, b.dial, protocol.LandOptions{Dir: b.source, Branch: "mj/same", OtherBranch: "mj/" + w.Session, How: api.AsSquash, Session: w.Session, Title: "Work"})
			return err
		})
	}
	b.ok(group.Wait())
	b.equal(b.sh(b.source, "git status -s; echo s?; git branch --list 'mj/*' | grep -c ."), "s1 s2 s3 s4\n4")
}

func TestALandedBranchIsDeletedOnlyIfItsWorkIsElsewhere(t *testing.T) {
	const mine = "echo mine >b; git commit -qam mine; "
	for name, c := range map[string]struct {
		before, after, kept string
		how                 api.Landing
	}{
		"merged":              {how: api.AsMerge},
		"squashed and edited": {how: api.AsSquash, before: mine, after: "echo later >a; git commit -qam later"},
		"squashed by hand":    {how: api.AsBranch, after: mine + "git merge -q --squash mj/work; git commit -qm squash; echo later >a; git commit -qam later"},
		"picked by hand":      {how: api.AsBranch, after: mine + "git cherry-pick ..mj/work"},
		"pushed":              {how: api.AsBranch, after: "git push -q origin mj/work"},
		"only a branch":       {how: api.AsBranch, kept: "it holds work that is not merged"},
		"squash undone":       {how: api.AsSquash, after: "git reset -q --hard HEAD~", kept: "it holds work that is not merged"},
		"last of its base":    {how: api.AsSquash, before: "git reset -q --hard HEAD~", kept: "it holds work that is not merged"},
		"checked out":         {how: api.AsMerge, after: "git worktree add -q ../linked mj/work", kept: "it is checked out"},
		"made by the user":    {how: api.AsMerge, before: "git branch mj/work", kept: "something else made or moved it"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.sh(b.source, "touch unpushed; git add .; git commit -qm unpushed")
			w, dir := b.clone("s", "main")
			b.sh(b.source, c.before)
			for _, n := range []string{"1", "2"} {
				b.sh(dir, "echo "+n+" >a; git commit -qam "+n)
				if n == "2" || name == "squashed and edited" {
					_, err := b.land(w, c.how, false)
					b.ok(err)
				}
			}
			b.sh(b.source, c.after)
			for _, remove := range []bool{false, true} {
				branches, err := wire.CleanBranches.Call(b.ctx, b.dial, wire.CleanBranchesRequest{Dir: b.source, Session: "s", Delete: remove})
				b.ok(err)
				b.equal(fmt.Sprint(branches), fmt.Sprint([]api.LandedBranch{{Dir: b.source, Name: "mj/work", Kept: c.kept}}))
				if gone := b.sh(b.source, "git branch --list mj/work") == ""; gone != (remove && c.kept == "") {
					t.Errorf("with Delete %v, the branch is gone: %v", remove, gone)
				}
			}
		})
	}
}

func TestLFSFilesLandAndSyncWhereverTheUserStoresThem(t *testing.T) {
	sandbox.Need(t, "git-lfs")
	b := newFixture(t)
	b.sh(b.source, "git lfs install --local; git lfs track '*.dat'; git add -A; git commit -qm lfs")
	w, dir := b.clone("s", "main")
	b.sh(b.source, "git config lfs.storage ../../large; echo mine >mine.dat; git add mine.dat; git commit -qm Mine")
	b.sh(dir, "git config lfs.storage "+b.dir+"/other; echo theirs >theirs.dat; git add theirs.dat; git commit -qm Theirs")
	b.equal(b.sync(w, "main"), "rebased main [] [] []")
	b.equal(b.sh(dir, "cat mine.dat"), "mine")
	_, err := b.land(w, api.AsMerge, false)
	b.ok(err)
	b.equal(b.sh(b.source, "cat theirs.dat"), "theirs")
}

func TestALandingSignsHoweverTheSettingIsSpelled(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo work >a; git commit -qam work")
	for _, value := range []string{"true", "True", "yes", "1"} {
		b.sh(b.source, "git config gpg.program false; git config commit.gpgsign "+value)
		_, err := b.land(w, api.AsSquash, false)
		b.refused(err, "sign")
	}
}
