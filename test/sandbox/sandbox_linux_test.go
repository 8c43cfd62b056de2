package sandbox

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestLoopbackIsTheOnlyWayOut(t *testing.T) {
	NeedIsolation(t)
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if up, loopback := i.Flags&net.FlagUp != 0, i.Flags&net.FlagLoopback != 0; up != loopback {
			t.Errorf("interface %s has flags %v", i.Name, i.Flags)
		}
	}
}

func TestHomeIsScratchAndTheCheckoutIsInView(t *testing.T) {
	if home := os.Getenv("HOME"); filepath.Dir(home) != "/var/tmp" {
		t.Errorf("HOME is %s", home)
	}
	if _, err := os.Stat(filepath.Join(Checkout(), "go.mod")); err != nil {
		t.Error(err)
	}
}
