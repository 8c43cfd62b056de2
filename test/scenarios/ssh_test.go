package scenarios

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestAMachineAddedInSettingsKeepsItsAgentThroughACutLink(t *testing.T) {
	t.Parallel()
	host, link := engines.BareSSH(t).Relayed(t)
	w := rig.NewWorld(t)
	me := w.Attach()

	me.Prefix("s")
	me.WaitFor("this computer")
	me.Press("C-a")
	me.WaitFor("from ssh config")
	me.Type(host.Alias)
	me.Until("the filter", func(screen string) bool { return strings.Count(screen, host.Alias) > 1 })
	me.Press("Tab")
	me.WaitFor("New machine")
	me.Press("C-u")
	me.Enter("far")
	me.Until("the new machine to be ready", farIsReady)
	me.Snap("settings-machines")
	me.Press("Tab")
	me.Until("its runtime", func(screen string) bool { return onOneLine(screen, "[x]", "far", "bare", "● available") })
	me.Press("Escape")
	me.Until("the popup to close", func(screen string) bool {
		return strings.Contains(screen, "[main]") && !strings.Contains(screen, "Runtimes")
	})

	s := w.New(host.Account.Project(t), "--target", "far")
	me.Prefix("g")
	me.WaitFor("far")
	me.Press("Enter")
	me.WaitIn(w.Window(s.ID))
	gate := filepath.Join(s.Cwd, "gate")
	me.Enter("mkfifo gate; echo mid''-turn; cat gate >work; rm gate; echo turn'' over")
	me.WaitFor("mid-turn")

	link.Pause()
	link.Cut()
	me.WaitFor("unreachable, reconnecting")
	if now := w.WaitStatus(s.ID, "unreachable"); now.State != api.Running {
		t.Fatalf("the session is %s", now.State)
	}
	engines.Output(t, host.Account.Command("sh", "-c", `echo offline >"$1"`, "sh", gate))
	link.Resume()
	me.WaitFor("turn over")
	if now := w.WaitStatus(s.ID, "idle"); now.PID != s.PID {
		t.Errorf("the agent was %d and is now %d", s.PID, now.PID)
	}

	w.Mj("stop", s.ID)
	if syscall.Kill(s.PID, 0) == nil {
		t.Error("the agent outlived its stop")
	}
	w.Mj("resume", s.ID)
	w.WaitStatus(s.ID, "idle")
	w.Do(s.ID, "grep offline work")
}

func farIsReady(screen string) bool {
	return onOneLine(screen, "far", "● ready", "bare") && !strings.Contains(screen, "Testing")
}

