package install

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"sync"
)

// A Platform is a system, a CPU and perhaps a C library: darwin/arm64,
// linux/amd64 or linux/amd64/musl.
type Platform string

// Own stands for the platform of whichever machine is asked.
const Own Platform = ""

// PlatformOf takes Go's names for the system and the CPU.
func PlatformOf(goos, goarch string, musl bool) Platform {
	if musl {
		goarch += "/musl"
	}
	return Platform(goos + "/" + goarch)
}

// Here returns the platform that this process runs on.
func Here() Platform { return here() }

var here = sync.OnceValue(func() Platform { return PlatformOf(runtime.GOOS, runtime.GOARCH, shellUsesMusl()) })

// shellUsesMusl reads the name of the shell's loader. That musl's loader exists
// proves nothing, since Debian has it as a package.
func shellUsesMusl() bool {
	sh, err := os.Open("/bin/sh")
	if err != nil {
		return false
	}
	defer sh.Close()
	header, _ := io.ReadAll(io.LimitReader(sh, 4096))
	return bytes.Contains(header, []byte("/ld-musl-"))
}
