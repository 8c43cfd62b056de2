package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/github"
	"github.com/tmux-mj/tmux-mj/test/model"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// A step is one command or popup of a working day, which follows some work that is not timed.
type step struct {
	name   string
	before func() // it may be nil
	try    trial
}

// A day is a user with a project on GitHub, who works on one target.
type day struct {
	*rig.World
	me              *rig.Client
	hub             *github.Server
	project, target string

	id    string // of the session, or its title
	edits int
}

// pastConversation is the id of the newest conversation that the user began by hand.
const pastConversation = "00000000-0000-4000-8000-000000000000"

// newDay makes a project of so many files, and a tenth as many past conversations. The newest has that many messages.
func newDay(b *testing.B, target string, files int) *day {
	sandbox.NeedIsolation(b)
	w := rig.NewWorld(b, rig.Env("VISUAL=true"), rig.Conf("set -g @mj-key-import I", "set -g @mj-key-turns T", "set -g @mj-key-sync Y", "set -g @mj-key-pr F"))
	d := &day{World: w, hub: github.Start(b), project: w.LargeProject("private/app", files), target: target}
	w.Output(w.Program("chmod", "700", w.Path("private"))) // so the SSH machine gets a clone
	toHub := engines.NewRelay(b, strings.TrimPrefix(d.hub.URL, "http://"))
	relayed := strings.NewReplacer(d.hub.URL, "http://"+toHub.Addr())
	w.Git(d.project, "config", "--global", relayed.Replace("credential."+d.hub.URL+".helper"), github.CredentialHelper)
	w.Git(d.project, "remote", "add", "origin", relayed.Replace(d.hub.Remote))
	d.hub.Git("fetch", "-q", d.project, "main:main")
	w.Git(d.project, "fetch", "-q")
	w.Git(d.project, "remote", "set-head", "origin", "main")

	download.Link(b, w.Cache, "claude")
	config := relayed.Replace(d.hub.Config()) + model.Start(b).Config(b, "claude", "claude", w.Path("claude"))
	w.Write("claude/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"projects":{%q:{"hasTrustDialogAccepted":true}}}`, d.project))
	for i := 1; i < files/10; i++ {
		id := fmt.Sprintf("00000000-0000-4000-8000-%012d", i)
		writeOld(b, w, "claude/projects/app/"+id+".jsonl", transcript(id, d.project, 2))
	}
	w.Write("claude/projects/app/"+pastConversation+".jsonl", transcript(pastConversation, d.project, files/10))

	if w.Configure(config); target == "far" {
		host, toMachine := engines.BareSSH(b).Relayed(b)
		download.Link(b, filepath.Join(host.Account.Home, ".cache/tmux-mj"), "claude")
		w.Output(w.Program("find", host.Account.Home, "-type", "d", "-exec", "chown", fmt.Sprint(host.Account.UID), "{}", "+"))
		w.Configure(config + host.Machine("far"))
		w.Mj("targets", "--refresh")
		toMachine.Delay(roundTrip)
		toHub.Delay(roundTrip)
	}
	d.me = withBackdrop(w)
	return d
}

// transcript returns a conversation as Claude Code stores it.
func transcript(id, dir string, messages int) string {
	var lines strings.Builder
	parent := "null"
	for i := range messages {
		role, content := "user", fmt.Sprintf(`"Fix bug %d in the parser"`, i)
		if i%2 == 1 {
			role, content = "assistant", `[{"type":"text","text":"`+strings.Repeat("word ", 200)+`"}]`
		}
		uuid := fmt.Sprintf(`"10000000-0000-4000-8000-%012d"`, i)
		fmt.Fprintf(&lines, `{"parentUuid":%s,"type":%q,"message":{"role":%[2]q,"content":%s},"uuid":%s,"timestamp":"2026-01-02T03:04:05.000Z","cwd":%q,"sessionId":%q}`+"\n",
			parent, role, content, uuid, dir, id)
		parent = uuid
	}
	return lines.String()
}

// mj is the trial of a command. ID in an argument stands for the session.
func (d *day) mj(line string) trial {
	return func() time.Duration {
		args := strings.Fields(strings.ReplaceAll(line, "ID", d.id))
		return timed(func() { d.Mj(args...) })()
	}
}

// popup is the trial from a key in the session's window until its popup shows text.
func (d *day) popup(key, text string) trial {
	return func() time.Duration {
		d.Run("switch-client", "-t", d.Window(d.id))
		defer d.Run("switch-client", "-t", "main:")
		d.me.WaitFor(backdrop, "turn ")
		return paint(d.me, key, text)()
	}
}

// turn has the agent commit a change, and leave the backdrop on its screen.
func (d *day) turn() {
	d.edits++
	d.Do(d.id, fmt.Sprintf(`echo edit %d >>src/0/0.txt; echo %[1]d >new%[1]d; git add -A; git commit -qm Work; printf '\033[2J\033[15;46HBACK%%s\n' DROP`, d.edits))
	d.Mj("checkpoint", d.id) // which waits for the turn's own
}

func (d *day) teammatePushes() {
	d.edits++
	d.Write(d.Path(d.project, "theirs"), fmt.Sprintln(d.edits))
	d.Commit(d.project, "Theirs")
	d.Git(d.project, "push", "-q", "origin", "main")
}

// review gives the session's pull request three failed checks, and comments from two people.
func (d *day) review() {
	var checks []github.Check
	for _, name := range []string{"lint", "test", "build"} {
		checks = append(checks, github.Check{Name: name, Result: "failure", Log: "##[error]exit code 1"})
	}
	pr := d.Show(d.id).PullRequest
	d.hub.SetChecks(pr.Head, checks...)
	d.hub.AddThreads(pr.Number, github.Thread{Path: "README.md", Line: 1, Comments: []github.Comment{{Author: github.Writer, Body: "Use cents"}, {Author: github.Reader, Body: "An aside"}}})
}

func (d *day) waitUntilIdle() { d.WaitStatus(d.id, "idle") }

func (d *day) destroyOthers() {
	for _, s := range d.List() {
		if s.Title != d.id {
			d.Mj("destroy", "--yes", s.ID)
		}
	}
}

// steps takes a scripted agent's session from its start to its end, and then one of Claude Code.
func (d *day) steps() []step {
	start := "--target " + d.target + " "
	return []step{
		{"mj new", func() {
			d.teammatePushes()
			d.id = fmt.Sprint("task", d.edits)
		}, d.mj("new --profile agent --title ID " + start + "--cwd " + d.project)},
		{"mj send", d.waitUntilIdle, d.mj("send ID true")},
		{"mj show", d.waitUntilIdle, d.mj("show ID")},
		{"The picker, with its preview", nil, paint(d.me, "g", "agent ready")},
		{"mj diff", d.turn, d.mj("diff ID")},
		{"The diff popup", nil, d.popup("V", "+ edit")},
		{"mj turns", nil, d.mj("turns ID")},
		{"The turns popup", nil, d.popup("T", "(before the first turn)")},
		{"mj diff --turn", nil, d.mj("diff ID --turn last")},
		{"mj cp", nil, d.mj("cp ID:README.md " + d.Path("copy"))},
		{"mj path", nil, d.mj("path ID")},
		{"mj edit", nil, d.mj("edit ID README.md:1")},
		{"mj keys", nil, d.mj("keys ID Backspace")},
		{"The sync popup", nil, d.popup("Y", "Sync task")},
		{"mj sync", d.teammatePushes, d.mj("sync ID")},
		{"The land popup", nil, d.popup("B", "private/app")},
		{"The push popup", nil, d.popup("F", "acme/app.git")},
		{"mj pr", nil, d.mj("pr ID")},
		{"mj pr status", d.review, d.mj("pr status ID")},
		{"The pull request popup", nil, d.popup("F", "An aside")},
		{"mj land", nil, d.mj("land ID --merge")},
		{"mj undo", d.turn, d.mj("undo ID")},
		{"mj stop", d.waitUntilIdle, d.mj("stop ID")},
		{"mj diff, stopped", nil, d.mj("diff ID")},
		{"mj resume", nil, d.mj("resume ID")},
		{"mj fork", d.waitUntilIdle, d.mj("fork ID")},
		{"mj clean --dry-run", d.destroyOthers, d.mj("clean --dry-run")},
		{"mj destroy", nil, d.mj("destroy ID --yes")},

		{"mj import --all", nil, d.mj("import --all")},
		{"The import popup", nil, paint(d.me, "I", "in the parser")},
		{"mj import, Claude Code", nil, d.mj("import " + start + pastConversation)},
		{"mj log", func() {
			d.id = d.List()[0].ID
			d.waitUntilIdle()
		}, d.mj("log ID")},
		{"mj settings", nil, d.mj("settings ID")},
		{"mj stop, Claude Code", func() { d.Mj("checkpoint", d.id) }, d.mj("stop ID")},
		{"mj resume, Claude Code", nil, d.mj("resume ID")},
		{"mj destroy, Claude Code", d.waitUntilIdle, d.mj("destroy ID --yes")},
	}
}

// BenchmarkWorkingDay times each command and popup at two sizes, here and with the machine and GitHub far away.
func BenchmarkWorkingDay(b *testing.B) {
	heading, rows := "A working day", map[string]string{}
	var steps []step
	for _, target := range []string{"localhost", "far"} {
		for _, files := range []int{2_000, 20_000} {
			name := fmt.Sprint(target, "-", files/1000, "k")
			b.Run(name, func(b *testing.B) {
				heading, steps = heading+"\t"+name, newDay(b, target, files).steps()
				var trials []trial
				for _, s := range steps {
					trials = append(trials, func() time.Duration {
						if s.before != nil {
							s.before()
						}
						return s.try()
					})
				}
				for i, took := range medians(3, trials...) {
					rows[steps[i].name] += "\t" + brief(took)
				}
			})
		}
	}
	table = append(table, heading+"\t")
	for _, s := range steps {
		table = append(table, s.name+rows[s.name]+"\t")
	}
}
