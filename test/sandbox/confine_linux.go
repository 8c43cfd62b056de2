package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

func confine(env []string) (int, error) {
	cmd := again("/proc/self/exe", "init", env)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	return exitCode(cmd)
}

// runInit is process 1 of the namespace: it furnishes it, runs the tests and
// reaps their orphans. When it exits, the kernel ends whatever is left.
func runInit() (int, error) {
	program, err := copySelf()
	if err != nil {
		return 0, err
	}
	if err := errors.Join(mountPrivate(), raiseLoopback()); err != nil {
		return 0, err
	}
	cmd := again(program, "isolated", os.Environ())
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if pid == cmd.Process.Pid {
			return status.ExitStatus(), nil
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
}

// copySelf moves the test binary out of the /tmp that is about to be hidden,
// so that tests can run it again as a stand-in for another program.
func copySelf() (string, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	defer self.Close()
	path := filepath.Join(os.TempDir(), "sandboxed.test")
	out, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o755)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(out, self)
	return path, errors.Join(err, out.Close())
}

func mountPrivate() error {
	checkout, err := os.Open(Checkout())
	if err != nil {
		return err
	}
	defer checkout.Close()
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	for _, m := range []struct{ kind, dir, options string }{
		{"proc", "/proc", ""},
		{"tmpfs", "/run", "mode=755"},
		{"tmpfs", "/tmp", "mode=1777"},
	} {
		if err := unix.Mount(m.kind, m.dir, m.kind, 0, m.options); err != nil {
			return fmt.Errorf("mount %s: %w", m.dir, err)
		}
	}
	// The checkout itself may be under /tmp.
	if err := os.MkdirAll(checkout.Name(), 0o755); err != nil {
		return err
	}
	return unix.Mount(fmt.Sprint("/proc/self/fd/", checkout.Fd()), checkout.Name(), "", unix.MS_BIND|unix.MS_REC, "")
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	req, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	req.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, req)
}
