package settings

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/state/config"
)

// lend gives the popup's terminal to a program, and reports whether it
// succeeded. What it printed stays up until Enter, if it failed or if linger is set.
func (s *settings) lend(linger bool, program string, args ...string) (ok bool) {
	s.app.Suspend(func() {
		interrupts := make(chan os.Signal, 1) // ctrl+c is for the program alone
		signal.Notify(interrupts, os.Interrupt)
		defer signal.Stop(interrupts)
		cmd := exec.Command(program, args...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		err := cmd.Run()
		if cmd.ProcessState == nil {
			fmt.Println(err)
		}
		if ok = err == nil; linger || !ok {
			fmt.Print("\nPress Enter to go back to Settings. ")
			bufio.NewScanner(os.Stdin).Scan()
		}
	})
	s.loaded(config.Load(s.dirs))
	return ok
}

// mj lends the terminal to another command of this program's.
func (s *settings) mj(linger bool, args ...string) bool {
	self, err := os.Executable()
	s.complain(err)
	return err == nil && s.lend(linger, self, args...)
}

func (s *settings) openFile() {
	if err := os.MkdirAll(filepath.Dir(s.config.File), 0o700); err != nil {
		s.complain(err)
		return
	}
	s.lend(false, "sh", "-c", `${VISUAL:-${EDITOR:-vi}} "$1"`, "sh", s.config.File)
}