func onOneLine(screen string, parts ...string) bool {
	return slices.ContainsFunc(strings.Split(screen, "\n"), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func TestAnAgentStartsBehindAJumpHostUnderFishWithAThinPath(t *testing.T) {
	t.Parallel()
	account := engines.NewAccount(t, "fish")
	host := engines.BareSSH(t).As(t, account).Behind(t, engines.SSH(t))
	w := rig.NewWorld(t)
	w.Write(account.Home+"/.local/bin/only-here", "#!/bin/sh\nmj-worker status idle; echo found me; exec cat")
	w.Write(account.Home+"/.config/fish/config.fish", "echo -n 'Welcome, with no newline'")
	account.Own(t, account.Home)
	sshConfig := w.Write("ssh_config", "Include "+host.Config)
	w.Configure(host.Machine("far") + "extra_args = ['-F', '" + sshConfig + "']\n[profiles.mine]\nkind = 'command'\ncommand = ['only-here']")

	s := w.New(account.Project(t), "--target", "far", "--profile", "mine")
	w.WaitScreen(s.ID, "found me")
}

func TestAHungMachineDelaysNothingElseAndLosesNothing(t *testing.T) {
	t.Parallel()
	host, link := engines.BareSSH(t).Relayed(t)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far"))
	s := w.New(host.Account.Project(t), "--target", "far", "--title", "faraway")
	w.Do(s.ID, "echo kept >work")
	me := w.Attach()

	link.Pause()
	me.Prefix("g")
	me.WaitFor("faraway")
	w.Do(w.New(w.Project("near")).ID, "true")
	me.WaitFor("unreachable")
	if now := w.Show(s.ID); now.State != api.Running || now.Activity != api.Unreachable {
		t.Errorf("the session is %s and %s", now.State, now.Activity)
	}

	link.Resume()
	w.Mj("targets", "--refresh")
	if now := w.WaitStatus(s.ID, "idle"); now.PID != s.PID {
		t.Errorf("the agent was %d and is now %d", s.PID, now.PID)
	}
	w.Do(s.ID, "grep kept work")
}

func TestAnAgentAndItsForwardedKeysOutliveOurSSHClient(t *testing.T) {
	t.Parallel()
	host := engines.BareSSH(t).With(t, "ForwardAgent yes")
	socket := filepath.Join(engines.Dir(t), "agent")
	w := rig.NewWorld(t, rig.Env("SSH_AUTH_SOCK="+socket))
	keys := exec.Command(sandbox.Need(t, "ssh-agent"), "-D", "-a", socket)
	if err := keys.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = keys.Process.Kill(), keys.Wait() })
	rig.Eventually(t, "ssh-agent to listen", func() bool {
		conn, err := net.Dial("unix", socket)
		return err == nil && conn.Close() == nil
	})
	w.Output(w.Program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "throwaway", "-f", "key"))
	w.Output(w.Program("ssh-add", "key"))
	w.Configure(host.Machine("far"))
	s := w.New(host.Account.Project(t), "--target", "far")
	w.Do(s.ID, "ssh-add -l | grep throwaway")

	sockets, err := w.Sockets()
	if err != nil {
		t.Fatal(err)
	}
	masters, _ := filepath.Glob(filepath.Join(sockets, "ssh-*"))
	if len(masters) != 1 {
		t.Fatalf("the connections are %q", masters)
	}
	var pid int
	said := w.Exec(w.Program("ssh", "-S", masters[0], "-O", "check", host.Alias)).Stderr
	if _, err := fmt.Sscanf(said, "Master running (pid=%d)", &pid); err != nil {
		t.Fatal(said)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}

	w.Mj("targets", "--refresh")
	if now := w.WaitStatus(s.ID, "idle"); now.PID != s.PID {
		t.Errorf("the agent was %d and is now %d", s.PID, now.PID)
	}
	rig.Eventually(t, "the session to answer", func() bool { return w.Exec(w.Command("capture", s.ID)).Code == 0 })
	w.Do(s.ID, "ssh-add -l | grep throwaway")
}

func TestTwoControllersShareAHostWithoutTouchingEachOther(t *testing.T) {
	t.Parallel()
	host := engines.BareSSH(t)
	mine, theirs, project := rig.NewWorld(t), rig.NewWorld(t), host.Account.Project(t)
	mine.Configure(host.Machine("far"))
	theirs.Configure(host.Machine("far"))
	s := theirs.New(project, "--target", "far")

	mine.Mj("destroy", "--yes", mine.New(project, "--target", "far").ID)
	mine.Mj("recover")
	mine.Mj("daemon", "stop")
	if left := mine.List(); len(left) > 0 {
		t.Errorf("I have %+v", left)
	}
	if now := theirs.Do(s.ID, "test -f README.md"); now.PID != s.PID {
		t.Errorf("their agent was %d and is now %d", s.PID, now.PID)
	}
}

