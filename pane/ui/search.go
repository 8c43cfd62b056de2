package ui

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sahilm/fuzzy"
)

// A match is a row that has every word of a query in one of its cells.
type match struct{ row, score int }

// How well a word matches a cell.
const (
	scattered = 1 + iota
	within
	atWord
	atStart
)

func queryWords(query string) []string { return strings.Fields(strings.ToLower(query)) }

// search returns the rows that match, best first and otherwise in their order.
func (t *table) search(query string) []match {
	words := queryWords(query)
	matches := make([]match, 0, len(t.rows))
	for row := range t.rows {
		m := match{row: row}
		missing := slices.ContainsFunc(words, func(word string) bool {
			_, _, score := t.find(row, word)
			m.score += score
			return score == 0
		})
		if !missing {
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches
}

// find returns the best place of word in a row. Its score is 0 if it has none.
func (t *table) find(row int, word string) (column, at, score int) {
	if t.lower[row] == nil {
		t.lower[row] = make([]string, len(t.rows[row]))
		for i, cell := range t.rows[row] {
			if !t.columns[i].Unsearched {
				t.lower[row][i] = strings.ToLower(cell.String())
			}
		}
	}
	for i, text := range t.lower[row] {
		if where, how := locate(word, text); how > score {
			column, at, score = i, where, how
		}
	}
	return column, at, score
}

func locate(word, text string) (at, score int) {
	switch at = strings.Index(text, word); {
	case at == 0:
		return at, atStart
	case at > 0 && strings.IndexByte(" /-_.:", text[at-1]) >= 0:
		return at, atWord
	case at > 0:
		return at, within
	}
	for _, r := range word {
		var found bool
		if _, text, found = strings.Cut(text, string(r)); !found {
			return 0, 0
		}
	}
	return 0, scattered
}

// highlighted returns a copy of a row in which what the query matched stands out.
func (t *table) highlighted(row int, query string) []Line {
	cells := slices.Clone(t.rows[row])
	for _, word := range queryWords(query) {
		column, at, score := t.find(row, word)
		text := cells[column].String()
		light := func(from, to int) {
			cell := cells[column]
			lit := cell.Slice(from, to).Map(func(Style) Style { return Accent.Underline(true) })
			cells[column] = slices.Concat(cell.Slice(0, from), lit, cell.Slice(to, len(text)))
		}
		// Offsets in the lower-case text hold only if no letter changed its length.
		if score > scattered && len(text) == len(t.lower[row][column]) {
			light(at, at+len(word))
			continue
		}
		for _, found := range fuzzy.FindNoSort(word, []string{text}) {
			for _, at := range found.MatchedIndexes {
				_, size := utf8.DecodeRuneInString(text[at:])
				light(at, at+size)
			}
		}
	}
	return cells
}
