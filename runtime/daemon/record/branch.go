package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// BranchFromTitle returns the name that the title gives to a branch.
func (r Record) BranchFromTitle() string {
	title := cmp.Or(r.Title, r.DefaultTitle())
	if cut, suffix, isCut := strings.Cut(title, "…"); isCut && strings.Contains(cut, " ") { // its last word may be a part of one
		title = cut[:strings.LastIndex(cut, " ")] + suffix
	}
	words := strings.FieldsFunc(strings.ToLower(title), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	name := strings.Join(words, "-")
	if short := fmt.Sprintf("%.40s", name); short != name { // its end may be all that tells it from another's
		name = strings.TrimSuffix(short, "-") + "-" + r.ID[:4]
	}
	return "mj/" + cmp.Or(name, r.ID)
}

// FreeBranch returns BranchFromTitle, numbered if it clashes with a branch that is taken.
func (r Record) FreeBranch(taken []string) string {
	name := r.BranchFromTitle()
	if slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, "mj") }) {
		name = strings.ReplaceAll(name, "/", "-")
	}
	free := name
	for n := 2; slices.ContainsFunc(taken, func(other string) bool { return git.BranchesClash(other, free) }); n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}

// SetBranch gives every repository the same branch.
func (src *Source) SetBranch(name string) {
	src.Repos = slices.Clone(src.Repos)
	for i := range src.Repos {
		src.Repos[i].Branch = name
	}
}

// Target returns the branch that a repository's work is headed for, where "" is the default
// branch. It reports false after a start from something that is no branch.
func (src Source) Target(i int) (branch string, ok bool) {
	switch repo := src.Repos[i]; {
	case repo.Onto != "" || i > 0 || src.Start == "":
		return repo.Onto, true
	case repo.Branch == "": // the first release recorded only what --base said
		return src.Start, true
	}
	return "", false
}

// OwnBranch returns the name under which the work in one of the session's repositories lands.
func (r Record) OwnBranch(repo int) string {
	return cmp.Or(r.Source.Repos[repo].Branch, r.BranchFromTitle())
}
