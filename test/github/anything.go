package github

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator/rules"

	"github.com/tmux-mj/tmux-mj/test/download"
)

// Anything stands in for api.github.com where only the requests matter. It answers any query that GitHub's schema
// allows with made-up values, and any REST request with an object. Every id is of something in the one repository, except "elsewhere".
type Anything struct {
	t testing.TB

	mu      sync.Mutex
	changes []string
}

// NewAnything returns a handler that fails the test at a request without Token, or with a query that is not valid.
func NewAnything(t testing.TB) *Anything {
	download.GitHubGraphQL.Need(t)
	return &Anything{t: t}
}

// Changes returns the mutations and the REST requests other than GET that came since the last call.
func (a *Anything) Changes() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := strings.Join(a.changes, ", ")
	a.changes = nil
	return all
}

func (a *Anything) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer "+Token {
		a.t.Errorf("%s %s came without the token", r.Method, r.URL)
	}
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path != "/graphql" {
		if r.Method != http.MethodGet {
			a.changes = append(a.changes, r.Method+" "+r.URL.Path)
		}
		fmt.Fprint(w, `{"temp_clone_token": "made-up"}`)
	} else if err := a.graphql(w, r); err != nil {
		a.t.Errorf("GitHub would refuse a query: %v", err)
	}
}

func (a *Anything) graphql(w http.ResponseWriter, r *http.Request) error {
	checks := rules.NewDefaultRules()
	checks.RemoveRule(rules.OverlappingFieldsCanBeMergedRule.Name) // gh's own queries break this one
	req, err := readQuery(r, checks)
	if err != nil {
		return err
	}
	operation, root := req.operation, req.schema.Query
	if operation.Operation == ast.Mutation {
		root = req.schema.Mutation
		a.changes = append(a.changes, operation.SelectionSet[0].(*ast.Field).Name)
	}
	values := maps.Clone(madeUpValues)
	if req.variables["id"] == "elsewhere" {
		values["nameWithOwner"] = Owner + "/secret"
	}
	return json.NewEncoder(w).Encode(object{"data": makeUp(req.schema, root, operation.SelectionSet, values)})
}

// madeUpValues are by the name of a field, or else of its type. Others are null.
var madeUpValues = object{
	"id": "id", "number": 1, "name": Name, "login": Owner, "nameWithOwner": Owner + "/" + Name, "state": "OPEN", "hasIssuesEnabled": true,
	"viewerPermission": "WRITE", "mergeStateStatus": "CLEAN", "String": "text", "Int": 1, "Boolean": false, "DateTime": "2026-01-02T03:04:05Z",
	"URI": "https://github.com/" + Owner + "/" + Name + "/pull/1",
}

func makeUp(schema *ast.Schema, kind *ast.Definition, selections ast.SelectionSet, values object) object {
	if possible := schema.GetPossibleTypes(kind); kind.IsAbstractType() {
		kind = possible[max(0, slices.Index(possible, schema.Types["Issue"]))]
	}
	made := object{}
	addFragment := func(condition string, selections ast.SelectionSet) {
		if slices.Contains(schema.PossibleTypes[condition], kind) {
			maps.Copy(made, makeUp(schema, kind, selections, values))
		}
	}
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			addFragment(s.TypeCondition, s.SelectionSet)
		case *ast.FragmentSpread:
			addFragment(s.Definition.TypeCondition, s.Definition.SelectionSet)
		case *ast.Field:
			value, isKnown := values[s.Name]
			switch {
			case s.Name == "__typename":
				value = kind.Name
			case s.Definition.Type.Elem != nil:
				value = []object{}
			case len(s.SelectionSet) > 0:
				value = makeUp(schema, schema.Types[s.Definition.Type.Name()], s.SelectionSet, values)
			case !isKnown:
				value = values[s.Definition.Type.Name()]
			}
			made[s.Alias] = value
		}
	}
	return made
}
