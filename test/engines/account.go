package engines

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// An Account is an ordinary user with a scratch home and subordinate ids.
type Account struct {
	Name string
	UID  int // and group id
	Home string
}

// Password is every account's, for an sshd that is told to take passwords.
const (
	Password     = "dummy-factor"
	passwordHash = "$5$mjtest$dbXPng0PgZC9KsYT0kgRAUvIzikKCeJzkGLyuW0BOV1"
)

var (
	etc      shared[string]
	user     shared[Account]
	accounts atomic.Int32
)

// User returns the account that the tests of this binary share.
func User(t testing.TB) Account {
	t.Helper()
	return user.get(func() Account { return NewAccount(t, "bash") })
}

// NewAccount adds an account whose login shell is the program named.
func NewAccount(t testing.TB, shell string) Account {
	t.Helper()
	dir := privateEtc(t)
	shell = sandbox.Need(t, shell)
	n := int(accounts.Add(1))
	a := Account{Name: fmt.Sprint("mjtest", n), UID: 61000 + n, Home: Dir(t)}
	extend(t, filepath.Join(dir, "passwd"), "%s:%s:%d:%[3]d::%s:%s\n", a.Name, passwordHash, a.UID, a.Home, shell)
	extend(t, filepath.Join(dir, "group"), "%s:*:%d:\n", a.Name, a.UID)
	for _, ids := range []string{"subuid", "subgid"} {
		extend(t, filepath.Join(dir, ids), "%s:%d:65536\n", a.Name, 1<<30+n<<16)
	}
	check(t, os.MkdirAll("/run/user", 0o755))
	check(t, os.Mkdir(a.runtimeDir(), 0o700))
	a.Own(t, a.Home)
	a.Own(t, a.runtimeDir())
	return a
}

// privateEtc covers the machine's lists of accounts with copies, and returns
// the directory of those. Root's home becomes the scratch one, since ssh
// finds ~/.ssh by that list and not by HOME.
func privateEtc(t testing.TB) string {
	t.Helper()
	needRoot(t)
	return etc.get(func() string {
		dir := Dir(t)
		rootsHome := regexp.MustCompile(`(?m)^(root:(?:[^:]*:){4})[^:]*`)
		for _, name := range []string{"passwd", "group", "subuid", "subgid"} {
			text, err := os.ReadFile("/etc/" + name)
			check(t, err)
			if name == "passwd" {
				text = rootsHome.ReplaceAll(text, []byte("${1}"+os.Getenv("HOME")))
			}
			write(t, filepath.Join(dir, name), "%s", text)
			Output(t, command(t, "mount", "--bind", filepath.Join(dir, name), "/etc/"+name))
		}
		// sshd records logins in the one, and Podman keeps locks in the other.
		for _, path := range []string{"/var/log", "/dev/shm"} {
			Output(t, command(t, "mount", "-t", "tmpfs", "tmpfs", path))
		}
		return dir
	})
}

func (a Account) runtimeDir() string { return fmt.Sprint("/run/user/", a.UID) }

// Env returns the variables of a login.
func (a Account) Env() []string {
	return []string{
		"HOME=" + a.Home, "USER=" + a.Name, "LOGNAME=" + a.Name, "PATH=" + systemPath,
		"XDG_RUNTIME_DIR=" + a.runtimeDir(), "LANG=C.UTF-8", "TERM=xterm-256color",
	}
}

// Command returns a command that runs as a, in its home.
func (a Account) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = a.Home, a.Env()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.UID)}}
	return cmd
}

// Own gives a the tree at path.
func (a Account) Own(t testing.TB, path string) {
	t.Helper()
	Output(t, command(t, "chown", "-hR", fmt.Sprintf("%d:%[1]d", a.UID), path))
}
