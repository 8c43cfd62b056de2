package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"
)

func onDisk(t *testing.T, text string) *Config {
	t.Helper()
	d := scratch(t)
	write(t, Path(d), text)
	c, err := Load(d)
	must(t, err)
	return c
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}

func key(dotted string) Key { return strings.Split(strings.ReplaceAll(dotted, "#", indexMark), ".") }

func TestSaveTouchesOnlyTheEditedKey(t *testing.T) {
	for _, c := range []struct {
		changes  []Change
		old, new string
	}{
		{[]Change{{key("machines.barn.host"), Text("shed")}}, `"barn.example" #`, `"shed" #`},
		{[]Change{{key("targets.box.enabled"), Flag(false)}}, "[\"mkset\"] }\n", "[\"mkset\"] }\nenabled = false\n"},
		{[]Change{{key("targets.box.cpus"), Absent}}, "cpus = \"8\"\n", ""},
		{[]Change{{key("targets.box.workspace_storage.helper"), List([]string{"a b", `"`})}}, `["mkset"]`, `["a b", "\""]`},
		{[]Change{{key("machines.hut.kind"), Text("ssh")}, {key("machines.hut.host"), Text("hut")}},
			"\n# The shell", "\n[machines.hut]\nkind = \"ssh\"\nhost = \"hut\"\n\n# The shell"},
		{[]Change{{key("bundles.shop.repositories.#2.id"), Text("x")}, {key("bundles.shop.repositories.#2.github"), Text("a/x")}},
			"\n[projects", "\n[[bundles.shop.repositories]]\nid = \"x\"\ngithub = \"a/x\"\n\n[projects"},
		{[]Change{{key("profiles.open"), Absent}}, example[strings.Index(example, "[profiles.open]"):strings.Index(example, "[bundles")], ""},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			before := onDisk(t, strings.ReplaceAll(example, "\n", newline))
			_, err := before.Save(c.changes...)
			must(t, err)
			wantFile(t, before.File, strings.ReplaceAll(strings.Replace(example, c.old, c.new, 1), "\n", newline))
		}
	}
}

func TestSaveCreatesTheFile(t *testing.T) {
	c, err := Load(scratch(t))
	must(t, err)
	_, err = c.Save(Change{key("targets.docker.kind"), Text("docker")})
	must(t, err)
	wantFile(t, c.File, "version = 21\n\n[targets.docker]\nkind = \"docker\"\n")
}

