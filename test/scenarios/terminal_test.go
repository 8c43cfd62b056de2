package scenarios

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// behindRelay configures the target "far" on a real sshd, and returns its link
// and a project there.
func behindRelay(t *testing.T, w *rig.World) (link *engines.Relay, project string) {
	host, link := engines.BareSSH(t).Relayed(t)
	w.Configure(host.Machine("far"))
	return link, host.Account.Project(t)
}

// demanding uses all that an agent asks of its terminal, and then shows what
// it is sent, up to a full stop. It ends once it has been resized.
const demanding = `printf '\033c\033[3J'; seq 5000; printf '\033[?1049hgone\033[?1049l\033[?2026h\033[1;35m╭─漢字─╮\033[m\033[?2026l\n'; ` +
	`printf '\033]52;c;%s\a\033[>4;2m\033[?2004;1000;1006h' "$(printf "$name" | base64)"; stty -icanon -echo -icrnl; echo "keys""?"; ` +
	`while key=$(dd bs=1 count=1 2>/dev/null | cat -v; echo _); [ "$key" != ._ ]; do keys=$keys${key%_}; done; echo "$keys"; ` +
	`until [ "$(stty size)" = "20 90" ]; do sleep 0.01; done; echo "all"" done"; cat`

func TestAWindowBehavesAsAPlainPane(t *testing.T) {
	for _, target := range []string{"localhost", "far", "box"} {
		t.Run(target, func(t *testing.T) {
			var w *rig.World
			var project string
			switch target {
			case "box":
				y := newYard(t, "docker", api.LocalMachine)
				w, project = y.World, y.app
			case "far":
				t.Parallel()
				w = rig.NewWorld(t)
				_, project = behindRelay(t, w)
			default:
				t.Parallel()
				w = rig.NewWorld(t)
				project = w.Project("app")
			}
			w.Run("set", "-g", "history-limit", "9000", ";", "set", "-s", "extended-keys", "on", ";", "set", "-s", "set-clipboard", "on")
			me := w.Attach()
			seen := func(name, pane string) string {
				w.Run("switch-client", "-c", me.Name, "-t", pane)
				me.WaitIn(pane)
				w.Run("send-keys", "-t", pane, "name="+name+"; "+demanding, "Enter")
				me.WaitFor("keys?")
				w.Run("send-keys", "-t", pane, "S-Enter", "C-Up", "Enter")
				me.Paste("two\nlines")
				me.Click("漢字")
				w.Run("resize-window", "-t", pane, "-x", "90", "-y", "20")
				rig.Eventually(t, "the clipboard", func() bool { return strings.TrimSpace(w.Run("show-buffer")) == name })
				me.Type(".")
				me.WaitFor("all done")
				return w.Run("capture-pane", "-pe", "-S", "-", "-t", pane)
			}
			want := seen("plain", strings.TrimSpace(w.Run("new-window", "-dP", "-F", "#{pane_id}", "sh")))
			window := w.Window(w.New(project, "--target", target).ID)
			w.WaitPane(window, "agent ready")
			if diff := cmp.Diff(want, seen("window", window)); diff != "" || !strings.Contains(want, "^[[13;2u") && !strings.Contains(want, "^[[27;2;13~") {
				t.Errorf("-plain +window\n%s\nThe plain pane ended:\n%s", diff, want[len(want)-200:])
			}
		})
	}
}

func TestAnAgentOutlivesItsWindowTheTmuxServerAndTheDaemon(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Conf("set -s set-clipboard on"))
	s := w.New(w.Project("app"))
	w.Do(s.ID, `echo first; seq 200; printf '\a\033]52;c;c2VjcmV0\a\033[?1000h'`)
	for _, mishap := range []func(){
		func() { w.Run("kill-pane", "-t", w.Window(s.ID)) },
		func() { w.Kill(); w.Start() },
	} {
		mishap()
		w.Await(s.ID, "no window", func(s api.Session) bool { return s.Pane == nil })
		w.Mj("open", s.ID)
		pane := w.Window(s.ID)
		w.WaitFormat(pane, "#{mouse_standard_flag}", "1")
		if history := w.Run("capture-pane", "-p", "-S", "-", "-t", pane); !strings.Contains(history, "first\n1\n2\n") || !strings.Contains(history, "\n200\n") {
			t.Errorf("the new window holds:\n%s", history)
		}
	}
	pane := w.Window(s.ID)
	if buffers, bell := w.Run("list-buffers"), w.Format(pane, "#{window_bell_flag}"); buffers != "" || bell != "0" {
		t.Errorf("the repaint wrote the clipboard (%q) or rang the bell (%s)", buffers, bell)
	}

	w.KillDaemon()
	w.Run("send-keys", "-t", pane, "echo still $$", "Enter")
	w.WaitPane(pane, fmt.Sprint("still ", s.PID))
	if again := w.Window(s.ID); again != pane {
		t.Errorf("the new daemon has pane %s, not %s", again, pane)
	}
}

