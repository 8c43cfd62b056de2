package harness

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
)

// HasKeychain is a variable so that tests can pretend to be on a Mac.
var HasKeychain = runtime.GOOS == "darwin"

// A LoginFile says where a harness keeps its login, a JSON object.
type LoginFile struct {
	Path   string
	grants []grant

	// UserPath returns the file of the user's usual home, if it is not in there.
	UserPath func() string
	// Choose returns another file in Path's directory, if a home's settings call for one.
	Choose func(home string) string
	// Account reads whose login it is from the home, if the file doesn't say.
	Account func(home string) string
	// Keychain names the macOS Keychain item that a home uses instead of path.
	Keychain func(home string) string
	// KeyItem names another item, in which a login for API billing leaves its key.
	KeyItem func(home string) string
	// TokenVariable names a variable whose token replaces the login and is never refreshed.
	TokenVariable string
}

// A grant is a refresh token and what changes with it. Its strings are dotted
// paths, and the last key of at may be * for every table there.
type grant struct {
	at      string
	fields  []string // what a refresh replaces
	stamp   string   // a time that each refresh moves forward; without one, only the user's home can give a newer token
	account []string // whose login it is; for a JWT, only its subject is compared
}

// A Login is the content of a LoginFile.
type Login struct {
	File    []byte `json:"file,omitempty"`
	Account string `json:"account,omitempty"`
	Key     string `json:"key,omitempty"` // from LoginFile.KeyItem
}

// IsOnlyAPointer reports whether the file says no more than that the login is in the Keychain.
func (f LoginFile) IsOnlyAPointer(l Login) bool {
	doc, _ := parse("login.json", l.File) // a malformed one says nothing
	return bytes.Contains(encodeValue(doc), []byte(`"storage":"keychain"`))
}

// WithoutRefreshTokens returns l with null for each refresh token, which a merge then copies like any value.
func (f LoginFile) WithoutRefreshTokens(l Login) (Login, error) {
	doc, err := parse("login.json", l.File)
	if err != nil {
		return Login{}, err
	}
	for _, g := range f.grants {
		for _, keys := range g.paths(doc) {
			for _, field := range g.fields {
				if table := doc.table(keys...); table != nil && strings.HasPrefix(field, "refresh") {
					table[field] = nil
				}
			}
		}
	}
	l.File, err = doc.encode("login.json")
	return l, err
}

// WithoutOneWayTokens empties the refresh tokens whose successors [LoginFile.Merge] would not take back from
// a copy there, since a refresh in that copy would log all others out. It returns the names of their grants.
func (f LoginFile) WithoutOneWayTokens(l Login, at Origin) (_ Login, emptied []string) {
	doc, err := parse("login.json", l.File)
	if err != nil { // the harness can't use it either
		return l, nil
	}
	for _, g := range f.grants {
		for _, keys := range g.paths(doc) {
			table := doc.table(keys...)
			if g.stamp != "" && (g.issued(table).IsZero() || !g.couldBeAnybodys(table, at)) { // it never expires, or it comes back
				continue
			}
			for _, field := range g.fields {
				if strings.HasPrefix(field, "refresh") && table.text(field) != "" {
					table[field], emptied = "", append(emptied, keys[len(keys)-1])
				}
			}
		}
	}
	if data, err := doc.encode("login.json"); emptied != nil && err == nil {
		l.File = data
	}
	slices.Sort(emptied)
	return l, emptied
}

func (g grant) couldBeAnybodys(table document, from Origin) bool {
	return from == FromIsolated && g.account != nil && g.owner(table) == ""
}

// maxTokenLife prevents a token that claims to last for ever from always counting as the newest.
const maxTokenLife = 400 * 24 * time.Hour

// An Origin is where the offer of a login comes from.
type Origin int

const (
	FromIsolated Origin = iota // a session in a container or on another machine
	FromLocal                  // a session that can write the user's home anyway
	FromUser                   // that home
)

// Origin says how far a login from s is trusted.
func (s Instance) Origin() Origin {
	if s.Local() {
		return FromLocal
	}
	return FromIsolated
}

// Merge returns held, updated with each grant of offered that is newer and for the same account. Nothing else
// is copied, except that an offer from the user's home also adds the grants that held lacks.
func (f LoginFile) Merge(held, offered Login, from Origin) (merged Login, changed bool) {
	trusted := from == FromUser
	if len(held.File) == 0 && trusted {
		return offered, len(offered.File) > 0
	}
	mine, err := parse("login.json", held.File)
	theirs, theirErr := parse("login.json", offered.File)
	if err != nil || theirErr != nil || held.Account != offered.Account {
		return held, false
	}
	for _, g := range f.grants {
		for _, keys := range g.paths(theirs) {
			old, fresh := mine.table(keys...), theirs.table(keys...)
			newer := g.issued(fresh).After(g.issued(old))
			if g.stamp == "" {
				newer = trusted && !reflect.DeepEqual(old, fresh)
			} else if g.issued(fresh).IsZero() || time.Until(g.issued(fresh)) > maxTokenLife {
				continue
			}
			switch {
			case g.couldBeAnybodys(fresh, from):
				continue
			case old == nil && trusted:
				maps.Copy(mine.ensure(keys...), fresh)
			case len(old) > 0 && g.owner(old) == g.owner(fresh) && newer:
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
	return Login{File: data, Account: held.Account}, true
}

// paths returns the keys of each table in doc that g describes.
func (g grant) paths(doc document) (places [][]string) {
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

// TokenVariable names the variable for a token that is never refreshed.
func (k Kind) TokenVariable() string { return k.definition().Login.TokenVariable }

// LoginPath returns the file of p's own login.
func (d *Definition) LoginPath(p Profile) string {
	if d.Login.UserPath != nil && p.Home == d.UserHome() {
		return d.Login.UserPath()
	}
	return filepath.Join(p.Home, d.Login.PathIn(p.Home))
}

// PathIn returns the name of the login's file in a home.
func (f LoginFile) PathIn(home string) string {
	if f.Choose == nil {
		return f.Path
	}
	return cmp.Or(f.Choose(home), f.Path)
}

var loginSecret = lazyRegexp(`(?i)"(?:\w*(?:token|key|secret)|access|refresh)"\s*:\s*"([^"]+)"`)

// LoginSecrets returns the tokens and keys in the login file of a home.
func (d *Definition) LoginSecrets(home string) (values []string) {
	if d.Login.Path == "" {
		return nil
	}
	text, _ := os.ReadFile(d.LoginPath(Profile{Home: home})) // it need not be logged in
	for _, found := range loginSecret().FindAllSubmatch(text, -1) {
		values = append(values, string(found[1]))
	}
	return values
}

// LoginEnv returns the environment in which the harness logs in to p's home.
func (d *Definition) LoginEnv(p Profile) environ.List {
	env := profileEnv(os.Environ(), p)
	env.Set(d.HomeVariable, d.homeValue(p.Home))
	if d.loginEnv != nil {
		d.loginEnv(&env, p.Home, p.Home == d.UserHome())
	}
	return env
}
