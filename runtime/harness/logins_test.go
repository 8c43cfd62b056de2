package harness_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/login"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func jwt(claims string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

// A loginFormat writes the nth token of an account as one harness would.
type loginFormat struct {
	kind harness.Kind
	file string
	text string
}

var loginFormats = []loginFormat{
	{harness.Claude, ".credentials.json", `{"claudeAiOauth":{"accessToken":"a","refreshToken":"$TOKEN","expiresAt":$MILLI}}`},
	{harness.Codex, "auth.json", `{"tokens":{"id_token":"$JWT","access_token":"$JWT","refresh_token":"$TOKEN","account_id":"team"},"last_refresh":"$TIME"}`},
	{harness.OpenCode, ".data/opencode/auth.json", `{"openai":{"type":"oauth","refresh":"$TOKEN","expires":$MILLI,"accountId":"$WHO"}}`},
	{harness.Grok, "auth.json", `{"https://auth.example::cli":{"key":"a","refresh_token":"$TOKEN","create_time":"$TIME","user_id":"$WHO"}}`},
	{harness.Kimi, "credentials/kimi-code.json", `{"access_token":"$JWT","refresh_token":"$TOKEN","expires_at":$UNIX}`},
	{harness.Kimi, "credentials/kimi-code-env-0e4f.json", `{"access_token":"$JWT","refresh_token":"$TOKEN","expires_at":$UNIX}`}, // its global region
	{harness.Gemini, "oauth_creds.json", `{"id_token":"$JWT","refresh_token":"$TOKEN","expiry_date":$MILLI}`},
}

var epoch = time.Now()

func (f loginFormat) write(t *testing.T, home, who string, n int) {
	at := epoch.Add(time.Duration(n) * time.Hour)
	if f.kind == harness.Claude {
		write(t, home+"/.claude.json", `{"oauthAccount":{"accountUuid":"`+who+`"}}`)
	}
	if strings.Contains(f.file, "kimi-code-env") {
		write(t, home+"/config.toml", "[providers.'managed:kimi-code'.oauth]\nstorage = 'file'\nkey = 'oauth/kimi-code-env-0e4f'\n")
	}
	write(t, filepath.Join(home, f.file), strings.NewReplacer(
		"$TOKEN", fmt.Sprint("refresh-", n), "$WHO", who, "$JWT", jwt(`{"sub":"`+who+`"}`),
		"$MILLI", fmt.Sprint(at.UnixMilli()), "$UNIX", fmt.Sprint(at.Unix()), "$TIME", at.Format(time.RFC3339),
	).Replace(f.text))
}

func (f loginFormat) token(home string) string {
	return regexp.MustCompile(`refresh-\d+`).FindString(read(home, f.file))
}

// A tokenServer takes each refresh token once, and answers with the next number.
type tokenServer struct {
	mu    sync.Mutex
	valid int
}

func (s *tokenServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if body, _ := io.ReadAll(r.Body); string(body) != fmt.Sprint("refresh-", s.valid) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	s.valid++
	fmt.Fprint(w, s.valid)
}

// attach keeps a home's login in sync until the test ends.
func (s *stagedHome) attach(logins *login.Syncer, req harness.Request) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var attached sync.WaitGroup
	attached.Go(func() { _ = logins.Attach(ctx, s.worker, req.Instance) })
	s.t.Cleanup(func() { cancel(); attached.Wait() })
}

func everyLoginFormat(t *testing.T, test func(*testing.T, loginFormat, harness.Request)) {
	for _, f := range loginFormats {
		t.Run(string(f.kind), func(t *testing.T) {
			req := request(t, f.kind, scratch(t))
			req.Target = remoteBare
			f.write(t, req.Profile.Home, "me", 0)
			test(t, f, req)
		})
	}
}

func TestEveryCopyStaysLoggedInThoughEachTokenWorksOnce(t *testing.T) {
	everyLoginFormat(t, func(t *testing.T, f loginFormat, req harness.Request) {
		server := httptest.NewServer(new(tokenServer))
		defer server.Close()
		// The source's file is a link into somebody's dotfiles.
		link, target := filepath.Join(req.Profile.Home, f.file), filepath.Join(scratch(t), "login")
		check(t, os.Rename(link, target))
		check(t, os.Symlink(target, link))

		var logins login.Syncer
		homes := []string{req.Profile.Home}
		for range 3 {
			s := newMachine(t).newHome()
			homes = append(homes, s.prepare(req, harness.StartOptions{}).Home)
			s.attach(&logins, req)
		}
		for _, holder := range []int{1, 2, 0, 3, 3, 1, 0, 0, 2} {
			answer := must(http.Post(server.URL, "text/plain", strings.NewReader(f.token(homes[holder]))))
			var n int
			if _, err := fmt.Fscan(answer.Body, &n); err != nil {
				t.Fatalf("holder %d was logged out", holder)
			}
			check(t, answer.Body.Close())
			f.write(t, homes[holder], "me", n)
			for _, home := range homes {
				eventually(t, "the new token", func() bool { return f.token(home) == fmt.Sprint("refresh-", n) })
			}
		}
		if must(os.Readlink(link)) != target {
			t.Error("the link was replaced")
		}
	})
}

