package workspace

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

// A family is a parent and one child, with the merges that the daemon would remember.
type family struct {
	*fixture
	parent, child       Workspace
	parentDir, childDir string
	merges              map[int]protocol.PastMerge
}

// newFamily runs a script in the parent, and then starts the child.
func newFamily(t *testing.T, before string) *family {
	f := &family{fixture: newFixture(t), merges: map[int]protocol.PastMerge{}}
	f.parent, f.parentDir = f.clone("parent", "")
	f.sh(f.parentDir, before)
	f.child, f.childDir = f.startChild(f.parent, "child")
	return f
}

func (b *fixture) startChild(parent Workspace, name string) (Workspace, string) {
	b.Helper()
	child := parent
	child.Session, child.Checkouts = name, nil
	for _, c := range parent.Checkouts {
		child.Checkouts = append(child.Checkouts, protocol.Checkout{Dir: c.Dir + "-" + name})
	}
	_, err := child.Restore(b.ctx, b.checkpoint(parent).Archive, RestoreOptions{DropConversation: true})
	b.ok(err)
	child.Checkouts, err = child.BeginChild(b.ctx, "mj/"+name, "parent")
	b.ok(err)
	return child, child.Checkouts[0].Dir
}

// merge returns the files that have changed.
func (f *family) merge() (files string, err error) {
	work, _, err := f.child.SendToParent(f.ctx, f.parent, "child", f.merges)
	if err != nil {
		return "", err
	}
	for i := range work {
		work[i].Last = f.merges[work[i].Repo]
	}
	results, err := f.parent.MergeChild(f.ctx, "child", work)
	for i, result := range results {
		f.merges[work[i].Repo] = work[i].MergedAs(result.Commit)
		files += " " + strings.Join(result.Files, " ")
	}
	return strings.TrimSpace(files), err
}

func (f *family) wantMerged(want string) {
	f.Helper()
	files, err := f.merge()
	f.ok(err)
	f.equal(files, want)
}

func (f *family) parentState() (state string) {
	for _, c := range f.parent.Checkouts {
		state += f.sh(c.Dir, `git for-each-ref; git ls-files --stage; git --no-optional-locks status -sb --ignored
			find . -name .git -prune -o -type f -exec cksum {} + | sort; find .git -name '*.lock' -o -name mj-landing`)
	}
	return state
}

// wantRefusal returns the whole message.
func (f *family) wantRefusal(words string) string {
	f.Helper()
	before := f.parentState()
	_, err := f.merge()
	f.refused(err, words)
	f.equal(f.parentState(), before)
	return err.Error()
}

func TestAChildStartsFromItsParentsFilesAndItsDiffIsItsOwn(t *testing.T) {
	f := newFamily(t, "echo committed >>a; git commit -qam parent; echo staged >>b; git add b; echo new >untracked; rm run; echo secret >.env")
	f.equal(f.sh(f.childDir, "git status -sb; tail -qn1 a b untracked .env; ls run 2>/dev/null || true"), "## mj/child\ncommitted\nstaged\nnew\nsecret")
	f.equal(f.sh(f.parentDir, "git status -s"), "M  b\n D run\n?? untracked")
	f.sh(f.childDir, "echo own >own")
	var patch strings.Builder
	f.ok(f.child.Diff(f.ctx, &patch, 0, "", false))
	if strings.Count(patch.String(), "diff --git") != 1 || !strings.Contains(patch.String(), "+own") {
		t.Errorf("the child's diff is\n%s", &patch)
	}
}

func TestAChildGetsNoneOfItsParentsConversation(t *testing.T) {
	b := newFixture(t)
	parent, _ := b.clone("parent", "")
	b.sh(b.dir, "mkdir home; echo said >home/transcript")
	parent.Conversation = Conversation{Dir: b.dir + "/home", Paths: []string{"transcript"}}
	b.checkpoint(parent)
	parent.Conversation = Conversation{Dir: b.dir + "/other-home"}
	child, _ := b.startChild(parent, "child")
	refs, err := b.store.List(child.Session)
	b.ok(err)
	m, err := refs[0].Load()
	b.ok(err)
	if m.Tree(protocol.ConversationTree) != nil || b.sh(b.dir, "find . -path './other-home/*'") != "" {
		t.Error("the child has the conversation")
	}
}

func TestAMergeKeepsAChildsCommitsAndCanBeRepeated(t *testing.T) {
	f := newFamily(t, "true")
	f.wantMerged("")
	f.sh(f.childDir, everyKindOfChange+"; git commit -qm 'By the child'; echo draft >draft")
	f.sh(f.parentDir, "echo parent >>b; git commit -qam 'By the parent'; echo notes >notes")
	user := f.userState()
	f.wantMerged("a draft link link/x new/dir/y run shortcut src src/c src/deep/d z")
	f.equal(f.sh(f.parentDir, "git status -s; git log -1 --format=%s; git log --format=%s --grep '^By' | sort; tail -qn1 a b draft"),
		"?? notes\nMerge the work of child\nBy the child\nBy the parent\nmore\nparent\ndraft")
	head := f.sh(f.parentDir, "git rev-parse HEAD")
	f.wantMerged("")
	clear(f.merges) // as if the daemon had been killed before it noted the merge
	f.wantMerged("")
	f.equal(f.sh(f.parentDir, "git rev-parse HEAD"), head)

	f.sh(f.childDir, "echo final >draft")
	f.wantMerged("draft")
	f.equal(f.sh(f.parentDir, "cat draft"), "final")
	f.sh(f.parentDir, "git reset -q --hard HEAD~2") // so the merges no longer count
	f.wantMerged("a draft link link/x new/dir/y run shortcut src src/c src/deep/d z")
	f.equal(f.userState(), user)
}

