package ui

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sahilm/fuzzy"
)

// A match is a row that has every word of a query in one of its cells.
type match struct {
	row   int
	score int
	hits  []hit
}

// A hit is the bytes of a cell that a word matched.
type hit struct{ column, from, to int }

// How well a word matches a cell.
const (
	scattered = 1 + iota
	within
	atWord
	atStart
)

// search returns the rows that match, best first and otherwise in their order.
func (t table) search(query string) []match {
	words := strings.Fields(strings.ToLower(query))
	matches := make([]match, 0, len(t.rows))
	for row := range t.rows {
		m := match{row: row}
		if !slices.ContainsFunc(words, func(word string) bool { return !t.find(&m, word) }) {
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches
}

// find adds to m the best place of word in its row, if there is one.
func (t table) find(m *match, word string) bool {
	var best int
	var hits []hit
	for column, cell := range t.rows[m.row] {
		if t.columns[column].Unsearched {
			continue
		}
		if score, found := locate(word, cell.String(), column); score > best {
			best, hits = score, found
		}
	}
	m.score, m.hits = m.score+best, append(m.hits, hits...)
	return best > 0
}

func locate(word, text string, column int) (score int, hits []hit) {
	lower := strings.ToLower(text)
	if at := strings.Index(lower, word); at >= 0 && len(lower) == len(text) {
		switch score = within; {
		case at == 0:
			score = atStart
		case strings.ContainsRune(" /-_.:", rune(lower[at-1])):
			score = atWord
		}
		return score, []hit{{column, at, at + len(word)}}
	}
	for _, found := range fuzzy.FindNoSort(word, []string{text}) {
		for _, at := range found.MatchedIndexes {
			_, size := utf8.DecodeRuneInString(text[at:])
			score, hits = scattered, append(hits, hit{column, at, at + size})
		}
	}
	return score, hits
}

// highlighted returns a copy of m's row in which the hits stand out.
func (t table) highlighted(m match) []Line {
	cells := slices.Clone(t.rows[m.row])
	for _, h := range m.hits {
		cell := cells[h.column]
		lit := cell.Slice(h.from, h.to).Map(func(Style) Style { return Accent.Underline(true) })
		cells[h.column] = slices.Concat(cell.Slice(0, h.from), lit, cell.Slice(h.to, len(cell.String())))
	}
	return cells
}
