package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// TestRandomGitWorkflowsMatchAModel has two agents, their user and a teammate work on one project in
// a random order. A file is made once, and then edited or deleted at most once, so the model of a
// merge is the newer version of each file.
func TestRandomGitWorkflowsMatchAModel(t *testing.T) {
	t.Parallel()
	first, err := strconv.ParseUint(cmp.Or(os.Getenv("RAPID_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	seeds, rounds := uint64(1), 2
	if os.Getenv("MJ_TEST_ALL") != "" {
		seeds, rounds = 6, 5
	}
	for seed := first; seed < first+seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			g := newGitWorkflow(t, seed)
			for range rounds {
				g.playRound()
			}
			g.cleanUp()
		})
	}
}

// A fileSet maps the name of each file to its one line.
type fileSet map[string]string

// A new file's line is its name, so that Git sees no rename. These are its lines after its one change.
const edited, deleted = "edited", "deleted"

func isChanged(line string) bool { return line == edited || line == deleted }

func (a fileSet) with(others ...fileSet) fileSet {
	all := fileSet{}
	for _, set := range append(others, a) {
		for name, line := range set {
			if !isChanged(all[name]) {
				all[name] = line
			}
		}
	}
	return all
}

func (a fileSet) without(b fileSet) fileSet {
	rest := a.with()
	maps.DeleteFunc(rest, func(name, line string) bool { return b[name] == line || isChanged(b[name]) })
	return rest
}

func (a fileSet) within(b fileSet) bool { return len(a.without(b)) == 0 }

func (a fileSet) conflictsWith(b fileSet) bool {
	for name, line := range a.without(b) {
		if b[name] != "" && !isChanged(line) {
			return true
		}
	}
	return false
}

func (a fileSet) existing() fileSet {
	rest := a.with()
	maps.DeleteFunc(rest, func(_, line string) bool { return line == deleted })
	return rest
}

// sessionFiles is the model of a session's checkout. Its sets are replaced, and never changed.
type sessionFiles struct{ base, committed, uncommitted fileSet }

func (f sessionFiles) own() fileSet { return f.committed.with(f.uncommitted) }

// onBase returns the files after a rebase or a merge, which makes any that the base has no longer the session's.
func (f sessionFiles) onBase(base fileSet) sessionFiles {
	return sessionFiles{base, f.committed.without(base), f.uncommitted.without(base)}
}

type modelSession struct {
	api.Session
	sessionFiles
	checkpoints map[int]sessionFiles // by the number that `mj undo --to` takes
	wasEdited   bool                 // somebody has edited a file that it made
}

// mayConflict reports whether Git may see a conflict that the model does not: the other side lacks
// a file that the session has edited, or has it from a squash, which shares no history with it.
func (s *modelSession) mayConflict() bool {
	return s.wasEdited || slices.Contains(slices.Collect(maps.Values(s.own())), edited)
}

type gitWorkflow struct {
	*rig.World
	t             *testing.T
	random        *rand.Rand
	project, peer string
	changes       int

	origin, main fileSet
	everLanded   fileSet
	changeable   map[string]bool // files that were committed as they were made, and have not changed since
	sessions     []*modelSession
}

// userStatus is the user's own uncommitted work, which nothing may disturb.
const userStatus = "M  README.md\n?? scratch"

func newGitWorkflow(t *testing.T, seed uint64) *gitWorkflow {
	g := &gitWorkflow{World: rig.NewWorld(t), t: t, random: rand.New(rand.NewPCG(seed, 0)), changeable: map[string]bool{}}
	g.project, g.peer = g.Project("app"), g.Path("peer")
	g.Git(g.Path(), "clone", "-q", g.Origin(g.project), g.peer)
	for range 3 {
		g.pushAsTeammate(g.newCommittedFile("teammate"))
	}
	g.Git(g.project, "pull", "-q")
	g.main = g.origin
	g.shell(g.project, "echo mine | tee scratch >README.md; git add README.md")
	for _, title := range []string{"ann", "bob"} {
		start := sessionFiles{base: g.origin}
		g.sessions = append(g.sessions, &modelSession{Session: g.New(g.project, "--title", title), sessionFiles: start, checkpoints: map[int]sessionFiles{0: start}})
	}
	return g
}

