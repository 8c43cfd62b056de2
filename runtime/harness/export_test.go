package harness

import "testing"

// PlayMac has the test use whichever `security` is on PATH. It can't be parallel.
func PlayMac(t *testing.T) {
	was := hasKeychain
	hasKeychain = true
	t.Cleanup(func() { hasKeychain = was })
}
