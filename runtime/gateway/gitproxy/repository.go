package gitproxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// The two services of Git's smart HTTP protocol. See gitprotocol-http(5).
const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	refsPath    = "/info/refs?service="
)

// A repository is a remote as one request spelled it.
type repository struct {
	*Proxy
	Remote
	suffix string // ".git" or ""; some servers redirect from one to the other
}

// findService takes the part of the request's path that follows the repository's.
func (repo repository) findService(r *http.Request, path string) service {
	if rest, ok := strings.CutPrefix(path, lfsPath); ok {
		return repo.findLFSService(r, rest)
	}
	if r.URL.RawQuery != "" {
		path += "?" + r.URL.RawQuery
	}
	switch r.Method + " " + path {
	case "GET " + refsPath + uploadPack, "GET " + refsPath + receivePack, "POST /" + uploadPack:
		return func(w http.ResponseWriter, r *http.Request) error { return repo.pass(w, r, path, r.Body) }
	case "POST /" + receivePack:
		return repo.limited(repo.servePush)
	}
	return nil
}

// pass sends a request on, and its answer back.
func (repo repository) pass(w http.ResponseWriter, r *http.Request, path string, body io.Reader) error {
	_ = http.NewResponseController(w).EnableFullDuplex() // an answer may begin before the request's end has been read
	response, err := repo.sendLike(r, path, body)
	if err == nil {
		repo.copyResponse(w, response)
	}
	return err
}

// sendLike sends a request with the method, length and harmless headers of r.
func (repo repository) sendLike(r *http.Request, path string, body io.Reader) (*http.Response, error) {
	out, err := repo.newRequest(r.Context(), r.Method, path, body)
	if err != nil {
		return nil, err
	}
	out.ContentLength = r.ContentLength
	copyHeaders(out.Header, r.Header, "Accept", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent")
	return repo.send(out)
}

func (repo repository) newRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	base := withoutSuffix(repo.Upstream) + repo.suffix
	if repo.SSHCommand != "" {
		base = "ssh://remote" // sendOverSSH looks only at the path
	}
	out, err := http.NewRequestWithContext(ctx, method, base+path, body)
	if err == nil {
		out.Header.Set("User-Agent", "git/tmux-mj") // some servers speak the smart protocol only to "git/"
	}
	return out, err
}

// send adds the credential. It turns a status of 400 or more into an error.
func (repo repository) send(out *http.Request) (*http.Response, error) {
	if repo.SSHCommand != "" {
		return repo.sendOverSSH(out)
	}
	out.Header.Set("Authorization", "Basic "+repo.basicCredential())
	return repo.roundTrip(out)
}

func (repo repository) roundTrip(out *http.Request) (*http.Response, error) {
	response, err := repo.upstream.RoundTrip(out)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %s", out.URL.Host, repo.hideCredential(err.Error()))
	} else if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized { // Git would ask for a password on the agent's terminal
		return nil, refuse("%s did not accept the user's credential: the user can renew it, and then restart the session", out.URL.Host)
	}
	text, _ := readAtMost(response.Body, maxJSONBytes) // the status is enough
	return nil, statusError{response.StatusCode, fmt.Sprintf("%s answered %d: %.500s", out.URL.Host, response.StatusCode, repo.hideCredential(string(text)))}
}

// copyResponse closes the body. It leaves a redirect to the client, whose next request gets a credential only if it is for one of the session's repositories.
func (repo repository) copyResponse(w http.ResponseWriter, response *http.Response) {
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		location := repo.hideCredential(response.Header.Get("Location"))
		if rest, ok := strings.CutPrefix(location, withoutSuffix(repo.Upstream)); ok {
			location = withoutSuffix(repo.URL) + rest
		}
		w.Header().Set("Location", location)
		w.WriteHeader(response.StatusCode)
		return
	}
	copyHeaders(w.Header(), response.Header, "Content-Type", "Content-Length", "Content-Encoding", "Content-Range", "Cache-Control")
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(flushingWriter{w}, response.Body); err != nil {
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	}
}
