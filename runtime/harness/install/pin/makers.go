package main

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
)

// pinNode takes the project's own builds: those on npm are somebody else's copies.
func pinNode(version string) (install.Pin, error) {
	pin := install.Pin{Version: version, Program: "bin/node"}
	release := "https://nodejs.org/dist/v" + version + "/"
	resp, err := http.Get(release + "SHASUMS256.txt")
	if err != nil {
		return pin, err
	}
	defer resp.Body.Close()
	sums, err := io.ReadAll(resp.Body)
	if err != nil {
		return pin, err
	}
	for _, t := range targets {
		name := "node-v" + version + "-" + t.npm() + t.libc() + ".tar.gz"
		line := regexp.MustCompile(`(?m)^([0-9a-f]{64})  ` + regexp.QuoteMeta(name) + `$`).FindSubmatch(sums)
		if line == nil && t.musl {
			continue
		} else if line == nil {
			return pin, fmt.Errorf("the release has no %s", name)
		}
		digest, _ := hex.DecodeString(string(line[1])) // the pattern saw to that
		pin.Parts = append(pin.Parts, install.Part{
			URL:       release + name,
			Integrity: "sha256-" + base64.StdEncoding.EncodeToString(digest),
			Platforms: []install.Platform{t.platform()},
		})
	}
	return pin, nil
}

// pinMuse leaves the checksums to the manifest that Meta publishes with each version.
func pinMuse(version string) (install.Pin, error) {
	pin := install.Pin{Version: version, Program: "muse"}
	release := "https://lookaside.facebook.com/lookaside/muse/download/?channel=muse&version=" + version + "&file="
	for _, t := range targets {
		if t.musl { // the Linux builds are static
			last := &pin.Parts[len(pin.Parts)-1]
			last.Platforms = append(last.Platforms, t.platform())
			continue
		}
		cpu, system := either(t.arch == "amd64", "x86", "aarch64"), either(t.os == "linux", "linux", "macos")
		pin.Parts = append(pin.Parts, install.Part{
			URL:       release + "muse-" + cpu + "-" + system,
			Manifest:  release + "manifest.json",
			Entry:     cpu + "_" + system,
			Platforms: []install.Platform{t.platform()},
			Bare:      true,
		})
	}
	return pin, nil
}
