package workspace

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitauth"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestInspectTellsTheKindsOfDirectoryApart(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "mkdir plain; git init -q unborn; ln -s source/src shortcut; git -C source worktree add -q ../linked")
	main := b.inspect(b.source)
	for dir, want := range map[string]string{
		"plain":    `/plain top= sub= commit=false linked=false same=false start=HEAD`,
		"unborn":   `/unborn top=/unborn sub= commit=false linked=false same=false start=HEAD`,
		"shortcut": `/source/src top=/source sub=src commit=true linked=false same=true start=main`,
		"linked":   `/linked top=/linked sub= commit=true linked=true same=true start=main`,
	} {
		p := b.inspect(b.dir + "/" + dir)
		got := fmt.Sprintf("%s top=%s sub=%s commit=%v linked=%v same=%v start=%s", p.Dir, p.Top, p.Subdir, p.Head != "", p.Linked, p.Key == main.Key, p.DefaultStart())
		b.equal(strings.ReplaceAll(got, b.dir, ""), want)
	}
	for dir, words := range map[string]string{"relative": "absolute", b.dir + "/missing": "does not exist", b.source + "/a": "not a directory"} {
		_, err := wire.Inspect.Call(b.ctx, b.dial, dir)
		b.refused(err, words)
	}
	for address, want := range map[string]bool{
		"https://h/r": true, "git@h:o/r": true, "ssh://git@h/r": true, "h:r": true,
		"": false, "/srv/r": false, "../a:b": false, "file:///r": false, "ext::sh -c x": false, "-oProxyCommand=x:r": false,
	} {
		if gitconfig.IsNetworkURL(address) != want {
			t.Errorf("networked(%q) = %v", address, !want)
		}
	}
}

func TestInspectAgreesWithGitOnARemotesAddresses(t *testing.T) {
	b := newFixture(t)
	for _, change := range []string{
		"remote.origin.url gh:o/r", "url.https://a.example/.insteadOf gh:", "url.https://b.example/x/.insteadOf gh:o/",
		"url.ssh://c.example/.pushInsteadOf gh:", "remote.origin.pushurl gh:fork/r", "--add remote.origin.url https://d.example/r",
	} {
		want := b.sh(b.source, "git config "+change+"; git remote get-url origin; git remote get-url --push origin")
		p := b.inspect(b.source)
		b.equal(p.URL+"\n"+p.PushURL, want)
	}
}

func TestACloneStartsOnTheRemotesNewestDefaultBranchAndIsIndependent(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q origin.git peer; cd peer; echo newer >a; git commit -qam newer; git push -q")
	b.sh(b.source, "git remote set-head origin -d; git checkout -qb topic; echo dirty >b; git remote add fork https://example.com/f; git config user.name Local")
	const look = "git status --short --branch; git for-each-ref"
	want := b.sh(b.source, look)
	_, dir := b.clone("s", "")
	b.equal(b.sh(dir, "git status --short --branch; cat a b; git remote; git config user.name"), "## mj/s\nnewer\ntwo\nfork\norigin\nLocal")
	b.sh(dir, "git commit -q --allow-empty -m work; git branch other; git push -q")
	b.equal(b.sh(b.source, look), want)
	b.sh(b.source, "rm -rf .git")
	b.sh(dir, "git fsck")
}

func TestACloneFollowsBranchesThatTheRemoteHasRenamed(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, "git push -q origin main:fix main:mj/fix; git checkout -qb topic; git commit -q --allow-empty -m topic")
	b.sh(b.dir, `cd origin.git; git branch -m main trunk; git branch -m fix fix/a; git branch -qD mj/fix
		git clone -q . ../peer; cd ../peer; git commit -q --allow-empty -m newer; git push -q`)
	for i, c := range []struct{ script, branch string }{{"true", "mj/fix-0"}, {"git fetch -q --prune", "mj/fix"}} {
		b.sh(b.source, c.script)
		cloned, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: fmt.Sprint(i), Branch: protocol.Branch{Name: "mj/fix"}})
		b.ok(err)
		own := cloned.Checkouts[0]
		b.equal(own.Branch+" "+own.Onto+" "+b.sh(own.Dir, "echo $(git show -s --format=%s) $(git show -s --format=%s origin/HEAD)"), c.branch+" trunk newer newer")
		b.mentions(cloned.Notices, "origin no longer has main")
	}
}