func TestSaveWritesThroughALinkAndKeepsTheMode(t *testing.T) {
	c := onDisk(t, example)
	dotfile := filepath.Join(t.TempDir(), "mj.toml")
	must(t, os.Rename(c.File, dotfile))
	must(t, os.Symlink(dotfile, c.File))
	must(t, os.Chmod(dotfile, 0o640))
	_, err := c.Save(Change{key("targets.box.cpus"), Text("2")})
	must(t, err)
	wantFile(t, dotfile, strings.Replace(example, `"8"`, `"2"`, 1))
	if info, err := os.Stat(c.File); err != nil || info.Mode() != 0o640 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestSaveKeepsAnEditMadeMeanwhile(t *testing.T) {
	c := onDisk(t, example)
	theirs := strings.Replace(example, "16g", "32g", 1)
	write(t, c.File, theirs)

	_, err := c.Save(Change{key("targets.box.memory"), Text("4g")})
	wantError(t, err, ":24: targets.box.memory: was changed in the file meanwhile")
	_, err = c.Save(Change{key("targets.box"), Absent})
	wantError(t, err, "was changed in the file meanwhile")
	wantFile(t, c.File, theirs)

	_, err = c.Save(Change{key("targets.box.cpus"), Text("2")})
	must(t, err)
	wantFile(t, c.File, strings.Replace(theirs, `"8"`, `"2"`, 1))
}

func TestSavesAtTheSameMomentAllTakeEffect(t *testing.T) {
	c := onDisk(t, example)
	var saves errgroup.Group
	for i := range 8 {
		saves.Go(func() error {
			_, err := c.Save(Change{Key{"profiles", fmt.Sprint("p", i), "kind"}, Text("shell")})
			return err
		})
	}
	must(t, saves.Wait())
	if now, err := c.Save(); err != nil || len(now.Profiles) != 9 {
		t.Errorf("got %+v, %v", now, err)
	}
}

func TestSaveRefusesAnInvalidResultAndANewerFile(t *testing.T) {
	c := onDisk(t, example)
	_, err := c.Save(Change{key("machines.barn"), Absent})
	wantError(t, err, `targets.barn.machine: there is no machine "barn"`)
	wantFile(t, c.File, example)

	newer := strings.Replace(example, "version = 21", "version = 22", 1)
	c = onDisk(t, newer)
	_, err = c.Save(Change{key("targets.box.cpus"), Text("2")})
	wantError(t, err, "update tmux-mj")
	wantFile(t, c.File, newer)
}

// notations says much the same in each of the ways that TOML allows.
var notations = []string{
	"",
	"# only a comment",
	"# top\n[a.a]\n  x = 1 # trailing\n# middle\n[b]\n[a.b]\ny = '''\n[not.a.header]\n'''\n[[a.a.list]]\nx = 1\n# between\n[[a.a.list]]\ny = 2",
	"# top\na.a.x = 1\nb.a.y = 2\n'a' . \"b\".y = 3\r\n",
	"[a]\n# top\na.x = 1\nb = { x = 1, y = 'a, }' }\n[b.b]",
	"a = { a.x = 1, a.y = 2, b = {} }\n# top\nb = { a = { list = [] } }\n",
	"[a.a]\nlist = [\n# top\n  { x = 1 }, # trailing\n  {},\n  { x = 2, y = 3 }\n]\n",
}

// leaves flattens a document into its single values.
func leaves(d *document) map[string]any {
	found := map[string]any{}
	for _, s := range d.spans {
		value := d.lookup(s.key)
		_, table := value.(map[string]any)
		if _, tables := arrayOfTables(value); !table && !tables {
			found[s.key.id()] = value
		}
	}
	return found
}

// checkEdit makes a change, and fails unless it alone took effect.
func checkEdit(t rapid.TB, d *document, k Key, text *string) *document {
	change, want := Change{Key: k}, leaves(d)
	for id := range want {
		if Key(strings.Split(id, "\xff")).Within(k) {
			delete(want, id)
		}
	}
	if text != nil {
		change.Value, want[k.id()] = Text(*text), *text
	}
	edited, err := d.apply(change)
	if err != nil {
		t.Fatalf("%q in %q: %v", change, d.text, err)
	}
	if got := leaves(edited); fmt.Sprint(got) != fmt.Sprint(want) { // as text, since NaN differs from itself
		t.Fatalf("%q turned %q into %q", change, d.text, edited.text)
	}
	return edited
}

func TestAnyEditChangesOneValueInAnyNotation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom(notations).Draw(t, "notation")
		d, err := parseDocument("f", start)
		if err != nil {
			t.Fatal(err)
		}
		for range rapid.IntRange(1, 12).Draw(t, "edits") {
			k := Key(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 2, 2).Draw(t, "table"))
			if elements, _ := arrayOfTables(d.lookup(k.Child("list"))); rapid.Bool().Draw(t, "in the list") {
				k = k.Child("list").Index(rapid.IntRange(0, len(elements)).Draw(t, "element"))
			} else if rapid.IntRange(0, 5).Draw(t, "drop the table") == 0 {
				d = checkEdit(t, d, k, nil)
				continue
			}
			d = checkEdit(t, d, k.Child(rapid.SampledFrom([]string{"x", "y", "a key"}).Draw(t, "name")), rapid.Ptr(rapid.String(), true).Draw(t, "text"))
		}
		for _, comment := range []string{"# only", "# middle", "# between"} {
			if strings.Contains(start, comment) && !strings.Contains(d.text, comment) {
				t.Fatalf("%q is gone from %q", comment, d.text)
			}
		}
	})
}

func TestRemovingAnElementLeavesTheOthers(t *testing.T) {
	for _, text := range []string{notations[2], notations[6]} {
		d, err := parseDocument("f", text)
		must(t, err)
		before, _ := arrayOfTables(d.lookup(key("a.a.list")))
		for i := range before {
			edited, err := d.apply(Change{key("a.a.list").Index(i), Absent})
			must(t, err)
			if after, _ := arrayOfTables(edited.lookup(key("a.a.list"))); !reflect.DeepEqual(after, slices.Delete(slices.Clone(before), i, i+1)) {
				t.Errorf("without element %d it reads %q", i, edited.text)
			}
		}
	}
}

func FuzzEdit(f *testing.F) {
	for i, text := range append(notations, example) {
		f.Add(text, uint(i), "new", i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text string, which uint, value string, remove bool) {
		_, _ = Parse(nowhere, []byte(text)) // it must not panic
		d, err := parseDocument("f", text)
		if err != nil || len(d.spans) == 0 {
			return
		}
		s := d.spans[which%uint(len(d.spans))]
		k, value := s.key, strings.ToValidUTF8(value, "")
		if _, table := d.lookup(k).(map[string]any); table && len(k) < maxDepth {
			k = k.Child("added")
		} else if d.lookup(k) == nil || table {
			return // inside an array of mixed values, or too deep to add to
		}
		if remove {
			checkEdit(t, d, k, nil)
		} else {
			checkEdit(t, d, k, &value)
		}
	})
}
