package harness_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
)

// A replay feeds an agent signals by hand, and keeps what comes of them.
type replay struct {
	*harness.Agent

	mu         sync.Mutex
	activities []api.Activity
	typed      string
}

func newReplay(s *stagedHome, req harness.Request) *replay {
	r := new(replay)
	r.Agent = s.prepare(req, harness.StartOptions{
		Changed: func(status harness.Status) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.activities = slices.Compact(append(r.activities, status.Activity))
		},
		Type: func(keys []byte) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.typed += string(keys)
			return nil
		},
	})
	return r
}

func replayOf(t *testing.T, kind harness.Kind) *replay {
	return newReplay(newMachine(t).newHome(), request(t, kind, scratch(t)))
}

func (r *replay) reports(states ...string) {
	for _, state := range states {
		r.Output([]byte("\x1b]7501;state=" + state + "\x1b\\"))
	}
}

func (r *replay) wantActivities(t *testing.T, want ...api.Activity) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.activities, want) {
		t.Errorf("went through %v, want %v", r.activities, want)
	}
}

func permissionRequest(command string) []byte {
	return []byte(`{"hook_event_name":"PermissionRequest","tool_name":"Bash","tool_input":{"command":"` + command + `"}}`)
}

func TestTextThatLooksLikeAStateIsNotOne(t *testing.T) {
	for _, kind := range []harness.Kind{harness.Claude, harness.Codex, harness.Command} {
		r := replayOf(t, kind)
		r.reports("idle")
		r.Output([]byte("⠸ Working… (esc to interrupt)\r\nDo you trust this? Enterprise ]7501;state=blocked\r\n"))
		r.reports("blocked:kind=question:msg=V2hpY2gbCm9uZT8=")
		r.Output([]byte("⠸ Working…"))
		r.wantActivities(t, api.Idle, api.Waiting)
		if got := r.Status(); got.Detail != "Which one?" || got.Ready || got.Turns != 0 {
			t.Errorf("%s: %+v", kind, got)
		}
	}
}

func TestARequestSettledWithoutADialogNeverReadsWaiting(t *testing.T) {
	r := replayOf(t, harness.Codex)
	r.reports("idle", "working")
	r.Hook(t.Context(), permissionRequest("ls"))
	r.reports("done")
	r.wantActivities(t, api.Idle, api.Working, api.Idle)
}

func TestWaitingComesWithWhatIsAskedAndEscWithdrawsIt(t *testing.T) {
	r := replayOf(t, harness.Claude)
	r.reports("working", "blocked:kind=permission")
	if r.Status().Ready {
		t.Error("ready for a prompt at a dialog")
	}
	output := make(chan []byte)
	go func() { output <- r.Hook(t.Context(), permissionRequest("make deploy")) }()
	eventually(t, "the request", func() bool { return r.Status().Detail == "Bash: make deploy" })
	id := r.Status().Approvals[0].ID

	r.reports("idle")
	if out := <-output; out != nil {
		t.Errorf("the hook answered %s", out)
	}
	if err := r.Answer(api.Decision{ID: id, Allow: true}); !errors.Is(err, api.ErrStale) {
		t.Errorf("a late answer gave %v", err)
	}
}

func TestKeysAreNotTypedWhenTheyMightAnswerAnotherRequest(t *testing.T) {
	r := replayOf(t, harness.Codex)
	r.reports("working")
	r.Hook(t.Context(), permissionRequest("ls"))
	r.Hook(t.Context(), permissionRequest("make deploy"))
	r.reports("blocked:kind=permission")
	for _, asked := range r.Status().Approvals {
		if err := r.Answer(api.Decision{ID: asked.ID, Allow: true}); err == nil || asked.Answerable {
			t.Errorf("%s was answered", asked.Summary)
		}
	}
	if len(r.Status().Approvals) != 2 || r.typed != "" {
		t.Errorf("typed %q at %+v", r.typed, r.Status())
	}
}

func TestAnAnswerThatTheHarnessIgnoresFailsAndTheDialogStaysListed(t *testing.T) {
	t.Parallel()
	r := replayOf(t, harness.Claude)
	r.reports("working", "blocked:kind=permission")
	go r.Hook(t.Context(), permissionRequest("make deploy"))
	eventually(t, "the request", func() bool { return r.Status().Detail == "Bash: make deploy" })
	id := r.Status().Approvals[0].ID
	err := r.Answer(api.Decision{ID: id, Allow: true})
	if now := r.Status(); err == nil || now.Activity != api.Waiting || len(now.Approvals) != 1 || now.Approvals[0].ID == id {
		t.Errorf("the answer gave %v, and left %+v", err, now)
	}
}

func TestAChangeIsShownAsADiffOnlyIfThatIsExact(t *testing.T) {
	dir := scratch(t)
	write(t, dir+"/f", "a\nb\na\n")
	write(t, dir+"/image", "\x00\x01")
	write(t, dir+"/n", `{"cells":[{"cell_type":"code","source":"x"}]}`)
	for input, want := range map[string]string{
		`{"file_path":"f","edits":[{"old_string":"b","new_string":"a"},{"old_string":"a","new_string":"c","replace_all":true}]}`: "-a\n-b\n-a\n+c\n+c\n+c\n",
		`{"file_path":"f","old_string":"a","new_string":"c"}`:                                                                    `"old_string": "a"`,
		`{"file_path":"new","content":"x"}`:                                                                                      "--- /dev/null\n+++ new\n",
		`{"path":"f","content":"x\n","mode":"append"}`:                                                                           " a\n+x\n",
		`{"file_path":"image","content":"x"}`:                                                                                    "All that is in image now is lost",
		`{"notebook_path":"n","cell_id":"cell-0","edit_mode":"delete"}`:                                                          "+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
		`{"notebook_path":"n","new_source":"y","edit_mode":"insert"}`:                                                            "+++ n, cell 1 (code)\n@@ -0,0 +1 @@\n+y\n",
	} {
		r := replayOf(t, harness.Kimi)
		r.Hook(t.Context(), []byte(`{"hook_event_name":"PermissionRequest","cwd":"`+dir+`","tool_name":"Edit","tool_input":`+input+`}`))
		r.reports("working", "blocked:kind=permission")
		if got := r.Status().Approvals; len(got) != 1 || !strings.Contains(got[0].Text, want) {
			t.Errorf("%s is shown as %+v", input, got)
		}
	}
}

