package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth is far more than the schema needs. The decoder's cost grows with
// the square of a key's depth.
const maxDepth = 16

// A document is TOML text with its values, which BurntSushi/toml decodes, and
// their positions, which only go-toml's parser tells.
type document struct {
	file     string
	text     string
	values   map[string]any
	spans    []span         // in file order
	first    map[string]int // for each key and every table above it, the span that first names it
	newlines []int
}

// A span is the bytes of a table's header or of a key with its value.
type span struct {
	key        Key
	header     bool
	inline     bool // inside braces
	base       int  // how much of key was given by the header or the braces around it
	start, end int
	value      int // where the value starts
}

func parseDocument(file, text string) (*document, error) {
	d := &document{file: file, text: text, first: map[string]int{}}
	for i := range len(text) {
		if text[i] == '\n' {
			d.newlines = append(d.newlines, i)
		}
	}
	located := d.locate()
	if _, tooDeep := errors.AsType[*Error](located); tooDeep {
		return nil, located
	}
	if _, err := toml.Decode(text, &d.values); err != nil {
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			return nil, &Error{Place{File: file, Line: d.line(syntax.Position.Start)}, "not valid TOML: " + abridge(syntax.Message)}
		}
		located = err
	}
	if located != nil {
		return nil, &Error{Place{File: file}, "not valid TOML: " + located.Error()}
	}
	return d, nil
}

func (d *document) locate() error {
	var (
		parser  unstable.Parser
		section Key
		lengths = map[string]int{} // of the arrays of tables so far
	)
	parser.Reset([]byte(d.text))
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := d.locateValue(node, section, false); err != nil {
				return err
			}
			continue
		}
		names, start, end := keyOf(node)
		if len(names) > maxDepth {
			return d.tooDeep(start)
		}
		section = nil
		for i, name := range names {
			section = section.Child(name)
			if node.Kind == unstable.ArrayTable && i == len(names)-1 {
				lengths[section.id()]++
			}
			if n := lengths[section.id()]; n > 0 {
				section = section.Index(n - 1)
			}
		}
		d.add(span{key: section, header: true, start: start, end: end})
	}
	return parser.Error()
}

// locateValue records a key with its value, and the keys inside that value.
func (d *document) locateValue(pair *unstable.Node, table Key, inline bool) error {
	names, start, keyEnd := keyOf(pair)
	end := int(pair.Raw.Offset + pair.Raw.Length)
	value := end - len(strings.TrimLeft(d.text[keyEnd:end], " \t="))
	key := table.Child(names...)
	d.add(span{key: key, inline: inline, base: len(table), start: start, end: end, value: value})
	return d.locateInside(pair.Value(), key, start)
}

func (d *document) locateInside(value *unstable.Node, key Key, start int) error {
	if len(key) > maxDepth {
		return d.tooDeep(start)
	}
	children := value.Children()
	for i := 0; children.Next(); i++ {
		var err error
		if value.Kind == unstable.InlineTable {
			err = d.locateValue(children.Node(), key, true)
		} else {
			err = d.locateInside(children.Node(), key.Index(i), start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *document) tooDeep(offset int) error {
	return &Error{Place{File: d.file, Line: d.line(offset)}, fmt.Sprintf("nested more than %d deep, which no setting is", maxDepth)}
}

func keyOf(node *unstable.Node) (names []string, start, end int) {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		if names == nil {
			start = int(part.Raw.Offset)
		}
		names, end = append(names, string(part.Data)), int(part.Raw.Offset+part.Raw.Length)
	}
	return names, start, end
}

func (d *document) add(s span) {
	for n := min(len(s.key), maxDepth); n > 0; n-- {
		id := s.key[:n].id()
		if _, seen := d.first[id]; seen {
			break
		}
		d.first[id] = len(d.spans)
	}
	d.spans = append(d.spans, s)
}

func (d *document) line(offset int) int {
	before, _ := slices.BinarySearch(d.newlines, offset)
	return before + 1
}

// place locates key, or else the nearest table above it that the file has.
func (d *document) place(key Key) Place {
	for n := len(key); n > 0; n-- {
		if i, ok := d.first[key[:n].id()]; ok {
			return Place{d.file, d.line(d.spans[i].start), key}
		}
	}
	return Place{File: d.file, Key: key}
}

// spelling returns a value just as it was typed.
func (d *document) spelling(key Key) string {
	s := d.spans[d.first[key.id()]]
	return d.text[s.value:s.end]
}
