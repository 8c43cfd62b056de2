package screen

import "slices"

// A history is the newest lines that have scrolled off, rendered.
type history struct {
	lines []string
	size  int
}

func (h *history) add(line string) {
	const overhead = 16
	h.lines = append(h.lines, line)
	for h.size += len(line) + overhead; h.size > historySize; h.lines = h.lines[1:] {
		h.size -= len(h.lines[0]) + overhead
		h.lines[0] = ""
	}
}

func (h *history) all() []string { return slices.Clone(h.lines) }
