package scenarios

import (
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
)

func TestATokenInTheSourcesConfigStaysOutOfAContainerAndComesBack(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	y.configure(engines.Image, "git_credentials = false")
	secret := strings.Replace(y.url, "//", "//me:"+forgePassword+"@", 1)
	y.Git(y.app, "config", "remote.origin.url", secret)
	y.Git(y.app, "config", "url.https://dummy-other@example.com/.insteadOf", "short:")
	y.Git(y.app, "config", "core.sshCommand", "ssh -i ~/.ssh/work")
	s := y.New(y.app)
	defer y.Mj("destroy", "--yes", s.ID)

	y.Mj("move", s.ID, "--target", "box")
	y.expect(s.ID, "git remote get-url origin; grep -rl dummy- /workspace || true", y.url)
	y.Mj("move", s.ID, "--target", "localhost")
	y.expect(s.ID, "git remote get-url origin; git config core.sshCommand", secret+"\nssh -i ~/.ssh/work")
}

func TestHooksWrittenInAContainerReachABareTargetOnlyWithConsent(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	s := y.start()
	y.Do(s.ID, "mkdir .claude && echo {} >.claude/settings.json")
	y.Refused(".claude/settings.json", "move", s.ID, "--target", "localhost")
	if now := y.Show(s.ID); now.Status() != "idle" || now.PID != s.PID {
		t.Errorf("its agent %d is %s as %d", s.PID, now.Status(), now.PID)
	}
	y.Refused(".claude/settings.json", "fork", s.ID, "--target", "localhost")
	y.Mj("stop", s.ID)
	y.Refused(".claude/settings.json", "resume", s.ID, "--target", "localhost")
	if all := y.List(); len(all) != 1 || all[0].State != api.Stopped {
		t.Fatalf("the sessions are %+v", all)
	}
	y.Mj("resume", s.ID, "--target", "localhost", "--yes")
	y.Mj("stop", s.ID)
	y.Mj("resume", s.ID)
	y.expect(s.ID, "cat .claude/settings.json", "{}")
}

func TestDestroyAsksAboutFilesBesideAContainersCheckout(t *testing.T) {
	y := newYard(t, "docker", api.LocalMachine)
	s := y.start()
	y.Do(s.ID, "echo findings >../report.md")
	y.Refused("report.md", "destroy", s.ID)
	y.Mj("stop", s.ID)
	y.Refused("report.md", "destroy", s.ID)
}
