package gitproxy_test

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/gateway/gitproxy"
	"github.com/tmux-mj/tmux-mj/test/github"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

const placeholder = "placeholder"

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// newGitHubFixture serves acme/app on a stand-in for GitHub.
func newGitHubFixture(t *testing.T) (*fixture, *github.Anything) {
	f, hub := newFixture(t), github.NewAnything(t)
	f.upstream = transportFunc(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		hub.ServeHTTP(w, r)
		return w.Result(), nil
	})
	const address = "https://github.com/acme/app.git"
	f.config = gitproxy.Config{Placeholder: placeholder, Remotes: []gitproxy.Remote{{Address: address, URL: address, Upstream: address, Password: github.Token}}}
	f.restart()
	return f, hub
}

func TestTheGitHubCLIWorksOnIssuesAndPullRequests(t *testing.T) {
	sandbox.Need(t, "gh")
	f, hub := newGitHubFixture(t)
	socket := sandbox.SocketDir(t) + "/s"
	l, err := net.Listen("unix", socket)
	f.check(err)
	defer l.Close()
	go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends when l is closed
		r.URL.Scheme, r.URL.Host = "https", r.Host
		f.handler.ServeHTTP(w, r)
	}))
	f.check(os.WriteFile(f.dir+"/config.yml", []byte("version: \"1\"\nhttp_unix_socket: "+socket), 0o600))
	f.env = []string{"GH_CONFIG_DIR=" + f.dir, "GH_TOKEN=" + placeholder, "GH_NO_UPDATE_NOTIFIER=1"}
	f.git("git remote set-url origin https://github.com/acme/app.git; git switch -qc topic")
	for command, change := range map[string]string{
		"issue list": "", "issue list --search 'crash in:title' --label bug": "", "issue view 1 --comments": "", "issue status": "",
		"pr list": "", "pr view 1 --comments": "", "pr status": "", "pr diff 1": "", "repo view --json name,defaultBranchRef": "",
		"pr view 1 --json statusCheckRollup,reviews,files,commits,mergeable": "",
		"issue create -t Title -b Body":                                      "createIssue",
		"issue comment 1 -b Text":                                            "addComment",
		"issue close 1":                                                      "closeIssue",
		"pr create -t Title -b Body --head other --base main":                "createPullRequest",
		"pr edit 1 -t New":                                                   "updatePullRequest",
		"pr review 1 --comment -b Text":                                      "addPullRequestReview",
		"api repos/acme/app/issues/1/comments -f body=Text":                  "POST /repos/acme/app/issues/1/comments",
	} {
		if out, err := f.run("cd clone; gh " + command); err != nil {
			t.Errorf("gh %s: %v\n%s", command, err, out)
		}
		f.equal(hub.Changes(), change)
	}
	f.equal(f.requests(), "")
	for command, want := range map[string]string{
		"pr merge 1 --squash": "Merge a pull request of acme/app: #1", "pr review 1 --approve": "Approve a pull request",
		"repo edit --description New": "Change the settings of acme/app", "api -X PUT repos/acme/app/pulls/1/merge": "Merge a pull request",
	} {
		f.refused("gh "+command, "the user denied it")
		f.contains(f.requests(), want)
	}
	f.refused("gh issue list -R acme/secret", "not one of the session's repositories")
	f.equal(hub.Changes(), "")
	f.answerWith(nil)
	f.git("gh pr merge 1 --squash")
	f.equal(hub.Changes(), "mergePullRequest")
}

func TestTheTokenIsNotSpentOutsideTheSessionsRepositories(t *testing.T) {
	f, hub := newGitHubFixture(t)
	call := func(method, path, body string) string {
		return f.request(method, "https://api.github.com"+path, body, "Authorization", "token "+placeholder)
	}
	const app = `repository(owner: "acme", name: "app")`
	for _, query := range []string{
		`{ repository(owner: "acme", name: "secret") { id } }`,
		`{ a: ` + app + ` { id } b: repository(owner: "acme", name: "secret") { id } }`,
		`query($n: String = "secret") { repository(owner: "acme", name: $n) { id } }`,
		`{ repository(owner: "acme", name: "app", name: "secret") { id } }`,
		`{ ...F } fragment F on Query { viewer { repositories(first: 9) { nodes { name } } } }`,
		`{ ...F } fragment F on Query { ...F }`,
		`{ ` + app + ` { issues: owner { repository(name: "secret") { description } } } }`,
		`{ ` + app + ` { parent { issues(first: 9) { nodes { title } } } } }`,
		`{ ` + app + ` { issue(number: 1) { author { ... on User { issues(first: 9) { nodes { body } } } } } } }`,
		`{ ` + app + ` { ref(qualifiedName: "main") { compare(headRef: "acme:secret:main") { commits(first: 9) { nodes { message } } } } } }`,
		`{ ` + app + ` { tempCloneToken } }`,
		`{ node(id: "elsewhere") { id } }`,
		`{ search(type: ISSUE, first: 9, query: "password") { issueCount } }`,
		`{ search(type: ISSUE, first: 9, query: "repo:acme/app OR password") { issueCount } }`,
		`{ search(type: ISSUE, first: 9, query: "repo:acme/app org:acme") { issueCount } }`,
		`{ search(type: ISSUE, first: 9, query: "\"a repo:acme/app b\"") { issueCount } }`,
		`mutation { addComment(input: {subjectId: "elsewhere", body: "x"}) { clientMutationId } }`,
		`mutation { addComment: createRef(input: {repositoryId: "id"}) { clientMutationId } }`,
		`mutation($r: ID = "elsewhere") { createPullRequest(input: {repositoryId: "id", headRepositoryId: $r}) { clientMutationId } }`,
		`query A { viewer { login } } mutation B { deleteIssue(input: {issueId: "id"}) { clientMutationId } }`,
		strings.Repeat("{ a ", 20000),
	} {
		body, _ := json.Marshal(map[string]string{"query": query})
		f.contains(call("POST", "/graphql", string(body)), "HTTP/1.1 40", "tmux-mj gateway")
	}
	for _, line := range []string{
		"GET /user/repos", "POST /gists", "GET /repos/acme/secret", "GET /repos/acme/app/issues/../../secret", "GET /repos/acme/app/issues/%2e%2e/hooks",
		"GET /repos/acme/app/hooks", "DELETE /repos/acme/app", "PUT /repos/acme/app/contents/a", "POST /repos/acme/app/keys", "GET /graphql",
		"POST /repos/acme/app/pulls/1/reviews?event=APPROVE", "POST /repos/acme/app/actions/runners/registration-token",
	} {
		method, path, _ := strings.Cut(line, " ")
		f.contains(call(method, path, `{"event": "COMMENT"}`), "403", "tmux-mj gateway")
	}
	f.contains(call("POST", "/repos/acme/app/issues", strings.Repeat(" ", 2<<20)), "400", "longer than 1 MiB")
	f.contains(call("GET", "/repos/acme/app", ""), `"temp_clone_token": ""`)
	f.contains(f.request("GET", "https://api.github.com/repos/acme/app", ""), "404") // without the placeholder, it is not ours
	f.equal(hub.Changes()+f.requests(), "")
}
