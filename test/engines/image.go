package engines

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// Image is in every [Runtime] from the start. It has busybox, bash, and this
// machine's Git and C library, which is enough for Claude Code. It has no
// terminfo, locale or package manager.
const Image = "localhost/agent:1"

// A Layer is a tar archive.
type Layer []byte

var (
	baseLayer, gitLayer shared[Layer]
	imageFile           shared[string]
)

// BaseLayer has all of [Image] but Git.
func BaseLayer(t testing.TB) Layer {
	t.Helper()
	return baseLayer.get(func() Layer {
		root := Dir(t)
		for _, dir := range []string{"usr/bin", "usr/lib", "usr/lib64", "root", "tmp"} {
			check(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
		}
		check(t, os.Chmod(filepath.Join(root, "tmp"), 0o777|os.ModeSticky))
		for _, dir := range []string{"bin", "lib", "lib64"} {
			check(t, os.Symlink("usr/"+dir, filepath.Join(root, dir)))
		}
		write(t, filepath.Join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\n")
		write(t, filepath.Join(root, "etc/group"), "root:x:0:\n")
		busybox := command(t, "busybox", "--list")
		files := []string{busybox.Path, command(t, "bash").Path}
		for _, library := range []string{"libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libutil.so.1", "libstdc++.so.6"} {
			found, _ := filepath.Glob("/usr/lib/*-linux-gnu/" + library)
			files = append(files, found...)
		}
		install(t, root, files...)
		for applet := range strings.FieldsSeq(Output(t, busybox)) {
			if applet != "busybox" {
				check(t, os.Symlink("busybox", filepath.Join(root, "usr/bin", applet)))
			}
		}
		return pack(t, root)
	})
}

// GitLayer has Git, with its HTTP transport and its shell scripts.
func GitLayer(t testing.TB) Layer {
	t.Helper()
	return gitLayer.get(func() Layer {
		root := Dir(t)
		install(t, root, "/usr/bin/git", "/usr/lib/git-core/git-remote-http", "/usr/lib/git-core/git-submodule",
			"/usr/lib/git-core/git-sh-setup", "/usr/lib/git-core/git-sh-i18n")
		check(t, os.MkdirAll(filepath.Join(root, "usr/share/git-core/templates"), 0o755))
		for _, name := range []string{"git", "git-upload-pack", "git-receive-pack"} {
			check(t, os.Symlink("/usr/bin/git", filepath.Join(root, "usr/lib/git-core", name)))
		}
		check(t, os.Symlink("git-remote-http", filepath.Join(root, "usr/lib/git-core/git-remote-https")))
		return pack(t, root)
	})
}

// FileLayer has one executable file.
func FileLayer(t testing.TB, path, text string) Layer {
	t.Helper()
	return archive(t, map[string][]byte{strings.TrimPrefix(path, "/"): []byte(text)})
}

// install copies files, and the libraries that they load, to their places under root/usr.
func install(t testing.TB, root string, files ...string) {
	t.Helper()
	loaded, _ := command(t, "ldd", files...).Output() // it fails for a script
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(loaded, -1) {
		files = append(files, string(match[1]))
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		place := filepath.Join(root, "usr", strings.TrimPrefix(file, "/usr"))
		check(t, os.MkdirAll(filepath.Dir(place), 0o755))
		check(t, os.WriteFile(place, content, 0o755))
	}
}

func pack(t testing.TB, root string) Layer {
	t.Helper()
	layer, err := command(t, "tar", "-C", root, "--owner=0", "--group=0", "-c", ".").Output()
	check(t, err)
	return layer
}

func archive(t testing.TB, files map[string][]byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for name, content := range files {
		check(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := w.Write(content)
		check(t, err)
	}
	check(t, w.Close())
	return packed.Bytes()
}

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// imageConfig has an entry point that fails, which a session must not run.
func imageConfig(layers []Layer) []byte {
	var digests []string
	for _, layer := range layers {
		digests = append(digests, `"`+digest(layer)+`"`)
	}
	return fmt.Appendf(nil, `{"architecture":%q,"os":"linux","created":"2020-01-01T00:00:00Z",
		"config":{"Env":["PATH=/usr/local/bin:/usr/bin","FROM_IMAGE=yes"],"Entrypoint":["false"],"Cmd":["unused"]},
		"rootfs":{"type":"layers","diff_ids":[%s]}}`, runtime.GOARCH, strings.Join(digests, ","))
}

// savedImage returns a file with [Image] as `docker save` would write it.
func savedImage(t testing.TB) string {
	t.Helper()
	return imageFile.get(func() string {
		base, git := BaseLayer(t), GitLayer(t)
		path := filepath.Join(Dir(t), "image.tar")
		check(t, os.WriteFile(path, archive(t, map[string][]byte{
			"manifest.json": fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["base.tar","git.tar"]}]`, Image),
			"config.json":   imageConfig([]Layer{base, git}),
			"base.tar":      base,
			"git.tar":       git,
		}), 0o644))
		return path
	})
}
