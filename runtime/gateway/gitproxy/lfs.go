package gitproxy

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
)

// Git LFS asks the batch API where to transfer each object. The answer has a credential for each transfer, and with some
// servers that is the user's own. So the container gets it encrypted, and the gateway makes the transfer.
const (
	lfsPath        = "/info/lfs/"
	lfsType        = "application/vnd.git-lfs+json"
	transferPath   = "mj-transfer/"
	transferHeader = "Mj-Transfer"
)

var (
	lockPaths       = regexp.MustCompile(`^(GET locks|POST locks|POST locks/verify)$`)
	unlockPath      = regexp.MustCompile(`^POST locks/[\w-]+/unlock$`)
	transferPaths   = regexp.MustCompile(`^\w+ ` + transferPath + `\w+$`)
	transferMethods = map[string]string{"download": http.MethodGet, "upload": http.MethodPut, "verify": http.MethodPost}
)

func (repo repository) findLFSService(r *http.Request, path string) service {
	switch line := r.Method + " " + path; {
	case line == "POST objects/batch":
		return repo.limited(repo.serveBatch)
	case transferPaths.MatchString(line):
		return repo.serveTransfer
	case lockPaths.MatchString(line):
		return func(w http.ResponseWriter, r *http.Request) error {
			return repo.pass(w, r, lfsPath+path+"?"+r.URL.Query().Encode(), r.Body)
		}
	case unlockPath.MatchString(line):
		return repo.limited(func(w http.ResponseWriter, r *http.Request) error { return repo.serveUnlock(w, r, path) })
	}
	return nil
}

type lfsRef struct {
	Name string `json:"name"`
}

type batchRequest struct {
	Operation string          `json:"operation"`
	Ref       *lfsRef         `json:"ref,omitempty"`
	Objects   json.RawMessage `json:"objects"`
	HashAlgo  string          `json:"hash_algo,omitempty"`
}

type batchResponse struct {
	Objects []struct {
		OID           string               `json:"oid"`
		Size          int64                `json:"size"`
		Authenticated bool                 `json:"authenticated"`
		Actions       map[string]lfsAction `json:"actions,omitempty"`
		Error         json.RawMessage      `json:"error,omitempty"`
	} `json:"objects"`
	HashAlgo string `json:"hash_algo,omitempty"`
}

type lfsAction struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn int               `json:"expires_in,omitempty"`
	ExpiresAt string            `json:"expires_at,omitempty"`
}

// A transfer is what the container holds in encrypted form.
type transfer struct {
	Method string
	Action lfsAction
}

// postLFS sends what was parsed, and not what the container wrote.
func postLFS[T any](repo repository, r *http.Request, path string, body T) (*http.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	out, err := repo.newRequest(r.Context(), http.MethodPost, lfsPath+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	out.Header.Set("Accept", lfsType)
	out.Header.Set("Content-Type", lfsType)
	return repo.send(out)
}

// serveBatch leaves out the client's list of transfer methods, so the server uses the basic one.
func (repo repository) serveBatch(w http.ResponseWriter, r *http.Request) error {
	request, err := readJSON[batchRequest](r.Body, maxJSONBytes)
	if err != nil {
		return malformed(err)
	}
	response, err := postLFS(repo, r, "objects/batch", request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		repo.copyResponse(w, response)
		return nil
	}
	batch, err := readJSON[batchResponse](response.Body, maxAnswerBytes)
	if err != nil {
		return fmt.Errorf("read the LFS server's answer: %w", err)
	}
	for i, o := range batch.Objects {
		for name, action := range o.Actions {
			sealed := repo.sealer.seal(transfer{transferMethods[name], action}, repo.URL)
			action.Href, action.Header = withoutSuffix(repo.URL)+repo.suffix+lfsPath+transferPath+url.PathEscape(o.OID), map[string]string{transferHeader: sealed}
			o.Actions[name] = action
		}
		batch.Objects[i].Authenticated = true
	}
	writeJSON(w, http.StatusOK, lfsType, batch)
	return nil
}

func (repo repository) serveTransfer(w http.ResponseWriter, r *http.Request) error {
	t, ok := repo.sealer.open(r.Header.Get(transferHeader), repo.URL)
	if !ok || t.Method != r.Method {
		return refuse("this gateway did not offer that transfer: try again")
	}
	out, err := http.NewRequestWithContext(r.Context(), t.Method, t.Action.Href, r.Body)
	if err != nil {
		return fmt.Errorf("the LFS server gave a malformed address for %s", r.URL.Path) // err would quote it
	}
	out.ContentLength = r.ContentLength
	copyHeaders(out.Header, r.Header, "Accept", "Content-Type", "Range", "User-Agent")
	if own, err := url.Parse(repo.Upstream); err == nil && own.Scheme == out.URL.Scheme && own.Host == out.URL.Host && out.URL.RawQuery == "" { // a query may be a signature
		out.Header.Set("Authorization", "Basic "+repo.basicCredential())
	}
	for name, value := range t.Action.Header {
		out.Header.Set(name, value)
	}
	response, err := repo.roundTrip(out)
	if err == nil {
		repo.copyResponse(w, response)
	}
	return err
}

func (repo repository) serveUnlock(w http.ResponseWriter, r *http.Request, path string) error {
	request, err := readJSON[struct {
		Force bool    `json:"force"`
		Ref   *lfsRef `json:"ref,omitempty"`
	}](r.Body, maxJSONBytes)
	if err != nil {
		return malformed(err)
	}
	if request.Force && !repo.config.AllowAllPushes {
		if err := repo.questions.askUser(r.Context(), repo.Address+lfsPath+path, api.Approval{Tool: "Git LFS", Summary: phrase.Printable("Break a lock in " + repo.Address), Text: path}); err != nil {
			return err
		}
	}
	response, err := postLFS(repo, r, path, request)
	if err == nil {
		repo.copyResponse(w, response)
	}
	return err
}

// A sealer encrypts transfers with a key that lasts as long as the process.
type sealer struct{ aead cipher.AEAD }

func newSealer() sealer {
	key := make([]byte, 32)
	rand.Read(key)
	block, keyErr := aes.NewCipher(key)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err := cmp.Or(keyErr, err); err != nil {
		panic(err) // only a key of the wrong length fails
	}
	return sealer{aead}
}

func (s sealer) seal(t transfer, remote string) string {
	plain, _ := json.Marshal(t) // strings and numbers can't fail
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, []byte(remote)))
}

func (s sealer) open(text, remote string) (t transfer, ok bool) {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // Open refuses what is damaged
	plain, err := s.aead.Open(nil, nil, sealed, []byte(remote))
	return t, err == nil && json.Unmarshal(plain, &t) == nil
}
