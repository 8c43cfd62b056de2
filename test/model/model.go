// Package model is a scripted model API on loopback, for real harnesses to talk
// to. It speaks Anthropic Messages, OpenAI Responses and Chat Completions, and
// Gemini.
//
// The script is in the prompt, because harnesses send side requests in no fixed
// order. Its directives run one after the other:
//
//	[[write PATH]]      write Content with the harness's file tool
//	[[move FROM TO]]    move a file of Content with Codex's patch tool
//	[[sh COMMAND]]      run it with the shell tool
//	[[escalate COMMAND]] the same, asking to leave Codex's sandbox
//	[[call TOOL JSON]]  call the tool whose name ends so; <<…>> in JSON becomes [[…]]
//	[[hold NAME]]       go on after Server.Release
//	[[fail STATUS]]     answer with that HTTP status
//	[[say TEXT]]        end the turn with that text
//	[[recall]]          end it with Recalled and every directive so far
//	[[result]]          end it with the last tool's result
//
// A directive right after an & is sent together with the one before. A script
// that runs out ends the turn with Done.
package model

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// What the model says and writes. None of it occurs in a prompt.
const (
	Done     = "MODEL-DONE"
	Recalled = "MODEL-RECALLS"
	Content  = "hello\n"
)

// A Server is the model.
type Server struct {
	Instant atomic.Bool // it answers without its usual latency

	URL string

	account account

	mu       sync.Mutex
	gates    map[string]*gate
	requests []string
}

// replyIDs is shared by all servers, since a conversation may move from one to another.
var replyIDs atomic.Int64

type gate struct {
	reached, released context.Context
	reach, release    context.CancelFunc
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	s := &Server{gates: map[string]*gate{}}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Holding is closed once a turn has come to [[hold name]].
func (s *Server) Holding(name string) <-chan struct{} { return s.gate(name).reached.Done() }

// Release lets every turn past [[hold name]], now and later.
func (s *Server) Release(name string) { s.gate(name).release() }

// Requests returns the body of each request so far.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) gate(name string) *gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gates[name] == nil {
		g := new(gate)
		g.reached, g.reach = context.WithCancel(context.Background())
		g.released, g.release = context.WithCancel(context.Background())
		s.gates[name] = g
	}
	return s.gates[name]
}

// latency is less than any real model's. With none, a harness on a busy machine
// can finish a turn before it has drawn, and so reported, its start.
const latency = 100 * time.Millisecond

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, string(body))
	s.mu.Unlock()

	out := wire{w: w}
	var speak func(request, reply)
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/count_tokens"), strings.HasSuffix(path, ":countTokens"):
		out.whole(`{"input_tokens":10,"totalTokens":10}`)
		return
	case strings.HasSuffix(path, "/models"):
		out.whole(`{"object":"list","models":[],"data":[{"id":"fake","object":"model"}]}`)
		return
	case strings.HasSuffix(path, "/messages"):
		speak = out.messages
	case strings.HasSuffix(path, "/responses"):
		speak = out.responses
	case strings.HasSuffix(path, "/chat/completions"):
		speak = out.chat
	case strings.HasSuffix(path, ":generateContent"), strings.HasSuffix(path, ":streamGenerateContent"):
		speak = out.gemini
	}
	req := request{Stream: strings.HasSuffix(r.URL.Path, ":streamGenerateContent")}
	if speak == nil || json.Unmarshal(body, &req) != nil {
		http.NotFound(w, r)
		return
	}
	if !s.Instant.Load() {
		time.Sleep(latency)
	}

	answer := req.answer()
	answer.id = strconv.FormatInt(replyIDs.Add(1), 10)
	for _, name := range answer.holds {
		g := s.gate(name)
		g.reach()
		select {
		case <-g.released.Done():
		case <-r.Context().Done():
			return
		}
	}
	if answer.status != 0 {
		http.Error(w, `{"type":"error","error":{"type":"invalid_request_error","message":"scripted failure"}}`, answer.status)
		return
	}
	if s.account.admit(w, r.URL.Path, req.isSideRequest()) {
		speak(req, answer)
	}
}
