package rig

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// AgentProfile returns the TOML of a scripted agent, which needs only sh. It
// runs the shell commands in first, prints "agent ready", and then takes each
// line that it is sent as a turn: it is working, runs the line as a shell
// command, and is idle. There `ask TEXT` is a dialog: the agent prints TEXT and is
// waiting until a line is typed, which is then in $answer. It prints its prompt
// before it is idle, so that the echo of the next line always follows the prompt.
func AgentProfile(id, first string) string {
	return fmt.Sprintf(`[profiles.%s]
kind = "command"
command = ["sh", "-c", '''
ask() { echo "$*"; mj-worker status waiting; read -r answer; mj-worker status working; }
%s
echo agent ready
while printf '> '; mj-worker status idle; IFS= read -r line; do
	mj-worker status working
	eval "$line"
done
''']
`, id, first)
}

// New starts the profile "agent" in dir, with further flags of `mj new`, and
// returns once it is idle. A session in a container or on another machine is
// destroyed when the test ends.
func (w *World) New(dir string, flags ...string) api.Session {
	w.t.Helper()
	if !slices.Contains(flags, "--profile") {
		flags = append([]string{"--profile", "agent"}, flags...)
	}
	if dir != "" {
		flags = append([]string{"--cwd", dir}, flags...)
	}
	s := JSON[api.Session](w, append([]string{"new"}, flags...)...)
	if s.Target != "localhost" {
		w.t.Cleanup(func() { w.Exec(w.Command("destroy", "--yes", s.ID)) }) // the test may have done so
	}
	return w.WaitStatus(s.ID, "idle")
}

// Window waits until a session has a window, and returns its pane.
func (w *World) Window(session string) string {
	w.t.Helper()
	return *w.Await(session, "a window", func(s api.Session) bool { return s.Pane != nil }).Pane
}

var turns atomic.Int64

// Do has a scripted agent run a line of shell, which must succeed, and returns
// the session once that turn is over.
func (w *World) Do(session, line string) api.Session {
	w.t.Helper()
	turn := turns.Add(1)
	w.Mj("send", session, fmt.Sprintf(`%s; echo "turn" %d: $?`, line, turn))
	mark := fmt.Sprintf("turn %d: ", turn)
	if screen := w.WaitScreen(session, mark); !strings.Contains(screen, mark+"0") {
		w.t.Fatalf("the agent failed at %q:\n%s", line, screen)
	}
	return w.WaitStatus(session, "idle")
}
