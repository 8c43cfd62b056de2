package scenarios

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func TestClaudeCodeMovesThroughEveryEngineWithItsWorkAndConversation(t *testing.T) {
	t.Parallel()
	docker, podman, containerd := engines.Start(t, "docker"), engines.Start(t, "podman"), engines.Start(t, "containerd")
	y := &yard{World: rig.NewWorld(t, rig.Env(docker.Env...), rig.Env(containerd.Env...)), t: t, forge: engines.NewForge(t, "")}
	download.Link(t, y.Cache, "claude")
	remoteCache := filepath.Join(podman.Account.Home, ".cache/tmux-mj")
	engines.Output(t, podman.Account.Command("mkdir", "-p", install.Root(remoteCache)))
	download.Link(t, remoteCache, "claude")
	y.Configure(model.Start(t).Config(t, "claude", "claude", y.Path(".claude")) +
		docker.Target(t, "docker", api.LocalMachine, engines.Image, "host") +
		podman.Target(t, "podman", "far", engines.Image, "host") +
		containerd.Target(t, "containerd", api.LocalMachine, engines.Image, "host"))
	app, _ := y.published("app")
	y.Write(".claude/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"projects":{%q:{"hasTrustDialogAccepted":true}}}`, app))

	s := y.New(app, "--profile", "claude")
	y.Mj("exec", s.ID, "--", "sh", "-ec", `echo 1 >kept; git add kept; git commit -qm Unpushed
		echo 2 >>kept; git stash -q
		echo 3 >>kept; git add kept; echo 4 >>kept; echo 5 >untracked; chmod +x untracked; ln -s kept link`)
	const describe = `git for-each-ref refs/heads refs/stash; git stash list; git status -sb; git ls-files -s; git diff
		cat untracked; test -x untracked; readlink link`
	tree := y.Mj("exec", s.ID, "--", "sh", "-ec", describe)
	y.Mj("send", s.ID, "[[say first]]")
	y.Mj("wait", s.ID)

	said := "say:first"
	for hop, to := range []string{"docker", "podman", "containerd", "localhost"} {
		y.Mj("move", s.ID, "--target", to, "--yes")
		y.expect(s.ID, describe, tree)

		if hop == 0 { // as root in a container, Claude Code acts without asking
			y.Mj("send", s.ID, "[[sh :>/x]]")
			y.Mj("wait", s.ID)
			y.expect(s.ID, "ls /x", "/x")
			said += " sh::>/x"
		}
		// The model repeats every directive that the harness sends it, of any turn.
		y.Mj("send", s.ID, "[[recall]]")
		said += " recall:"
		y.WaitScreen(s.ID, model.Recalled+" "+said)
		y.Mj("wait", s.ID)
	}
	for _, y.runtime = range []engines.Runtime{docker, podman, containerd} {
		y.nothingLeft(s.ID)
	}
}
