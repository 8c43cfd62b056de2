package engines

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// A Host is a way to log in to a real sshd. Plain `ssh ALIAS` gets there, for
// root and every Account, with no flag and no question: the entries are in
// this namespace's /etc/ssh/ssh_config.
type Host struct {
	Alias   string
	Addr    string // 127.0.0.1:port
	Account Account
	Config  string // the file with every Host's entry, for -F or Include
	Key     string // the private key that every sshd here accepts
}

var (
	sshFiles shared[string]
	sshd     shared[Host]
	aliases  atomic.Int32
)

// SSH returns the sshd that the tests of this binary share, as [User].
func SSH(t testing.TB) Host {
	t.Helper()
	return sshd.get(func() Host { return NewSSHD(t) })
}

// NewSSHD starts another sshd. Settings are lines of sshd_config, and win
// over the usual ones.
func NewSSHD(t testing.TB, settings ...string) Host {
	t.Helper()
	return startSSHD(t, nil, settings...)
}

func startSSHD(t testing.TB, wrapper []string, settings ...string) Host {
	t.Helper()
	dir := sshDir(t)
	h := Host{Addr: freeAddr(), Account: User(t), Config: filepath.Join(dir, "config"), Key: filepath.Join(dir, "id")}
	config := filepath.Join(Dir(t), "sshd_config")
	write(t, config, `%s
ListenAddress %s
HostKey %s/host
AuthorizedKeysFile %[3]s/id.pub
StrictModes no
PidFile none
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitRootLogin prohibit-password
MaxStartups 200
Subsystem sftp internal-sftp
`, strings.Join(settings, "\n"), h.Addr, dir)
	argv := append(wrapper, command(t, "sshd").Path, "-D", "-e", "-f", config)
	serve(t, command(t, argv[0], argv[1:]...), "tcp", h.Addr)
	return h.With(t)
}

// With returns h under a new alias, whose entry begins with these lines of
// ssh_config.
func (h Host) With(t testing.TB, settings ...string) Host {
	t.Helper()
	h.Alias = fmt.Sprint("testhost", aliases.Add(1))
	name, port, err := net.SplitHostPort(h.Addr)
	check(t, err)
	extend(t, h.Config, `Host %s
%s
HostName %s
Port %s
User %s
IdentityFile %s
IdentitiesOnly yes
HostKeyAlias testhost
GlobalKnownHostsFile %s/known_hosts
`, h.Alias, strings.Join(settings, "\n"), name, port, h.Account.Name, h.Key, filepath.Dir(h.Config))
	return h
}

// As returns a way to the same sshd as another account.
func (h Host) As(t testing.TB, account Account) Host {
	t.Helper()
	h.Account = account
	return h.With(t)
}

// Behind returns a way to h with jump as its ProxyJump.
func (h Host) Behind(t testing.TB, jump Host) Host {
	t.Helper()
	return h.With(t, "ProxyJump "+jump.Alias)
}

// Relayed returns a way to h through a relay of its own.
func (h Host) Relayed(t testing.TB) (Host, *Relay) {
	t.Helper()
	relay := NewRelay(t, h.Addr)
	h.Addr = relay.Addr()
	return h.With(t), relay
}

// sshDir returns the directory of the keys and the client's configuration.
func sshDir(t testing.TB) string {
	t.Helper()
	privateEtc(t)
	return sshFiles.get(func() string {
		dir := Dir(t)
		for _, key := range []string{"host", "id"} {
			Output(t, command(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", filepath.Join(dir, key)))
		}
		// ssh minds a key that all can read only when the key is its user's own.
		const nobody = 65534
		check(t, os.Chown(filepath.Join(dir, "id"), nobody, nobody))
		check(t, os.Chmod(filepath.Join(dir, "id"), 0o644))

		hostKey, err := os.ReadFile(filepath.Join(dir, "host.pub"))
		check(t, err)
		write(t, filepath.Join(dir, "known_hosts"), "testhost %s", hostKey)
		write(t, filepath.Join(dir, "config"), "")
		Output(t, command(t, "mount", "--bind", filepath.Join(dir, "config"), "/etc/ssh/ssh_config"))
		check(t, os.MkdirAll("/run/sshd", 0o755))
		return dir
	})
}

var ports atomic.Int32

// freeAddr counts below the kernel's own range, in a network namespace that
// is ours alone, so nothing takes the port before its server does.
func freeAddr() string { return fmt.Sprint("127.0.0.1:", 2200+ports.Add(1)) }
