package profile

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
	"github.com/tmux-mj/tmux-mj/runtime/harness/login"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/transcript"
)

// A Home is a session's staged copy of its profile. Each kind of harness that
// the session has run has a directory of its own in it.
type Home struct {
	state  string
	logins login.Copies
	agent  atomic.Pointer[harness.Agent] // the session's last

	offering sync.Mutex // held while offeredFile is changed
}

// NewHome returns the home within a worker's state directory.
func NewHome(stateDir string) *Home { return &Home{state: stateDir} }

// Dir is what the paths of [Home.Conversation] are relative to.
func (h *Home) Dir() string { return filepath.Join(h.state, "home") }

// RestoreDir is where an archive's conversation is to be unpacked, before or
// after [Stage]. Only what belongs to a conversation is taken from there, so an
// archive can't plant settings or hooks.
func (h *Home) RestoreDir() string { return filepath.Join(h.state, "restored") }

// open creates the directory of a home.
func (h *Home) open(p harness.HomeID) (d *harness.Definition, dir string, err error) {
	if d, err = harness.Lookup(p.Kind); err != nil {
		return nil, "", err
	}
	dir = filepath.Join(h.Dir(), string(p.Kind), d.HomeName)
	if p.Helper != "" {
		dir = filepath.Join(h.state, "helpers", path.Clean("/"+p.Helper), string(p.Kind), d.HomeName)
	}
	err = os.MkdirAll(dir, 0o700)
	return d, homefs.RealPath(dir), err
}

// Start writes the settings and the login of a launch, and returns the agent, whose process the caller then starts.
func (h *Home) Start(ctx context.Context, l harness.Launch, options harness.StartOptions) (*harness.Agent, error) {
	d, dir, err := h.open(l.HomeID())
	if err != nil {
		return nil, err
	}
	if err := errors.Join(l.Check(), h.takeRestored()); err != nil {
		return nil, err
	}
	var previousHome string
	if l.Previous != "" && l.Previous != d.Kind {
		if _, previousHome, err = h.open(harness.HomeID{Kind: l.Previous}); err != nil {
			return nil, err
		}
	}
	plan, err := harness.NewPlan(ctx, l, dir, previousHome, options)
	if err != nil {
		return nil, err
	}
	if d.Staged() {
		if err := h.logins.Replace(ctx, d, dir, l, func() error { return replaceSettings(d, dir, plan.Settings) }); err != nil {
			return nil, fmt.Errorf("prepare %s: %w", d.Title, err)
		}
	}
	if l.Helper == "" && d.Staged() {
		if err := h.beginRun(ctx, d, plan); err != nil {
			return nil, fmt.Errorf("copy the project's own settings: %w", err)
		}
	}
	agent, err := plan.NewAgent()
	if err == nil && l.Helper == "" {
		h.agent.Store(agent)
		if l.Local() && !l.ACP && l.Source != "" && d.ListsCopies() {
			go h.offerHistory(d, l, dir)
		}
	}
	return agent, err
}

