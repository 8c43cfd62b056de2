package harness

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A loginFile says where a harness keeps its login, a JSON object.
type loginFile struct {
	path   string
	grants []grant

	// elsewhere returns the file of the user's usual home, if it is not in there.
	elsewhere func() string
	// account reads whose login it is from the home, if the file doesn't say.
	account func(home string) string
	// keychain names the macOS Keychain item that a home uses instead of path.
	keychain func(home string) string
	// replacedBy is a variable whose token does instead and is never refreshed.
	replacedBy string
}

// A grant is a refresh token and what changes with it. Its strings are dotted
// paths, and the last key of at may be * for every table there.
type grant struct {
	at      string
	fields  []string // what a refresh replaces
	stamp   string   // a time that each refresh moves forward
	account []string // of a JWT among these, its subject counts
}

// A login is the content of a loginFile.
type login struct {
	File    []byte `json:"file,omitempty"`
	Account string `json:"account,omitempty"`
}

// farthestStamp keeps a token that claims to last for ever from outranking all
// later ones.
const farthestStamp = 400 * 24 * time.Hour

// An origin is where the offer of a login comes from.
type origin int

const (
	fromAfar   origin = iota // a session behind a boundary
	fromHere                 // a session that could as well write the user's home
	fromSource               // that home
)

func (s Seat) origin() origin {
	if s.local() {
		return fromHere
	}
	return fromAfar
}

// merge returns held with each grant that offered has a newer one of, for the
// same account. Nothing else passes, but from the source held also gets the
// grants that it lacks.
func (f loginFile) merge(held, offered login, from origin) (merged login, changed bool) {
	trusted := from == fromSource
	if len(held.File) == 0 && trusted {
		return offered, len(offered.File) > 0
	}
	mine, err := parse("login.json", held.File)
	theirs, theirErr := parse("login.json", offered.File)
	if err != nil || theirErr != nil || held.Account != offered.Account {
		return held, false
	}
	for _, g := range f.grants {
		for _, keys := range g.places(theirs) {
			old, fresh := mine.table(keys...), theirs.table(keys...)
			switch {
			case g.issued(fresh).IsZero() || time.Until(g.issued(fresh)) > farthestStamp:
				continue
			case from == fromAfar && g.account != nil && g.owner(fresh) == "": // it could be anybody's
				continue
			case old == nil && trusted:
				maps.Copy(mine.ensure(keys...), fresh)
			case len(old) > 0 && g.owner(old) == g.owner(fresh) && g.issued(fresh).After(g.issued(old)):
				for _, field := range g.fields {
					if value, ok := fresh[field]; ok {
						old[field] = value
					}
				}
			default:
				continue
			}
			changed = true
		}
	}
	data, err := mine.encode("login.json")
	if !changed || err != nil {
		return held, false
	}
	return login{data, held.Account}, true
}

// places returns the keys of each table in doc that g describes.
func (g grant) places(doc document) (places [][]string) {
	keys := strings.FieldsFunc(g.at, func(r rune) bool { return r == '.' })
	if !strings.HasSuffix(g.at, "*") {
		return [][]string{keys}
	}
	parent := keys[:len(keys)-1]
	for key := range doc.table(parent...) {
		places = append(places, append(slices.Clone(parent), key))
	}
	return places
}

func (d document) lookup(path string) any {
	keys := strings.Split(path, ".")
	return d.table(keys[:len(keys)-1]...)[keys[len(keys)-1]]
}

// issued reads the stamp: RFC 3339, or seconds or milliseconds since 1970.
func (g grant) issued(table document) time.Time {
	switch stamp := table.lookup(g.stamp).(type) {
	case string:
		t, _ := time.Parse(time.RFC3339Nano, stamp)
		return t
	case json.Number:
		n, _ := stamp.Float64()
		if n < 1e11 {
			n *= 1000
		}
		if n > 0 {
			return time.UnixMilli(int64(min(n, 1e15)))
		}
	}
	return time.Time{}
}

func (g grant) owner(table document) (owner string) {
	for _, path := range g.account {
		value, _ := table.lookup(path).(string)
		if parts := strings.Split(value, "."); strings.HasSuffix(path, "token") || path == "access" {
			value = ""
			if len(parts) == 3 {
				claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
				doc, _ := parse("claims.json", claims)
				value = doc.text("sub")
			}
		}
		if value != "" {
			owner += fmt.Sprintf("%s=%q", path, value)
		}
	}
	return owner
}
