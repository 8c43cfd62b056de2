package harness

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
)

// A Status is what an agent's own signals say of it.
type Status struct {
	Activity     api.Activity
	Detail       string
	Conversation string
	Ready        bool // a prompt pasted now would reach it, and no dialog
	Turns        int  // finished ones
	InTurn       bool
	Approvals    []api.Approval // without Session and Title
}

// An Agent is one run of a harness. It keeps the status that follows from what its parts
// see: the output, the hooks and the dialogs. Its methods are safe for concurrent use,
// except that only one goroutine may call Output.
type Agent struct {
	Argv   []string // Argv[0] is absolute
	Env    []string
	Dir    string
	Home   string // where it keeps its own state
	Prompt string // to paste when it is first Ready

	// SavesOnTerm asks for SIGTERM, and a moment to act on it, before any SIGHUP.
	SavesOnTerm bool

	Keyboard Keyboard

	def     *Definition
	options StartOptions
	output  outputScanner
	answers answerer
	started atomic.Bool // it is past the dialogs and the loading that it starts with

	mu           sync.Mutex
	closers      []io.Closer
	closed       bool
	reports      map[string]report // by the id of OSC 7501; "" is the agent as a whole
	menu         bool              // a menu or dialog has the keyboard, reported or not
	listening    bool              // we assume that it reads prompts, though it has not said so
	inTurn       bool
	turnEnded    time.Time
	dialog       dialogTracker
	conversation string
	// handingOver hides conversation until the agent has received the hand-over text. Until then the session's
	// conversation is still the previous harness's.
	handingOver bool
	status      Status
	published   Status
}

// A report is one statement of what the agent is doing.
type report struct {
	activity   api.Activity
	detail     string
	permission bool // a hook is expected to tell what is asked
	question   bool // the agent itself asks
	vague      bool // the screen describes the dialog better than detail does
	done       bool // it follows a turn
}

// NewAgent returns the agent, whose process the caller then starts. p.Settings must be in its home by now.
func (p *Plan) NewAgent() (a *Agent, err error) {
	d, argv := p.def, p.def.command(p)
	if argv[0], err = p.env.LookPath(argv[0], p.Dir); err != nil {
		return nil, err
	}
	a = &Agent{
		Argv: argv, Env: p.env, Dir: p.Dir, Home: p.home, Prompt: p.Prompt, SavesOnTerm: d.savesOnTerm && !p.ACP,
		def: d, options: p.options, reports: map[string]report{},
		listening: d.Kind == Shell, conversation: p.Conversation, handingOver: p.handingOver,
	}
	a.Keyboard.agent, a.output.agent, a.answers.agent = a, a, a
	a.dialog = dialogTracker{def: d, text: p.options.Screen, after: a.after}
	if d.describeDialog != nil {
		a.dialog.describe = func(p *api.Approval) { d.describeDialog(a, p) }
	}
	for _, program := range slices.Concat(p.Programs.Harness, p.Programs.Bridge) {
		if filepath.IsAbs(program) {
			lease, err := install.Lease(program)
			if err != nil {
				return nil, errors.Join(err, a.Close())
			}
			a.closers = append(a.closers, lease)
		}
	}
	if d.follow != nil && !p.ACP {
		if err := d.follow(a); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	a.expectSignals(p.ACP)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.computeStatus()
	a.published = a.status
	return a, nil
}

// Status returns the status now. StartOptions.Changed gets each later one.
func (a *Agent) Status() Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.published
}

// Report records the activity that `mj-worker status` or an ACP client reports for the agent.
func (a *Agent) Report(activity api.Activity, detail string) {
	a.update(func() { a.reports[""] = report{activity: activity, detail: detail} })
}

// SetConversation records the id of the conversation that the agent is now in.
func (a *Agent) SetConversation(id string) {
	if conversationID().MatchString(id) {
		a.update(func() { a.conversation = id })
	}
}

