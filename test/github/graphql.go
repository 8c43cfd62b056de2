package github

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"
	"github.com/vektah/gqlparser/v2/validator/rules"

	"github.com/tmux-mj/tmux-mj/test/download"
)

var graphqlSchema = sync.OnceValues(func() (*ast.Schema, error) {
	text, err := os.ReadFile(download.GitHubGraphQL.Path())
	if err != nil {
		return nil, err
	}
	doc, err := parser.ParseSchemas(validator.Prelude, &ast.Source{Input: string(text)})
	if err != nil {
		return nil, err
	}
	// GitHub deprecates fields that an interface requires, which the parser's edition of GraphQL forbids.
	for _, definition := range doc.Definitions {
		for _, field := range definition.Fields {
			field.Directives = nil
		}
	}
	return validator.ValidateSchemaDocument(doc)
})

// A query is a GraphQL request that agrees with GitHub's schema.
type query struct {
	schema    *ast.Schema
	operation *ast.OperationDefinition
	variables object
}

// readQuery takes nil for the usual checks.
func readQuery(r *http.Request, checks *rules.Rules) (query, error) {
	var req struct {
		Query     string
		Variables object
	}
	schema, err := graphqlSchema()
	if err == nil {
		err = json.NewDecoder(r.Body).Decode(&req)
	}
	if err != nil {
		return query{}, err
	}
	document, mistakes := gqlparser.LoadQueryWithRules(schema, req.Query, checks)
	if len(mistakes) > 0 {
		return query{}, mistakes
	}
	return query{schema, document.Operations[0], req.Variables}, nil
}

// A resolver is a field that takes arguments.
type resolver func(arguments object) any

func (s *Server) graphql(r *http.Request) (answer reply, err error) {
	req, err := readQuery(r, nil)
	if err != nil {
		return answer, err
	}
	variables, err := validator.VariableValues(req.schema, req.operation, req.variables)
	if err != nil {
		return answer, err
	}
	if s.throttled {
		return ok(object{"errors": []object{{"type": "RATE_LIMITED", "message": "You have exceeded a secondary rate limit."}}}), nil
	}
	setDraft := func(draft bool) resolver {
		return func(arguments object) any {
			s.pullWithID(arguments["input"].(object)["pullRequestId"].(string)).Draft = draft
			return object{}
		}
	}
	data, err := selectFields(req.operation.SelectionSet, variables, object{
		"node":                          resolver(func(arguments object) any { return s.pullNode(s.pullWithID(arguments["id"].(string))) }),
		"convertPullRequestToDraft":     setDraft(true),
		"markPullRequestReadyForReview": setDraft(false),
	})
	return ok(object{"data": data}), err
}

func (s *Server) pullWithID(id string) *PullRequest {
	return s.pulls[slices.IndexFunc(s.pulls, func(p *PullRequest) bool { return p.nodeID() == id })]
}

func (s *Server) pullNode(p *PullRequest) object {
	var threads, reviews []object
	addReview := func(login string) (author object) {
		author = object{"__typename": "User", "login": login}
		if name, isBot := strings.CutSuffix(login, "[bot]"); isBot {
			author = object{"__typename": "Bot", "login": name}
		}
		reviews = append(reviews, object{"author": author, "authorCanPushToRepository": login == Writer})
		return author
	}
	for _, review := range p.reviews {
		addReview(review.Author)
	}
	for _, thread := range p.threads {
		var comments []object
		for _, comment := range thread.Comments {
			comments = append(comments, object{"author": addReview(comment.Author), "body": comment.Body, "url": s.page("pull", p.Number)})
		}
		threads = append(threads, object{"isResolved": thread.Resolved, "path": thread.Path, "line": thread.Line, "comments": connection(comments)})
	}
	return object{"reviewThreads": connection(threads), "reviews": connection(reviews)}
}

func connection(nodes []object) resolver {
	return func(arguments object) any {
		cursor, _ := arguments["after"].(string)
		from, _ := strconv.Atoi(cursor) // no cursor is the start
		to := min(from+int(arguments["first"].(int64)), len(nodes))
		return object{"nodes": nodes[from:to], "pageInfo": object{"hasNextPage": to < len(nodes), "endCursor": strconv.Itoa(to)}}
	}
}

// selectFields returns what a query asks of an object.
func selectFields(selections ast.SelectionSet, variables, from object) (selected object, err error) {
	selected = object{}
	for _, selection := range selections {
		switch selection := selection.(type) {
		case *ast.InlineFragment:
			fields, err := selectFields(selection.SelectionSet, variables, from)
			if err != nil {
				return nil, err
			}
			maps.Copy(selected, fields)
		case *ast.Field:
			value := from[selection.Name]
			if resolve, takesArguments := value.(resolver); takesArguments {
				value = resolve(selection.ArgumentMap(variables))
			}
			if selected[selection.Alias], err = checkedValue(selection, selection.Definition.Type, variables, value); err != nil {
				return nil, err
			}
		}
	}
	return selected, nil
}

// checkedValue fails unless a value has the type that the schema gives its field.
func checkedValue(field *ast.Field, kind *ast.Type, variables object, value any) (_ any, err error) {
	var matches bool
	switch value := value.(type) {
	case nil:
		matches = !kind.NonNull
	case bool:
		matches = kind.NamedType == "Boolean"
	case int:
		matches = kind.NamedType == "Int"
	case string:
		matches = kind.NamedType == "String" || kind.NamedType == "URI"
	case object:
		if kind.Elem == nil && len(field.SelectionSet) > 0 {
			return selectFields(field.SelectionSet, variables, value)
		}
	case []object:
		if kind.Elem != nil {
			items := make([]any, len(value))
			for i := 0; i < len(value) && err == nil; i++ {
				items[i], err = checkedValue(field, kind.Elem, variables, value[i])
			}
			return items, err
		}
	}
	if !matches {
		return nil, fmt.Errorf("the field %s is a %s, and not %#v", field.Name, kind, value)
	}
	return value, nil
}