func TestAnOfferLeavesALoginThatTheHarnessIsWriting(t *testing.T) {
	everyLoginFormat(t, func(t *testing.T, f loginFormat, req harness.Request) {
		s, refreshed := newMachine(t).newHome(), scratch(t)
		home := s.prepare(req, harness.StartOptions{}).Home
		offer := protocol.LoginOffer{Home: req.HomeID(), Login: s.stage(req).Login}
		f.write(t, refreshed, "me", 1)

		file := must(os.Create(filepath.Join(home, f.file)))
		must(protocol.OfferLogin.Call(t.Context(), s.worker, offer))
		must(file.WriteString(read(refreshed, f.file)))
		check(t, file.Close())
		if got := f.token(home); got != "refresh-1" {
			t.Errorf("the copy has %s", got)
		}

		check(t, os.Remove(file.Name()))
		must(protocol.OfferLogin.Call(t.Context(), s.worker, offer))
		if got := f.token(home); got != "refresh-0" {
			t.Errorf("a copy without a login has %q after an offer", got)
		}

		check(t, os.Truncate(file.Name(), 0))
		check(t, os.Chtimes(file.Name(), time.Time{}, time.Now().Add(-time.Hour)))
		must(protocol.OfferLogin.Call(t.Context(), s.worker, offer))
		if got := f.token(home); got != "refresh-0" {
			t.Errorf("a copy that was left empty has %q after an offer", got)
		}
	})
}

func TestALoginIsWatchedThoughTheSettingsThatChooseItWereHalfWritten(t *testing.T) {
	f, req, s := loginFormats[5], request(t, harness.Kimi, scratch(t)), newMachine(t).newHome()
	f.write(t, req.Profile.Home, "me", 0)
	home := s.prepare(req, harness.StartOptions{}).Home
	write(t, home+"/config.toml", "")
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	refresh := sync.OnceFunc(func() { f.write(t, home, "me", 1) })
	for held, err := range protocol.WatchLogin.Events(ctx, s.worker, req.HomeID()) {
		check(t, err)
		if strings.Contains(string(held.File), "refresh-1") {
			return
		}
		refresh()
	}
	t.Error("the refresh was not seen")
}

func TestAfterAChangeOfRegionANewSessionsRefreshIsKept(t *testing.T) {
	regions := slices.DeleteFunc(slices.Clone(loginFormats), func(f loginFormat) bool { return f.kind != harness.Kimi })
	req := request(t, harness.Kimi, scratch(t))
	req.Target = remoteBare
	var logins login.Syncer
	for _, f := range regions { // the session of the first one runs on
		f.write(t, req.Profile.Home, f.file, 0)
		s := newMachine(t).newHome()
		home := s.prepare(req, harness.StartOptions{}).Home
		s.attach(&logins, req)
		f.write(t, home, f.file, 1)
		eventually(t, "the new token in "+f.file, func() bool { return f.token(req.Profile.Home) == "refresh-1" })
	}
}

func TestOnlyANewerTokenOfTheSameAccountReachesTheSource(t *testing.T) {
	everyLoginFormat(t, func(t *testing.T, f loginFormat, req harness.Request) {
		var logins login.Syncer
		s := newMachine(t).newHome()
		home := s.prepare(req, harness.StartOptions{}).Home
		for _, step := range []struct {
			why, who string
			n        int
			want     string
		}{
			{"a refresh", "me", 5, "refresh-5"},
			{"an older token", "me", 3, "refresh-5"},
			{"another account", "somebody", 9, "refresh-5"},
			{"a token that claims to last for years", "me", 50_000, "refresh-5"},
			{"a later refresh", "me", 6, "refresh-6"},
		} {
			f.write(t, home, step.who, step.n)
			check(t, logins.Collect(t.Context(), s.worker, req.Instance))
			if got := f.token(req.Profile.Home); got != step.want {
				t.Errorf("after %s the source has %s", step.why, got)
			}
		}
		write(t, filepath.Join(home, f.file), `{"half`)
		check(t, logins.Collect(t.Context(), s.worker, req.Instance))
		if f.token(req.Profile.Home) != "refresh-6" {
			t.Error("a half-written file reached the source")
		}
	})
}

