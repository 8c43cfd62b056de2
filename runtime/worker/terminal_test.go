package worker_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

type viewer struct {
	s *session
	*rpc.Stream
}

func (s *session) attach(cols, rows int) viewer {
	stream, err := protocol.Attach.Open(s.ctx, s.dial, protocol.Size{Cols: cols, Rows: rows})
	s.check(err)
	s.Cleanup(func() { stream.Close() })
	return viewer{s, stream}
}

// until returns what comes before text has.
func (v viewer) until(text string) string {
	v.s.Helper()
	var seen []byte
	for buf := make([]byte, 64<<10); ; {
		n, err := v.Read(buf)
		if err != nil {
			v.s.Fatalf("waiting for %q: %v, after %q", text, err, seen[max(len(seen)-500, 0):])
		}
		if seen = append(seen, buf[:n]...); bytes.Contains(seen[max(len(seen)-n-len(text), 0):], []byte(text)) {
			return string(seen)
		}
	}
}

func (v viewer) press(keys string) {
	_, err := io.WriteString(protocol.Stdin.Writer(v), keys)
	v.s.check(err)
}

func TestTheViewerThatTypedLastSetsTheSizeAndAloneGetsQueries(t *testing.T) {
	s := newSession(t)
	s.launch(`echo ready; while read -r word; do printf '\033[6n%s %s.\n' "$word" "$(stty size)"; done`)
	first := s.attach(100, 30)
	first.until("ready")
	second := s.attach(60, 20)
	second.until("ready")

	second.press("b\r")
	if lead, other := second.until("b 20 60."), first.until("b 20 60."); !strings.Contains(lead, "\x1b[6n") || strings.Contains(other, "\x1b[6n") {
		t.Errorf("the leader got %q, the other %q", lead, other)
	}
	s.check(protocol.WriteSize(first, protocol.Size{Cols: 90, Rows: 25}))
	first.press("a\r")
	second.until("a 25 90.")
}

func TestAReadingViewerMissesNothingAndAStalledOneIsRepainted(t *testing.T) {
	s := newSession(t)
	s.launch(`echo ready; read go; seq -f %.0f 1000000; echo done; cat`)
	stalled := s.attach(80, 24)
	stalled.until("ready")
	reading := s.attach(80, 24)
	reading.until("ready")
	reading.press("\r")
	if lines := strings.Count(reading.until("done"), "\n"); lines < 1_000_000 {
		t.Errorf("the reading viewer got %d lines", lines)
	}
	if got := stalled.until("1000000\r\ndone"); len(got) > 2<<20 {
		t.Errorf("%d bytes were kept for the stalled viewer", len(got))
	}
}

func TestAttachingEndsWithTheLastOutputAndTheExitCode(t *testing.T) {
	s := newSession(t)
	s.launch(`trap "" HUP; sleep 100 & seq 3000; echo last words; exit 3`)
	for range 2 {
		var output []byte
		status, err := protocol.Attach.Call(s.ctx, s.dial, protocol.Size{}, func(stream *rpc.Stream) (err error) {
			output, err = io.ReadAll(stream)
			return err
		})
		_, after, _ := bytes.Cut(output, []byte("3000\r\n")) // the repaint may end here
		if s.check(err); *status.ExitCode != 3 || !bytes.Contains(after, []byte("last words")) {
			t.Errorf("got %+v after %q", status, output[max(len(output)-300, 0):])
		}
	}
}

func TestAnAgentWithNoWindowGetsAnAnswerAboutItsTerminal(t *testing.T) {
	s := newSession(t)
	s.launch(`stty raw -echo; printf '\033[c'; head -c 7 | tr '\033' E; cat`)
	s.awaitScreen("E[?1;2c")
}

const rawReader = `stty raw -echo; printf '\033[?2004h';`