func (g *gitWorkflow) shell(dir, script string) string {
	g.t.Helper()
	cmd := g.Program("sh", "-ec", script)
	cmd.Dir = dir
	return g.Output(cmd)
}

// playRound takes every kind of step, the common ones several times, and checks the model after each.
func (g *gitWorkflow) playRound() {
	steps := []func(*modelSession){
		g.teammatePushes, g.teammatePushes, g.userCommits, g.userPulls, g.userPushes,
		g.agentCommits, g.agentCommits, g.agentCommits, g.agentCommits, g.agentEdits, g.agentEdits, g.agentRebases, g.agentPushes, g.bothAddOneFile,
		g.syncing("main"), g.syncing("origin/main"), g.undo, g.undo,
	}
	for _, how := range []api.Landing{api.AsBranch, api.AsMerge, api.AsSquash} {
		steps = append(steps, g.landing(how, false), g.landing(how, true))
	}
	for _, i := range g.random.Perm(len(steps)) {
		s := g.sessions[g.random.IntN(len(g.sessions))]
		steps[i](s)
		g.check(s, nil)
	}
}

// newFile returns a file that nobody has made yet, and the command that makes it.
func (g *gitWorkflow) newFile(author string) (fileSet, string) {
	g.changes++
	name := fmt.Sprintf("f%d-%s", g.changes, author)
	g.t.Logf("%s makes %s", author, name)
	return fileSet{name: name}, "echo " + name + " >" + name
}

func (g *gitWorkflow) newCommittedFile(author string) (fileSet, string) {
	file, create := g.newFile(author)
	for name := range file {
		g.changeable[name] = true
	}
	return file, create
}

// changeOr half the time edits or deletes one of the files that an author has, and otherwise calls makeFile.
// Git brings a deleted file back if it meets the commit that made it again, as after a squash. So
// only a file that no agent made, and that the user and the remote both have, is deleted.
func (g *gitWorkflow) changeOr(makeFile func(string) (fileSet, string), author string, has fileSet) (fileSet, string) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(has)), func(name string) bool { return !g.changeable[name] })
	if len(names) == 0 || g.random.IntN(2) == 0 {
		return makeFile(author)
	}
	name := names[len(names)-1-g.random.IntN(min(len(names), 3))]
	delete(g.changeable, name)
	if i := slices.IndexFunc(g.sessions, func(s *modelSession) bool { return strings.HasSuffix(name, s.Title) }); i >= 0 {
		g.sessions[i].wasEdited = true
	} else if g.main[name] != "" && g.origin[name] != "" && g.random.IntN(2) == 0 {
		g.t.Logf("%s deletes %s", author, name)
		return fileSet{name: deleted}, "rm " + name
	}
	g.t.Logf("%s edits %s", author, name)
	return fileSet{name: edited}, "echo " + edited + " >" + name
}

const commitFiles = "; git add 'f*'; git commit -qm work -- 'f*'"

func (g *gitWorkflow) teammatePushes(*modelSession) {
	g.pushAsTeammate(g.changeOr(g.newCommittedFile, "teammate", g.origin))
}

func (g *gitWorkflow) pushAsTeammate(file fileSet, create string) {
	g.shell(g.peer, "git pull -q; "+create+commitFiles+"; git push -q")
	g.origin = g.origin.with(file)
}

func (g *gitWorkflow) userCommits(*modelSession) {
	file, create := g.changeOr(g.newCommittedFile, "user", g.main)
	g.shell(g.project, create+commitFiles)
	g.main = g.main.with(file)
}

