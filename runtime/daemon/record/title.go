package record

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// CleanTitle makes one line of text, with nothing in it for a terminal to obey.
func CleanTitle(text string) (string, error) {
	title := strings.TrimSpace(strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), unicode.IsControl), " "))
	if n := len([]rune(title)); n > api.LongestTitle {
		return "", fmt.Errorf("the title has %d characters, and the limit is %d: shorten it", n, api.LongestTitle)
	}
	return title, nil
}

// DefaultTitle is the start of the prompt, or else the project's name.
func (r Record) DefaultTitle() string {
	const longest = 32
	line := cmp.Or(r.firstLine(), path.Base(r.Project))
	if runes := []rune(line); len(runes) > longest {
		line = strings.TrimSpace(string(runes[:longest-1])) + "…"
	}
	title, _ := CleanTitle(line) // it is short
	return title
}

// DefaultTask is as much of the prompt's first line as suits a commit's subject, cut between sentences or words.
func (r Record) DefaultTask() string {
	const longest = 72
	line := r.firstLine()
	if runes := []rune(line); len(runes) > longest {
		line = string(runes[:longest])
		if end := strings.LastIndex(line, ". "); end > 0 {
			line = line[:end]
		} else if end := strings.LastIndex(line, " "); end > 0 {
			line = line[:end] + "…"
		} else {
			line = string(runes[:longest-1]) + "…"
		}
	}
	task, _ := CleanTitle(line) // it is short
	return task
}

func (r Record) firstLine() string {
	text := strings.TrimLeftFunc(cmp.Or(r.Prompt, r.ImportTitle), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// Subject names the session's work in a commit or a pull request.
func (r Record) Subject() string { return cmp.Or(r.Task, r.Title) }
