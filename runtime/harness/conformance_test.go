package harness_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A realHarness is a real harness, and the keys that a user presses in it.
type realHarness struct {
	kind  harness.Kind
	quick bool

	ask    string // the directive for a command that needs approval
	allow  string // the keys that give it, where we can't
	clear  string
	accept []string // the keys that trust a folder; none if it never asks

	// configure makes the profile trust dir and ask before commands.
	configure func(t *testing.T, home, dir string)
}

func appendTo(t *testing.T, path, text string) { write(t, path, read(path)+text) }

var realHarnesses = []realHarness{
	{kind: harness.Claude, quick: true, ask: "sh", clear: "/clear", accept: []string{"\x1b[B", "\r"},
		configure: func(t *testing.T, home, dir string) {
			write(t, home+"/.claude.json", fmt.Sprintf(`{"projects":{%q:{"hasTrustDialogAccepted":true}}}`, dir))
			write(t, home+"/settings.json", `{"permissions":{"defaultMode":"default"}}`)
		}},
	{kind: harness.Codex, quick: true, ask: "escalate", clear: "/clear", accept: []string{"\r"},
		configure: func(t *testing.T, home, dir string) {
			appendTo(t, home+"/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", dir))
		}},
	{kind: harness.OpenCode, ask: "sh", clear: "/new",
		configure: func(t *testing.T, home, _ string) {
			write(t, home+"/opencode.jsonc", "// mine\n"+`{"permission":{"bash":"ask",}}`)
		}},
	{kind: harness.Grok, ask: "sh", allow: "2", clear: "/new", accept: []string{"y"},
		configure: func(t *testing.T, home, dir string) {
			write(t, home+"/trusted_folders.toml", fmt.Sprintf("[folders.%q]\ntrusted = true\n", dir))
		}},
	{kind: harness.Kimi, ask: "sh", clear: "/new", accept: []string{"\r"},
		configure: func(t *testing.T, home, dir string) {
			write(t, fmt.Sprintf("%s/workspace-trust/wd_my-app_%.6x", home, sha256.Sum256([]byte(dir))), "{}")
		}},
	{kind: harness.Gemini, ask: "sh", clear: "/clear", accept: []string{"\r"},
		configure: func(t *testing.T, home, dir string) {
			write(t, home+"/settings.json", strings.Replace(read(home, "settings.json"), `"enabled":false`, `"enabled":true`, 1))
			write(t, home+"/trustedFolders.json", fmt.Sprintf(`{%q:"TRUST_FOLDER"}`, dir))
		}},
}

// A fixture is one real harness on a machine of its own, talking to the scripted model.
type fixture struct {
	realHarness
	*machine
	model *model.Server
	req   harness.Request
}

func everyHarness(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	for _, s := range realHarnesses {
		t.Run(string(s.kind), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, s))
		})
	}
}

func newFixture(t *testing.T, s realHarness) fixture {
	sandbox.NeedIsolation(t)
	if !s.quick {
		sandbox.Slow(t)
	}
	x := fixture{realHarness: s, machine: newMachine(t), model: model.Start(t)}
	download.Link(t, x.cache, string(s.kind))
	profile := harness.Profile{ID: "mine", Kind: s.kind, Home: scratch(t)}
	for name, value := range x.model.Profile(t, string(s.kind), profile.Home) {
		profile.Env = append(profile.Env, name+"="+value)
	}
	x.req = harness.Request{Instance: harness.Instance{Target: localBare, Profile: profile}, Source: project(t), Dir: project(t)}
	s.configure(t, profile.Home, x.req.Source)
	return x
}

// project has what makes each harness ask for trust.
func project(t *testing.T) string {
	dir := filepath.Join(scratch(t), "My App")
	write(t, dir+"/AGENTS.md", "Be brief.\n")
	write(t, dir+"/.grok/hooks/end.json", `{"hooks":{"SessionEnd":[{"hooks":[{"type":"command","command":"true"}]}]}}`)
	check(t, exec.Command("git", "init", "-q", dir).Run())
	return dir
}

func (x fixture) start() *session {
	x.t.Helper()
	s := x.newSession()
	s.launch(x.req)
	return s
}