func (g *gitWorkflow) userPulls(*modelSession) {
	if !g.main.conflictsWith(g.origin) {
		g.t.Log("the user pulls")
		g.shell(g.project, "git reset -q; git pull -q --no-rebase --no-edit; git add README.md")
		g.main = g.main.with(g.origin)
	}
}

func (g *gitWorkflow) userPushes(s *modelSession) {
	if g.userPulls(s); g.origin.within(g.main) {
		g.t.Log("the user pushes")
		g.Git(g.project, "push", "-q")
		g.origin = g.main
	}
}

// turn has the agent run a command that leaves these files, and remembers the checkpoint after it.
func (g *gitWorkflow) turn(s *modelSession, command string, after sessionFiles) {
	g.t.Logf("%s runs %s", s.Title, command)
	known := rig.JSON[[]api.Turn](g.World, "turns", s.ID)
	g.Do(s.ID, command)
	s.sessionFiles = after
	rig.Eventually(g.t, "the turn's checkpoint", func() bool {
		turns := rig.JSON[[]api.Turn](g.World, "turns", s.ID)
		last := turns[len(turns)-1]
		if !last.Checkpoint || last.Kind != "turn" || slices.ContainsFunc(known, func(t api.Turn) bool { return t.Number == last.Number }) {
			return false
		}
		s.checkpoints[last.Number] = after
		return true
	})
}

// agentCommits may change a file that the session has synced, or has made and landed.
func (g *gitWorkflow) agentCommits(s *modelSession) {
	landed := s.committed.without(s.committed.without(g.everLanded))
	file, create := g.changeOr(g.newCommittedFile, s.Title, s.base.with(landed))
	g.commitAsAgent(s, file, create)
}

func (g *gitWorkflow) commitAsAgent(s *modelSession, file fileSet, create string) {
	g.turn(s, create+commitFiles, sessionFiles{s.base, s.own().with(file), nil})
}

func (g *gitWorkflow) agentEdits(s *modelSession) {
	file, create := g.changeOr(g.newFile, s.Title, s.base)
	g.turn(s, create, sessionFiles{s.base, s.committed, s.uncommitted.with(file)})
}

// agentRebases does so only from the remote's own history. From the user's, Git would copy the user's commits.
func (g *gitWorkflow) agentRebases(s *modelSession) {
	hasOnlyNewFiles := !slices.ContainsFunc(slices.Collect(maps.Values(s.uncommitted)), isChanged)
	if hasOnlyNewFiles && !s.mayConflict() && s.base.within(g.origin) && !s.own().conflictsWith(g.origin) && len(s.uncommitted.without(g.origin)) == len(s.uncommitted) {
		g.turn(s, "git pull -q --rebase origin main", s.onBase(g.origin))
	}
}

// agentPushes makes later syncs merge.
func (g *gitWorkflow) agentPushes(s *modelSession) {
	if g.random.IntN(3) == 0 {
		g.turn(s, "git push -qf", s.sessionFiles)
	}
}

// bothAddOneFile makes a conflict, which lasts until an undo takes it back.
func (g *gitWorkflow) bothAddOneFile(s *modelSession) {
	if g.random.IntN(3) == 0 {
		file, create := g.newFile(s.Title)
		g.commitAsAgent(s, file, create)
		name := fmt.Sprintf("f%d-%s", g.changes, s.Title)
		g.t.Logf("the teammate makes %s too", name)
		g.pushAsTeammate(fileSet{name: "teammate"}, "echo teammate >"+name)
	}
}

