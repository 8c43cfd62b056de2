package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"
)

// A document is a JSON object or a TOML table that belongs to a harness, so that
// most of its keys are unknown to us and must be kept.
type document map[string]any

// byteOrderMark begins the files that some editors save. Claude Code reads those.
var byteOrderMark = []byte("\uFEFF")

// parse reads the file of that name, which may be empty.
func parse(name string, data []byte) (doc document, err error) {
	data = bytes.TrimPrefix(data, byteOrderMark)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
	case path.Ext(name) == ".toml":
		err = toml.Unmarshal(data, &doc)
	default:
		if data, err = hujson.Standardize(bytes.Clone(data)); err == nil { // some harnesses allow comments and trailing commas
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.UseNumber()
			err = decoder.Decode(&doc)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is malformed: %w", name, err)
	}
	if doc == nil {
		doc = document{}
	}
	return doc, nil
}

// readDocument reads a file of the user's. One that is missing or malformed has nothing in it.
func readDocument(file string) document {
	data, _ := os.ReadFile(file)
	doc, _ := parse(file, data)
	return doc
}

func (d document) encode(name string) ([]byte, error) {
	if path.Ext(name) == ".toml" {
		return toml.Marshal(d)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(d)
	return out.Bytes(), err
}

// table returns the table at keys, or nil.
func (d document) table(keys ...string) document {
	for _, key := range keys {
		if ours, ok := d[key].(document); ok {
			d = ours
		} else {
			d, _ = d[key].(map[string]any)
		}
	}
	return d
}

// ensure returns the table at keys, making what is missing.
func (d document) ensure(keys ...string) document {
	for _, key := range keys {
		if d.table(key) == nil {
			d[key] = map[string]any{}
		}
		d = d.table(key)
	}
	return d
}

func (d document) text(key string) string {
	s, _ := d[key].(string)
	return s
}

// push appends to the list at key.
func (d document) push(key string, item any) { d[key] = append(d.list(key), item) }

// list returns the list at key, whether a decoder made it or we did.
func (d document) list(key string) (list []any) {
	if items := reflect.ValueOf(d[key]); items.Kind() == reflect.Slice {
		for _, item := range items.Seq2() {
			list = append(list, item.Interface())
		}
	}
	return list
}

// settings holds files by their path in a harness's home.
type settings map[string][]byte

// edit changes one file, or makes it.
func (s settings) edit(name string, change func(document)) error {
	doc, err := parse(name, s[name])
	if err != nil {
		return err
	}
	change(doc)
	s[name], err = doc.encode(name)
	return err
}

// removeItems removes from every list below d the items for which remove is true. at is the key of d, and
// remove gets that of the list. It gets a text as a table's command. A table that stays is searched too.
func (d document) removeItems(at []string, remove func(item document, key []string) bool) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		key, list := append(slices.Clip(at), name), d.list(name)
		d.table(name).removeItems(key, remove)
		kept := slices.DeleteFunc(list, func(value any) bool {
			item := document{name: value}.table(name)
			if text, ok := value.(string); ok {
				item = document{"command": text}
			}
			if item != nil && remove(item, key) {
				return true
			}
			item.removeItems(key, remove)
			return false
		})
		if len(kept) < len(list) {
			d[name] = kept
		}
	}
}

// dropAllowing removes from the list at key the rules whose field says "allow".
func (d document) dropAllowing(key, field string) {
	rules := d.list(key)
	delete(d, key)
	for _, rule := range rules {
		if table, _ := rule.(map[string]any); table[field] != "allow" {
			d.push(key, rule)
		}
	}
}
