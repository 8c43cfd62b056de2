package main

import "github.com/tmux-mj/tmux-mj/runtime/harness/install"

// A target is a platform, which every maker spells differently.
type target struct {
	os, arch string
	musl     bool
}

var targets = []target{
	{"darwin", "amd64", false}, {"darwin", "arm64", false},
	{"linux", "amd64", false}, {"linux", "amd64", true},
	{"linux", "arm64", false}, {"linux", "arm64", true},
}

func (t target) platform() install.Platform { return install.PlatformOf(t.os, t.arch, t.musl) }

func (t target) cpu() string { return either(t.arch == "amd64", "x64", "arm64") }
func (t target) npm() string { return t.os + "-" + t.cpu() }

func (t target) libc() string { return either(t.musl, "-musl", "") }

// baseline picks the build that does without AVX2.
func (t target) baseline() string { return either(t.arch == "amd64", "-baseline", "") }

func (t target) rust() string {
	return either(t.arch == "amd64", "x86_64", "aarch64") + either(t.os == "linux", "-unknown-linux-musl", "-apple-darwin")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