func TestARestartKeepsATokenThatNoDaemonSawButFollowsANewAccount(t *testing.T) {
	everyLoginFormat(t, func(t *testing.T, f loginFormat, req harness.Request) {
		s := newMachine(t).newHome()
		home := s.prepare(req, harness.StartOptions{}).Home
		f.write(t, home, "me", 2)
		if s.prepare(req, harness.StartOptions{}); f.token(home) != "refresh-2" {
			t.Errorf("restarted with %s", f.token(home))
		}
		f.write(t, req.Profile.Home, "work", 1)
		if s.prepare(req, harness.StartOptions{}); f.token(home) != "refresh-1" {
			t.Errorf("restarted on another account with %s", f.token(home))
		}
	})
}

func TestASessionCannotSlipAKeyInBesideARefresh(t *testing.T) {
	f, req, s := loginFormats[1], request(t, harness.Codex, scratch(t)), newMachine(t).newHome()
	f.write(t, req.Profile.Home, "me", 0)
	home := s.prepare(req, harness.StartOptions{}).Home
	f.text = `{"OPENAI_API_KEY":"theirs",` + f.text[1:]
	f.write(t, home, "me", 1)
	check(t, new(login.Syncer).Collect(t.Context(), s.worker, req.Instance))
	if got := read(req.Profile.Home, f.file); f.token(req.Profile.Home) != "refresh-1" || strings.Contains(got, "theirs") {
		t.Errorf("the source has %s", got)
	}
}

func TestALongLivedTokenLeavesTheRefreshTokenAtHome(t *testing.T) {
	req := request(t, harness.Claude, scratch(t))
	loginFormats[0].write(t, req.Profile.Home, "me", 0)
	req.Profile.Env = []string{"CLAUDE_CODE_OAUTH_TOKEN=for-a-year"}
	if agent := newMachine(t).newHome().prepare(req, harness.StartOptions{}); loginFormats[0].token(agent.Home) != "" {
		t.Error("the login was copied too")
	}
}

// security stands in for macOS's, with each item in a file.
const security = `#!/bin/sh
item=$HOME/Library/Keychains/login.keychain-db
[ ! -e "$HOME/locked" ] || exit 36
case "$*" in
"find-generic-password -a me -s Claude Code-credentials -w") cat "$item" 2>/dev/null || exit 44 ;;
"find-generic-password -a me -s Claude Code -w") cat "$HOME/console-key" 2>/dev/null || exit 44 ;;
"find-generic-password -a claude-code-user -s Claude Code -w") echo key-of-another-account ;;
find-generic-password*) exit 44 ;;
-i) sed -n 's/^add-generic-password -U -a "me" -s "Claude Code-credentials" -X //p' >"$item.new" && mv "$item.new" "$item" ;;
*) exit 2 ;;
esac
`

func TestAKeychainLoginIsSharedOnTheMacAndCopiedElsewhere(t *testing.T) {
	defer func(was bool) { harness.HasKeychain = was }(harness.HasKeychain)
	harness.HasKeychain = true
	mac := scratch(t)
	t.Setenv("HOME", mac)
	t.Setenv("USER", "me")
	t.Setenv("PATH", filepath.Dir(write(t, mac+"/bin/security", security))+":"+os.Getenv("PATH"))
	f, item := loginFormats[0], loginFormats[0]
	item.file = "Library/Keychains/login.keychain-db"
	item.write(t, mac, "me", 0)
	req, m := request(t, harness.Claude, mac+"/.claude"), newMachine(t)

	here := m.newHome().prepare(req, harness.StartOptions{})
	if f.token(here.Home) != "" || !slices.Contains(here.Env, "CLAUDE_SECURESTORAGE_CONFIG_DIR=") {
		t.Error("a session on the Mac does not share the Keychain's item")
	}

	req.Target = remoteBare
	far := m.newHome()
	home := far.prepare(req, harness.StartOptions{}).Home
	if f.token(home) != "refresh-0" {
		t.Fatal("the login was not copied")
	}
	f.write(t, home, "me", 1)
	check(t, new(login.Syncer).Collect(t.Context(), far.worker, req.Instance))
	if !strings.Contains(read(mac, item.file), fmt.Sprintf("%x", "refresh-1")) || f.token(req.Profile.Home) != "" {
		t.Error("the refresh did not go to the Keychain")
	}
	far.attach(new(login.Syncer), req)
	item.write(t, mac, "me", 2)
	eventually(t, "the Mac's refresh", func() bool { return f.token(home) == "refresh-2" })

	req.Session = far.id
	write(t, mac+"/"+item.file, `{"padding":"`+strings.Repeat("x", 22<<10)+`",`+read(mac, item.file)[1:])
	if l := far.stage(req); strings.Contains(string(l.Login.File), "refresh-") || !strings.Contains(string(l.Login.File), "claudeAiOauth") || !strings.Contains(fmt.Sprint(l.Gaps), "--long-lived") {
		t.Errorf("a login that can't be written back gave %.100s and %v", l.Login.File, l.Gaps)
	}

	write(t, mac+"/"+item.file, "")
	write(t, mac+"/console-key", "key-of-the-console")
	for user, key := range map[string]string{"me": "key-of-the-console", "me@example.com": "key-of-another-account"} {
		t.Setenv("USER", user)
		if state := read(m.newHome().prepare(req, harness.StartOptions{}).Home, ".claude.json"); !strings.Contains(state, `"primaryApiKey":"`+key) || login.Check(t.Context(), req.Profile).Status != api.Ready {
			t.Errorf("with a Console login, the copy of %s has %s", user, state)
		}
	}
	write(t, mac+"/locked", "")
	if _, err := profile.Stage(t.Context(), m.host, far.worker, req); err == nil || !strings.Contains(err.Error(), "unlock-keychain") {
		t.Errorf("a locked Keychain gave %v", err)
	}
	if got := login.Check(t.Context(), req.Profile); got.Status != api.Broken {
		t.Errorf("doctor says %+v", got)
	}
}

