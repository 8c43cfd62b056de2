package forge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// reuseTime is how long review threads and write access are not read again, unless the pull
// request is updated. Resolving a thread is no update, and neither GraphQL nor a 404 has an ETag.
const reuseTime = 5 * time.Minute

// A Status is a pull request with its checks and reviews.
type Status struct {
	PullRequest
	AllChecks []Check

	changeRequests []api.Comment
	threads        [][]api.Comment // the unresolved ones; CanWrite is not filled in
	access         *access
	fullyRead      time.Time
}

// Status reads a pull request, and if it is open, its checks and reviews. last is the
// previous result, or the zero value to read everything anew.
func (r Repository) Status(ctx context.Context, number int, last Status) (s Status, err error) {
	pull, _, err := r.client.PullRequests.Get(ctx, r.Owner, r.Name, number)
	if err != nil {
		return s, r.explain(fmt.Sprintf("read pull request #%d", number), err)
	}
	if s.PullRequest = pullRequestOf(pull); !s.Open() {
		return s, nil
	}
	s.access, s.fullyRead = r.access(s.nodeID), time.Now()
	if s.AllChecks, err = r.checks(ctx, s.Head); err != nil {
		return s, err
	}
	if last.nodeID == s.nodeID && last.updated.Equal(s.updated) && time.Since(last.fullyRead) < reuseTime {
		s.threads, s.fullyRead = last.threads, last.fullyRead
		s.access.known, s.access.refused = maps.Clone(last.access.known), last.access.refused
	} else if s.hasThreads {
		if s.threads, err = r.unresolvedThreads(ctx, s.nodeID); err != nil {
			return s, err
		}
	}
	s.Review, s.changeRequests, err = r.reviews(ctx, number, s.access)
	s.Checks, s.Comments = sumUp(s.AllChecks), len(s.threads)
	return s, err
}

// Failed returns the checks that failed. The cancelled ones come last, since one failure cancels
// the rest of its matrix, and only the first few get their logs.
func (s Status) Failed() (failed []Check) {
	for _, cancelled := range []bool{false, true} {
		for _, c := range s.AllChecks {
			if c.State == api.ChecksFailing && c.cancelled == cancelled {
				failed = append(failed, c)
			}
		}
	}
	return failed
}

// Feedback reads the logs of the failed checks, and asks which comments are from people with write access.
func (r Repository) Feedback(ctx context.Context, s Status) (f api.Feedback, err error) {
	logs := make(chan []api.FailedCheck)
	go func() { logs <- r.Logs(ctx, s.Failed()) }()
	defer func() { f.Failures = <-logs }()
	f.PullRequest = s.PullRequest.PullRequest
	f.Comments = append([]api.Comment{}, slices.Concat(s.changeRequests, slices.Concat(s.threads...))...)
	for i := range f.Comments {
		if f.Comments[i].CanWrite, err = s.access.canWrite(ctx, f.Comments[i].Author); err != nil {
			return f, err
		}
	}
	// If there are too many, those of people without write access are left out first.
	for i := len(f.Comments) - 1; i >= 0 && len(f.Comments) > mostComments; i-- {
		if !f.Comments[i].CanWrite {
			f.Comments = slices.Delete(f.Comments, i, i+1)
		}
	}
	f.Comments = f.Comments[:min(len(f.Comments), mostComments)]
	return f, nil
}