func TestALargePromptArrivesWholeAsOnePasteThatItCannotEnd(t *testing.T) {
	s := newSession(t)
	s.launch(rawReader + sayIdle + `sed -n '/^end/{w got
q;};w got'`)
	long := strings.Repeat("a line with 'quotes', $HOME and 漢字\n", 10_000)
	call(s, protocol.Send, long+"\x1b[201~\x03")
	v := s.attach(80, 24)
	v.press("\nend\n")
	s.awaitActivity(api.Exited)
	if got, want := s.read("got"), "\x1b[200~"+long+"␛[201~␃\x1b[201~\r\nend\n"; got != want {
		t.Errorf("got %d bytes that end %q, want %d", len(got), got[max(len(got)-60, 0):], len(want))
	}
}

func TestTheFirstPromptWaitsForADialogAndOthersAreRefused(t *testing.T) {
	s := newSession(t)
	req := s.request(sayWaiting + `read answer;` + sayIdle + `read a; read b; echo "answer=$answer a=$a b=$b."; cat`)
	req.Harness.Prompt = "first"
	call(s, protocol.Launch, req)
	s.await(func(status protocol.Status) bool { return status.Activity == api.Waiting && status.PromptPending })
	if _, err := protocol.Send.Call(s.ctx, s.dial, "too soon"); !errors.Is(err, protocol.ErrDialog) {
		t.Errorf("got %v", err)
	}
	s.attach(80, 24).press("yes\r")
	s.await(func(status protocol.Status) bool { return status.Activity == api.Idle && !status.PromptPending })
	call(s, protocol.Send, "second")
	s.awaitScreen("answer=yes a=first b=second.")
}

func TestALineThatTheKernelWouldCutIsRefused(t *testing.T) {
	s := newSession(t)
	s.launch(sayIdle + `read line; echo "got $line."`)
	if _, err := protocol.Send.Call(s.ctx, s.dial, strings.Repeat("x", 5000)); err == nil || !strings.Contains(err.Error(), "at most") {
		t.Errorf("got %v", err)
	}
	call(s, protocol.Send, "short")
	s.awaitScreen("got short.")
	s.awaitActivity(api.Exited)
	if _, err := protocol.Send.Call(s.ctx, s.dial, "late"); !errors.Is(err, protocol.ErrNoAgent) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheFirstAnswerToARequestCounts(t *testing.T) {
	s := newSession(t)
	s.launch(sayWorking + "cat")
	allowed := make(chan bool)
	go func() {
		allow, _ := protocol.Ask.Call(s.ctx, s.dial, api.Approval{Who: "eitri", Summary: "run make"})
		allowed <- allow
	}()
	id := s.awaitActivity(api.Waiting).Approvals[0].ID
	call(s, protocol.Answer, api.Decision{ID: id, Allow: true})
	if _, err := protocol.Answer.Call(s.ctx, s.dial, api.Decision{ID: id}); !errors.Is(err, api.ErrStale) || !<-allowed || !strings.HasPrefix(id, "eitri:") {
		t.Errorf("request %s: got %v", id, err)
	}
	if status := s.awaitActivity(api.Working); len(status.Approvals) > 0 {
		t.Errorf("got %+v", status)
	}
}

func TestRequestsPastTheLimitsAreRefused(t *testing.T) {
	s := newSession(t)
	s.launch(sayWorking + "cat")
	ask := func(size int) error {
		_, err := protocol.Ask.Call(s.ctx, s.dial, api.Approval{Who: "eitri", Text: strings.Repeat("x", size)})
		return err
	}
	if err := ask(4 << 20); err == nil || !strings.Contains(err.Error(), "4 MiB") {
		t.Errorf("a huge request got %v", err)
	}
	ended := make(chan error, 65)
	for range cap(ended) {
		go func() { ended <- ask(1) }()
	}
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "no more than 64") {
		t.Errorf("one request too many got %v", err)
	}
	if n := len(s.awaitActivity(api.Waiting).Approvals); n != 64 {
		t.Errorf("%d requests wait", n)
	}
}
