package engines_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestPlainSSHLogsInToAScratchHome(t *testing.T) {
	host := engines.SSH(t)
	want := host.Account.Name + " " + host.Account.Home
	args := []string{host.Alias, "echo $(id -un) $PWD"}
	for _, cmd := range []*exec.Cmd{exec.Command("ssh", args...), host.Account.Command("ssh", args...)} {
		if got := engines.Output(t, cmd); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFishAccountBehindAJumpHost(t *testing.T) {
	host := engines.NewSSHD(t).As(t, engines.NewAccount(t, "fish")).Behind(t, engines.SSH(t))
	if got := engines.Output(t, exec.Command("ssh", host.Alias, "status fish-path")); filepath.Base(got) != "fish" {
		t.Errorf("the shell is %q", got)
	}
}

func TestRelayDelaysHoldsAndCuts(t *testing.T) {
	host, relay := engines.SSH(t).Relayed(t)
	cat := exec.Command("ssh", host.Alias, "cat")
	in, _ := cat.StdinPipe()
	out, _ := cat.StdoutPipe()
	if err := cat.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(out)
	echo := func(least time.Duration) {
		t.Helper()
		start := time.Now()
		fmt.Fprintln(in, "ping")
		if !lines.Scan() || time.Since(start) < least {
			t.Fatalf("got %q after %v, want an echo after %v", lines.Text(), time.Since(start), least)
		}
	}
	echo(0)
	relay.Delay(50 * time.Millisecond)
	echo(50 * time.Millisecond)

	relay.Pause()
	fmt.Fprintln(in, "held")
	relay.Resume()
	if !lines.Scan() || lines.Text() != "held" {
		t.Fatalf("got %q after a pause", lines.Text())
	}

	relay.Pause()
	fmt.Fprintln(in, "lost")
	relay.Cut()
	if rest, _ := io.ReadAll(out); len(rest) > 0 || cat.Wait() == nil {
		t.Errorf("ssh got %q through a cut link and ended with %v", rest, cat.ProcessState)
	}
}
