package engines

import (
	"fmt"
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
