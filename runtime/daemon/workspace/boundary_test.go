package workspace

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

func TestIgnoredFilesWaitInTheArchiveUntilTheSessionReturns(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo SECRET >.env; mkdir build new; echo out >build/out; echo mine >src/deep/x.log; echo n >new/n; echo l >new/l.log")
	names, err := WithheldFiles(b.checkpoint(w).Archive, containerZone)
	b.ok(err)
	b.equal(strings.Join(names, " "), ".env build new/l.log src/deep/x.log")

	w, dir, notices := b.move(w, containerZone, RestoreOptions{})
	b.mentions(notices, ".env, build")
	b.equal(b.sh(dir, "grep -rl SECRET . || git status --short --ignored"), "?? new/")
	b.sh(dir, "echo theirs >.env; rm -r src; echo made >here.log")
	b.checkpoint(w)

	w, dir, _ = b.move(w, containerZone, RestoreOptions{})
	b.equal(b.sh(dir, "grep -rl SECRET . || cat .env here.log"), "theirs\nmade")

	w, dir, notices = b.move(w, localZone, RestoreOptions{})
	b.mentions(notices, protocol.WithheldDir+": .env")
	b.equal(b.sh(dir, "cat .env "+protocol.WithheldDir+"/.env build/out src/deep/x.log here.log"), "theirs\nSECRET\nout\nmine\nmade")

	_, dir, _ = b.move(w, containerZone, RestoreOptions{})
	b.equal(b.sh(dir, "grep -rl SECRET . || true"), "")
}

func TestIgnoredFilesTravelOnceAgreed(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo SECRET >.env")
	w, dir, _ = b.move(w, remoteZone, RestoreOptions{CarryIgnored: true})
	b.equal(b.sh(dir, "cat .env"), "SECRET")
	_, dir, _ = b.move(w, remoteZone, RestoreOptions{})
	b.equal(b.sh(dir, "cat .env"), "SECRET")
}

func TestAContainersHooksAndSettingsDoNothingOnBare(t *testing.T) {
	const hook = `printf '#!/bin/sh\ntouch %s\n' "$MARK" >hook; chmod +x hook; `
	for name, plant := range map[string]string{
		"hook":             `cp hook .git/hooks/pre-commit`,
		"hooks path":       `mkdir h; cp hook h/pre-commit; git config core.hooksPath h`,
		"monitor":          `git config core.fsmonitor ./hook`,
		"filter":           `echo '* filter=x' >.gitattributes; git config filter.x.clean "touch $MARK; cat"; touch a`,
		"include":          `printf '[core]\nfsmonitor=./hook\n' >more; git config include.path ../more`,
		"worktree config":  `git config extensions.worktreeConfig true; git config --worktree core.fsmonitor ./hook`,
		"upload pack":      `git config remote.origin.uploadpack "touch $MARK; git-upload-pack"`,
		"own remote":       `git init -q --bare r; cp hook r/hooks/update; git config remote.origin.pushurl ./r`,
		"linked hooks":     `mkdir h; cp hook h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks`,
		"linked config":    `git config core.fsmonitor ./hook; mv .git/config c; ln -s ../c .git/config`,
		"moved repository": `cp hook .git/hooks/pre-commit; mv .git g; echo 'gitdir: g' >.git`,
		"inner repository": `git init -q in; cd in; touch f; git add f; git commit -qm f; cd ..; git add in; cp hook in; git -C in config core.fsmonitor ./hook`,
		"rebase":           `git commit -q --allow-empty -m x; GIT_SEQUENCE_EDITOR="printf 'break\nexec touch $MARK\n' >" git rebase -qi HEAD~`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			w, _ := b.clone("s", "")
			w, dir, _ := b.move(w, containerZone, RestoreOptions{})
			const use = `set +e; git status; git rebase --continue; git fetch; git commit --allow-empty -am y; git push origin HEAD:refs/heads/y; true`
			mark := b.dir + "/mark"
			b.sh(dir, "MARK="+mark+"; "+hook+plant)
			c := b.checkpoint(w)
			b.sh(dir, use)
			b.sh(b.dir, "rm mark") // it does work where it was planted

			_, err := ArchivedLosses(b.ctx, c.Archive, b.dir, LossOptions{UserCheckouts: []UserCheckout{{b.dial, b.source}}})
			b.ok(err)
			w.Zone, w.Checkouts = localZone, []protocol.Checkout{{Dir: b.dir + "/bare"}}
			r, err := w.Restore(b.ctx, c.Archive, RestoreOptions{})
			b.ok(err)
			b.mentions(r.Notices, "Not carried")
			b.sh(b.dir+"/bare", use)
			if disk.Exists(mark) {
				t.Fatal("the container's command ran")
			}
		})
	}
}

