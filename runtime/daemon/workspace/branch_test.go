package workspace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

func (b *fixture) cloneOn(session string, branch protocol.Branch) protocol.Checkout {
	b.Helper()
	c, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: session, Branch: branch})
	b.ok(err)
	return c.Checkouts[0]
}

func TestAPlainPushPublishesOnlyTheSessionsBranch(t *testing.T) {
	b := newFixture(t)
	main := b.sh(b.source, "git rev-parse HEAD")
	for i, setting := range []string{"push.default upstream", "push.default matching", "push.default nothing", "remote.origin.push HEAD:refs/heads/main", "remote.origin.mirror true"} {
		b.sh(b.source, "git config "+setting)
		c := b.cloneOn(fmt.Sprint(i), protocol.Branch{Name: "mj/fix"})
		b.equal(b.sh(c.Dir, "git commit -q --allow-empty -m work; git push -q; git rev-parse HEAD"), b.sh(b.dir, "git -C origin.git rev-parse "+c.Branch))
	}
	b.equal(b.sh(b.dir, "cd origin.git; git rev-parse main; echo $(git for-each-ref --format='%(refname:short)')"), main+"\nmain mj/fix mj/fix-1 mj/fix-2 mj/fix-3 mj/fix-4")
}

func TestANamedBranchIsContinuedIfItExists(t *testing.T) {
	b := newFixture(t)
	main := b.sh(b.source, "git rev-parse HEAD")
	b.sh(b.source, "git checkout -qb local; git commit -q --allow-empty -m pushed; git push -q origin HEAD:pushed; git commit -q --allow-empty -m local")
	for name, want := range map[string]string{"new": "## new first", "local": "## local local", "pushed": "## pushed...origin/pushed pushed"} {
		c := b.cloneOn(name, protocol.Branch{Name: name, Exact: true})
		b.equal(b.sh(c.Dir, `echo "$(git status --short --branch)" $(git log -1 --format=%s)`), want)
		b.equal(c.Onto+" "+c.Base, "main "+main)
	}
}

func TestAProjectNeedNotTrackTheRemotesBranches(t *testing.T) {
	for name, remake := range map[string]string{
		"shallow": "git clone -q --depth 1 file://$PWD/origin.git source",
		"bare":    "git clone -q --bare origin.git bare; git -C bare worktree add -q ../source",
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			theirs := "T=" + b.dir + "; " + syncScript + "theirs "
			b.sh(b.dir, "mv source peer; "+remake+"; "+theirs+"new; cd peer; git push -q origin $(git commit-tree -m release -p HEAD HEAD^{tree}):refs/heads/release")
			const subject = "git log -1 --format=%s"
			_, dir := b.clone("based", "origin/release")
			b.equal(b.sh(dir, subject), "release")
			b.equal(b.sh(b.cloneOn("named", protocol.Branch{Name: "release", Exact: true}).Dir, subject), "release")

			w, dir := b.clone("s", "")
			b.equal(b.sh(dir, subject), "new")
			b.sh(dir, theirs+"newer; add mine; git push -q")
			b.mentions([]string{b.sync(w, "")}, "merged origin/main")
			_, err := protocol.SwitchBranch.Call(b.ctx, b.dial, protocol.SwitchBranchRequest{Dir: dir, Name: "mj/fork", Session: "copy"})
			b.ok(err)
			b.sh(dir, "git fetch -q; git push -q; git rev-parse origin/mj/fork")
		})
	}
}

func TestAForkedRepositoryStartsFromItsUpstreamAndPushesToItsOrigin(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q --bare origin.git up.git; git clone -q up.git peer; cd peer; git commit -q --allow-empty -m newer; git push -q")
	b.sh(b.source, "git remote add upstream ../up.git")
	_, dir := b.clone("s", "")
	b.equal(b.sh(dir, "git log -1 --format=%s; git push -q; git branch -r --list '*/mj/s'"), "newer\n  origin/mj/s")
}

func TestACopySwitchesToItsOwnBranchInTheMiddleOfARebase(t *testing.T) {
	b := newFixture(t)
	_, dir := b.clone("s", "")
	old := b.sh(dir, "echo mine >a; git commit -qam mine; git checkout -q main; echo theirs >a; git commit -qam theirs; git rev-parse mj/s; ! git rebase main mj/s >/dev/null 2>&1")
	name, err := protocol.SwitchBranch.Call(b.ctx, b.dial, protocol.SwitchBranchRequest{Dir: dir, Name: "mj/s", Session: "copy"})
	b.ok(err)
	b.equal(b.sh(dir, "echo both >a; git add a; GIT_EDITOR=true git rebase --continue >/dev/null 2>&1; git branch --show-current; git rev-parse mj/s"), name+"\n"+old)
	b.equal(name, "mj/s-copy")
}

