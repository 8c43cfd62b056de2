package engines

import (
	"fmt"
	"runtime"
	"testing"
)

// Target returns the TOML of a target on r, ending inside its table. Machine is
// "local", or the id to give [Runtime.SSH].
func (r Runtime) Target(t testing.TB, id, machine, image, network string) (toml string) {
	t.Helper()
	if machine != "local" {
		toml = fmt.Sprintf("[machines.%s]\nkind = \"ssh\"\nhost = %q\n", machine, r.SSH(t).Alias)
	}
	if r.Kind != "podman" {
		// Any account has Podman, and once detected it would fetch the default image.
		toml += fmt.Sprintf("[targets.%s-podman-off]\nkind = \"podman\"\nmachine = %q\nenabled = false\n", id, machine)
	}
	if r.Kind == "apple-container" {
		toml += fmt.Sprintf("[targets.%s-docker-off]\nkind = \"docker\"\nmachine = %q\nenabled = false\n", id, machine)
	}
	toml += fmt.Sprintf("[targets.%s]\nkind = %q\nmachine = %q\nimage = %q\nplatform = \"linux/%s\"\n", id, r.Kind, machine, image, runtime.GOARCH)
	if network == "" && r.Kind == "podman" {
		network = "host" // its private network needs /dev/net/tun, which a test account may not open
	}
	if network != "" {
		toml += fmt.Sprintf("network = %q\n", network)
	}
	return toml
}