func TestATokenThatNamesNoAccountComesOnlyFromThisMachine(t *testing.T) {
	for _, c := range []struct{ machine, access, want string }{
		{"far", "opaque", "refresh-0"}, {"far", "$JWT", "refresh-1"}, {api.LocalMachine, "opaque", "refresh-2"}, {api.LocalMachine, "$JWT", "refresh-1"},
	} {
		f, req, s := loginFormats[2], request(t, harness.OpenCode, scratch(t)), newMachine(t).newHome()
		f.text = `{"maker":{"type":"oauth","access":"` + c.access + `","refresh":"$TOKEN","expires":$MILLI}}`
		f.write(t, req.Profile.Home, "me", 0)
		home := s.prepare(req, harness.StartOptions{}).Home
		req.Target.Machine = c.machine
		for n, who := range []string{"me", "somebody"} {
			f.write(t, home, who, n+1)
			check(t, new(login.Syncer).Collect(t.Context(), s.worker, req.Instance))
		}
		if got := f.token(req.Profile.Home); got != c.want {
			t.Errorf("with %+v the source has %s", c, got)
		}
	}
}

func TestACopyWhoseRefreshCouldNotComeBackCannotRefreshButFollowsTheUser(t *testing.T) {
	for _, c := range []struct {
		kind       harness.Kind
		file, text string
	}{
		{harness.OpenCode, loginFormats[2].file, `{"maker":{"type":"oauth","access":"access-%[1]d","refresh":"spent-once","expires":100000000%[1]d},` +
			`"lasting":{"type":"oauth","refresh":"never-spent","expires":0}}`},
		{harness.Muse, "auth.json", `{"providers":{"meta":{"access_token":"access-%d","refresh_token":"spent-once","user_email":"me@example.com"}},"key":"never-spent"}`},
	} {
		req, s := request(t, c.kind, scratch(t)), newMachine(t).newHome()
		req.Target, req.Profile.ACP = remoteBare, []string{"true"}
		source := write(t, filepath.Join(req.Profile.Home, c.file), fmt.Sprintf(c.text, 1))
		if gaps := s.stage(req).Gaps; !strings.Contains(fmt.Sprint(gaps), "the refresh token for m") {
			t.Errorf("%s: the launch says %v", c.kind, gaps)
		}
		home := s.prepare(req, harness.StartOptions{}).Home
		go func() { _ = new(login.Syncer).Attach(t.Context(), s.worker, req.Instance) }()
		for n := 1; n <= 2; n++ {
			write(t, source, fmt.Sprintf(c.text, n))
			eventually(t, "the user's token in the copy", func() bool { return strings.Contains(read(home, c.file), fmt.Sprint("access-", n)) })
			if got := read(home, c.file); strings.Contains(got, "spent-once") || !strings.Contains(got, "never-spent") {
				t.Errorf("%s: the copy has %s", c.kind, got)
			}
		}
		if got := read(source); got != fmt.Sprintf(c.text, 2) {
			t.Errorf("%s: the user has %s", c.kind, got)
		}
	}
}

func TestAMuseLoginThatIsOnlyInTheKeychainIsNamed(t *testing.T) {
	req := request(t, harness.Muse, scratch(t))
	req.Target, req.Profile.ACP = remoteBare, []string{"true"}
	write(t, req.Profile.Home+"/auth.json", `{"providers": {"meta": {"storage": "keychain"}}}`)
	if got, gaps := login.Check(t.Context(), req.Profile), newMachine(t).newHome().stage(req).Gaps; got.Status != api.Warning || len(gaps) != 1 {
		t.Errorf("doctor says %+v, and a launch %v", got, gaps)
	}
}
