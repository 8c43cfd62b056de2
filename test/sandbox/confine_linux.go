package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	if err := errors.Join(mountPrivate(Checkout(), filepath.Dir(program)), raiseLoopback()); err != nil {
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

// mountPrivate replaces /proc, /run and /tmp, and keeps in view the directories
// named, which may be under /tmp.
func mountPrivate(keep ...string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	var kept []*os.File
	for _, path := range keep {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		defer dir.Close()
		if strings.HasPrefix(path, "/tmp/") {
			kept = append(kept, dir)
		}
	}
	err := errors.Join(
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"),
	)
	for _, dir := range kept {
		source := fmt.Sprint("/proc/self/fd/", dir.Fd())
		err = errors.Join(err, os.MkdirAll(dir.Name(), 0o755), unix.Mount(source, dir.Name(), "", unix.MS_BIND|unix.MS_REC, ""))
	}
	return err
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