func TestAMergeDoesNotCommitWhatTheParentHadLeftUncommitted(t *testing.T) {
	f := newFamily(t, "echo draft >>a; sed -i.log s/^1$/first/ src/c; rm src/c.log; echo scratch >scratch")
	f.sh(f.childDir, "echo child >>b; git commit -qam 'By the child'")
	f.wantMerged("b")
	f.equal(f.sh(f.parentDir, "git log --format=%s; git show -s --format=%b; git status -s"), "Merge the work of child\nfirst\n* By the child\n\n M a\n M src/c\n?? scratch")

	f.sh(f.childDir, "sed -i.log s/^40$/last/ src/c; rm src/c.log scratch")
	f.wantRefusal("uncommitted changes to scratch, src/c")
	f.sh(f.parentDir, "git add src/c scratch; git commit -qm parent")
	f.wantMerged("scratch src/c")
	f.equal(f.sh(f.parentDir, "sed -n '1p;$p' src/c; git status -s"), "first\nlast\n M a")
}

func TestAMergeTakesOutWhatTheChildHasDiscardedSinceTheLast(t *testing.T) {
	for name, before := range map[string]string{"from a commit": "true", "from uncommitted files": "touch scratch"} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t, before)
			f.sh(f.childDir, "echo child >>a; git commit -qam child; echo debug >debug")
			f.wantMerged("a debug")
			f.sh(f.childDir, "rm debug")
			f.wantMerged("debug")
			f.wantMerged("")
			f.sh(f.childDir, "git reset -q --hard HEAD~")
			f.wantMerged("a")
			f.wantMerged("")
			f.equal(f.sh(f.parentDir, "git diff --stat origin/HEAD; git status -s -uno"), "")
		})
	}
}

func TestAChildThatStartsOverElsewhereTakesNothingOutOfItsParent(t *testing.T) {
	for name, move := range map[string]string{
		"on another branch":  "git switch -qc second HEAD~",
		"on an older commit": "git reset -q --hard HEAD~2",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t, "touch parents; git add parents; git commit -qm parent")
			f.sh(f.childDir, "touch first; git add first; git commit -qm first")
			f.wantMerged("first")
			merged := maps.Clone(f.merges)
			f.sh(f.childDir, move)
			if files, _ := f.merge(); files != "" { // it may be refused, as having no work
				t.Errorf("with no new work, the merge has changed %s", files)
			}
			f.merges = merged
			f.sh(f.childDir, "touch second")
			f.wantMerged("second")
		})
	}
}

func TestAConflictChangesNothingAndItsAdviceWorks(t *testing.T) {
	for name, before := range map[string]string{"from a commit": "true", "from uncommitted files": "touch scratch"} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t, before)
			f.sh(f.childDir, "echo child >a; echo more >>b")
			f.sh(f.parentDir, "echo parent >a; git commit -qam parent")
			advice := strings.Split(f.wantRefusal("conflicts with yours in a,"), "`")[1]
			f.equal(f.sh(f.parentDir, "{ "+advice+"; } >/dev/null 2>&1 || true; git status -s -uno"), "UU a\nM  b")
		})
	}
}

func TestEachRefusalOfAMergeChangesNothing(t *testing.T) {
	const conflict = "git switch -qc other; echo x >b; git commit -qam x; git switch -q -; echo y >b; git commit -qam y; ! git merge -q other"
	for words, scripts := range map[string]struct{ parent, child string }{
		"is in the middle of a merge, so nothing has changed: finish": {conflict, "touch new"},
		"the session is in the middle of a merge":                     {"true", conflict},
		"is on no branch":          {"git switch -q --detach", "touch new"},
		"move x.log away":          {"echo mine >x.log", "echo theirs >x.log; git add -f x.log"},
		"conflict markers in a":    {"true", `printf '<<<<<<< a\n=======\n>>>>>>> b\n' >a`},
		"has left the history":     {"true", "git switch -q --orphan other; touch new; git add new; git commit -qm new"},
		"in the submodule sub":     {"true", `git submodule -q add "$(git remote get-url origin)" sub; echo x >sub/a`},
		"part of another checkout": {`git config core.worktree "$(git remote get-url origin)/../source"`, "touch new"},
	} {
		t.Run(words, func(t *testing.T) {
			f := newFamily(t, `git remote set-url origin "$(git -C ../../../source rev-parse --show-toplevel)/../origin.git"`)
			f.sh(f.parentDir, scripts.parent)
			f.sh(f.childDir, scripts.child)
			user := f.userState()
			f.wantRefusal(words)
			f.equal(f.userState(), user)
		})
	}
}

func TestAMergeOfSeveralRepositoriesIsWholeOrChangesNothing(t *testing.T) {
	f := &family{fixture: newFixture(t), merges: map[int]protocol.PastMerge{}}
	f.parent, f.parentDir = f.clone("parent", "")
	second, secondDir := f.clone("second", "")
	f.parent.Checkouts, f.parent.Zone = slices.Concat(f.parent.Checkouts, second.Checkouts), containerZone
	f.child, f.childDir = f.startChild(f.parent, "child")
	f.sh(f.childDir, "echo child >a")
	f.sh(f.child.Checkouts[1].Dir, "echo child >b")

	f.sh(secondDir, "echo parent >b")
	f.wantRefusal("uncommitted changes to b")
	f.sh(secondDir, "git checkout -q b; touch .git/index.lock") // which is met only after the first repository has changed
	f.wantRefusal("its index is locked")
	f.sh(secondDir, "rm .git/index.lock")
	f.wantMerged("a b")
}