func TestRealHarnessesTakeALongPromptWholeAndAreRepaintedAsTheyWere(t *testing.T) {
	for _, kind := range []string{"claude", "codex", "opencode", "grok", "gemini"} {
		t.Run(kind, func(t *testing.T) {
			if kind != "claude" && kind != "codex" {
				sandbox.Slow(t)
			}
			t.Parallel()
			w, m := rig.NewWorld(t, rig.Env("PATH="+download.NodeDir(t)+":"+os.Getenv("PATH"))), model.Start(t)
			dir := w.Project("app")
			w.Configure(realProfile(t, w, m, kind, kind, dir))
			id := w.Mj("new", "--profile", kind, "--cwd", dir, "[[say apple]]")
			w.Mj("wait", id, "--for", "idle", "--timeout", "3m")
			w.Await(id, "the first turn", func(s api.Session) bool { return s.Unread })
			w.Run("resize-window", "-t", w.Window(id), "-x", "110", "-y", "32", ";", "set", "-t", w.Window(id), "default-size", "110x32")
			const line = "a line of a long prompt, with 漢字"
			takeTurn(w, id, strings.Repeat(line+"\n", 200)+"[[say pear 漢字]]")
			if !slices.ContainsFunc(m.Requests(), func(body string) bool { return strings.Count(body, line) >= 200 }) {
				t.Error("the model did not get the whole prompt")
			}

			looks := func(pane string) string {
				return regexp.MustCompile(`(?m) +$`).ReplaceAllString(w.Run("capture-pane", "-p", "-t", pane), "") +
					w.Format(pane, "#{cursor_x},#{cursor_y} #{cursor_flag} #{alternate_on} #{mouse_any_flag}#{mouse_sgr_flag} #{keypad_cursor_flag}")
			}
			second := strings.TrimSpace(w.Run("new-window", "-dP", "-F", "#{pane_id}", "-t", w.Format(w.Window(id), "#{session_id}:"), w.Bin+"/mj", "attach", id))
			var diff string
			defer func() { t.Log(diff) }()
			rig.Eventually(t, "a new window to look like the old", func() bool {
				diff = cmp.Diff(looks(w.Window(id)), looks(second))
				return diff == ""
			})
		})
	}
}

func TestAnAgentThatDiesLeavesItsOutputAndKeysToRestartOrStop(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Configure(rig.AgentProfile("flaky", `[ -e ../tried ] || { : >../tried; echo 'error: no API key'; exit 3; }; echo "with $EXPORTED"`))
	me := w.Attach()
	launch := w.Command("new", "--profile", "flaky", "--cwd", w.Project("app"))
	launch.Env = append(launch.Env, "EXPORTED=the shell's variable")
	id := w.Output(launch)
	pane := w.Window(id)
	w.Run("switch-client", "-c", me.Name, "-t", pane)
	me.WaitFor("error: no API key", "exited with code 3", "r restart", "X stop")
	me.Snap("window-exited")

	me.Press("r")
	me.WaitFor("with the shell's variable", "agent ready")
	me.WaitGone("exited with")
	me.Enter("printf '\\033[?1049hpanic'\\!; kill -9 $$")
	me.WaitFor("panic!", "exited with code 137")
	me.Press("X")
	w.WaitStatus(id, "stopped")
	rig.Eventually(t, "the window to close", func() bool { return len(w.Panes()) == 1 })
}

func TestAWindowSaysThatItsWorkerWasKilledAndRestartsIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	pane := w.Window(s.ID)
	w.WaitPane(pane, "agent ready")
	w.Run("send-keys", "-t", pane, "kill -9 $PPID", "Enter")
	w.WaitPane(pane, "interrupted")
	w.Run("send-keys", "-t", pane, "r")
	w.WaitStatus(s.ID, "idle")
	w.Do(s.ID, "echo back")
	w.WaitPane(pane, "\nback")
}

