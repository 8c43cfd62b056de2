package show

import (
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

func TestOnlyADialogsSentencesAreJoinedAgain(t *testing.T) {
	row := strings.Repeat("word ", 14) + "end"
	text := "Title\nshort\n" + row + "\ngoes on\n" + row + "\nNext"
	if got, want := RequestText(api.Approval{Kind: api.KindDialog, Text: text}), strings.Replace(text, "\ngoes", " goes", 1); got != want {
		t.Errorf("a dialog reads %q", got)
	}
	if got := RequestText(api.Approval{Kind: api.KindPermission, Text: text}); got != text {
		t.Errorf("a command reads %q", got)
	}
}
