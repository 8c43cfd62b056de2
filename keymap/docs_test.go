package keymap

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the table in docs/keys.md")

func TestTheManualListsEveryAction(t *testing.T) {
	const page, header = "../docs/keys.md", "| After the prefix | Action | Id | Acts on |\n|---|---|---|---|\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(text), header)
	_, after, _ := strings.Cut(rest, "\n\n")
	var table strings.Builder
	for _, a := range Actions() {
		var key, on string
		if a.Key != "" {
			key = "`" + a.Key + "`"
		}
		if a.OnSession {
			on = "this window's session"
		}
		fmt.Fprintf(&table, "| %s | %s | `%s` | %s |\n", key, a.Title, a.ID, on)
	}
	switch want := before + header + table.String() + "\n" + after; {
	case *update:
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	case string(text) != want:
		t.Error("docs/keys.md is out of date: run go test ./keymap -update")
	}
}

func TestNoTwoActionsShareAnIdOrAKey(t *testing.T) {
	all := Actions()
	for i, a := range all {
		for _, b := range all[:i] {
			if a.ID == b.ID || a.Key != "" && a.Key == b.Key {
				t.Errorf("%q and %q", a.Title, b.Title)
			}
		}
	}
}