func (g *gitWorkflow) syncing(onto string) func(*modelSession) {
	return func(s *modelSession) {
		g.t.Logf("sync %s onto %s", s.Title, onto)
		target := map[string]fileSet{"main": g.main, "origin/main": g.origin}[onto]
		if s.base.conflictsWith(target) { // a rebase would succeed, and a merge would not
			return
		}
		switch synced, ok := runUnlessConflict[api.Synced](g, s, s.own().conflictsWith(target), "sync", s.ID, "--onto", onto); {
		case !ok:
			// The session has the branch's commits now, as after a fetch, so those of its own that are among them are no longer its work.
			g.check(s, g.filesIn(s.Cwd, g.Git(s.Cwd, "merge-base", "HEAD", g.Git(g.project, "rev-parse", onto))))
			g.undoConflict(s, target)
		case synced.Repositories[0].Result == api.Rebased:
			s.sessionFiles = s.onBase(target)
		default:
			s.sessionFiles = s.onBase(s.base.with(target))
		}
	}
}

// undoConflict goes back to before the session's work differed from a target, so that its later steps are not all refused.
func (g *gitWorkflow) undoConflict(s *modelSession, target fileSet) {
	numbers := slices.DeleteFunc(slices.Sorted(maps.Keys(s.checkpoints)), func(number int) bool {
		for name, line := range s.checkpoints[number].own() {
			if target[name] != "" && target[name] != line {
				return true
			}
		}
		return false
	})
	g.undoTo(s, numbers[len(numbers)-1])
}

// runUnlessConflict runs mj, which must refuse if the model has a conflict, and may if Git can see one.
func runUnlessConflict[Result api.Synced | api.Landed](g *gitWorkflow, s *modelSession, conflicts bool, args ...string) (result Result, ok bool) {
	g.t.Helper()
	before := checkoutState(g.World, g.project)
	r := g.Exec(g.Command(append(args, "--json")...))
	if !conflicts && r.Code == 0 && json.Unmarshal([]byte(r.Stdout), &result) == nil {
		return result, true
	}
	g.t.Logf("it says %s%s", r.Stdout, r.Stderr)
	if r.Code == 0 || !strings.Contains(r.Stdout+r.Stderr, "conflicts with") || !conflicts && !s.mayConflict() {
		g.t.Fatalf("the model has a conflict: %t", conflicts)
	}
	if args[0] == "land" { // a sync fetches
		g.wantUserState(before)
	}
	return result, false
}

func (g *gitWorkflow) undo(s *modelSession) {
	numbers := slices.Sorted(maps.Keys(s.checkpoints))
	g.undoTo(s, numbers[max(len(numbers)-1-g.random.IntN(3), 0)])
}

func (g *gitWorkflow) undoTo(s *modelSession, to int) {
	g.t.Logf("undo %s to %d", s.Title, to)
	undone := rig.JSON[api.Undone](g.World, "undo", s.ID, "--to", strconv.Itoa(to))
	s.checkpoints[undone.Before], s.sessionFiles = s.sessionFiles, s.checkpoints[to]
	g.WaitStatus(s.ID, "idle")
}

func (g *gitWorkflow) landing(how api.Landing, uncommitted bool) func(*modelSession) {
	return func(s *modelSession) {
		args, work := []string{"land", s.ID}, s.committed
		if how != api.AsBranch {
			args = append(args, "--"+string(how))
		}
		if uncommitted {
			args, work = append(args, "--uncommitted"), s.own()
		}
		if len(work) == 0 {
			return
		}
		g.t.Logf("land %s %s", s.Title, args[2:])
		if how == api.AsMerge && !s.base.within(g.main) {
			before := checkoutState(g.World, g.project)
			g.Refused("would also bring", args...)
			g.wantUserState(before)
			return
		}
		landed, ok := runUnlessConflict[api.Landed](g, s, how != api.AsBranch && work.conflictsWith(g.main), args...)
		if !ok {
			return
		} else if how != api.AsBranch {
			g.main = g.main.with(work)
		}
		g.everLanded = g.everLanded.with(work)
		g.wantFiles("the landed branch", g.filesIn(g.project, landed.Branch), s.base.with(work))
		if s.own().within(work) && g.Show(s.ID).Landed == nil { // check tests the converse
			g.t.Fatalf("all of %s has landed, but it has no mark", s.Title)
		}
	}
}

