package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/tailscale/hujson"

	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/state/config"
)

// A Fit is how a Change stands to a file.
type Fit int

const (
	Applies   Fit = iota
	Present       // the file has it already
	Conflicts     // the file's value has become a third one
)

// applyTo returns a file with the change made, even if that conflicts. All other text stays as it is.
func (c Change) applyTo(data []byte) (edited []byte, fit Fit, err error) {
	if !isDocument(c.File) {
		lines, _ := decodeValue(c.New).(string)
		if bytes.Contains(slices.Concat([]byte("\n"), data, []byte("\n")), []byte("\n"+lines+"\n")) {
			return data, Present, nil
		}
		return bytes.TrimLeft(fmt.Appendf(nil, "%s\n%s\n", bytes.TrimRight(data, "\n"), lines), "\n"), Applies, nil
	}
	doc, err := parse(c.File, data)
	if err != nil {
		return nil, fit, err
	}
	table, name := doc.table(c.Key[:len(c.Key)-1]...), c.Key[len(c.Key)-1]
	value, list := decodeValue(c.New), table.list(name)
	switch at := indexOf(list, slices.Concat(c.Old, c.New)); {
	case c.Item && (at >= 0) == (c.New != nil), !c.Item && sameValue(table[name], c.New):
		return data, Present, nil
	case c.Item && at >= 0:
		value = slices.Delete(list, at, at+1)
	case c.Item:
		value = append(list, value)
	case !sameValue(table[name], c.Old):
		fit = Conflicts
	}
	if path.Ext(c.File) == ".toml" {
		edited, err = setInTOML(c.File, data, c.Key, value)
	} else {
		edited, err = setInJSON(data, doc, c.Key, value)
	}
	if err != nil {
		return nil, fit, fmt.Errorf("change %s: %w", c.Setting(), err)
	}
	return edited, fit, nil
}

func setInTOML(name string, data []byte, key []string, value any) ([]byte, error) {
	text, err := config.Splice(name, string(data), config.Change{Key: key, Value: tomlLiteral(value)})
	return []byte(text), err
}

func tomlLiteral(value any) config.Literal {
	var parts []string
	switch value := value.(type) {
	case string:
		return config.Text(value)
	case []any, []map[string]any: // the second is an array of tables
		for _, item := range (document{"": value}).list("") {
			parts = append(parts, string(tomlLiteral(item)))
		}
		return config.Literal("[" + strings.Join(parts, ", ") + "]")
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, config.Key{key}.String()+" = "+string(tomlLiteral(value[key])))
		}
		return config.Literal("{ " + strings.Join(parts, ", ") + " }")
	}
	return config.Literal(encodeValue(value)) // numbers and booleans are spelled alike, and none is config.Absent
}

// setInJSON sets or, for a nil value, removes a key. doc is data, parsed.
func setInJSON(data []byte, doc document, key []string, value any) ([]byte, error) {
	if rest, marked := bytes.CutPrefix(data, byteOrderMark); marked {
		edited, err := setInJSON(rest, doc, key, value)
		return slices.Concat(byteOrderMark, edited), err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}\n")
	}
	for len(key) > 1 && doc.table(key[:len(key)-1]...) == nil {
		key, value = key[:len(key)-1], map[string]any{key[len(key)-1]: value}
	}
	pointerTo := func(key []string) (pointer string) {
		for _, name := range key {
			pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
		}
		return pointer
	}
	patch := document{"op": "add", "path": pointerTo(key), "value": value}
	if value == nil {
		patch = document{"op": "remove", "path": pointerTo(key)}
	}
	tree, err := hujson.Parse(slices.Clone(data))
	if err == nil {
		err = tree.Patch(encodeValue([]document{patch}))
	}
	if err != nil {
		return nil, err
	}
	// A new key gets a line of its own, if the one before has.
	if object, ok := tree.Find(pointerTo(key[:len(key)-1])).Value.(*hujson.Object); ok && value != nil && len(object.Members) > 1 {
		before, added := object.Members[len(object.Members)-2].Name.BeforeExtra, &object.Members[len(object.Members)-1]
		if i := bytes.LastIndexByte(before, '\n'); i >= 0 && len(added.Name.BeforeExtra) == 0 {
			added.Name.BeforeExtra, added.Value.BeforeExtra = before[i:], []byte(" ")
		}
	}
	return tree.Pack(), nil
}

// applyChanges makes the session's changes in the settings of a launch.
func (l *Launch) applyChanges() (err error) {
	for _, c := range l.Changes {
		switch {
		case c.Kind != l.Profile.Kind:
		case !c.InProject:
			l.Settings[c.File], _, err = c.applyTo(l.Settings[c.File])
		case l.Checkout != "":
			file := l.ProjectFiles[c.File]
			file.Data, _, err = c.applyTo(file.Data)
			l.ProjectFiles[c.File] = file
		}
		if err != nil {
			return fmt.Errorf("apply the settings that were changed in the session, which `mj settings %s` shows: %w", l.Session, err)
		}
	}
	return nil
}

// AddSettings returns a settings file with what it lacks of another version of itself, and whether it holds more.
func AddSettings(name string, data, other []byte) (merged []byte, holdsMore bool, err error) {
	changes, err := diffFile(Change{File: name}, data, other)
	for _, c := range changes {
		if c.Old != nil {
			holdsMore = true
		} else if err == nil {
			data, _, err = c.applyTo(data)
		}
	}
	return data, holdsMore, err
}

// A Merge applies changes to the user's own files, on the machine that has them.
type Merge struct {
	Home    string   `json:"home,omitempty"` // empty for the harness's usual one
	Top     string   `json:"top,omitempty"`  // the user's checkout
	Changes []Change `json:"changes"`
	DryRun  bool     `json:"dry_run,omitempty"`
}

// Run returns how each change fitted. It makes only those that apply, and writes through symbolic links.
func (m Merge) Run() (fits []Fit, err error) {
	for _, c := range m.Changes {
		d, home := c.Kind.definition(), m.Home
		if home == "" {
			home = d.UserHome()
		}
		file := d.userFile(home, c.File)
		if c.InProject {
			file = filepath.Join(m.Top, c.File)
		}
		data, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read the settings that are to be changed: %w", err)
		}
		edited, fit, err := c.applyTo(data)
		if err == nil && fit == Applies && !m.DryRun {
			file = homefs.RealPath(file)
			if err = os.MkdirAll(filepath.Dir(file), 0o700); err == nil {
				err = renameio.WriteFile(file, edited, 0o600, renameio.WithTempDir(filepath.Dir(file))) // which keeps its mode
			}
		}
		if err != nil {
			return nil, fmt.Errorf("edit %s: %w", file, err)
		}
		fits = append(fits, fit)
	}
	return fits, nil
}
