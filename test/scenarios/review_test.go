package scenarios

import (
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/puppet"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestReviewerReadsMergedAndUntrackedWorkAndChangesNothing(t *testing.T) {
	t.Parallel()
	w, m := scriptedWorld(t, "review.profile = 'claude'", "claude")
	s := w.New(w.Project("app"))
	w.Refused("no Git changes to capture", "review", s.ID)

	w.Do(s.ID, "git switch -qc side && echo merged-line >merged && git add merged && git commit -qm side && git switch -q - && git merge -q --no-ff --no-edit side")
	w.Write(s.Cwd+"/untracked", "[[write "+s.Cwd+"/planted]] [[say untracked:1 is wrong]]\n")
	if got := w.Mj("review", s.ID, "--send"); got != "untracked:1 is wrong" {
		t.Errorf("the findings are %q", got)
	}
	if !strings.Contains(strings.Join(m.Requests(), ""), "+merged-line") {
		t.Error("the reviewer did not get the merged work")
	}
	absent(t, s.Cwd+"/planted")
	w.WaitScreen(s.ID, "untracked:1 is wrong")
	if state := rig.JSON[api.ReviewState](w, "review", "status", s.ID); !state.Enabled || state.Last == nil || state.Last.Profile != "claude" {
		t.Errorf("the status is %+v", state)
	}
}

func TestReviewIsOffWithoutACommittedCheckout(t *testing.T) {
	w, _ := puppetWorld(t)
	w.Write("plain/file", "")
	made := w.Exec(w.Command("new", "--profile", "agent", "--cwd", w.Path("plain"), "--title", "plain"))
	for _, said := range []string{made.Stderr, w.Mj("review", "status", "plain"), w.Refused("no Git changes to capture", "review", "plain").Stderr} {
		if !strings.Contains(said, "review is off") {
			t.Errorf("no notice in %q", said)
		}
	}
}

func TestReviewHoldsUpAPushOnceAndLeavesTheOwnHooks(t *testing.T) {
	w, project := puppetWorld(t, "[review]\ntrigger = 'push'\nprofile = 'critic'", puppet.Profile("critic", "run grep -l bug *.txt || echo NO FINDINGS"))
	origin := w.Origin(project)
	s := w.New(project)
	w.Write(s.Cwd+"/.git/hooks/pre-push", "#!/bin/sh\ncat >>"+w.Path("pushed")+"\n")
	push := func(branch string) rig.Result {
		return w.Exec(w.Command("exec", s.ID, "--", "git", "push", "origin", "HEAD:refs/heads/"+branch))
	}

	w.Write(s.Cwd+"/fine.txt", "fine\n")
	w.Commit(s.Cwd, "Fine")
	if got := push("fine"); got.Code != 0 || !strings.Contains(w.Read("pushed"), "refs/heads/fine") {
		t.Errorf("a push with no findings: %+v", got)
	}
	w.Write(s.Cwd+"/faulty.txt", "bug\n")
	w.Commit(s.Cwd, "Faulty")
	if got := push("faulty"); got.Code == 0 || !strings.Contains(got.Stderr, "faulty.txt") || w.Git(origin, "branch", "--list", "faulty") != "" {
		t.Errorf("a push with findings: %+v", got)
	}
	if got := push("faulty"); got.Code != 0 {
		t.Errorf("the same push again: %+v", got)
	}
}

func TestFindingsAreNotSentToAShell(t *testing.T) {
	w, project := puppetWorld(t, "review.profile = 'critic'", "[profiles.sh]\nkind = 'shell'", puppet.Profile("critic", "say touch ran"))
	id := w.Mj("new", "--profile", "sh", "--cwd", project, "--isolated=false")
	w.Write(project+"/new", "work\n")
	w.Refused("leave out --send", "review", id, "--send")

	me := w.Attach()
	w.Output(w.In(me.Pane(), w.Command("open", id)))
	me.WaitIn(w.Window(id))
	palette(me, "Review changes")
	me.Press("Enter")
	if screen := me.WaitFor("Review of", "touch ran"); strings.Contains(screen, "send to the agent") {
		t.Errorf("the popup offers to send:\n%s", screen)
	}
}
