package diff

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// gitPatch returns Git's patch from one set of files to another.
func gitPatch(t *testing.T, before, after map[string]string) string {
	dir := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command(sandbox.Need(t, "git"), args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git %s: %v", args, err)
		}
		return string(out)
	}
	git("init")
	var trees []string
	for _, files := range []map[string]string{before, after} {
		git("rm", "-rqf", "--ignore-unmatch", ".")
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git("add", ".")
		trees = append(trees, strings.TrimSpace(git("write-tree")))
	}
	return git("diff", "-M", trees[0], trees[1])
}

func TestFilesKeepTheirNamesHoweverGitSpellsThem(t *testing.T) {
	before := map[string]string{"a b": "1\n", "gone": "2\n", "old\tname": "one\ntwo\n", "picture": "\x00a"}
	after := map[string]string{"a b": "3\n4", "new \"name\"": "one\ntwo\n", "picture": "\x00b", "日本": "5\n"}
	var got []string
	for _, f := range parse(gitPatch(t, before, after)).files {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%c %s %s %s", f.change, f.path, f.counts(), f.from)))
	}
	want := "M a b +2 -1|D gone -1|R new \"name\"  old\tname|M picture binary|A 日本 +1"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryLineHasItsNumberInItsFile(t *testing.T) {
	text := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "c", "-- x", "++ y", "@@ -1 +1 @@", "diff --git a/x b/x", `\ z`}), 1, 40)
	before, after := map[string]string{}, map[string]string{}
	for seed := range 50 {
		lines := text.Example(seed)
		name := fmt.Sprint("file", seed)
		before[name] = strings.Join(lines, "\n")
		after[name] = strings.Join(append(lines[seed%len(lines):], text.Example(seed+100)...), "\n")
	}
	p := parse(gitPatch(t, before, after))
	if len(p.files) != len(before) {
		t.Fatalf("%d files of %d", len(p.files), len(before))
	}
	for _, l := range p.lines {
		name := p.files[l.file].path
		if l.old > 0 && strings.Split(before[name], "\n")[l.old-1] != l.text || l.new > 0 && strings.Split(after[name], "\n")[l.new-1] != l.text {
			t.Fatalf("%s: %+v is misnumbered", name, l)
		}
	}
}