func TestAWindowSaysThatItsLinkDroppedAndReconnects(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	link, project := behindRelay(t, w)
	s := w.New(project, "--target", "far")
	me := w.Attach()
	w.Run("switch-client", "-c", me.Name, "-t", w.Window(s.ID))
	me.WaitFor("agent ready")
	me.Enter(`echo "mid""-turn"; until [ -e ` + project + `/gate ]; do sleep 0.05; done; echo "meanwhile" $$`)
	me.WaitFor("mid-turn")

	link.Pause()
	link.Cut()
	me.WaitFor("mid-turn", "unreachable, reconnecting")
	me.Snap("window-unreachable")
	w.Write(project+"/gate", "")
	link.Resume()
	me.WaitFor("mid-turn", fmt.Sprint("meanwhile ", s.PID))
	me.WaitGone("reconnecting")

	w.KillDaemon()
	w.WaitStatus(s.ID, "idle")
	w.Do(s.ID, "echo after the daemon")
	me.WaitFor("\nafter the daemon")

	w.Mj("daemon", "stop")
	me.WaitFor("the daemon is stopped", "r reconnect")
	me.Press("r")
	me.WaitGone("the daemon is stopped")
	me.WaitFor("\nafter the daemon")
}

func TestExecRunsBesideTheAgentAndPassesOnItsStreamsAndCode(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	const awkward = `a 'b' "c" \ $HOME`
	cmd := w.Command("exec", s.ID, "--", "sh", "-c", `wc -c | tr -d ' '; pwd; echo $MJ_SESSION; printf %s "$1" >&2; exit 7`, "sh", awkward)
	cmd.Stdin = strings.NewReader(strings.Repeat("\x00\xff", 1<<20))
	if diff := cmp.Diff(rig.Result{Stdout: fmt.Sprintf("2097152\n%s\n%s\n", s.Cwd, s.ID), Stderr: awkward, Code: 7}, w.Exec(cmd)); diff != "" {
		t.Error(diff)
	}
	if got := w.Exec(w.Command("exec", s.ID, "--", "no-such-program")); got.Code != 127 || !strings.Contains(got.Stderr, "no-such-program") {
		t.Errorf("got %+v", got)
	}

	shell := rig.NewTerminal(t, w.Command("exec", s.ID))
	shell.Enter(`echo "in $MJ_SESSION"; stty size`)
	shell.WaitFor("in "+s.ID, "30 100")
}

func TestSendNeverTypesIntoADialog(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	s := w.New(w.Project("app"))
	w.Mj("send", s.ID, `ask 'Delete it all?'; echo "answer=$answer"`)
	w.WaitStatus(s.ID, "waiting")
	w.Refused("dialog", "send", s.ID, "yes")
	w.WaitPane(w.Window(s.ID), "Delete it all?\n")
	w.Run("send-keys", "-t", w.Window(s.ID), "no", "Enter")
	w.WaitScreen(s.ID, "answer=no")
}

func TestForwardBringsASessionsPortHere(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	_, project := behindRelay(t, w)
	s := w.New(project, "--target", "far")
	body := strings.Repeat("dev server\n", 100_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
	defer server.Close()
	at, _ := url.Parse(server.URL)

	cmd := w.Command("forward", s.ID, at.Port(), "--json")
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("mj forward did not start", err)
	}
	var forward struct{ Address string }
	if err := json.NewDecoder(bufio.NewReader(stdout)).Decode(&forward); err != nil || forward.Address == at.Host {
		t.Fatalf("got %+v, %v", forward, err)
	}
	response, err := http.Get("http://" + forward.Address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); string(got) != body {
		t.Errorf("got %d bytes of %d: %v", len(got), len(body), err)
	}
	if err := cmd.Process.Signal(syscall.SIGINT); err != nil || cmd.Wait() != nil {
		t.Errorf("mj forward ended with %v, %v", cmd.ProcessState, err)
	}

	server.Close()
	w.Refused("shares this machine's ports", "forward", s.ID, at.Port()+":"+at.Port())
	w.Refused("not a port", "forward", s.ID, "70000")
}
