package textindex

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"zombiezen.com/go/sqlite"
	"zombiezen.com/go/sqlite/sqlitex"
)

const (
	longestQuery = 1000 // in bytes
	linesPerHit  = 3
)

// A Query finds the messages that hold each of its words anywhere, in any case. No character has a special meaning.
type Query struct{ words []string } // folded

// ParseQuery splits text into words at white space.
func ParseQuery(text string) (Query, error) {
	if len(text) > longestQuery {
		return Query{}, fmt.Errorf("the text to search for is longer than %d bytes: give a few words of it", longestQuery)
	}
	words := strings.FieldsFunc(fold(norm.NFC.String(text)), isSeparator)
	if len(words) == 0 {
		return Query{}, errors.New("there is no text to search for: give a word or more")
	}
	slices.Sort(words)
	return Query{slices.Compact(words)}, nil
}

func (q Query) matches(folded []byte) bool {
	return !slices.ContainsFunc(q.words, func(word string) bool { return !bytes.Contains(folded, []byte(word)) })
}

// A Hit is a source with a few of its matching lines, from its latest messages.
type Hit struct {
	Key   string
	Lines []Line
}

var errEnough = errors.New("there are enough hits")

// Search returns up to limit of the sources that are wanted, and whether there are more. The one whose
// matching message was added last comes first.
func (x *Index) Search(ctx context.Context, q Query, limit int, wanted func(key string) bool) (hits []Hit, more bool, err error) {
	var tokens, folded []byte
	for _, word := range q.words {
		tokens = appendWordTokens(tokens, word)
	}
	const candidates = `SELECT key, text FROM grams CROSS JOIN chunks ON chunks.id = grams.rowid CROSS JOIN sources ON sources.id = source
		WHERE grams MATCH ? ORDER BY grams.rowid DESC`
	places := map[string]int{} // in hits, by key
	visit := func(row *sqlite.Stmt) error {
		key := row.ColumnText(0)
		at, found := places[key]
		if found && len(hits[at].Lines) == linesPerHit || !found && !wanted(key) {
			return nil
		}
		chunk := row.ColumnText(1)
		folded = appendFolded(folded[:0], chunk)
		lines := q.linesOfChunk(chunk, folded)
		switch {
		case len(lines) == 0:
			return nil
		case !found && len(hits) == limit:
			return errEnough
		case !found:
			at, places[key], hits = len(hits), len(hits), append(hits, Hit{Key: key})
		}
		hits[at].add(lines)
		return nil
	}
	err = x.use(&x.reader, ctx.Done(), func(conn *sqlite.Conn) error {
		err := sqlitex.Execute(conn, candidates, &sqlitex.ExecOptions{Args: []any{string(tokens)}, ResultFunc: visit})
		if more = errors.Is(err, errEnough); more {
			return nil
		}
		return err
	})
	return hits, more, err
}

// add adds the lines that h lacks, as far as it has room.
func (h *Hit) add(lines []Line) {
	for _, line := range lines {
		if len(h.Lines) < linesPerHit && !slices.ContainsFunc(h.Lines, func(other Line) bool { return other.Text == line.Text }) {
			h.Lines = append(h.Lines, line)
		}
	}
}

// linesOfChunk returns lines of the matching messages, the last message first.
func (q Query) linesOfChunk(chunk string, folded []byte) (lines []Line) {
	if !q.matches(folded) {
		return nil
	}
	messages := strings.Split(chunk, endMark)
	for i, message := range slices.Backward(bytes.Split(folded, []byte(endMark))) {
		if len(lines) < linesPerHit && q.matches(message) {
			lines = append(lines, q.bestLines(Message{FromUser: messages[i][:1] == userMark, Text: messages[i][1:]})...)
		}
	}
	return lines
}

// Holding returns the keys of the sources that hold a text exactly.
func (x *Index) Holding(ctx context.Context, text string) (keys []string, err error) {
	var tokens []byte
	text = norm.NFC.String(text)
	for _, word := range strings.FieldsFunc(fold(text), isSeparator) {
		tokens = appendWordTokens(tokens, word)
	}
	if len(tokens) == 0 {
		return nil, nil
	}
	const holders = `SELECT DISTINCT key FROM grams CROSS JOIN chunks ON chunks.id = grams.rowid CROSS JOIN sources ON sources.id = source
		WHERE grams MATCH ? AND instr(text, ?)`
	err = x.use(&x.reader, ctx.Done(), func(conn *sqlite.Conn) error {
		return execute(conn, holders, func(row *sqlite.Stmt) { keys = append(keys, row.ColumnText(0)) }, string(tokens), text)
	})
	return keys, err
}
