package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// withCheckout returns a session whose directory exists.
func withCheckout(ctx context.Context, session string) (api.Session, error) {
	s, err := call(ctx, api.Find, api.Ref{Session: session})
	if err == nil && s.State != api.Running && (s.Isolated || !s.SharesFiles()) {
		err = fmt.Errorf("session %s is %s, so it has no checkout now: `mj resume %[1]s` brings a stopped one back", s.ID, s.State)
	}
	return s, err
}

func pathCommand() *cobra.Command {
	return sessionCommand("path SESSION", "Print an agent's directory", `  cd "$(mj path fix-login)"`, func(cmd *cobra.Command, args []string) error {
		s, err := withCheckout(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if !s.SharesFiles() {
			fmt.Fprintf(os.Stderr, "mj: this path is on %s: `mj edit`, `mj exec` and `mj cp` reach it\n", s.Target)
		}
		return report(cmd, struct {
			Path    string `json:"path"`
			Machine string `json:"machine"`
			Local   bool   `json:"local"`
		}{s.Cwd, s.Machine, s.SharesFiles()}, func() { fmt.Println(printable(s.Cwd)) })
	})
}

// editScript runs in the agent's directory. Its arguments are the user's editor, a file and a line. As in
// Git, an editor is a line of shell, and :/ is the top of the checkout. A bundle's paths begin further up.
const editScript = `file=$2
case $file in
:/*)
	top=$(git rev-parse --show-toplevel) || exit
	dir=$top
	while [ -n "$dir" ] && [ ! -e "$dir/${file#:/}" ]; do dir=${dir%/*}; done
	file=${dir:-$top}/${file#:/} ;;
/* | .) ;;
*) file=./$file ;;
esac
for editor in "$1" "$VISUAL" "$EDITOR" nvim vim vi nano; do
	[ -n "$editor" ] && (eval "set -- $editor" && command -v "$1") >/dev/null 2>&1 || continue
	program=$(eval "set -- $editor" && echo "${1##*/}")
	case ${3:+$program} in
	'') set -- "$file" ;;
	code* | cursor | windsurf) set -- --goto "$file:$3" ;;
	subl | zed | hx) set -- "$file:$3" ;;
	idea | goland | pycharm | webstorm | mate) set -- --line "$3" "$file" ;;
	*) set -- "+$3" "$file" ;;
	esac
	eval "exec $editor \"\$@\""
done
echo 'mj: there is no editor beside the agent: install one with the setup command or in the image, or use mj cp' >&2
[ ! -t 0 ] || { echo 'Press Enter.' >&2; read -r _; }
exit 127`

func editCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "edit SESSION [FILE[:LINE]]",
		Short: "Open a session's directory, or a file in it, in your editor",
		Long: `Open a session's directory, or a file in it, in $VISUAL or $EDITOR. FILE is relative to the agent's directory,
or after :/ to the top of its checkout.

In a container or on another machine, the editor runs there: yours if it is installed, or else the first that is.`,
		Example:           "  mj edit fix-login\n  mj edit fix-login src/login.go:42",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := withCheckout(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			file, line := ".", ""
			if len(args) > 1 {
				parts := regexp.MustCompile(`(?s)^(.*?)(?::(\d+))?$`).FindStringSubmatch(args[1])
				file, line = parts[1], parts[2]
			}
			argv := []string{"/bin/sh", "-c", editScript, "mj", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR")), file, line}
			if !s.SharesFiles() {
				return execIn(cmd, s.ID, argv)
			}
			if err := os.Chdir(s.Cwd); err != nil {
				return fmt.Errorf("enter the session's directory: %w", err)
			}
			return fmt.Errorf("run the editor: %w", syscall.Exec(argv[0], argv, os.Environ()))
		},
	}
}
