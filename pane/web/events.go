package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// The page gives up on a stream after 7 seconds of silence. The first two of these must add up to less.
const (
	heartbeatPause = 2 * time.Second
	daemonTimeout  = 3 * time.Second
	writeTimeout   = time.Minute
)

// A conversation is read readPause after a sign of change, and again after each of rereadPauses. A harness writes
// its transcript a little after its screen, and gives no signal then.
const readPause = 300 * time.Millisecond

var rereadPauses = []time.Duration{time.Second, 4 * time.Second}

// An event is one line of /events. Each field that is set replaces the one of that name in the page's state.
// An empty event is a heartbeat.
type event struct {
	Sessions     []row          `json:"sessions,omitzero"`
	MoreStopped  *int           `json:"moreStopped,omitzero"`
	Approvals    []api.Approval `json:"approvals,omitzero"`
	Screen       [][]span       `json:"screen,omitzero"`
	Conversation *conversation  `json:"conversation,omitzero"`
	Problem      string         `json:"problem,omitzero"` // why this is the last event
}

// A conversation is the last page of messages, or the reason why there is none.
type conversation struct {
	Page  api.ConversationPage `json:"page,omitzero"`
	None  bool                 `json:"none,omitzero"` // the harness keeps no transcript
	Error string               `json:"error,omitzero"`
}

// A signal wakes one goroutine. Several that come while it is busy count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A stream gathers the events for one page.
type stream struct {
	daemon rpc.Dialer
	events chan event

	session     string // the one that is open, if any
	showsScreen bool
	mostStopped int

	sessionChanged, conversationChanged signal
}

// events streams what the page shows. The page starts again when it ends.
func (s *Server) events(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	st := &stream{
		daemon: s.Daemon, events: make(chan event), session: query.Get("session"), showsScreen: query.Get("screen") == "true",
		sessionChanged: make(signal, 1), conversationChanged: make(signal, 1),
	}
	st.mostStopped, _ = strconv.Atoi(query.Get("stopped")) // none by default
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	for _, follow := range []func(context.Context){st.followSessions, st.followApprovals, st.checkDaemon} {
		go func() {
			defer cancel()
			follow(ctx)
		}()
	}
	if st.session != "" {
		go st.followScreen(ctx)
		go st.followConversation(ctx)
	}

	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the heartbeats back
	out, response := json.NewEncoder(w), http.NewResponseController(w)
	for {
		select {
		case next := <-st.events:
			if !s.Devices.has(sentBy(r)) || errors.Join(response.SetWriteDeadline(time.Now().Add(writeTimeout)), out.Encode(next), response.Flush()) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (st *stream) send(ctx context.Context, e event) {
	select {
	case st.events <- e:
	case <-ctx.Done():
	}
}

// checkDaemon sends a heartbeat each time that the daemon answers. So a heartbeat shows that the whole way is open.
func (st *stream) checkDaemon(ctx context.Context) {
	for background.Sleep(ctx, heartbeatPause) {
		asking, cancel := context.WithTimeout(ctx, daemonTimeout)
		_, err := api.Hello.Call(asking, st.daemon, rpc.None{})
		cancel()
		if err != nil {
			st.send(ctx, event{Problem: "Your computer answers, but its mj daemon does not."})
			return
		}
		st.send(ctx, event{})
	}
}

func (st *stream) followSessions(ctx context.Context) {
	sessions := make(map[string]api.Session)
	var sent event
	for update, err := range api.Watch.Events(ctx, st.daemon, api.WatchRequest{}) {
		if err != nil {
			return
		}
		for _, s := range update.Sessions {
			sessions[s.ID] = s
			if s.ID == st.session {
				st.sessionChanged.raise()
				st.conversationChanged.raise()
			}
		}
		for _, id := range update.Removed {
			delete(sessions, id)
		}
		list, leftOut := rows(sessions, st.session, st.mostStopped)
		if next := (event{Sessions: list, MoreStopped: &leftOut}); !reflect.DeepEqual(next, sent) {
			st.send(ctx, next)
			sent = next
		}
	}
}

func (st *stream) followApprovals(ctx context.Context) {
	for list, err := range api.WatchApprovals.Events(ctx, st.daemon, rpc.None{}) {
		if err != nil {
			return
		}
		st.send(ctx, event{Approvals: list})
	}
}

// followScreen follows each worker that the session has, since a change of the screen is also the sign of a new message.
func (st *stream) followScreen(ctx context.Context) {
	for {
		for screen, err := range api.Preview.Events(ctx, st.daemon, api.Ref{Session: st.session}) {
			if err != nil {
				break // the session's row says why it has no screen
			}
			st.conversationChanged.raise()
			if st.showsScreen {
				st.send(ctx, event{Screen: spans(screen)})
			}
		}
		select {
		case <-st.sessionChanged:
		case <-ctx.Done():
			return
		}
	}
}

func (st *stream) followConversation(ctx context.Context) {
	var sent *conversation
	for rereads := rereadPauses; ; {
		if now := st.lastMessages(ctx); !reflect.DeepEqual(now, sent) {
			st.send(ctx, event{Conversation: now})
			sent = now
		}
		var due <-chan time.Time
		if len(rereads) > 0 {
			due, rereads = time.After(rereads[0]), rereads[1:]
		}
		select {
		case <-st.conversationChanged:
			background.Sleep(ctx, readPause)
			rereads = rereadPauses
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

func (st *stream) lastMessages(ctx context.Context) *conversation {
	switch page, err := api.Conversation.Call(ctx, st.daemon, api.ConversationRequest{Session: st.session}); {
	case errors.Is(err, api.ErrNoTranscript):
		return &conversation{None: true}
	case err != nil:
		return &conversation{Error: refusal(err)}
	default:
		return &conversation{Page: page}
	}
}