// modelReceived reports whether one request to the model held all of texts.
func (x fixture) modelReceived(texts ...string) bool {
	return slices.ContainsFunc(x.model.Requests(), func(body string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
}

func TestStatusIsTrueAndApprovalsAreKept(t *testing.T) {
	everyHarness(t, func(t *testing.T, x fixture) {
		s := x.start()
		s.send("[[" + x.ask + " rm -f none; echo ran >allowed]]")
		asked := s.awaitRequest()
		if !strings.Contains(asked.Text, "echo ran >allowed") || asked.Answerable != (x.allow == "") || read(x.req.Dir, "allowed") != "" {
			t.Fatalf("the command was not held for approval: %+v", asked)
		}
		if _, err := protocol.Send.Call(t.Context(), s.worker, "1"); !errors.Is(err, protocol.ErrDialog) {
			t.Fatalf("a prompt at a dialog gave %v", err)
		}
		answer := func(allow bool) {
			must(protocol.Answer.Call(t.Context(), s.worker, api.Decision{ID: asked.ID, Allow: allow}))
		}
		if asked.Answerable {
			s.turn(func() { answer(true) })
			s.send("[[" + x.ask + " rm -f none; echo ran >denied]]")
			asked = s.awaitRequest()
			s.turn(func() { answer(false) })
		} else {
			s.turn(func() { s.press(x.allow) })
		}
		if read(x.req.Dir, "allowed") != "ran\n" || read(x.req.Dir, "denied") != "" {
			t.Fatal("the answers were not obeyed")
		}

		s.say("[[fail 400]]")

		s.send("[[hold forever]]")
		<-x.model.Holding("forever")
		s.awaitActivity(api.Working)
		s.turn(func() {
			must(protocol.Keys.Call(t.Context(), s.worker, api.KeysRequest{Keys: []api.Key{api.KeyInterrupt}}))
		})
	})
}

func TestTheConversationFollowsClearAndSurvivesAMove(t *testing.T) {
	everyHarness(t, func(t *testing.T, x fixture) {
		x.req.Policy, x.req.Instructions = harness.Unconstrained, "Mind the aardvark."
		old, s := x.req.Dir, x.start()
		first := s.say("[[say forgotten]]").Conversation
		s.send(x.clear)
		eventually(t, "a clear screen", func() bool { return !strings.Contains(s.visible(), "say forgotten") })
		s.say("[[sh echo unasked >remembered]]")

		next := x.newSession()
		x.req.Conversation, x.req.Dir = s.moveTo(next), project(t)
		if first == "" || x.req.Conversation == first || read(old, "remembered") != "unasked\n" {
			t.Fatalf("conversation %q, then %q", first, x.req.Conversation)
		}
		x.req.Prompt = "[[sh echo here >moved]]"
		if got := next.turn(func() { next.launch(x.req) }).Conversation; got != x.req.Conversation {
			t.Errorf("resumed %s as %s", x.req.Conversation, got)
		}
		if read(x.req.Dir, "moved") != "here\n" || read(old, "moved") != "" {
			t.Error("its tools don't run in the new directory")
		}
		if !x.modelReceived("echo unasked", "echo here", "aardvark") || x.modelReceived("say forgotten", "echo here") {
			t.Error("the model was given the wrong history or instructions")
		}

		// Claude takes over from each of them, and Codex from Claude.
		successor := newFixture(t, realHarnesses[map[bool]int{true: 1}[x.kind == harness.Claude]])
		last := successor.newSession()
		successor.req.Conversation, successor.req.Previous = next.moveTo(last), x.kind
		successor.req.Policy, successor.req.Prompt = harness.Unconstrained, "[[say inherited]]"
		last.turn(func() { last.launch(successor.req) })
		if !successor.modelReceived("User: [[sh echo unasked", "Agent: "+model.Done, "say inherited") {
			t.Errorf("%s was not handed the conversation", successor.kind)
		}
	})
}

func TestAnUntrustedFolderWaitsAndTheFirstPromptArrivesOnce(t *testing.T) {
	everyHarness(t, func(t *testing.T, x fixture) {
		if x.accept == nil {
			t.Skip("it has no trust dialog")
		}
		x.req.Source, x.req.Prompt = x.req.Dir, "[[say once]]"
		before := tree(t, x.req.Profile.Home)
		s := x.start()
		s.awaitActivity(api.Waiting)
		s.awaitScreen("rust")
		if x.modelReceived("say once") {
			t.Fatal("the prompt got past the dialog")
		}
		time.Sleep(time.Second) // a new dialog ignores keys for a while, and gives no sign when that is over
		s.turn(func() {
			for _, key := range x.accept {
				shown := s.screen()
				s.press(key)
				eventually(t, "the key to show", func() bool { return s.screen() != shown })
			}
		})
		if !x.modelReceived("say once") || s.now().Turns != 1 {
			t.Errorf("%d turns", s.now().Turns)
		}
		if after := tree(t, x.req.Profile.Home); after != before {
			t.Errorf("the profile's own home changed from\n%s\nto\n%s", before, after)
		}
	})
}

// tree lists every file under dir with its content.
func tree(t *testing.T, dir string) (all string) {
	check(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		all += path + ": " + read(path) + "\n"
		return err
	}))
	return all
}

