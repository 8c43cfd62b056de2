package scenarios

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/pane/web"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

// serveWeb runs `mj web`, and returns its terminal, its page and its code.
func serveWeb(t *testing.T, w *rig.World, flags ...string) (console *rig.Terminal, page, code string) {
	console = rig.NewTerminal(t, w.Command(append([]string{"web", "--listen", "127.0.0.1:0"}, flags...)...))
	said := regexp.MustCompile(`Open (\S+)\s+Pairing code: (\S+)`).FindStringSubmatch(console.WaitFor("Enter gives"))
	return console, said[1], said[2]
}

// pairBrowser returns a browser that shows the viewer.
func pairBrowser(t *testing.T, w *rig.World) *rig.Browser {
	_, page, code := serveWeb(t, w)
	b := rig.NewBrowser(t, page)
	b.WaitFor("Type the code")
	b.Snap("web-pair")
	b.Fill("code", strings.ToLower(code))
	b.Click("Pair")
	b.WaitFor("Unpair")
	return b
}

func TestAPairedBrowserWatchesPromptsAndApprovesUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	const markup = `<img src=x onerror="document.title='run'">`
	project := w.Project("app")
	login, other := w.New(project, "--title", "fix login"), w.New(project, "--title", markup)
	b := pairBrowser(t, w)
	b.WaitFor("fix login", markup, "idle")

	_, allowed := askLeave(t, w, login.ID, "Edit", "src/login.go\n-\tif user == nil {\n+\tif user == nil || user.Locked { // "+markup)
	b.WaitFor("1 waiting", "user.Locked { // "+markup)
	b.Snap("web-inbox")
	b.Click("Approve")
	if !<-allowed {
		t.Error("the request was denied")
	}

	b.Click(markup)
	b.WaitFor("agent ready")
	b.Fill("text", `printf '\033[1;32mok\033[m <b>%s</b> \033[7m漢字\033[m\n' $((6*7)); ask 'Go on?'`)
	b.Click("Send")
	b.WaitFor("ok <b>42</b> 漢字", "waiting", "Only its window")
	b.Fill("text", "yes")
	b.Click("Send")
	b.WaitFor("waiting at a dialog")
	b.Snap("web-session")
	if got := b.Eval(`[document.querySelectorAll("img, #screen b").length, getComputedStyle(document.querySelector("#screen .bold")).color, text.value]`); got != "0,rgb(143, 200, 120),yes" {
		t.Errorf("markup, the colour and the unsent prompt are %s", got)
	}

	w.KillDaemon()
	w.Run("send-keys", "-t", w.Window(other.ID), "Enter", "echo again$((1+1))", "Enter")
	b.WaitFor("again2")

	w.Mj("web", "revoke", rig.JSON[[]web.Device](w, "web", "devices")[0].ID)
	w.Do(other.ID, "echo private")
	b.WaitFor("Type the code")
	if page := b.Eval("document.body.textContent"); strings.Contains(page, "private") {
		t.Errorf("the revoked page holds %s", page)
	}
}

// A visit is a request to the viewer, as its own page would make it.
type visit struct {
	path, body                string
	host, origin, cookie, key string
}

func (v visit) to(t *testing.T, client *http.Client, page string) (*http.Response, string) {
	t.Helper()
	method := http.MethodGet
	if v.body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, page+v.path, strings.NewReader(v.body))
	if err != nil {
		t.Fatal(err)
	}
	req.Host, req.Header = v.host, http.Header{"Origin": {cmp.Or(v.origin, page)}, "Cookie": {v.cookie}, "Mj-Key": {v.key}}
	response, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response, string(body)
}

func TestTheViewerAdmitsOnlyItsOwnPairedPage(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	console, page, code := serveWeb(t, w, "--host", "laptop.test")
	expect := func(status int, v visit) (*http.Response, string) {
		t.Helper()
		response, body := v.to(t, http.DefaultClient, page)
		if response.StatusCode != status {
			t.Fatalf("%+v: got %s, want %d: %s", v, response.Status, status, body)
		}
		return response, body
	}
	pair := func(code string) visit { return visit{path: "/pair", body: `{"code":"` + code + `"}`} }
	for range 5 {
		expect(http.StatusForbidden, pair("mistyped"))
	}
	expect(http.StatusForbidden, pair(code))

	console.Press("Enter")
	fresh := regexp.MustCompile(`(?m)code: (\S{9}) *$`)
	code = fresh.FindStringSubmatch(console.Until("a new code", fresh.MatchString))[1]
	response, key := expect(http.StatusOK, pair(code))
	expect(http.StatusForbidden, pair(code))
	cookie := response.Cookies()[0]
	if stored := w.Read(w.Data, "web-devices.json"); !cookie.HttpOnly || strings.Contains(stored, cookie.Value) || strings.Contains(stored, key) {
		t.Errorf("the cookie is %v, and the file %s", cookie, stored)
	}

	paired := cookie.Name + "=" + cookie.Value
	expect(http.StatusUnauthorized, visit{path: "/events"})
	expect(http.StatusUnauthorized, visit{path: "/send", body: "{}", cookie: paired})
	expect(http.StatusUnauthorized, visit{path: "/answer", body: "{}", key: key})
	expect(http.StatusForbidden, visit{path: "/answer", body: "{}", cookie: paired, key: key, origin: "http://127.0.0.1:3000"})
	expect(http.StatusMisdirectedRequest, visit{path: "/", host: "other.test", origin: "http://other.test"})
	expect(http.StatusOK, visit{path: "/", host: "laptop.test", origin: "https://laptop.test"})
	expect(http.StatusConflict, visit{path: "/answer", body: `{"id":"stale"}`, cookie: paired, key: key})
	expect(http.StatusOK, visit{path: "/unpair", body: "{}", cookie: paired, key: key})
	expect(http.StatusUnauthorized, visit{path: "/events", cookie: paired, key: key})
}

func TestTheViewerLeavesLoopbackOnlyWithTLS(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Refused("needs TLS", "web", "--listen", ":0")

	issuer := httptest.NewTLSServer(nil) // lends its certificate, and a client that trusts it
	defer issuer.Close()
	private, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	_, page, code := serveWeb(t, w,
		"--tls-cert", w.Write("web.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))),
		"--tls-key", w.Write("web.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))))
	response, body := visit{path: "/pair", body: `{"code":"` + code + `"}`}.to(t, issuer.Client(), page)
	if !strings.HasPrefix(page, "https://") || len(response.Cookies()) != 1 || !response.Cookies()[0].Secure {
		t.Errorf("%s answered %s %s with the cookies %v", page, response.Status, body, response.Cookies())
	}
}
