package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// locate fills in the spans.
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
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		return d.malformed(int(parser.Range(syntax.Highlight).Offset), syntax.Message)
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
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			err = d.locateValue(child, key, true)
		case unstable.InlineTable:
			err = d.locateElement(child, key.Index(i))
		case unstable.Array:
			err = d.locateInside(child, key.Index(i), start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// locateElement records a table in braces that is an element of an array.
func (d *document) locateElement(braces *unstable.Node, key Key) error {
	start, at := int(braces.Raw.Offset), len(d.spans)
	d.add(span{key: key, inline: true, base: len(key) - 1, start: start, value: start})
	last := start + 1
	for pairs := braces.Children(); pairs.Next(); {
		last = int(pairs.Node().Raw.Offset + pairs.Node().Raw.Length)
	}
	d.spans[at].end = d.skip(last, ",") + len("}")
	return d.locateInside(braces, key, start)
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