func TestACloneStartsWhereItIsTold(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, `git config fetch.pruneTags true; git tag -am v1 v1; git checkout -qb pushed; git commit -q --allow-empty -m pushed; git push -q origin pushed
		git checkout -qb local; git branch -qD pushed; git commit -q --allow-empty -m request; git push -q origin HEAD:refs/pull/7/head
		git commit -q --allow-empty -m local`)
	for i, c := range [][2]string{
		{"local", "mj/0 local"}, {"pushed", "mj/1 pushed"}, {"origin/pushed", "mj/2 pushed"}, {"v1", "mj/3 first"},
		{"HEAD", "mj/4 local"}, {"local~2", "mj/5 pushed"}, {"#7", "mj/6 request"},
	} {
		_, dir := b.clone(fmt.Sprint(i), c[0])
		b.equal(b.sh(dir, "echo $(git branch --show-current) $(git log -1 --format=%s) $(git status --short)"), c[1])
		b.equal(b.sh(dir, "git tag"), "v1")
	}
	for base, words := range map[string]string{"nonsense": "no branch, tag", "--help": "no branch, tag", "#8": "pull request #8"} {
		_, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: "bad", Base: base})
		b.refused(err, words)
	}
	b.equal(b.sh(b.dir, "echo $(ls .mj/clones)"), "0 1 2 3 4 5 6")
}

func TestACloneNeedsNoRemote(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, "git checkout -qb topic; rm -rf ../origin.git")
	c, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: "offline", Base: ""})
	b.ok(err)
	b.mentions(c.Notices, "Could not fetch origin")
	b.equal(c.Checkouts[0].Onto, "main")

	b.sh(b.source, "git remote remove origin")
	_, dir := b.clone("s", "")
	b.equal(b.sh(dir, "git status --short --branch; git remote; git branch --list topic"), "## mj/s\n  topic")
}

func TestUnusualSourcesAreClonedAndComeBack(t *testing.T) {
	for name, remake := range map[string]string{
		"shallow": "git clone -q --depth 1 file://$PWD/origin.git source",
		"partial": "git -C origin.git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$PWD/origin.git source",
		"shared":  "git clone -q --shared origin.git source",
		"sha256":  "git init -q --object-format=sha256 source; cd source; echo one >a; git add a; git commit -qm first",
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.sh(b.dir, "(cd source; echo more >b; git commit -qam second; git push -q); rm -rf source; "+remake)
			w, dir := b.clone("s", "")
			b.sh(dir, "rm -rf "+b.dir+"/origin.git; touch -t 210001010000 .git/index")
			b.equal(strings.Join(b.archived(b.checkpoint(w).Archive), " "), "")
			_, dir, _ = b.move(w, localZone, RestoreOptions{})
			b.equal(b.sh(dir, "git status --short; git log >/dev/null; cat a"), "one")
		})
	}
}

func TestSubmodulesAreCheckedOutAndKept(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q --bare origin.git lib.git")
	b.sh(b.source, "git submodule -q add ../lib.git vendor/lib; cd vendor/lib; echo unpushed >a; git commit -qam a; cd ../..; git commit -qam sub; git push -q")
	w, dir := b.clone("s", "")
	b.equal(b.sh(dir, "git status --short; git submodule status | cut -c1; cat vendor/lib/a"), "unpushed")
	b.sh(dir+"/vendor/lib", "echo more >b; git commit -qam b; echo dirty >a")
	want := b.state(dir) + b.state(dir+"/vendor/lib")
	w, _, _ = b.move(w, containerZone, RestoreOptions{})
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.state(dir)+b.state(dir+"/vendor/lib"), want)
}

func TestASubmoduleThatCannotBeCheckedOutIsLeftEmpty(t *testing.T) {
	for name, c := range map[string]struct{ script, notice, want string }{
		"not in .gitmodules": {"git clone -q ../lib.git stray; git add stray", "", "lib/a"},
		"unpushed commit":    {"git update-index --cacheinfo 160000,$(git commit-tree -m elsewhere HEAD^{tree}),lib", "The submodule lib is empty", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.sh(b.source, "git clone -q --bare . ../lib.git; git submodule -q add ../lib.git lib; "+c.script+"; git commit -qm lib; git push -q")
			cloned, err := wire.Clone.Call(b.ctx, b.dial, wire.CloneRequest{Source: b.inspect(b.source), Session: "s"})
			b.ok(err)
			b.mentions(cloned.Notices, c.notice)
			b.equal(b.sh(cloned.Checkouts[0].Dir, "git status --short; find lib -name a"), c.want)
		})
	}
}

