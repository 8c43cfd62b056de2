package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// errNoGit is what every command fails with when Git is not installed.
var errNoGit = errors.New("Git is not installed there: install Git 2.39.5 or newer")

// A git runs commands in one directory.
type git struct {
	dir   string
	env   []string
	stdin io.Reader
}

// repo returns the git of the working tree at dir. Naming the repository keeps
// Git from climbing out of a broken clone into the checkout that holds it.
func repo(dir string) git { return git{dir: dir, env: []string{"GIT_DIR=.git"}} }

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) reading(input string) git {
	g.stdin = strings.NewReader(input)
	return g
}

// locators would point Git at the repository of whoever started us, such as a hook.
var locators = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE",
}

var hasTerminal = sync.OnceValue(func() bool {
	tty, err := os.Open("/dev/tty")
	return err == nil && tty.Close() == nil
})

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Stdin = g.dir, g.stdin
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(locators, name)
	})
	cmd.Env = slices.Concat(inherited, []string{"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C"}, g.env)
	// The group takes Git's children with it, and with no terminal ssh can't
	// prompt. A worker has none, and reaps any child that leaves its session.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: hasTerminal(), Setpgid: !hasTerminal()}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	return cmd
}

// stream runs a command with its output going to w.
func (g git) stream(ctx context.Context, w io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := g.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = w, &stderr
	err := cmd.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // ssh may leave a master behind
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errNoGit
	}
	return &gitError{said: strings.TrimSpace(stderr.String()), cause: err}
}

func (g git) run(ctx context.Context, args ...string) error { return g.stream(ctx, nil, args...) }

// output returns what a command prints, less the last newline.
func (g git) output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// records returns the output of a command that was given -z.
func (g git) records(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.output(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// commit returns the commit that name stands for, or "".
func (g git) commit(ctx context.Context, name string) string {
	id, _ := g.output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
	return id
}

type gitError struct {
	said  string
	cause error
}

func (e *gitError) Unwrap() error { return e.cause }

func (e *gitError) Error() string {
	return fmt.Sprintf("git: %s", cmp.Or(strings.TrimPrefix(e.said, "fatal: "), e.cause.Error()))
}