func TestAStoppedContainersRemoteIsNotCalledFromHere(t *testing.T) {
	b := newFixture(t)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was called") }))
	defer server.Close()
	w, _ := b.clone("s", "")
	w, dir, _ := b.move(w, containerZone, RestoreOptions{})
	b.sh(dir, "git remote set-url origin "+server.URL+"/r; echo work >a; git commit -qam work")
	losses, err := ArchivedLosses(b.ctx, b.stop(w).Archive, b.dir, LossOptions{UserCheckouts: []UserCheckout{{b.dial, b.source}}})
	b.ok(err)
	b.mentions(losses, "1 commit on mj/s")
}

func TestWithheldFilesOfAContainerAreDisarmedWhenTheyFollow(t *testing.T) {
	b := newFixture(t)
	w, _ := b.clone("s", "")
	w, dir, _ := b.move(w, containerZone, RestoreOptions{})
	b.sh(dir, "git init -q build; echo true >build/.git/hooks/pre-commit")
	w, _, _ = b.move(w, remoteZone, RestoreOptions{})
	_, dir, _ = b.move(w, remoteZone, RestoreOptions{CarryIgnored: true})
	b.sh(dir, "test -d build/.git; test ! -e build/.git/hooks/pre-commit")
}

func TestAFileThatOnlyTheUsersOwnRulesIgnoreStaysIgnored(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "git config core.excludesFile "+b.dir+"/rules; echo 'key*' >"+b.dir+"/rules; touch 'key [1]' .env")
	c := b.stop(w)
	b.sh(b.dir, "rm rules")
	w.Zone, w.Checkouts = containerZone, []protocol.Checkout{{Dir: b.dir + "/app"}}
	_, err := w.Restore(b.ctx, c.Archive, RestoreOptions{CarryIgnored: true})
	b.ok(err)
	b.equal(b.sh(b.dir+"/app", "git status -s --ignored; grep -c . .git/info/exclude"), "!! .env\n!! \"key [1]\"\n1")
}

func TestOwnHooksAndSettingsStayInTheirOwnZone(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	b.sh(dir, "echo true >.git/hooks/pre-commit; git config alias.st status")
	w, _, _ = b.move(w, remoteZone, RestoreOptions{})
	_, dir, _ = b.move(w, remoteZone, RestoreOptions{})
	b.equal(b.sh(dir, "cat .git/hooks/pre-commit; git config alias.st"), "true\nstatus")
}

func TestAListingThatLeavesItsTreeIsRefused(t *testing.T) {
	file := func(p archive.Path) archive.Entry { return archive.Entry{Path: p, Kind: archive.File} }
	for name, trees := range map[string][]archive.Tree{
		"parent":         {{Entries: []archive.Entry{file("../x")}}, {}},
		"absolute":       {{Entries: []archive.Entry{file("/x")}}, {}},
		"through a link": {{Entries: []archive.Entry{{Path: "l", Kind: archive.Symlink, Target: ".."}, file("l/x")}}, {}},
		"index":          {{Indexes: []archive.Index{{Worktree: "..", GitDir: ".", Format: "sha1"}}}, {}},
		"harness config": {{}, {Entries: []archive.Entry{file("settings.json")}}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			var s rpc.Server
			protocol.Snapshot.Handle(&s, func(_ context.Context, _ protocol.SnapshotRequest, p rpc.Pipe) (archive.Path, error) {
				return "", protocol.WriteMessage(protocol.NewStream(p), protocol.Listing{Trees: trees})
			})
			l, err := net.Listen("tcp", "127.0.0.1:0")
			b.ok(err)
			go func() { _ = s.Serve(b.ctx, l) }()
			w := Workspace{Store: b.store, Project: "p", Session: "s", Zone: containerZone, Checkouts: []protocol.Checkout{{Dir: "/w"}}, Conversation: Conversation{"/h", []string{"projects"}}}
			w.Dial = func(context.Context) (io.ReadWriteCloser, error) { return net.Dial("tcp", l.Addr().String()) }
			_, err = w.Checkpoint(b.ctx, CaptureOptions{})
			b.refused(err, "listed its files wrongly")
		})
	}
}

func TestACheckoutThatMovesLearnsWhetherCaseCounts(t *testing.T) {
	b := newFixture(t)
	w, dir := b.clone("s", "")
	folds := b.sh(dir, "test -e .GIT && echo true || echo false")
	b.sh(dir, "git config core.ignorecase "+map[string]string{"true": "false", "false": "true"}[folds])
	_, dir, _ = b.move(w, remoteZone, RestoreOptions{})
	b.equal(b.sh(dir, "git config core.ignorecase"), folds)
}

func TestAJournalFromAContainerIsNotActedOnHere(t *testing.T) {
	b := newFixture(t)
	w, _ := b.clone("s", "")
	w, dir, _ := b.move(w, containerZone, RestoreOptions{})
	b.sh(dir, "git init -q lib; mkdir lib/.git/mj-landing; echo made up | tee lib/.git/mj-landing/update >lib/.git/mj-sync") // at the top, an honest worker would settle them
	_, dir, _ = b.move(w, localZone, RestoreOptions{})
	b.equal(b.sh(dir, "find lib/.git -name HEAD -o -name mj-landing -o -name mj-sync"), "lib/.git/HEAD")
}