func TestSettingsLetsSSHAskAboutANewHostKey(t *testing.T) {
	t.Parallel()
	known := filepath.Join(engines.Dir(t), "known_hosts")
	host := engines.BareSSH(t).With(t, "GlobalKnownHostsFile /dev/null", "UserKnownHostsFile "+known)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far"))
	me := w.Attach()

	me.Prefix("s")
	me.WaitFor("far")
	me.Press("Down", "C-t")
	me.WaitFor("No connection to far", "Host key verification failed")
	me.Snap("settings-first-contact")
	me.Press("Enter")
	me.WaitFor("continue connecting")
	rig.Eventually(t, "ssh to give up", func() bool {
		me.Press("C-c") // again and again: ssh misses one that comes between its prompt and its read
		return !strings.Contains(fmt.Sprint(w.Processes()), "-- "+host.Alias+" ")
	})
	me.WaitFor("Press Enter")
	me.Press("Enter")
	me.WaitFor("this computer")
	me.Press("C-t")
	me.WaitFor("No connection to far")
	me.Press("Enter")
	me.Until("ssh to ask again", func(screen string) bool {
		return strings.Count(screen, "continue connecting") > strings.Count(screen, "Press Enter")
	})
	me.Enter("yes")
	me.Until("the machine to be ready", farIsReady)
	w.WaitFile(known, "ssh-ed25519")
}

func TestAStoppedSessionOutlivesItsMachine(t *testing.T) {
	t.Parallel()
	sandbox.Slow(t)
	docker := engines.Start(t, "docker")
	w := rig.NewWorld(t, rig.Env(docker.Env...))
	app := w.Project("app")
	w.Git(app, "remote", "add", "origin", engines.NewForge(t, "").Publish(t, app))
	near := docker.Target(t, "near", api.LocalMachine, engines.Image, "host")
	w.Configure(near + docker.Target(t, "box", "far", engines.Image, "host") + "[targets.unused]\nkind = 'podman'\nmachine = 'far'\nenabled = false")
	s := w.New(app, "--target", "box")
	w.Do(s.ID, "echo work >unsaved")
	w.Mj("stop", s.ID)

	w.Configure(near) // as `mj ec2 destroy` leaves it
	w.Mj("targets", "--refresh")
	w.Mj("resume", s.ID, "--target", "near")
	w.WaitStatus(s.ID, "idle")
	w.Do(s.ID, "grep work unsaved")
}

func TestAForkSavesTheCheckpointOfALostMachine(t *testing.T) {
	t.Parallel()
	host, link := engines.BareSSH(t).Relayed(t)
	w := rig.NewWorld(t)
	w.Configure(host.Machine("far"))
	s := w.New(host.Account.Project(t), "--target", "far")
	w.Do(s.ID, "echo stashed >a && git stash -qu && echo work >b")
	w.Mj("checkpoint", s.ID)
	link.Pause()
	defer link.Resume()
	link.Cut()
	w.WaitStatus(s.ID, "unreachable")

	twin := w.Mj("fork", s.ID, "--target", "localhost")
	w.Mj("stop", twin)
	w.Mj("resume", twin)
	w.WaitStatus(twin, "idle")
	w.Do(twin, "git stash pop -q && grep stashed a && grep work b")
}

func TestSettingsLetsSSHAskForAPassphraseAndASecondFactor(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	host := engines.NewSSHD(t, "PasswordAuthentication yes", "AuthenticationMethods publickey,password")
	w.Output(w.Program("sh", "-c", `install -m 600 "$0" key && ssh-keygen -q -p -a 1 -N dummy-phrase -f key`, host.Key))
	host.Key = w.Path("key")
	w.Configure(host.With(t).Machine("far"))
	me := w.Attach()

	me.Prefix("s")
	me.WaitFor("far")
	me.Press("Down", "C-t")
	me.WaitFor("No connection to far")
	me.Press("Enter")
	me.WaitFor("Enter passphrase")
	me.Enter("dummy-phrase")
	me.WaitFor("password:")
	me.Enter(engines.Password)
	me.Until("the machine to be ready", farIsReady)
	w.Do(w.New(host.Account.Project(t), "--target", "far").ID, "true")
}