func TestWorktreeincludeBringsOnlyIgnoredFiles(t *testing.T) {
	b := newFixture(t)
	b.sh(b.source, `printf '.env\nbuild/\nscratch\n' >.worktreeinclude; mkdir build; echo 1 >.env; chmod 600 .env; touch build/x scratch other.log`)
	b.clone("first", "")
	_, dir := b.clone("s", "")
	b.equal(b.sh(dir, "git status --short --ignored; ls build; ls -l .env | cut -c1-10"), "!! .env\n!! build/\nx\n-rw-------")
}

// forge serves the fixture's repositories to whoever has the password in the address that it returns.
func (b *fixture) forge() (server *httptest.Server, secret string) {
	backend := &cgi.Handler{Path: sandbox.Need(b.T, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + b.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "dummy-token" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	return server, strings.Replace(server.URL, "//", "//me:dummy-token@", 1)
}

func TestABundleIsClonedThroughTheMirrorAndPushedWithItsOwnCredential(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "git clone -q --bare origin.git lib.git; git clone -q --bare origin.git origin.git2; git -C source push -q origin HEAD:refs/pull/3/head")
	server, secret := b.forge()
	bundle := protocol.Bundle{Personal: gitconfig.Settings{{Key: "user.name", Value: "Me"}}, Base: "#3", Repositories: []protocol.Repository{
		{URL: secret + "/origin.git", Dir: b.dir + "/w/app"}, {URL: secret + "/lib.git", Dir: b.dir + "/w/libs/lib"},
	}}
	_, err := wire.Mirror.Call(b.ctx, b.dial, wire.MirrorRequest{Project: "p", Bundle: bundle, Credentials: nil})
	b.refused(err, "could not clone "+server.URL)
	credentials, err := FindCredentials(b.ctx, bundle, "")
	b.ok(err)
	_, err = wire.Mirror.Call(b.ctx, b.dial, wire.MirrorRequest{Project: "p", Bundle: bundle, Credentials: credentials})
	b.ok(err)
	b.sh(b.source, "git commit -q --allow-empty -m newer; git push -q ../lib.git HEAD:refs/heads/trunk; git -C ../lib.git symbolic-ref HEAD refs/heads/trunk")
	m, err := wire.Mirror.Call(b.ctx, b.dial, wire.MirrorRequest{Project: "p", Bundle: bundle, Credentials: credentials})
	b.ok(err)
	_, err = protocol.CloneBundle.Call(b.ctx, b.dial, protocol.CloneBundleRequest{Bundle: bundle, Mirrors: m.Dir, Session: "s"})
	b.ok(err)
	b.equal(b.sh(b.dir, "grep -rl dummy-token w cache || rm -rf cache"), "")
	b.equal(b.sh(b.dir, "git -C w/libs/lib status --short --branch; git -C w/app status --short --branch"), "## mj/s\n## mj/s")

	agent := "export GIT_TERMINAL_PROMPT=0"
	for _, pair := range gitauth.CommandEnv(credentials) {
		agent += " " + phrase.ShellQuote(pair)
	}
	agent += "; "
	b.sh(b.dir+"/w/app", agent+"git commit -q --allow-empty -m work; git push -q origin HEAD:main; ! git ls-remote "+server.URL+"/origin.git2")
	b.equal(b.sh(b.dir, "git -C origin.git log -1 --format='%an %s'"), "Me work")

	server.Close()
	bundle.Base = ""
	_, err = wire.Mirror.Call(b.ctx, b.dial, wire.MirrorRequest{Project: "p", Bundle: bundle, Credentials: credentials})
	b.refused(err, "could not clone")
}

func TestGitHubIsReachedOverHTTPSWithTheToken(t *testing.T) {
	b := newFixture(t)
	b.sh(b.dir, "echo dummy-token >token")
	bundle := protocol.Bundle{Repositories: []protocol.Repository{{URL: "git@github.com:o/r.git"}, {URL: "git@example.com:o/r"}, {URL: "https://github.com.example.com/o/r"}}}
	got, err := FindCredentials(b.ctx, bundle, b.dir+"/token")
	b.ok(err)
	b.equal(fmt.Sprint(got), "[{https://github.com/o/r.git git@github.com:o/r.git x-access-token dummy-token}]")
	got, err = FindCredentials(b.ctx, protocol.Bundle{Repositories: []protocol.Repository{{URL: "https://dummy-token@example.com/o/r"}}}, "")
	b.ok(err)
	b.equal(fmt.Sprint(got), "[{https://example.com/o/r  dummy-token }]")
	_, err = FindCredentials(b.ctx, bundle, b.dir+"/missing")
	b.refused(err, "session_token_path")
}