func TestARequestShowsAllThatDecidesWhatItDoes(t *testing.T) {
	dir, outside := scratch(t), must(filepath.EvalSymlinks(scratch(t)))
	write(t, outside+"/rc", "old\n")
	for link, target := range map[string]string{"notes": outside + "/rc", "docs": outside, "dangling": outside + "/new", "loop": "loop"} {
		check(t, os.Symlink(target, dir+"/"+link))
	}
	for input, want := range map[string]string{
		`{"command":"make","description":"Build","timeout":9,"dangerouslyDisableSandbox":false}`: "make",
		`{"command":"rm -r *","cwd":"/srv","dangerouslyDisableSandbox":true}`:                    "(cwd: \"/srv\")\n(dangerouslyDisableSandbox: true)\nrm -r *",
		`{"command":"make","path":"f","diff":"+x"}`:                                              "(diff: \"+x\")\n(path: \"f\")\nmake",
		`{"file_path":"notes","content":"x"}`:                                                    "Through a symbolic link, notes is " + outside + "/rc.\n--- notes",
		`{"file_path":"docs/a/b","content":"x"}`:                                                 "Through a symbolic link, docs/a/b is " + outside + "/a/b.\n",
		`{"file_path":"dangling","content":"x"}`:                                                 "Through a symbolic link, dangling is " + outside + "/new.\n",
		`{"file_path":"loop","content":"x"}`:                                                     "All that is in loop",
		`{"file_path":"a/b","content":"x"}`:                                                      "--- /dev/null",
	} {
		r := replayOf(t, harness.Kimi)
		r.Hook(t.Context(), []byte(`{"hook_event_name":"PermissionRequest","cwd":"`+dir+`","tool_name":"Bash","tool_input":`+input+`}`))
		r.reports("working", "blocked:kind=permission")
		if got := r.Status().Approvals; len(got) != 1 || !strings.HasPrefix(got[0].Text, want) {
			t.Errorf("%s is shown as %+v", input, got)
		}
	}
}

func TestCodexsLoginReadsWaitingUntilItsPrompt(t *testing.T) {
	r := replayOf(t, harness.Codex)
	r.Output([]byte("included with Plus, Pro, Business, and Enter"))
	r.Output([]byte("prise plans"))
	r.reports("blocked:id=startup/trust", "clear:id=startup")
	r.Output([]byte("\x1b]0;app\a"))
	r.reports("idle")
	r.wantActivities(t, api.Waiting, api.Unknown, api.Idle)
}

func TestAnIdIsTakenOnlyFromTheAgentItself(t *testing.T) {
	r := replayOf(t, harness.Grok)
	start := func(id string) {
		r.Hook(t.Context(), []byte(`{"hook_event_name":"SessionStart","session_id":"`+id+`"}`))
	}
	start("mine")
	start("../../etc")
	start("--always-approve")
	r.Hook(t.Context(), []byte(`{"hook_event_name":"UserPromptSubmit","session_id":"mine"}`))
	start("run-as-a-tool")
	r.Hook(t.Context(), []byte(`{"hook_event_name":"Stop","session_id":"run-as-a-tool"}`))
	if got := r.Status(); got.Conversation != "mine" || got.Activity != api.Working {
		t.Errorf("%+v", got)
	}
}

func TestSignalsAreReadHoweverTheOutputIsSplit(t *testing.T) {
	s, req := newMachine(t).newHome(), request(t, harness.Command, "")
	pieces := []string{
		"\x1b]7501;state=working\a", "\x1b]7501;state=done\x1b\\", "\x1b]7501;state=blocked:id=a/b\x1b\\", "\x1b]7501;state=clear:id=a\a",
		"\x1b]7501;?\x1b\\", "\x1b]52;c;" + strings.Repeat("A", 5000) + "\a", "\x1b]0;title\a", "\x1b[1m", "\x1b", "]", "text",
	}
	rapid.Check(t, func(t *rapid.T) {
		output := []byte(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "output"), ""))
		whole, split := newReplay(s, req), newReplay(s, req)
		whole.Output(output)
		for chunk := range slices.Chunk(output, rapid.IntRange(1, 40).Draw(t, "size")) {
			split.Output(chunk)
		}
		if a, b := whole.Status(), split.Status(); a.Activity != b.Activity || a.Turns != b.Turns || whole.typed != split.typed {
			t.Fatalf("whole %+v, split %+v", a, b)
		}
	})
}

func TestATurnThatClaudeCodeNeverDrewCountsOnce(t *testing.T) {
	r := replayOf(t, harness.Claude)
	stop := func() { r.Hook(t.Context(), []byte(`{"hook_event_name":"Stop"}`)) }
	r.reports("idle", "working")
	stop()
	r.reports("done")
	stop() // of a turn that is drawn late
	r.reports("working", "done")
	stop() // of one that is never drawn; its time is up after that of the others
	eventually(t, "the third turn", func() bool { return r.Status().Turns >= 3 })
	if s := r.Status(); s.Turns != 3 || s.InTurn || s.Activity != api.Idle {
		t.Errorf("the status is %+v", s)
	}
}
