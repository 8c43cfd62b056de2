// Package search finds sessions, and the conversations that the user had by hand, by what was said in
// them. It keeps an index in step with the records, the workers, the archives and the user's own files.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/importer"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/state/textindex"
)

// Sources are where conversations are read from.
type Sources struct {
	Registry *registry.Registry
	Worker   func(record.Record) rpc.Dialer
	Config   func() *config.Config
}

// A Searcher serves [api.Search] while [Searcher.Run] runs.
type Searcher struct {
	sources  Sources
	path     string
	requests chan chan struct{} // each asks for an update, and is closed after it

	mu       sync.Mutex
	index    *textindex.Index                 // nil while it can't be opened
	own      map[string]importer.Conversation // by key; replaced, and never changed
	problems map[string]error                 // by the key of the source that could not be read
	failure  error                            // of the last update
	left     int                              // sources that the update under way has yet to read
}

// New returns a searcher whose index is the file at path.
func New(path string, sources Sources) *Searcher {
	return &Searcher{sources: sources, path: path, requests: make(chan chan struct{}), problems: map[string]error{}}
}

// Search serves [api.Search].
func (s *Searcher) Search(ctx context.Context, req api.SearchRequest) (result api.SearchResult, err error) {
	query, err := textindex.ParseQuery(req.Text)
	if err != nil {
		return result, err
	} else if req.Limit < 0 {
		return result, errors.New("the limit of a search can't be negative")
	}
	for attempt := range 2 {
		if !req.Quick || attempt > 0 {
			if err := s.awaitUpdate(ctx); err != nil {
				return result, err
			}
		}
		if result, err = s.searchIndex(ctx, query, cmp.Or(req.Limit, api.DefaultHits)); !errors.Is(err, textindex.ErrUnusable) {
			break
		}
	}
	if err != nil {
		return result, fmt.Errorf("search the index: %w", err)
	}
	return result, nil
}

// awaitUpdate returns once the index has all that was said before the call.
func (s *Searcher) awaitUpdate(ctx context.Context) error {
	progress := time.NewTicker(250 * time.Millisecond)
	defer progress.Stop()
	for requests, done := s.requests, make(chan struct{}); ; {
		select {
		case requests <- done:
			requests = nil
		case <-done:
			return nil
		case <-progress.C:
			s.mu.Lock()
			left := s.left
			s.mu.Unlock()
			rpc.Progress(ctx, fmt.Sprintf("indexing conversations: %d left", left))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Searcher) searchIndex(ctx context.Context, query textindex.Query, limit int) (api.SearchResult, error) {
	s.mu.Lock()
	index, own, failure, warnings := s.index, s.own, s.failure, s.warnings()
	s.mu.Unlock()
	if index == nil {
		return api.SearchResult{}, cmp.Or(failure, textindex.ErrUnusable)
	}
	found, more, err := index.Search(ctx, query, limit, func(key string) bool {
		_, exists := s.describe(key, own)
		return exists
	})
	if errors.Is(err, textindex.ErrUnusable) {
		_ = index.Close() // so that the next update finds it unusable too, and makes a new one
	}
	result := api.SearchResult{Hits: []api.Hit{}, More: more, Warnings: warnings}
	for _, f := range found {
		if hit, exists := s.describe(f.Key, own); exists {
			for _, line := range f.Lines {
				hit.Lines = append(hit.Lines, api.HitLine{Role: roleOf(line), Text: line.Text, Matches: line.Matches})
			}
			result.Hits = append(result.Hits, hit)
		}
	}
	// The index has them in the order in which it read them, which a rebuild changes.
	slices.SortFunc(result.Hits, func(a, b api.Hit) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(a.ID, b.ID)) })
	return result, err
}

func roleOf(line textindex.Line) api.Role {
	if line.FromUser {
		return api.User
	}
	return api.Agent
}

// describe returns the hit for a source, without its lines.
func (s *Searcher) describe(key string, own map[string]importer.Conversation) (hit api.Hit, exists bool) {
	if c, found := own[key]; found {
		return api.Hit{Kind: api.ConversationHit, ID: c.ID, Title: c.Title, Profile: c.Profile, Project: c.Dir, Updated: c.Updated}, true
	}
	r := s.sources.Registry.Lookup(key)
	hit = api.Hit{Kind: api.TrashHit, ID: r.ID, Title: r.Title, Profile: r.Profile, Project: r.Project, Updated: r.Since}
	if r.Phase.Listed() {
		hit.Kind, hit.Status = api.SessionHit, r.Public().Status()
	}
	return hit, isSearchable(r)
}

// warnings says what is missing from the index. The caller holds s.mu.
func (s *Searcher) warnings() (warnings []string) {
	const most = 5
	if s.failure != nil {
		warnings = append(warnings, "the index is out of date: "+s.failure.Error())
	}
	keys := slices.Sorted(maps.Keys(s.problems))
	for _, key := range keys[:min(len(keys), most)] {
		warnings = append(warnings, s.problems[key].Error())
	}
	if len(keys) > most {
		warnings = append(warnings, fmt.Sprintf("%d more could not be read in full", len(keys)-most))
	}
	return warnings
}
