package show

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// RequestText returns what an approval asks. The text of a dialog is from the agent's screen, so the
// sentences that were broken at its width are joined again. Any other text is exact.
func RequestText(a api.Approval) string {
	const fullRow = 60 // a shorter row ended for another reason
	text := cmp.Or(a.Text, a.Summary)
	if a.Kind != api.KindDialog {
		return text
	}
	rows := strings.Split(text, "\n")
	text = rows[0]
	for i, row := range rows[1:] {
		if first, _ := utf8.DecodeRuneInString(row); unicode.IsLower(first) && utf8.RuneCountInString(rows[i]) >= fullRow {
			text += " " + row
		} else {
			text += "\n" + row
		}
	}
	return text
}

// Continued returns the mark for the further rows of a wrapped line. In a command or a change, they
// must not pass for lines of their own.
func Continued(a api.Approval) string {
	if a.Kind == api.KindPermission {
		return "↪ "
	}
	return ""
}
