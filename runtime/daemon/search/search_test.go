package search

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/state/textindex"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// These tests have real records, archives and transcripts, and a worker that serves only the one call.
// test/scenarios has the real harnesses.

func TestMain(m *testing.M) { sandbox.Main(m) }

type noPublisher struct{}

func (noPublisher) Update(api.Session, windows.Place) {}
func (noPublisher) Remove(string)                     {}

type world struct {
	*testing.T
	dir      string
	sessions *registry.Registry
	searcher *Searcher
	stop     func()

	messagesSent atomic.Int64 // by the worker
	ignoresFrom  atomic.Bool  // as an older worker does
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func newWorld(t *testing.T) *world {
	dir, err := os.MkdirTemp("", "search") // shorter than the test's own, for the socket
	w := &world{T: t, dir: dir, sessions: registry.New(nil, noPublisher{})}
	w.check(err)
	t.Cleanup(func() { w.check(os.RemoveAll(dir)) })
	t.Setenv("HOME", w.dir)
	var worker rpc.Server
	protocol.ReadConversation.Handle(&worker, func(_ context.Context, q protocol.ConversationQuery) (api.ConversationPage, error) {
		if w.ignoresFrom.Load() {
			q.Page.From = 0
		}
		claude, _ := harness.Lookup(q.Kind)
		format, _ := claude.Transcript()
		page, err := format.ReadHome(w.dir+"/staged", q.ID, q.Page)
		w.messagesSent.Add(int64(len(page.Messages)))
		return page, err
	})
	listener, err := net.Listen("unix", w.dir+"/worker")
	w.check(errors.Join(err, os.Mkdir(w.dir+"/staged", 0o700)))
	go func() { _ = worker.Serve(t.Context(), listener) }()
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

// start runs a searcher, as a new daemon does.
func (w *world) start() {
	w.searcher = New(w.dir+"/index", Sources{
		Registry: w.sessions, Config: func() *config.Config { return &config.Config{File: w.dir + "/config.toml"} },
		Worker: func(r record.Record) rpc.Dialer { return rpc.Unix(r.Site.Socket) },
	})
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { w.searcher.Run(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
}

// lines returns prompts as Claude Code writes them down.
func lines(prompts ...string) (text string) {
	for _, prompt := range prompts {
		quoted, _ := json.Marshal(prompt)
		text += fmt.Sprintf(`{"type":"user","cwd":"/src/app","message":{"content":%s}}`+"\n", quoted)
	}
	return text
}

func (w *world) write(name, text string) {
	name = filepath.Join(w.dir, name)
	w.check(errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)))
}

func transcriptOf(conversation string) string { return "projects/app/" + conversation + ".jsonl" }

func (w *world) change(id string, change func(*record.Record)) {
	w.sessions.Get(id).ChangeInMemory(change)
}

// run gives a session a worker, whose conversation has the session's id.
func (w *world) run(id, transcript string) {
	w.write("staged/"+transcriptOf(id), transcript)
	w.change(id, func(r *record.Record) {
		r.ID, r.Title, r.Harness, r.Conversation, r.Phase, r.Activity = id, id, "claude", id, record.Running, api.Idle
		r.Site = site.Site{Machine: api.LocalMachine, Socket: w.dir + "/worker"}
	})
}

func (w *world) archives() archive.Store { return archive.Store(w.dir + "/archives") }

// checkpoint archives the transcripts of some conversations for a session.
func (w *world) checkpoint(id string, conversations ...string) {
	writer, err := w.archives().Begin("app", id, false)
	w.check(err)
	defer writer.Close()
	claude, _ := harness.Lookup(harness.Claude)
	tree, home := archive.Tree{Name: protocol.ConversationTree}, filepath.Join("claude", claude.HomeName)
	for dir := home + "/projects/app"; dir != "."; dir = filepath.Dir(dir) {
		tree.Entries = slices.Insert(tree.Entries, 0, archive.Entry{Path: archive.Path(dir), Kind: archive.Dir})
	}
	for _, conversation := range conversations {
		data, err := os.ReadFile(w.dir + "/staged/" + transcriptOf(conversation))
		w.check(err)
		payload, err := writer.Put(bytes.NewReader(data), int64(len(data)))
		w.check(err)
		tree.Entries = append(tree.Entries, archive.Entry{Path: archive.Path(home + "/" + transcriptOf(conversation)), Kind: archive.File, Payload: payload})
	}
	ref, err := writer.Commit(w.Context(), &archive.Manifest{Trees: []archive.Tree{tree}})
	w.check(err)
	w.change(id, func(r *record.Record) { r.Archive = &ref })
}

func markStopped(r *record.Record) { r.Phase, r.Site = record.Stopped, site.Site{} }

func (w *world) addStopped(id, transcript string) {
	w.write("staged/"+transcriptOf(id), transcript)
	w.checkpoint(id, id)
	w.change(id, func(r *record.Record) {
		r.ID, r.Title, r.Harness, r.Conversation, r.Phase = id, id, "claude", id, record.Stopped
	})
}

// want checks the hits of a search, each given as its kind and id, and returns the warnings.
func (w *world) want(text string, want ...string) string {
	w.Helper()
	result, err := w.searcher.Search(w.Context(), api.SearchRequest{Text: text})
	w.check(err)
	var got []string
	for _, hit := range result.Hits {
		got = append(got, fmt.Sprint(hit.Kind, " ", hit.ID))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Fatalf("%q finds %q, want %q; warnings: %q", text, got, want, result.Warnings)
	}
	return strings.Join(result.Warnings, "\n")
}

func (w *world) indexHolds(text string) bool {
	for _, suffix := range []string{"", "-wal"} {
		if data, _ := os.ReadFile(w.dir + "/index" + suffix); bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

func (w *world) wantGone(text string) {
	w.Helper()
	if w.want(text); w.indexHolds(text) {
		w.Fatalf("the index's files still hold %q", text)
	}
}

func TestOnlyWhatWasAppendedIsReadEvenByANewDaemon(t *testing.T) {
	w := newWorld(t)
	said := lines(slices.Repeat([]string{"apple"}, 2500)...)
	w.run("a", lines("first")+said)
	w.want("first", "session a")
	w.stop()
	w.start()
	w.messagesSent.Store(0)
	said = lines("first") + said + lines("banana", "cherry")
	w.run("a", said)
	w.want("banana", "session a")
	if sent := w.messagesSent.Load(); sent > 4 { // the last old one, which an update in the background may ask for too
		t.Errorf("the worker sent %d messages", sent)
	}
	w.ignoresFrom.Store(true)
	w.run("a", said+lines("damson"))
	w.want("damson", "session a")
	w.want("first", "session a")
}

func TestSecretsStayOutOfTheIndex(t *testing.T) {
	w := newWorld(t)
	t.Setenv("SHOP_TOKEN", "from-the-shell")
	w.write("secrets.toml", `DB = "hunter2-hunter3"`+"\nPORT = '5432'")
	w.write(".claude/.credentials.json", `{"claudeAiOauth": {"refreshToken": "from-the-login"}}`)
	said := lines("apple hunter2-hunter3 on 5432", "from-the-shell, from-the-login", "ghp_0123456789abcdefghijkl ghp_short", "cut: hunter2-hunt…", "known-only-later",
		"KEY=sk-9876543210abcdefghijkl in disk-usage-of-the-whole-machine")
	w.run("a", said)
	w.addStopped("b", said)
	w.want("apple [secret] on 5432", "session a", "session b")
	w.want("disk-usage-of-the-whole-machine", "session a", "session b")
	w.want("ghp_short", "session a", "session b")
	for _, secret := range []string{"hunter2", "from-the-shell", "from-the-login", "0123456789abc", "9876543210abc"} {
		w.wantGone(secret)
	}
	w.want("known-only-later", "session a", "session b")
	w.write("secrets.toml", `LATER = "known-only-later"`)
	w.wantGone("known-only-later")
	w.wantGone("hunter2")
	w.want("apple", "session a", "session b")
}

func TestHitsAreNewestFirstWhateverWasIndexedLast(t *testing.T) {
	w := newWorld(t)
	for i, id := range []string{"newest", "older", "oldest"} {
		w.addStopped(id, lines("apple"))
		w.change(id, func(r *record.Record) { r.Since = time.Now().Add(-time.Duration(i) * time.Hour) })
		result, err := w.searcher.Search(w.Context(), api.SearchRequest{Text: "apple"})
		if w.check(err); len(result.Hits) != i+1 || result.Hits[i].ID != id {
			t.Fatalf("the hits are %+v", result.Hits)
		}
	}
}

func TestAnUndoIsErasedEvenIfTheLastMessageLooksTheSame(t *testing.T) {
	w := newWorld(t)
	w.run("a", lines("kept", "apple", "done"))
	w.want("apple", "session a")
	w.stop()
	w.run("a", lines("kept", "grape", "done"))
	w.change("a", func(r *record.Record) { r.GoBackTo(*r) })
	w.start()
	w.wantGone("apple")
	w.want("grape", "session a")

	w.run("a", lines("kept")) // as when the harness itself rewrites the file
	w.wantGone("grape")
	w.want("kept", "session a")
}

func TestEarlierConversationsOfASessionStayUntilAnUndoTakesThemBack(t *testing.T) {
	w := newWorld(t)
	w.run("a", lines("apple"))
	w.want("apple", "session a")
	w.write("staged/"+transcriptOf("b"), lines("banana"))
	w.change("a", func(r *record.Record) { r.Conversation = "b" })
	for range 2 {
		w.want("apple", "session a")
		w.want("banana", "session a")
		w.checkpoint("a", "a", "b")
		w.change("a", markStopped)
		w.check(os.Remove(w.dir + "/index"))
	}
	w.want("banana", "session a")
	w.checkpoint("a", "a")
	w.change("a", func(r *record.Record) { r.GoBackTo(record.Record{Conversation: "a"}) })
	w.wantGone("banana")
	w.want("apple", "session a")
}

func TestAWorkerOutOfReachLosesNothingAndItsCheckpointStandsIn(t *testing.T) {
	w := newWorld(t)
	w.run("a", lines("apple"))
	w.checkpoint("a", "a")
	w.run("a", lines("apple", "banana"))
	w.want("banana", "session a")
	w.change("a", func(r *record.Record) { r.Site.Socket = w.dir + "/nothing" })
	if warnings := w.want("banana", "session a"); !strings.Contains(warnings, "session a was not searched in full") {
		t.Errorf("the warnings are %q", warnings)
	}
	w.change("a", func(r *record.Record) { r.Activity = api.Unreachable })
	w.want("banana", "session a")
	w.check(os.Remove(w.dir + "/index"))
	w.want("apple", "session a")
}

func TestADestroyedSessionIsFoundUntilItsTrashExpires(t *testing.T) {
	w := newWorld(t)
	for id, text := range map[string]string{"a": "apple", "b": "banana", "c": "cherry"} {
		w.addStopped(id, lines(text))
		w.change(id, func(r *record.Record) { r.Apply(record.Destroy, "") })
		w.check(w.archives().Trash(id))
	}
	w.want("apple", "trash a")
	w.change("a", func(r *record.Record) { r.DestroyedAt = time.Now().Add(-archive.TrashLife - time.Second) })
	rig.Eventually(t, "it to be erased without a search", func() bool { return !w.indexHolds("apple") })

	w.stop()
	w.change("b", func(r *record.Record) { *r = record.Record{} })
	w.start()
	w.wantGone("banana")
	w.want("cherry", "trash c")
}

func TestAnIndexThatIsDamagedUnderADaemonIsRebuilt(t *testing.T) {
	w := newWorld(t)
	w.addStopped("a", lines("apple"))
	w.want("apple", "session a")
	w.stop()
	w.start()
	w.want("nothing") // which reads no page of text
	data, err := os.ReadFile(w.dir + "/index")
	w.check(err)
	file, err := os.OpenFile(w.dir+"/index", os.O_WRONLY, 0)
	w.check(err)
	_, err = file.WriteAt(bytes.Repeat([]byte{0xff}, 4096), int64(bytes.Index(data, []byte("apple"))&^4095))
	w.check(errors.Join(err, file.Close()))
	w.want("apple", "session a")
}

func TestABadTranscriptCostsOnlyItsOwnSession(t *testing.T) {
	w := newWorld(t)
	w.addStopped("cut", lines("apple")+`{"type":"user","message":{"content":"banana`)
	w.addStopped("newer", `{"version":9,"type":"user","message":["apple banana"]}`+"\n\x00\xff\n")
	w.addStopped("damaged", lines("apple"))
	w.stop()
	damaged := w.sessions.Lookup("damaged").Archive.Path
	w.check(errors.Join(os.Remove(damaged), os.RemoveAll(w.dir+"/index")))
	w.start()
	w.addStopped("huge", lines("apple")+strings.Repeat("x", 33<<20)+"\n"+lines("\x1b[2Jcherry"))
	if warnings := w.want("apple", "session cut", "session huge"); !strings.HasPrefix(warnings, "session damaged was not searched in full: the archive is damaged") {
		t.Errorf("the warnings are %q", warnings)
	}
	w.want("banana")
	w.want("cherry", "session huge")
	w.want("[2J")
}

func TestAWorkerThatSendsWithoutEndIsCutOff(t *testing.T) {
	for _, text := range []string{"", strings.Repeat("x", 1<<20)} {
		pages := 0
		messages, err := messagesFrom(func(api.PageRequest) (api.ConversationPage, error) {
			pages++
			return api.ConversationPage{Start: int64(1<<40 - pages), Messages: []api.Message{{Text: text}}}, nil
		}, 0)
		if err != nil || len(messages) > mostPages || len(messages)*len(text) > mostTextBytes {
			t.Errorf("it took %d messages of %d bytes: %v", len(messages), len(text), err)
		}
	}
}

func TestASessionThatSaysMoreWithoutEndFillsOnlyItsShareOfTheIndex(t *testing.T) {
	text := strings.Repeat("x", 1<<20)
	for kind, nameOf := range map[string]func(int) string{"one transcript": func(int) string { return "a" }, "ever new ones": strconv.Itoa} {
		var last state
		var err error
		taken := 0
		for n := 1; err == nil && n < 100; n++ {
			r := newReading(last, nil)
			err = r.read(nameOf(n), func(req api.PageRequest) (api.ConversationPage, error) {
				return api.ConversationPage{Messages: []api.Message{{Position: req.From, Text: text}, {Position: req.From + 1, Text: text}}}, nil
			}, false)
			for _, edit := range r.edits {
				taken += len(edit.Messages) * len(text)
			}
			last = r.state
		}
		if !errors.Is(err, errFull) || taken > mostSourceBytes || taken < mostSourceBytes-2*len(text) {
			t.Errorf("%s: it took %d bytes: %v", kind, taken, err)
		}
	}
}

func TestAFullSessionIsNamedInAWarningUntilAnUndo(t *testing.T) {
	w := newWorld(t)
	w.stop()
	index, err := textindex.Open(w.dir + "/index")
	w.check(err)
	nearlyFull, _ := json.Marshal(state{Sizes: map[string]int{"earlier": mostSourceBytes - 1}})
	w.check(errors.Join(index.Apply(t.Context(), []textindex.Change{{Key: "a", State: nearlyFull}}), index.Close()))
	w.run("a", lines("apple"))
	w.run("b", lines("apple"))
	w.start()
	for range 2 {
		if warnings := w.want("apple", "session b"); warnings != "session a was not searched in full: "+errFull.Error() {
			t.Errorf("the warnings are %q", warnings)
		}
	}
	w.change("a", func(r *record.Record) { r.GoBackTo(*r) })
	w.want("apple", "session a", "session b")
}

func TestTheUsersOwnConversationsAreFoundForAsLongAsTheyExist(t *testing.T) {
	w := newWorld(t)
	const id = "3fa2c1d4-0000-4000-8000-000000000001"
	name := ".claude/" + transcriptOf(id)
	w.write(name, lines("apple"))
	w.want("apple", "conversation "+id)
	w.write(name, lines("apple", "banana"))
	w.want("banana", "conversation "+id)
	w.check(os.Remove(filepath.Join(w.dir, name)))
	w.wantGone("banana")
}
