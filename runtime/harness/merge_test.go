package harness

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestKeepingChangesSparesLinksCommentsAndOtherEdits(t *testing.T) {
	for _, c := range []struct {
		kind                        Kind
		file                        string
		base, session, user, merged string
		fits                        []Fit
	}{
		{
			Claude, "settings.json",
			`{"model":"a","permissions":{"allow":["old","gone"]},"theme":"a"}`,
			`{"env":{"A":"<1>"},"model":"b","permissions":{"allow":["old","new"]},"theme":"b"}`,
			"{\n  // mine\n  \"theme\": \"c\",\n  \"permissions\": {\"allow\": [\"old\", \"gone\", \"mine\"]},\n  \"model\": \"a\"\n}\n",
			"{\n  // mine\n  \"theme\": \"c\",\n  \"permissions\": {\"allow\": [\"old\",\"mine\",\"new\"]},\n  \"model\": \"b\",\n  \"env\": {\"A\":\"<1>\"}\n}\n",
			[]Fit{Applies, Applies, Applies, Applies, Conflicts},
		},
		{
			Codex, "config.toml",
			"model = 'a'\nold = 1", "model = 'b'\n[mcp_servers.db]\ncommand = 'db'\nargs = ['-v', '-v']\ntimeout = 5",
			"# mine\nmodel = 'b' # too\nold = 1\n\n[tui]\nx = 1\n",
			"# mine\nmodel = 'b' # too\n\n[tui]\nx = 1\n\n[mcp_servers]\ndb = { args = [\"-v\", \"-v\"], command = \"db\", timeout = 5 }\n",
			[]Fit{Applies, Present, Applies},
		},
		{Claude, "settings.json", `{}`, `{"model":"b"}`, "\uFEFF{}\r\n", "\uFEFF{\"model\":\"b\"}\r\n", []Fit{Applies}},
		{Codex, "rules/default.rules", "a()\n", "a()\nb()\n", "mine()", "mine()\nb()\n", []Fit{Applies}},
	} {
		home, dotfile := t.TempDir(), filepath.Join(t.TempDir(), "dotfile")
		link := filepath.Join(home, c.file)
		for _, err := range []error{os.WriteFile(dotfile, []byte(c.user), 0o640), os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(dotfile, link)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		changes, err := diffFile(Change{Kind: c.kind, File: c.file}, []byte(c.base), []byte(c.session))
		if err != nil {
			t.Fatal(err)
		}
		fits, err := Merge{Home: home, Changes: changes}.Run()
		if got, _ := os.ReadFile(dotfile); err != nil || string(got) != c.merged || !slices.Equal(fits, c.fits) {
			t.Errorf("%v gave %v, %v and\n%s", changes, fits, err, got)
		}
		if again, _ := (Merge{Home: home, Changes: changes}).Run(); slices.Contains(again, Applies) {
			t.Errorf("a second time, %v gave %v", changes, again)
		}
	}
}

func TestChangesOfTwoRunsFoldIntoOne(t *testing.T) {
	versions := []string{`{"model":"a","theme":"a","list":[1]}`, `{"model":"b","theme":"b","list":[2]}`, `{"model":"c","theme":"a","list":[1]}`}
	var all []Change
	for i := range 2 {
		run, _ := diffFile(Change{File: "settings.json"}, []byte(versions[i]), []byte(versions[i+1]))
		all = FoldChanges(all, run)
	}
	if len(all) != 1 || all[0].String() != `settings.json: model = "c" (was "a")` {
		t.Errorf("they fold into %v", all)
	}
}

func TestOnlyKnownHarmlessSettingsLeaveAContainerUnasked(t *testing.T) {
	const base = `{"permissions":{"deny":["a"]}}`
	for after, asks := range map[string]bool{
		`{"permissions":{"deny":["a"]},"model":"b"}`:               false,
		`{"permissions":{"deny":["a","b"]}}`:                       false,
		`{"permissions":{"deny":["a",{}]}}`:                        true,
		`{"permissions":{"deny":["a"]},"model":["b"]}`:             true,
		`{"permissions":{"deny":[]}}`:                              true,
		`{"permissions":{"deny":["a"],"allow":["b"]}}`:             true,
		`{"permissions":{"deny":["a"]},"env":{"BASH_ENV":"x"}}`:    true,
		`{"permissions":{"deny":["a"]},"model":{"command":"run"}}`: true,
		`{"permissions":{"deny":["a"]},"newHelper":"run"}`:         true,
	} {
		changes, _ := diffFile(Change{File: "settings.json", Origin: "container"}, []byte(base), []byte(after))
		if len(changes) != 1 || changes[0].NeedsApproval() != asks {
			t.Errorf("%s gave %v", after, changes)
		}
	}
}

func TestAServerThatIsAddedEditedAndRemovedLeavesNoPart(t *testing.T) {
	versions := []string{`{}`, `{"db":{"command":"db"}}`, `{"db":{"command":"db","args":["-v"],"tools":["a"]}}`, `{}`}
	var all []Change
	for i := range 3 {
		run, _ := diffFile(Change{File: "mcp.json"}, []byte(versions[i]), []byte(versions[i+1]))
		all = FoldChanges(all, run)
	}
	if len(all) > 0 {
		t.Errorf("they fold into %v", all)
	}
}

func TestAnEntryIsAddedToNestedArraysOfTables(t *testing.T) {
	hook := func(command string) string {
		return "[[hooks.PreToolUse]]\nmatcher = 'Bash'\n[[hooks.PreToolUse.hooks]]\ncommand = '" + command + "'\n"
	}
	const rest = "[hooks.state.a]\ntrusted_hash = 'x'\n"
	before, after := []byte(hook("old")+rest), []byte(hook("old")+hook("new")+rest)
	merged, _, err := AddSettings("config.toml", before, after)
	if left, _ := diffFile(Change{File: "config.toml"}, merged, after); err != nil || len(left) > 0 {
		t.Errorf("got %v, with %v left, and\n%s", err, left, merged)
	}
}
