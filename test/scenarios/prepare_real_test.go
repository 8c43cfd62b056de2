package scenarios

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/test/download"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

// lockRealPackages puts an npm package and a wheel, each with a program, in the folder $0, which is
// served at $1. It then makes the project depend on them. That has an npm workspace and sets its hooks as husky does, and uv installs it as editable.
const lockRealPackages = `(cd "$0"; mkdir package tool-1.dist-info
echo '{"name": "tool", "version": "1.0.0", "bin": "tool.js"}' >package/package.json
printf '#!/usr/bin/env node\nconsole.log("node")\n' >package/tool.js
tar czf tool.tgz package
echo 'import sys; main = lambda: print(sys.prefix)' >tool.py
printf 'Metadata-Version: 2.1\nName: tool\nVersion: 1\n' >tool-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tool-1.dist-info/WHEEL
printf '[console_scripts]\ntool = tool:main\n' >tool-1.dist-info/entry_points.txt
printf '%s,,\n' tool.py tool-1.dist-info/* tool-1.dist-info/RECORD >tool-1.dist-info/RECORD
python3 -m zipfile -c tool-1-py3-none-any.whl tool.py tool-1.dist-info)
printf 'node_modules\n.venv\n' >.gitignore
mkdir -p member src/app; echo '{"name": "member", "version": "1.0.0"}' >member/package.json; touch src/app/__init__.py
echo "{\"workspaces\": [\"member\"], \"scripts\": {\"prepare\": \"git config core.hooksPath .husky/_\"}, \"dependencies\": {\"tool\": \"$1/tool.tgz\"}}" >package.json
printf '[project]\nname = "app"\nversion = "1"\ndependencies = ["tool @ %s/tool-1-py3-none-any.whl"]\n' "$1" >pyproject.toml
printf '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n' >>pyproject.toml
npm install --ignore-scripts --package-lock-only --no-audit --no-update-notifier; uv lock`

const realInstall = `npm ci --no-audit --no-fund --no-update-notifier && uv sync --locked && { test -t 2 && echo window || echo ahead; } >node_modules/made`

// realPackagesWorld has a project with lockRealPackages, on a target that has npm, uv and Python.
// start begins a session there.
func realPackagesWorld(t *testing.T, kind, machine, prepare string) (w *targetWorld, start func() api.Session) {
	python := filepath.Dir(sandbox.Need(t, sandbox.Downloads()+"/conda/moto_server/bin/python3"))
	path := strings.Join([]string{download.NodeDir(t), python, filepath.Dir(sandbox.Need(t, "uv")), "/usr/bin:/bin"}, ":")
	var flags []string
	push := func() { w.git("push", "-q", "origin", "HEAD:main") }
	if kind == "bare" {
		t.Parallel()
		w = sshWorld(t)
	} else {
		y := newYard(t, kind, machine)
		w = &targetWorld{World: y.World, t: t, target: "box-" + kind, project: y.app, toml: y.runtime.Target(t, "box-"+kind, machine, engines.Image, "host")}
		flags = []string{"--mount", sandbox.Downloads() + ":" + sandbox.Downloads() + ":ro"} // the image has none of the three
		push = func() { w.git("push", "-q", strings.Replace(y.url, "://", "://me:"+forgePassword+"@", 1), "HEAD:main") }
	}
	packages := engines.Dir(t)
	if err := os.Chmod(packages, 0o777); err != nil { // the project may be another account's
		t.Fatal(err)
	}
	url := engines.ServeOutside(t, http.FileServer(http.Dir(packages)))
	w.git("-c", "alias.lock=!f() { PATH=$1 sh -ec \"$2\" \"$3\" \"$4\"; }; f", "lock", path, lockRealPackages, packages, url)
	w.git("add", ".")
	w.git("commit", "-qm", "Lock")
	push()
	w.configurePrepare("PATH="+path+"; "+prepare+" && echo $PATH >node_modules/path", "")
	return w, func() api.Session { return w.start(flags...) }
}

func (w *targetWorld) wantWorkingPackages(s api.Session, made string) {
	w.t.Helper()
	const use = "cat node_modules/made; PATH=$(cat node_modules/path) node_modules/.bin/tool; .venv/bin/tool; git status --short; find .venv node_modules -type f -links +1; " +
		"(cd node_modules/member; pwd -P); .venv/bin/python -Bc 'import app; print(app.__path__[0])'; git config core.hooksPath || true"
	if got, want := w.sh(s.ID, use), strings.Join([]string{made, "node", s.Cwd + "/.venv", s.Cwd + "/member", s.Cwd + "/src/app", ".husky/_"}, "\n"); got != want {
		w.t.Errorf("got %q, want %q", got, want)
	}
}

// awaitResult is awaitReady for a cache that other tests may share.
func (w *targetWorld) awaitResult() {
	w.t.Helper()
	rig.Eventually(w.t, "a result to be made ahead", func() bool {
		return slices.ContainsFunc(rig.JSON[[]api.Footprint](w.World, "disk"), func(f api.Footprint) bool {
			return strings.Contains(f.Path, "/prepared/ready-") && strings.HasSuffix(f.Name, w.target)
		})
	})
}

func TestTheRealNpmAndUvArePreparedAheadAndKeptOnEveryKindOfTarget(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"podman/far", "bare/far", "podman/local", "containerd/local", "containerd/far", "docker/far"} {
		t.Run(target, func(t *testing.T) {
			if target != "podman/far" {
				sandbox.Slow(t)
			}
			kind, machine, _ := strings.Cut(target, "/")
			w, start := realPackagesWorld(t, kind, machine, realInstall)
			first := start()
			w.wantWorkingPackages(first, "window")
			w.sh(first.ID, "echo 'raise SystemExit(1)' >$(echo .venv/lib/*/site-packages/tool.py)")
			w.awaitResult()
			second := start()
			w.wantWorkingPackages(second, "ahead")
			w.sh(second.ID, "echo kept >node_modules/made")
			w.Mj("stop", second.ID)
			w.wantWorkingPackages(w.resume(second.ID), "kept")
			w.awaitResult()
		})
	}
}

func TestAVirtualenvWhosePythonWasInAnotherContainerIsMadeAgain(t *testing.T) {
	sandbox.Slow(t)
	// It stands in for the Python that uv downloads to the home directory.
	const download = `real=$(command -v python3); mkdir -p ~/python; cp "$real" ~/python; ln -sfn "${real%/*}/../lib" ~/lib; export UV_PYTHON=~/python/python3; `
	w, start := realPackagesWorld(t, "docker", api.LocalMachine, download+realInstall)
	start()
	w.awaitResult()
	w.wantWorkingPackages(start(), "window")
}
