package engines

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Kinds names the runtimes as config.toml does. Apple container is a stand-in.
var Kinds = []string{"podman", "docker", "containerd", "apple-container"}

// A Runtime is a container engine that has [Image]. None is at its usual
// socket, so only a test that asks for one detects it.
type Runtime struct {
	Kind    string
	Account Account  // who can use it: root for containerd
	Env     []string // how that account finds it

	cli  []string
	sshd *shared[Host]
}

var (
	podman, docker, containerd, apple shared[Runtime]
	containerdSocket, podmanService   shared[string]

	//go:embed container.sh
	appleStandIn []byte
)

// Start returns the runtime of that kind that the tests of this binary share.
func Start(t testing.TB, kind string) Runtime {
	t.Helper()
	needRoot(t)
	switch kind {
	case "podman":
		return podman.get(func() Runtime { return startPodman(t) })
	case "docker":
		return docker.get(func() Runtime { r, _ := startDocker(t, nil); return r })
	case "containerd":
		return containerd.get(func() Runtime {
			root := Account{Name: "root", Home: Dir(t)}
			r := Runtime{kind, root, []string{"CONTAINERD_ADDRESS=" + startContainerd(t)}, []string{"ctr", "-n", "tmux-mj"}, new(shared[Host])}
			Output(t, r.Command(t, "image", "import", savedImage(t)))
			return r
		})
	case "apple-container":
		return apple.get(func() Runtime { return standInForApple(t) })
	}
	t.Fatalf("there is no runtime of kind %q", kind)
	return Runtime{}
}

// Command runs the runtime's own client; for Apple's stand-in, Docker's.
func (r Runtime) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	check(t, os.MkdirAll(r.Account.runtimeDir(), 0o700)) // nothing else makes root's
	cmd := r.Account.Command(command(t, r.cli[0]).Path, append(r.cli[1:len(r.cli):len(r.cli)], args...)...)
	cmd.Env = append(cmd.Env, r.Env...)
	return cmd
}

// SSH returns a way to the account, whose logins find the runtime.
func (r Runtime) SSH(t testing.TB) Host {
	t.Helper()
	return r.sshThrough(t, nil)
}

func (r Runtime) sshThrough(t testing.TB, wrapper []string) Host {
	t.Helper()
	return r.sshd.get(func() Host {
		env := append([]string{"HOME=" + r.Account.Home}, r.Env...)
		return startSSHD(t, wrapper, "SetEnv "+strings.Join(env, " ")).As(t, r.Account)
	})
}

// DockerElsewhere is [NewDocker] behind an sshd with a host name of its own, so that it counts as other hardware.
func DockerElsewhere(t testing.TB) Runtime {
	t.Helper()
	r, _ := NewDocker(t)
	r.sshThrough(t, []string{"unshare", "--uts", "sh", "-c", `hostname elsewhere && exec "$@"`, "sh"})
	return r
}

// EnvAway is Env for the account when it has another HOME. Podman keeps its
// images there, so it is then reached through a service.
func (r Runtime) EnvAway(t testing.TB) []string {
	t.Helper()
	if r.Kind != "podman" {
		return r.Env
	}
	return []string{"CONTAINER_HOST=unix://" + podmanService.get(func() string {
		socket := filepath.Join(r.Account.runtimeDir(), "service")
		serve(t, r.Command(t, "system", "service", "--time=0", "unix://"+socket), "unix", socket)
		return socket
	})}
}

// Network is the choice of network with which a container starts here and
// reaches servers on loopback. Apple container has none such.
func (r Runtime) Network() string {
	if r.Kind == "apple-container" {
		return ""
	}
	return "host"
}

// Leftovers returns the containers, volumes, snapshots, mounts, addresses and
// firewall rules that have word in their names.
func (r Runtime) Leftovers(t testing.TB, word string) (found []string) {
	t.Helper()
	lists := []*exec.Cmd{command(t, "cat", "/proc/mounts")}
	if r.Kind == "containerd" {
		lists = append(lists, r.Command(t, "container", "ls", "-q"), r.Command(t, "snapshot", "ls"),
			command(t, "iptables-save"), command(t, "find", "/run", "-path", "*/tmux-mj/*"))
	} else {
		lists = append(lists, r.Command(t, "ps", "-a", "--format", "{{.Names}}"), r.Command(t, "volume", "ls", "-q"))
	}
	for _, list := range lists {
		out, err := list.Output()
		if err != nil && filepath.Base(list.Path) != "find" { // files vanish under it
			t.Fatalf("%s: %v", list, err)
		}
		for line := range strings.Lines(string(out)) {
			if strings.Contains(line, word) {
				found = append(found, strings.TrimSpace(line))
			}
		}
	}
	return found
}

