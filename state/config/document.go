package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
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
	if err := d.locate(); err != nil { // first, as it bounds the depth
		return nil, err
	}
	if _, err := toml.Decode(text, &d.values); err != nil {
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			return nil, d.malformed(syntax.Position.Start, syntax.Message)
		}
		return nil, d.malformed(0, err.Error())
	}
	for _, s := range d.spans { // the decoder drops a value whose key an earlier one has gone through
		if _, table := d.lookup(s.key).(map[string]any); table && !s.header && text[s.value] != '{' {
			return nil, d.malformed(s.start, "the key has already been defined, as a table")
		}
	}
	return d, nil
}

// malformed adds to a parser's message what is hard to see on a line that was
// pasted from elsewhere.
func (d *document) malformed(offset int, message string) error {
	offset = max(0, min(offset, len(d.text)-1))
	line := strings.TrimRight(d.text[d.lineStart(offset):d.lineEnd(offset)], "\r\n")
	_, value, _ := strings.Cut(line, "=")
	switch message = abridge(message); {
	case strings.Contains(line, "\r"):
		message = "its lines end in a lone carriage return: save it with Unix or Windows line endings"
	case strings.HasPrefix(line, "```"):
		message = "remove the Markdown fence"
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		message = "it is in another encoding: save it as UTF-8"
	case strings.Contains(line, "\u00a0"):
		message = "the line has a no-break space: retype its spaces"
	case strings.ContainsAny(line, "“”‘’"):
		message = `the line has curly quotes: use "`
	case strings.TrimSpace(value) != "" && !strings.ContainsAny(value, `"'[{`) && !strings.Contains(message, "defined"):
		message += " (text goes in quotes, and true and false in small letters)"
	}
	return &Error{Place{File: d.file, Line: d.line(offset)}, "not valid TOML: " + message}
}

// skip returns the first offset from i on that is not in white space, a comment or also.
func (d *document) skip(i int, also string) int {
	for {
		rest := strings.TrimLeft(d.text[i:], " \t\r\n"+also)
		if i = len(d.text) - len(rest); !strings.HasPrefix(rest, "#") {
			return i
		}
		i = d.lineEnd(i)
	}
}

// lineEnd returns the offset just past the line that holds offset.
func (d *document) lineEnd(offset int) int {
	if n := d.line(offset); n <= len(d.newlines) {
		return d.newlines[n-1] + 1
	}
	return len(d.text)
}

func (d *document) lineStart(offset int) int {
	return strings.LastIndexByte(d.text[:offset], '\n') + 1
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

// lookup returns the value at key, or nil.
func (d *document) lookup(key Key) any {
	var value any = d.values
	for _, part := range key {
		if !isIndex(part) {
			table, _ := value.(map[string]any)
			value = table[part]
			continue
		}
		elements, _ := arrayOfTables(value)
		i, err := strconv.Atoi(part[len(indexMark):])
		if err != nil || i >= len(elements) {
			return nil
		}
		value = elements[i]
	}
	return value
}
