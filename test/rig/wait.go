package rig

import (
	"testing"
	"time"
)

// Patience is how long the rig waits for anything, on however busy a machine.
const Patience = 45 * time.Second

// Eventually waits for something that gives no signal, such as a file.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	if !poll(happened) {
		t.Fatalf("waited %v for %s", Patience, what)
	}
}

func poll(happened func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; !happened(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