func startContainerd(t testing.TB) (socket string) {
	t.Helper()
	privateEtc(t)
	return containerdSocket.get(func() string {
		dir := Dir(t)
		socket, config := filepath.Join(dir, "sock"), filepath.Join(dir, "config.toml")
		write(t, config, `version = 2
root = "%s/root"
state = "%[1]s/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = %q
`, dir, socket)
		serve(t, command(t, "containerd", "--config", config), "unix", socket)
		return socket
	})
}

// NewDocker starts a Docker for one test, with further flags of dockerd. Its
// containers can use only the host's network. Restart stops it and starts it again.
func NewDocker(t testing.TB, flags ...string) (r Runtime, restart func()) {
	t.Helper()
	needRoot(t)
	// In a network namespace of its own, it leaves the shared Docker's bridge alone.
	own := []string{"--bridge=none", "--iptables=false", "--ip6tables=false", "--containerd-namespace", filepath.Base(Dir(t))}
	return startDocker(t, []string{"unshare", "--net"}, append(own, flags...)...)
}

func startDocker(t testing.TB, wrapper []string, flags ...string) (r Runtime, restart func()) {
	t.Helper()
	account, dir := NewAccount(t, "bash"), Dir(t)
	socket, config := filepath.Join(dir, "sock"), filepath.Join(dir, "daemon.json")
	write(t, config, `{"deprecated-key-path": "%s/key.json"}`, dir)
	argv := slices.Concat(wrapper, []string{command(t, "dockerd").Path, "--config-file", config, "--host", "unix://" + socket, "--group", account.Name,
		"--containerd", startContainerd(t), "--data-root", dir + "/data", "--exec-root", dir + "/exec", "--pidfile", dir + "/pid"}, flags)
	dockerd := command(t, argv[0], argv[1:]...)
	ended := serve(t, dockerd, "unix", socket)
	r = Runtime{"docker", account, []string{"DOCKER_HOST=unix://" + socket}, []string{"docker"}, new(shared[Host])}
	Output(t, r.Command(t, "load", "-q", "-i", savedImage(t)))
	return r, func() {
		check(t, dockerd.Process.Signal(syscall.SIGTERM))
		check(t, <-ended)
		dockerd = command(t, argv[0], argv[1:]...)
		ended = serve(t, dockerd, "unix", socket)
		Output(t, r.Command(t, "version"))
	}
}

// startPodman starts no API service, which the product must do for itself.
func startPodman(t testing.TB) Runtime {
	t.Helper()
	account := NewAccount(t, "bash")
	config := filepath.Join(account.Home, ".config", "containers")
	write(t, filepath.Join(config, "storage.conf"), "[storage]\ndriver = \"overlay\"\n")
	write(t, filepath.Join(config, "registries.conf"), "[[registry]]\nlocation = \"127.0.0.1\"\ninsecure = true\n")
	// crun refuses a machine with both versions of cgroups, and there is no systemd here.
	write(t, filepath.Join(config, "containers.conf"), `[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
exit_command_delay = 5
`)
	account.Own(t, account.Home)
	r := Runtime{"podman", account, []string{"XDG_RUNTIME_DIR=" + account.runtimeDir()}, []string{"podman"}, new(shared[Host])}
	Output(t, r.Command(t, "load", "-q", "-i", savedImage(t)))
	return r
}

// standInForApple puts container.sh, which runs on Docker, first on the PATH.
func standInForApple(t testing.TB) Runtime {
	t.Helper()
	r, bin := Start(t, "docker"), Dir(t)
	check(t, os.WriteFile(filepath.Join(bin, "container"), appleStandIn, 0o755))
	check(t, os.WriteFile(filepath.Join(bin, "sw_vers"), []byte("#!/bin/sh\necho 26.0.1\n"), 0o755))
	return Runtime{"apple-container", r.Account, []string{r.Env[0], "PATH=" + bin + ":" + systemPath}, r.cli, new(shared[Host])}
}