func TestChangesHoldNobodyElsesWork(t *testing.T) {
	const user = "git -C $T/source commit -qm user; "
	for name, script := range map[string]string{
		"fetch":            "git fetch -q",
		"rebase":           "git pull -q --rebase origin main",
		"merge":            "git fetch -q; git merge -q --no-edit origin/main",
		"unfinished merge": "git fetch -q; git merge -q --no-commit origin/main",
		"pushed":           "git pull -q --rebase origin main; git push -q",
		"force-pushed":     "git pull -q --rebase origin main; git -C $T/peer push -qf origin HEAD~:main; git fetch -q",
		"the user's":       user + "git pull -q --rebase $T/source main; git fetch -q",
		"both":             user + "git pull -q --no-rebase --no-edit $T/source main; git pull -q --no-rebase --no-edit origin main",
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			w, dir := b.clone("s", "")
			b.sh(b.dir, "git clone -q origin.git peer; cd peer; seq 300 >theirs; git add theirs; git commit -qm theirs; git push -q; cd ../source; seq 9 >users; git add users")
			b.sh(dir, "T="+b.dir+"; echo mine >w; git add w; git commit -qm mine; "+script)
			b.checkLiveAndArchived(w, "1 file, +1, 1 in the diff", func(w Workspace) (string, error) {
				var patch strings.Builder
				b.ok(w.Diff(b.ctx, &patch, 0, "", false))
				sum, err := w.Summary(b.ctx)
				return fmt.Sprintf("%d file, +%d, %d in the diff", sum.Files, sum.Added, strings.Count(patch.String(), "diff --git")), err
			})
		})
	}
}

func TestACloneFromHereHasTheUsersChangesAndLeavesThemAlone(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q --bare origin.git lib.git")
	b.sh(b.source, `git checkout -qb topic; git submodule -q add ../lib.git lib; git commit -qm lib; git -C lib commit -q --allow-empty -m inner; echo inner >lib/a
		echo staged >a; git add a; echo more >>a; git rm -q b; mkdir b; echo x >b/x; rm -r src/deep; ln -s c src/deep; git mv run ran
		echo n >named; git add -N named; echo u >untracked; chmod +x untracked; echo secret >.env`)
	const look = "git rev-parse HEAD; git status --short; git diff; git diff --cached; git -C lib diff; cat b/x; readlink src/deep; test -x untracked"
	want, before := b.sh(b.source, look), b.state(b.source)
	c, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: "s", Base: "topic", Here: true})
	b.ok(err)
	b.equal(b.state(b.source), before)
	b.equal(b.sh(c.Checkouts[0].Dir, look+"; test ! -e .env"), want)
}

func TestAPortableCloneHasNothingThatOnlyWorksHere(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, `git config commit.gpgsign true; git config credential.helper store; git remote set-url origin short:r
		git config url.http://me:dummy-token@127.0.0.1:1/.insteadOf short:`)
	c, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: "s", Base: "main", Portable: true})
	b.ok(err)
	b.equal(b.sh(c.Checkouts[0].Dir, `git commit -q --allow-empty -m unsigned; ! grep -r 'dummy-token\|helper' .git; git remote get-url origin`), "http://127.0.0.1:1/r")
}

func TestSessionsAreComparedWithTheirTargetAndEachOther(t *testing.T) {
	b := newFixture(t)
	req := wire.CompareRequest{Project: "p", Dir: b.source}
	for _, s := range [][3]string{
		{"top", "", "sed -i.log 1s/1/top/ src/c; git commit -qam top"},
		{"end", "", "sed -i.log s/40/end/ src/c"},
		{"clash", "", "sed -i.log 1s/1/clash/ src/c; echo mine >new"},
		{"racer1", "r", "echo 1 >b"}, {"racer2", "r", "echo 2 >b"},
		{"landed", "", "echo theirs >new"},
	} {
		w, dir := b.clone(s[0], "")
		b.sh(dir, s[2])
		before := b.state(dir)
		work, err := w.StoreWork(b.ctx, b.dial, wire.StoreWorkRequest{Project: "p", Dir: b.source, Session: s[0]})
		b.ok(err)
		b.equal(b.state(dir), before)
		req.Sessions = append(req.Sessions, wire.ComparedSession{ID: s[0], Race: s[1], HasTarget: true, Work: work})
	}
	compare := func() string {
		all, err := wire.Compare.Call(b.ctx, b.dial, req)
		b.ok(err)
		return fmt.Sprint(all["top"], all["end"], all["clash"], all["racer1"])
	}
	b.equal(compare(), "{origin/main 0 [] [{clash  [src/c]}]} {origin/main 0 [] []} {origin/main 0 [] [{top  [src/c]} {landed  [new]}]} {origin/main 0 [] []}")
	b.sh(b.source, "echo theirs >new; git add new; git commit -qm new")
	req.Sessions = req.Sessions[1:]
	b.equal(compare(), "{ 0 [] []} {main 1 [] []} {main 1 [new] []} {main 1 [] []}")
}