// startConversation handles the start hook, which every process of the harness runs. A conversation that
// starts during a turn belongs to a copy that the agent runs as a tool, and is ignored.
func (a *Agent) startConversation(id string) (ours bool) {
	a.update(func() { ours = !a.inTurn || a.conversation == "" })
	if ours {
		a.SetConversation(id)
	}
	return ours
}

// expectTurn handles a hook that runs just before a turn ends. A harness that reports only what it draws says
// nothing of a turn that began and ended between two frames, so that one is counted here.
func (a *Agent) expectTurn() {
	const lateReport = 2 * frameTime
	a.update(func() {
		turns := a.status.Turns
		a.after(lateReport, func() { a.inTurn = a.inTurn || a.status.Turns == turns && a.current().activity == api.Idle })
	})
}

func (a *Agent) inConversation(conversation string) (is bool) {
	a.update(func() { is = a.conversation == conversation })
	return is
}

// Hook takes a hook's standard input and returns its output. For a permission
// request it may wait until that is answered or ctx ends.
func (a *Agent) Hook(ctx context.Context, payload []byte) []byte {
	e, ok := parseHook(payload)
	if !ok || a.def.hook == nil {
		return nil
	}
	return a.def.hook(ctx, a, e)
}

// Close must be called when the process has ended. Changed is not called after it.
func (a *Agent) Close() (err error) {
	a.mu.Lock()
	closers := a.closers
	a.closed, a.closers = true, nil
	a.dialog.withdraw(everyRequest)
	a.mu.Unlock()
	for _, c := range closers {
		err = errors.Join(err, c.Close())
	}
	return err
}

// update makes a change under the lock and publishes what follows from it.
func (a *Agent) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return
	}
	change()
	a.computeStatus()
	if !reflect.DeepEqual(a.status, a.published) {
		if a.published = a.status; a.options.Changed != nil {
			a.options.Changed(a.status)
		}
	}
}

func (a *Agent) after(d time.Duration, change func()) {
	time.AfterFunc(d, func() { a.update(change) })
}

// current returns the report that decides the status: any part that is waiting, or else the whole agent's.
func (a *Agent) current() report {
	for _, id := range slices.Sorted(maps.Keys(a.reports)) {
		if a.reports[id].activity == api.Waiting {
			return a.reports[id]
		}
	}
	if whole, ok := a.reports[""]; ok && (a.def.promptSigns == nil || a.started.Load()) {
		return whole
	}
	return report{activity: api.Unknown}
}

func (a *Agent) computeStatus() {
	now, s := a.current(), &a.status
	s.Ready = now.activity != api.Waiting && !a.menu && (now.activity != api.Unknown || a.listening)
	a.dialog.track(now, a.menu && a.started.Load())
	switch {
	case now.activity == api.Working:
		if !a.inTurn && !a.Keyboard.boxSeen.Load() { // the keys began a turn, with or without Enter
			a.Keyboard.typed = 0
		}
		a.inTurn, a.handingOver = true, false
	case now.activity == api.Idle && a.inTurn:
		a.inTurn, a.turnEnded = false, time.Now()
		s.Turns++
		a.dialog.expectMenu()
		a.dialog.withdraw(everyRequest)
	}
	if !a.handingOver {
		s.Conversation = a.conversation
	}
	s.InTurn = a.inTurn
	approvals, settled := a.dialog.openApprovals(a.inTurn)
	switch {
	case !settled:
	case len(approvals) > 0:
		s.Activity, s.Detail, s.Approvals = api.Waiting, approvals[0].Summary, approvals
	default:
		s.Activity, s.Detail, s.Approvals = now.activity, OneLine(now.detail), nil
	}
}

// OneLine makes an agent's text fit for a list.
func OneLine(s string) string {
	const limit = 200
	words := strings.FieldsFunc(s[:min(len(s), 8*limit)], func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}

// WritableDirs returns the directories that an agent started from l has to write,
// whatever it is asked to do.
func (a *Agent) WritableDirs(l Launch) (dirs []string) {
	dirs = []string{a.Home}
	if l.Profile.Kind == Command && l.Profile.Home != "" && l.Local() {
		dirs = append(dirs, l.Profile.Home)
	}
	return dirs
}
