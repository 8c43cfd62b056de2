package usage

import (
	"maps"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// A claim is a family's first report of a limit from behind a boundary, where an agent can make one up.
// Until it expires, the family's further reports are nothing new.
type claim struct {
	Made    time.Time `json:"made"`
	Expires time.Time `json:"expires"`
}

const (
	// firstHold is how long the claims of two families hold a profile. Each further family doubles it.
	firstHold = 15 * time.Minute
	// shortestClaim keeps a series of short limits from adding up to a long one.
	shortestClaim = 5 * time.Hour
)

// withClaim returns the account after a family has reported a limit. It keeps the expired claim of a family
// that is among the reports, or that report would seem new.
func (acc account) withClaim(family string, l api.Limit, reports map[string]*api.Limit, now time.Time) account {
	if acc.Claims[family].Expires.After(now) {
		return acc
	}
	claims := map[string]claim{family: {Made: now, Expires: now.Add(max(shortestClaim, holdsUntil(l).Sub(now)))}}
	for other, c := range acc.Claims {
		if other != family && (c.Expires.After(now) || reports[other] != nil) {
			claims[other] = c
		}
	}
	acc.Claims = claims
	return acc
}

// believe returns the limit that follows from the families' reports, or nil. It ends no later than two of them say,
// and soon enough that the queue finds out by starting something. If the limit is true, that is one more family.
func (acc account) believe(reports map[string]*api.Limit, now time.Time) *api.Limit {
	if len(reports) < 2 {
		return nil
	}
	var newest time.Time
	for family := range reports {
		c, noted := acc.Claims[family]
		if !noted {
			c.Made = now
		}
		if c.Made.After(newest) {
			newest = c.Made
		}
	}
	const mostDoublings = 10 // that is over a week
	limit := *slices.SortedFunc(maps.Values(reports), func(l, m *api.Limit) int { return holdsUntil(*m).Compare(holdsUntil(*l)) })[1]
	if end := newest.Add(firstHold << min(len(reports)-2, mostDoublings)); holdsUntil(limit).After(end) {
		limit.Until = end
	}
	return &limit
}
