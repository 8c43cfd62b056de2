package prepare

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// newCheckout returns a command for a repository with a lock file at its top and one in web.
func newCheckout(t *testing.T, inputs ...string) (c protocol.PrepareCommand, dir string) {
	dir = filepath.Join(t.TempDir(), "app")
	sh(t, "/", "git init -q "+dir)
	sh(t, dir, `mkdir web patches; echo node_modules >.gitignore; for f in uv.lock web/package-lock.json web/index.js patches/a.diff; do echo 1 >$f; done
		git add .; git -c user.name=T -c user.email=t@example.com commit -qm Begin`)
	return protocol.PrepareCommand{Script: "install all", Inputs: inputs, Recipe: "recipe", Checkouts: []string{dir}}, dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAResultIsCurrentUntilSomethingItDependsOnChanges(t *testing.T) {
	for _, test := range []struct {
		change string
		inputs []string
		stale  bool
	}{
		{change: "echo 2 >web/index.js; echo 2 >node_modules/package.json; touch uv.lock"},
		{change: "echo 2 >uv.lock", stale: true},
		{change: "echo 2 >web/package-lock.json", stale: true},
		{change: "rm uv.lock", stale: true},
		{change: "echo 2 >.npmrc", stale: true},
		{change: "echo 2 >web/requirements-dev.txt; git add .", stale: true},
		{change: "rm -r node_modules", stale: true},
		{change: "echo newer >../bin/node", stale: true},
		{change: "echo newer >../bin/install", stale: true},
		{change: "cp ../bin/node node_modules/python3"},
		{change: "echo 2 >uv.lock", inputs: []string{"web/*.json", "patches"}, stale: true},
		{change: "echo 2 >web/index.js", inputs: []string{"web/*.json", "patches"}},
		{change: "echo 2 >web/index.js", inputs: []string{"**/*.js"}, stale: true},
		{change: "echo 2 >web/index.js", inputs: []string{"web"}, stale: true},
		{change: "echo omit=dev >../.npmrc", stale: true},
		{change: "mkdir ../.pyenv; echo 3.12 >../.pyenv/version", stale: true},
		{change: "echo 2 >web/package-lock.json", inputs: []string{"web/*.json", "patches"}, stale: true},
		{change: "echo 2 >patches/a.diff", inputs: []string{"web/*.json", "patches"}, stale: true},
		{change: "echo 2 >patches/a.diff", inputs: []string{"uv.lock", "**/patches"}, stale: true},
		{change: "echo 2 >web/schema.prisma; git add .", stale: true},
		{change: "cp -p ../bin/node ../other; ln -sf ../other ../bin/node", stale: true},
		{change: "rm ../downloaded", stale: true},
		{change: "rm -r ../.yarn", stale: true},
		{change: "mkdir -p ../.cache/puppeteer"},
		{change: "true", inputs: []string{"absent.lock"}, stale: true},
	} {
		c, dir := newCheckout(t, test.inputs...)
		env := environ.List{"PATH=" + dir + "/node_modules:" + filepath.Dir(dir) + "/bin", "HOME=" + filepath.Dir(dir)}
		sh(t, dir, "mkdir -p ../.yarn/berry/cache .venv; touch ../downloaded; ln -s $PWD/../downloaded .venv/python; ln -s /absent .venv/broken")
		sh(t, dir, "mkdir node_modules ../bin; touch node_modules/a ../bin/node ../bin/install; chmod +x ../bin/*")
		check(t, Finish(t.Context(), c, env))
		sh(t, dir, test.change)
		if IsCurrent(t.Context(), c, env) == test.stale {
			t.Errorf("with the inputs %q and after %q, want stale = %v", test.inputs, test.change, test.stale)
		}
	}
}

func TestAResultIsForOneRecipeAndPathAndACommandThatEnded(t *testing.T) {
	c, dir := newCheckout(t)
	check(t, Finish(t.Context(), c, nil))
	other, moved := c, c
	other.Recipe, moved.Checkouts = "another", []string{dir + "2"}
	sh(t, dir, "cp -R . ../app2")
	if !IsCurrent(t.Context(), c, nil) || IsCurrent(t.Context(), other, nil) || IsCurrent(t.Context(), moved, nil) ||
		IsCurrent(t.Context(), c, environ.List{"NODE_ENV=production"}) {
		t.Error("it should be current as it was made, and in no other way")
	}
	if check(t, Begin(c)); IsCurrent(t.Context(), c, nil) {
		t.Error("a command that was cut short counts as done")
	}
}

func TestAResultDependsOnTheVariablesThatChooseWhatIsInstalled(t *testing.T) {
	c, _ := newCheckout(t)
	check(t, Finish(t.Context(), c, nil))
	for pair, stale := range map[string]bool{
		"npm_config_omit=dev": true, "UV_PYTHON=3.11": true, "PYENV_VERSION=3.11": true, "BUNDLE_WITHOUT=test": true,
		"npm_config_cache=/own": false, "PIP_CERT=/own": false, "TERM=xterm": false,
	} {
		if IsCurrent(t.Context(), c, environ.List{pair}) == stale {
			t.Errorf("with %s, want stale = %v", pair, stale)
		}
	}
}

func TestAFileThatWasLinkedFromACacheBecomesTheCheckoutsOwn(t *testing.T) {
	c, dir := newCheckout(t)
	sh(t, dir, "mkdir node_modules; echo shared >../cached; chmod 755 ../cached; touch -t 200101010000 ../cached; ln ../cached node_modules/a")
	check(t, Finish(t.Context(), c, nil))
	if got := sh(t, dir, "test -x node_modules/a; test ! node_modules/a -nt ../cached; echo mine >>node_modules/a; cat ../cached node_modules/*"); got != "shared\nshared\nmine" {
		t.Errorf("the cache and the checkout hold %q", got)
	}
}

func TestACommandThatChangesATrackedFileHasNoResult(t *testing.T) {
	c, dir := newCheckout(t)
	_, err := Observe(t.Context(), c.Checkouts, func() error { sh(t, dir, "echo 2 >uv.lock"); return nil })
	if !errors.Is(err, protocol.ErrPrepareFailed) || !strings.Contains(err.Error(), "uv.lock") {
		t.Errorf("got %v", err)
	}
}

// packed returns a checkout that was prepared, and a pack of its outputs.
func packed(t *testing.T) (c protocol.PrepareCommand, dir string, pack []byte) {
	c, dir = newCheckout(t)
	made, err := Observe(t.Context(), c.Checkouts, func() error {
		sh(t, dir, `touch uv.lock; mkdir -p web/node_modules/a/empty node_modules; echo generated >web/client.js; cd web/node_modules
			echo small >a/index.js; seq 30000 >a/large; touch a/nothing; chmod 755 a/index.js; ln -s a/index.js bin; ln -s /absent broken
			touch -t 200101010000 a/large a; chmod 555 a`)
		t.Cleanup(func() { sh(t, dir, "chmod -R u+w .") })
		return Finish(t.Context(), c, nil)
	})
	check(t, err)
	if want := []protocol.Output{{Path: "node_modules"}, {Path: "web/client.js"}, {Path: "web/node_modules"}, stampOutput}; !slices.Equal(made, want) {
		t.Fatalf("it made %v", made)
	}
	var out bytes.Buffer
	check(t, writePack(t.Context(), &out, protocol.Outputs{Checkouts: c.Checkouts, Paths: made}))
	return c, dir, out.Bytes()
}

func unpack(t *testing.T, c protocol.PrepareCommand, pack []byte) error {
	file := filepath.Join(t.TempDir(), "pack")
	check(t, os.WriteFile(file, pack, 0o600))
	_, err := Unpack(t.Context(), protocol.UnpackRequest{Pack: file, Checkouts: c.Checkouts})
	return err
}

const removeOutputs = "chmod -R u+w .; git clean -fdxq; rm " + protocol.PrepareStamp

func TestAPackGivesBackEveryFileOrNone(t *testing.T) {
	const describe = `ls -A ..; git status --porcelain --ignored; cd web/node_modules; cksum a/index.js a/large; readlink bin broken; ls -l . a | cut -c1-10; find . -mtime +999`
	c, dir, pack := packed(t)
	want := sh(t, dir, describe)
	sh(t, dir, removeOutputs)
	for _, damaged := range [][]byte{nil, pack[:len(pack)/2], pack[:len(pack)-1]} {
		if err := unpack(t, c, damaged); err == nil || sh(t, dir, "git status --porcelain --ignored; ls -A ..") != "app" {
			t.Errorf("%d bytes of the pack gave %v", len(damaged), err)
		}
	}
	check(t, unpack(t, c, pack))
	if got := sh(t, dir, describe); got != want || !IsCurrent(t.Context(), c, nil) {
		t.Errorf("it came back as\n%s\nand was\n%s", got, want)
	}
	if at := bytes.Index(pack, []byte("1\n2\n3\n")); at%blockSize != 0 {
		t.Errorf("a large file is at %d, where it can't be reflinked", at)
	}
}

func TestAnOutputOverwritesNothingAndThenTheCommandMustRun(t *testing.T) {
	c, dir, pack := packed(t)
	sh(t, dir, removeOutputs+"; echo mine >web/client.js")
	check(t, unpack(t, c, pack))
	if got := sh(t, dir, "cat web/client.js"); got != "mine" || IsCurrent(t.Context(), c, nil) {
		t.Errorf("the file holds %q, or the checkout counts as prepared", got)
	}
}

func TestTheUsualCommandCoversEachLanguageOnce(t *testing.T) {
	for files, want := range map[string]string{
		"package.json":                     "",
		"package-lock.json uv.lock":        "npm ci && uv sync --locked",
		"package-lock.json pnpm-lock.yaml": "pnpm install --frozen-lockfile",
	} {
		dir := t.TempDir()
		sh(t, dir, "touch "+files)
		if got, _ := Suggest(t.Context(), dir); got != want {
			t.Errorf("for %s: %q", files, got)
		}
	}
}
