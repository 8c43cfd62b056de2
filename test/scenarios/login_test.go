package scenarios

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// An issuer is a model behind a ChatGPT login, whose refresh tokens work once.
type issuer struct {
	model *model.Server

	mu         sync.Mutex
	generation int
	expiry     string // a request with this in it finds its token expired, until a refresh
	reused     int
}

func (i *issuer) tokens() map[string]string {
	claims := fmt.Sprintf(`{"sub":"me","jti":"%d","exp":4000000000,"https://api.openai.com/auth":{"chatgpt_user_id":"me","chatgpt_account_id":"team","chatgpt_plan_type":"pro"}}`, i.generation)
	jwt := "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	return map[string]string{"id_token": jwt, "access_token": jwt, "refresh_token": fmt.Sprint("refresh-", i.generation), "account_id": "team"}
}

func (i *issuer) admits(w http.ResponseWriter, r *http.Request) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if strings.HasPrefix(r.URL.Path, "/chatgpt/") { // of which only the list of accounts must say something
		fmt.Fprint(w, `{"accounts":[{"id":"team","workspace_backend_origin":"https://chatgpt.invalid","account_routing_override":"NO_CONSTRAINT"}]}`)
		return false
	}
	if r.URL.Path != "/token" {
		body, _ := io.ReadAll(r.Body) // the model reports a short one
		r.Body = io.NopCloser(bytes.NewReader(body))
		if expired := i.expiry != "" && bytes.Contains(body, []byte(i.expiry)); !expired && r.Header.Get("Authorization") == "Bearer "+i.tokens()["access_token"] {
			return true
		}
		w.WriteHeader(http.StatusUnauthorized)
		return false
	}
	var offer map[string]string
	if json.NewDecoder(r.Body).Decode(&offer) != nil || offer["refresh_token"] != i.tokens()["refresh_token"] {
		i.reused++
		http.Error(w, `{"error":{"code":"refresh_token_reused"}}`, http.StatusUnauthorized)
		return false
	}
	i.generation, i.expiry = i.generation+1, ""
	_ = json.NewEncoder(w).Encode(i.tokens()) // Codex reports a failure
	return false
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if i.admits(w, r) {
		i.model.ServeHTTP(w, r)
	}
}

func TestRealCodexesOnTwoMachinesAndFromAnOldArchiveStayLoggedIn(t *testing.T) {
	t.Parallel()
	host, w, tokens := engines.BareSSH(t), rig.NewWorld(t), &issuer{model: model.Start(t)}
	server := httptest.NewServer(tokens)
	defer server.Close()
	dir := w.Project("app")
	download.Link(t, host.Account.Home+"/.cache/tmux-mj", "codex")
	engines.Output(t, w.Program("find", host.Account.Home+"/.cache", "-type", "d", "-exec", "chown", host.Account.Name, "{}", "+"))
	w.Configure(realProfile(t, w, tokens.model, "codex", "codex", dir) +
		fmt.Sprintf("environment.CODEX_REFRESH_TOKEN_URL_OVERRIDE = '%s/token'\n[machines.far]\nkind = 'ssh'\nhost = %q\n", server.URL, host.Alias))
	w.Write("homes/codex/config.toml", fmt.Sprintf("chatgpt_base_url = '%s/chatgpt/'\n", server.URL)+strings.NewReplacer(
		tokens.model.URL, server.URL, `env_key = "FAKE_API_KEY"`, "requires_openai_auth = true",
	).Replace(w.Read("homes/codex/config.toml")))
	login, _ := json.Marshal(map[string]any{"tokens": tokens.tokens(), "last_refresh": time.Now().Add(-time.Hour)})
	source := w.Write("homes/codex/auth.json", string(login))

	old := takeTurn(w, launchReal(w, "codex", dir).ID, "hello").ID
	w.Mj("stop", old)
	near := launchReal(w, "codex", dir).ID
	far := w.Mj("new", "--profile", "codex", "--target", "far", "--cwd", host.Account.Project(t))
	defer w.Mj("destroy", "--yes", far)
	w.WaitStatus(far, "waiting") // nothing on that machine is trusted yet
	rig.Eventually(t, "trust", func() bool {
		w.Run("send-keys", "-t", w.Window(far), "Enter")
		return w.Show(far).Status() == "idle"
	})

	live := []string{near, far}
	for n, id := range []string{far, near, far, old} {
		if id == old {
			w.WaitStatus(w.Mj("resume", old), "idle")
		}
		prompt := fmt.Sprint("go on to step ", n)
		tokens.mu.Lock()
		tokens.expiry = prompt
		before := tokens.generation
		tokens.mu.Unlock()
		if s := takeTurn(w, id, prompt); s.Detail != "" {
			t.Fatalf("turn %d: %s\n%s", n, s.Detail, w.Mj("capture", id))
		}
		copies := []string{source}
		for _, id := range live {
			copies = append(copies, w.Mj("exec", id, "--", "printenv", "CODEX_HOME")+"/auth.json")
		}
		rig.Eventually(t, "the newest token to be everywhere", func() bool { // Codex may refresh more than once
			tokens.mu.Lock()
			defer tokens.mu.Unlock()
			newest := strconv.Quote(tokens.tokens()["refresh_token"])
			return tokens.generation > before && !slices.ContainsFunc(copies, func(file string) bool { return !strings.Contains(w.Read(file), newest) })
		})
	}
	if tokens.reused > 0 {
		t.Errorf("a spent token was offered %d times", tokens.reused)
	}
}