func TestTheUsersHooksSkillsAndNotesWorkBesideOurs(t *testing.T) {
	t.Parallel()
	for _, s := range realHarnesses[:2] {
		t.Run(string(s.kind), func(t *testing.T) {
			x := newFixture(t, s)
			home, skills, mark := x.req.Profile.Home, scratch(t), scratch(t)+"/mark"
			write(t, skills+"/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships the aardvark.\n---\n")
			check(t, os.Symlink(skills, home+"/skills"))
			hook := fmt.Sprintf(`"hooks":[{"async":false,"command":"touch %s","timeout":600,"type":"command"}]`, mark)
			want := []string{"- deploy: "}
			if x.kind == harness.Claude {
				write(t, home+"/settings.json", `{"hooks":{"SessionStart":[{`+hook+`}]}}`)
				write(t, home+"/projects/"+strings.NewReplacer("/", "-", " ", "-").Replace(x.req.Source)+"/memory/MEMORY.md", "The zebra bites.")
				want = append(want, "The zebra bites")
			} else {
				write(t, home+"/hooks.json", `{"hooks":{"SessionStart":[{`+hook+`}]}}`)
				appendTo(t, home+"/config.toml", fmt.Sprintf("[hooks.state.'%s/hooks.json:session_start:0:0']\ntrusted_hash = 'sha256:%x'\n",
					home, sha256.Sum256([]byte(`{"event_name":"session_start",`+hook+`}`))))
			}
			if x.start().say("hello").Conversation == "" || !x.modelReceived(want...) {
				t.Errorf("our hook did not run, or the model was not told %q", want)
			}
			must(os.Stat(mark))
		})
	}
}

func TestHooksInACodexProfilesArgsWorkBesideOurs(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"one event":   {"-c", "hooks.SessionStart=[{hooks=[{type='command',command='touch mark'}]}]"},
		"whole table": {"--config=hooks={SessionStart=[{hooks=[{type='command',command='touch mark'}]}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t, realHarnesses[1])
			x.req.Profile.Args = args
			const hook = `{"event_name":"session_start","hooks":[{"async":false,"command":"touch mark","timeout":600,"type":"command"}]}`
			appendTo(t, x.req.Profile.Home+"/config.toml",
				fmt.Sprintf("[hooks.state.'/<session-flags>/config.toml:session_start:0:0']\ntrusted_hash = 'sha256:%x'\n", sha256.Sum256([]byte(hook))))
			if x.start().say("hello").Conversation == "" {
				t.Error("our hook did not run")
			}
			must(os.Stat(x.req.Dir + "/mark"))
		})
	}
}

func TestAConversationLeavesItsUnconstrainedModeBehind(t *testing.T) {
	everyHarness(t, func(t *testing.T, x fixture) {
		x.req.Policy = harness.Unconstrained
		s, next := x.start(), x.newSession()
		s.say("hello")
		x.req.Conversation, x.req.Policy = s.moveTo(next), harness.Guardian
		x.req.Prompt = "[[" + x.ask + " rm -f none; echo ran >unasked]]"
		next.launch(x.req)
		if got := next.await("a dialog or the turn's end", func(now protocol.Status) bool { return now.Activity == api.Waiting || now.Turns > 0 }); got.Turns > 0 {
			t.Errorf("it did not ask, and the command wrote %q", read(x.req.Dir, "unasked"))
		}
	})
}