func (g *gitWorkflow) wantUserState(before string) {
	if after := checkoutState(g.World, g.project); after != before {
		g.t.Fatalf("a refused landing left\n%s\nof\n%s", after, before)
	}
}

// filesIn reads the files of a commit, or with --untracked those of the working tree.
func (g *gitWorkflow) filesIn(dir, commit string) fileSet {
	files := fileSet{}
	for line := range strings.Lines(g.shell(dir, "git grep -e . "+commit+" -- 'f*' || [ $? = 1 ]")) {
		name, text, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), commit+":"), ":")
		files[name] += text
	}
	return files
}

func (g *gitWorkflow) wantFiles(where string, got, want fileSet) {
	g.t.Helper()
	if want = want.existing(); !maps.Equal(got, want) {
		g.t.Fatalf("%s lacks %v, and should not have %v", where, want.without(got), got.without(want))
	}
}

// check expects the diff to leave out exactly those of the session's files that are in merged.
func (g *gitWorkflow) check(s *modelSession, merged fileSet) {
	g.wantFiles(s.Title+"'s checkout", g.filesIn(s.Cwd, "--untracked"), s.base.with(s.own()))
	g.wantFiles(s.Title+"'s last commit", g.filesIn(s.Cwd, "HEAD"), s.base.with(s.committed))
	diff, name := fileSet{}, ""
	for line := range strings.Lines(g.Mj("diff", s.ID)) {
		if header, found := strings.CutPrefix(line, "diff --git a/"); found {
			name, _, _ = strings.Cut(header, " ")
			diff[name] = ""
		} else if strings.HasPrefix(line, "deleted file") {
			diff[name] = deleted
		} else if !strings.HasPrefix(line, "+++") && line[0] == '+' {
			diff[name] += strings.TrimSpace(line[1:])
		}
	}
	want := s.own()
	maps.DeleteFunc(want, func(name, line string) bool {
		wasDeleted := merged != nil && merged[name] == "" && s.committed[name] == deleted && diff[name] == ""
		return merged[name] == line || wasDeleted
	})
	if !maps.Equal(diff, want) {
		g.t.Fatalf("%s's diff has %v, and not %v", s.Title, diff, want)
	}
	if shown := g.Show(s.ID); shown.Git.Files != len(diff) || shown.Landed != nil && !s.own().within(g.everLanded) {
		g.t.Fatalf("%s has %v, but shows %+v and the mark %+v", s.Title, diff, shown.Git, shown.Landed)
	}
	g.checkUser()
}

func (g *gitWorkflow) checkUser() {
	g.wantFiles("main", g.filesIn(g.project, "main"), g.main)
	if status := g.Git(g.project, "status", "--short"); status != userStatus {
		g.t.Fatalf("the user's status is\n%s", status)
	}
	inHistory := strings.Fields(g.Git(g.project, "log", "--branches", "--remotes", "--name-only", "--format="))
	for name := range g.everLanded {
		if !slices.Contains(inHistory, name) {
			g.t.Fatalf("%s was landed, and is now on no branch", name)
		}
	}
}

// cleanUp lands the first session, and checks that `mj clean` then loses nothing.
func (g *gitWorkflow) cleanUp() {
	g.agentCommits(g.sessions[0])
	g.landing(api.AsSquash, true)(g.sessions[0])
	g.t.Log(g.Mj("clean", "--yes"))
	g.checkUser()
	left := g.List()
	for _, s := range g.sessions {
		if !s.own().within(g.everLanded) && !slices.ContainsFunc(left, func(other api.Session) bool { return other.ID == s.ID }) {
			g.t.Fatalf("%s was removed with %v", s.Title, s.own().without(g.everLanded))
		}
	}
}
