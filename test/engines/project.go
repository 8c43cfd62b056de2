package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Project makes a repository of a's, with README.md committed on main, and returns its path.
func (a Account) Project(t testing.TB) string {
	t.Helper()
	return Output(t, a.Command("sh", "-ec", `cd "$(mktemp -d "$HOME/projectXXXXXX")"
git init -q -b main; git config user.name Test; git config user.email test@example.com
echo '# project' >README.md; git add .; git commit -qm Begin; pwd`))
}

// Machine returns the table of config.toml that makes h the machine id.
func (h Host) Machine(id string) string {
	return fmt.Sprintf("[machines.%s]\nkind = \"ssh\"\nhost = %q\n", id, h.Alias)
}

var bareSSHD shared[Host]

// BareSSH is [SSH] for a machine with a thin PATH and no working Podman, which
// would be slow to probe and would be asked to pull the default image.
func BareSSH(t testing.TB) Host {
	t.Helper()
	return bareSSHD.get(func() Host {
		dir := Dir(t)
		check(t, os.Symlink("/bin/false", filepath.Join(dir, "podman")))
		return NewSSHD(t, "SetEnv PATH="+dir+":/usr/bin:/bin")
	})
}
