package worker_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
)

func TestAPromptIsNotJoinedToALineThatTheUserHasBegun(t *testing.T) {
	s := newSession(t)
	s.launch(sayIdle + `read line; echo "got $line."; cat`)
	s.awaitActivity(api.Idle)
	v := s.attach(80, 24)
	v.press("ab")
	s.awaitScreen("ab")
	if _, err := protocol.Send.Call(s.ctx, s.dial, "joined"); !errors.Is(err, protocol.ErrDraft) {
		t.Errorf("got %v", err)
	}
	v.press("\x7f\x7f")
	call(s, protocol.Send, "alone")
	s.awaitScreen("got alone.")
}

func TestAnAgentThatSuspendsItselfGoesOn(t *testing.T) {
	s := newSession(t)
	s.launch(`stty raw;` + sayIdle + `head -c 1; stty sane; kill -STOP $$; echo continued; cat`)
	s.awaitActivity(api.Idle)
	s.attach(80, 24).press("\x1a")
	s.awaitScreen("continued")
}

func TestAPromptThatADialogInterruptsIsNotTypedAgain(t *testing.T) {
	s := newSession(t)
	// The agent reads only the start of the paste, which is too long for the terminal's buffer, before its dialog opens.
	s.launch(`stty raw -echo; printf '\033[?2004h';` + sayIdle + `dd bs=1 count=1 >/dev/null 2>&1;` + sayWaiting +
		`until [ -e go ]; do sleep 0.01; done; head -c 200011 >/dev/null; until [ -e answered ]; do sleep 0.01; done;` + sayIdle + `cat >/dev/null`)
	s.awaitActivity(api.Idle)
	req, result := protocol.SendRequest{Text: strings.Repeat("x", 200_000), RequestID: "queued"}, make(chan error, 1)
	send := func() {
		_, err := protocol.SendOnce.Call(s.ctx, s.dial, req)
		result <- err
	}
	go send()
	s.awaitActivity(api.Waiting)
	s.check(os.WriteFile(s.dir+"/go", nil, 0o600))
	first := <-result
	if first == nil || errors.Is(first, protocol.ErrDialog) {
		t.Fatalf("got %v, after which the queue would try again", first)
	}
	s.check(os.WriteFile(s.dir+"/answered", nil, 0o600))
	s.awaitActivity(api.Idle)
	send()
	if again := <-result; again == nil || again.Error() != protocol.ErrLeftInInput.Error() {
		t.Errorf("a repeat gives %v", again)
	}
}
