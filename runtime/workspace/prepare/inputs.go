// Package prepare works on the files of a project's prepare command: the inputs that its result
// depends on, the stamp that says a checkout has that result, and the outputs that it makes.
package prepare

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
)

// usualNames are the lock files, manifests and settings of the common package managers.
var usualNames = strings.Fields(`
	package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock bun.lockb
	.npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .pnpmfile.mjs bunfig.toml .nvmrc .node-version
	pyproject.toml uv.lock uv.toml poetry.lock poetry.toml pdm.lock Pipfile Pipfile.lock pylock.toml setup.py setup.cfg .python-version
	Cargo.toml Cargo.lock rust-toolchain.toml go.mod go.sum go.work Gemfile Gemfile.lock .ruby-version composer.json composer.lock mix.exs mix.lock
	.tool-versions mise.toml`)

// usualEndings end the names of the usual inputs that have no fixed name.
var usualEndings = strings.Fields(".patch .diff .prisma .gemspec")

// usualGlobs are the other usual inputs.
var usualGlobs = []string{"**/{requirements,constraints}*.txt", "**/requirements/*.txt", ".yarn/{releases,plugins}", "{.cargo/config.toml,.bundle/config}"}

// userSettings are the settings of package managers and version managers in the home directory.
// A version manager's shim on PATH is the same file for every version.
var userSettings = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .config/uv/uv.toml
	.pyenv/version .rbenv/version .nodenv/version .tool-versions .config/mise/config.toml .volta/tools/user/platform.json`)

var (
	// installVariable matches the names of the variables that take the place of those settings.
	installVariable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(npm_config|yarn|uv|pip|poetry|pdm|pipenv|bundle)_|^(pyenv|rbenv|nodenv|asdf_\w+|mise_\w+)_version$`)
	})
	// sessionVariable matches those among them that differ between sessions, and don't change the result.
	sessionVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)cache|cert|cafile`) })
)

// runtimes are the programs that installed packages are commonly built for.
var runtimes = strings.Fields("node python3 python ruby php")

// Key returns a hash of all that the command's result depends on, or "" if the checkouts have
// none of its listed inputs. The command would run with env. The checkouts' own paths are not part of it.
func Key(ctx context.Context, c protocol.PrepareCommand, env environ.List) (string, error) {
	key, _, err := keyAndInputs(ctx, c, env)
	return key, err
}

// keyAndInputs also returns the sorted paths of the inputs, some of which may not exist.
func keyAndInputs(ctx context.Context, c protocol.PrepareCommand, env environ.List) (key string, inputs []string, err error) {
	r, err := studyCommand(ctx, c, env.Get("HOME"))
	if err != nil {
		return "", nil, fmt.Errorf("list the inputs of the prepare command: %w", err)
	}
	usual, own := r.usualInputs(c.Checkouts), r.ownInputs(c)
	if !slices.ContainsFunc(own, isRegular) && (len(c.Inputs) > 0 || !slices.ContainsFunc(usual, isRegular)) {
		return "", nil, nil
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q\n", c.Recipe, env.Get("NODE_ENV"))
	describeVariables(sum, env)
	inputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(usual, own, r.files))))
	for i, dir := range c.Checkouts {
		fmt.Fprintln(sum, "checkout", i)
		describeFiles(sum, dir, git.WithPrefix(inputs, dir+"/"))
		if r.unknown && len(c.Inputs) == 0 {
			if err := describeCheckout(ctx, sum, dir); err != nil {
				return "", nil, fmt.Errorf("list the inputs of the prepare command: %w", err)
			}
		}
	}
	for _, path := range r.files {
		if !isInCheckout(c, path) { // its path may differ between checkouts
			fmt.Fprintln(sum, "outside", disk.HashFile(path))
		}
	}
	describeFiles(sum, env.Get("HOME"), userSettings)
	describePrograms(sum, c, env)
	return hex.EncodeToString(sum.Sum(nil)), inputs, nil
}

// studyCommand does not walk the checkouts, so it never looks into what the command installed.
func studyCommand(ctx context.Context, c protocol.PrepareCommand, home string) (*reads, error) {
	dir := c.Dir()
	r := &reads{command: c, home: home, studied: map[string]bool{}}
	r.addDir(dir)
	for _, checkout := range c.Checkouts {
		names, err := git.In(checkout).Records(ctx, "ls-files", "-z", "--recurse-submodules")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			r.tracked = append(r.tracked, checkout+"/"+name)
		}
	}
	slices.Sort(r.tracked)
	r.shell(c.Script, dir)
	return r, nil
}

// usualInputs returns those that are tracked, and those where the command runs, which may not exist.
func (r *reads) usualInputs(checkouts []string) (paths []string) {
	isUsual := map[string]bool{}
	for _, name := range usualNames {
		isUsual[name] = true
		for _, dir := range slices.Concat(checkouts, r.dirs) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	for _, path := range r.tracked {
		if isUsual[filepath.Base(path)] || slices.Contains(usualEndings, filepath.Ext(path)) {
			paths = append(paths, path)
		}
	}
	return append(paths, r.matchingIn(checkouts, usualGlobs)...)
}

// ownInputs returns the tracked files that the user's globs match, and the paths that are named without a wildcard.
func (r *reads) ownInputs(c protocol.PrepareCommand) (paths []string) {
	for _, dir := range c.Checkouts {
		for _, name := range c.Inputs {
			paths = append(append(paths, filepath.Join(dir, name)), r.trackedUnder(filepath.Join(dir, name))...)
		}
	}
	return append(paths, r.matchingIn(c.Checkouts, c.Inputs)...)
}

func (r *reads) matchingIn(dirs, globs []string) (paths []string) {
	for _, dir := range dirs {
		for _, glob := range globs {
			paths = append(paths, r.matching(dir, glob+"/**")...)
		}
	}
	return paths
}

func isInCheckout(c protocol.PrepareCommand, path string) bool {
	return slices.ContainsFunc(c.Checkouts, func(dir string) bool { return disk.Within(dir, path) })
}

func describeVariables(w io.Writer, env environ.List) {
	for _, pair := range slices.Sorted(slices.Values(env)) {
		if name, _, _ := strings.Cut(pair, "="); installVariable().MatchString(name) && !sessionVariable().MatchString(name) {
			fmt.Fprintf(w, "%q\n", pair)
		}
	}
}

func describeFiles(w io.Writer, dir string, names []string) {
	for _, name := range names {
		if path := filepath.Join(dir, name); isRegular(path) {
			fmt.Fprintf(w, "%q %s\n", name, disk.HashFile(path))
		}
	}
}

// describeCheckout writes what identifies every file that Git does not ignore. It reads only those that differ from the index.
func describeCheckout(ctx context.Context, w io.Writer, dir string) error {
	if err := git.In(dir).Stream(ctx, w, "ls-files", "-z", "--stage", "--recurse-submodules"); err != nil {
		return err
	}
	changed, err := git.In(dir).Records(ctx, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
	fmt.Fprintf(w, "%q\n", changed)
	describeFiles(w, dir, changed)
	return err
}

// describePrograms writes which file each runtime and the command's own program are. On a bare
// target that takes the place of an image. Programs inside a checkout are outputs, and are skipped.
func describePrograms(w io.Writer, c protocol.PrepareCommand, env environ.List) {
	outside := slices.DeleteFunc(filepath.SplitList(env.Get("PATH")), func(entry string) bool {
		return !filepath.IsAbs(entry) || isInCheckout(c, entry)
	})
	path := environ.List{"PATH=" + strings.Join(outside, string(filepath.ListSeparator))}
	first, _, _ := strings.Cut(c.Script, " ")
	for _, program := range append([]string{first}, runtimes...) {
		file, err := path.LookPath(program, "/")
		if err != nil {
			continue
		}
		if info, err := os.Stat(file); err == nil {
			file, _ = filepath.EvalSymlinks(file) // Nix gives every version the same time
			fmt.Fprintln(w, program, file, info.Size(), info.ModTime().UnixNano())
		}
	}
}