func replaceSettings(d *harness.Definition, dir string, settings map[string][]byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range d.SettingsIn(root.FS()) {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	for name, data := range settings {
		if err := homefs.Write(dir, name, data); err != nil {
			return err
		}
	}
	return homefs.Write(dir, stagedMark, nil)
}

// Serve answers the calls that [Stage] and [login.Syncer] make of a worker, and those about the conversation.
func (h *Home) Serve(s *rpc.Server, waitForTranscript func(context.Context)) {
	protocol.FindProgram.Handle(s, findProgram)
	protocol.ReceiveLibrary.Handle(s, h.receive)
	protocol.ProjectSettings.Handle(s, harness.FindProjectSettings)
	protocol.ListWritten.Handle(s, h.writtenFiles)
	protocol.ReadConversation.Handle(s, func(ctx context.Context, q protocol.ConversationQuery) (api.ConversationPage, error) {
		waitForTranscript(ctx)
		return h.readConversation(ctx, q)
	})
	protocol.Conversation.Handle(s, func(ctx context.Context, _ rpc.None) ([]string, error) {
		waitForTranscript(ctx)
		return h.Conversation(ctx)
	})
	protocol.ReceiveConversation.Handle(s, h.receiveConversation)
	protocol.ListLent.Handle(s, h.listLent)
	protocol.ListChanges.Handle(s, h.listChanges)
	protocol.EndRun.Handle(s, h.endRun)
	h.logins.Serve(s, h.open)
}

func (h *Home) receive(_ context.Context, p harness.HomeID, host rpc.Pipe) (none rpc.None, err error) {
	d, dir, err := h.open(p)
	if err != nil {
		return none, err
	}
	return none, unpack(host, dir, append([]string{stagedMark, harness.OutsideDir}, d.Library...))
}

// unpack removes the replaced names from dir, and then writes the files of a tar there.
func unpack(from io.Reader, dir string, replaced []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range replaced {
		if err := root.RemoveAll(name); err != nil {
			return fmt.Errorf("remove the previous copy: %w", err)
		}
	}
	parent := root // kept open for its files, since root would walk the whole path for each
	defer func() { parent.Close() }()
	var parentName string
	var data bytes.Buffer
	for archive := tar.NewReader(bufio.NewReaderSize(from, 64<<10)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, from)
			return err
		} else if err != nil {
			return err
		}
		if name := path.Dir(header.Name); name != parentName {
			if err := root.MkdirAll(name, 0o700); err != nil {
				return err
			}
			next, err := root.OpenRoot(name)
			if err != nil {
				return err
			}
			if parent != root {
				parent.Close()
			}
			parent, parentName = next, name
		}
		data.Reset()
		_, err = data.ReadFrom(archive)
		if err := errors.Join(err, parent.WriteFile(path.Base(header.Name), data.Bytes(), header.FileInfo().Mode().Perm())); err != nil {
			return fmt.Errorf("write %s: %w", header.Name, err)
		}
	}
}

// Conversation lists the files that resuming needs. No credential is among them.
// It works whether or not an agent runs.
func (h *Home) Conversation(context.Context) ([]string, error) {
	if err := h.takeRestored(); err != nil {
		return nil, err
	}
	files, err := conversationIn(h.Dir())
	if err != nil {
		return nil, err
	}
	return h.withoutUnusedCopies(files)
}

func (h *Home) readConversation(_ context.Context, q protocol.ConversationQuery) (page api.ConversationPage, err error) {
	d, dir, err := h.open(harness.HomeID{Kind: q.Kind})
	if err != nil {
		return page, err
	}
	format, err := d.Transcript()
	if err != nil {
		return page, err
	}
	page, err = format.ReadHome(dir, q.ID, q.Page)
	return transcript.Clean(page, q.Page), err
}

func conversationIn(dir string) (files []string, err error) {
	for _, d := range harness.Definitions {
		for _, glob := range d.Conversation {
			err = errors.Join(err, doublestar.GlobWalk(os.DirFS(dir), path.Join(string(d.Kind), d.HomeName, glob), func(name string, entry fs.DirEntry) error {
				if entry.Type().IsRegular() {
					files = append(files, name)
				}
				return nil
			}, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors()))
		}
	}
	return files, err
}

// takeRestored moves a restored conversation into the home.
func (h *Home) takeRestored() error {
	if _, err := os.Lstat(h.RestoreDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	files, err := conversationIn(h.RestoreDir())
	if err != nil {
		return err
	}
	for _, name := range files {
		if err := homefs.Move(h.state, filepath.Join("restored", name), filepath.Join("home", name)); err != nil {
			return fmt.Errorf("restore the conversation: %w", err)
		}
	}
	return os.RemoveAll(h.RestoreDir())
}

func findProgram(ctx context.Context, want protocol.ProgramQuery) (protocol.ProgramLocation, error) {
	found := protocol.ProgramLocation{Platform: install.Here()}
	path, err := environ.List{"PATH=" + cmp.Or(want.Path, os.Getenv("PATH")), "HOME=" + os.Getenv("HOME")}.LookPath(want.Program, "/")
	if err != nil {
		return found, nil
	}
	if want.MinVersion != "" {
		out, err := exec.CommandContext(ctx, path, "--version").Output()
		if err != nil || !install.AtLeast(string(out), want.MinVersion) {
			return found, nil
		}
	}
	found.Path = path
	return found, nil
}
