package prepare

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var pythonManagers = strings.Fields("uv poetry pdm pipenv")

// compilerSigns in a project's manifest say that even an editable install compiles its sources.
var compilerSigns = strings.Fields("maturin scikit_build scikit-build mesonpy Cython cython ext_modules ext-modules setuptools_rust setuptools-rust cmdclass build.hooks.custom")

// localPath matches a dependency on a path, in a manifest or in uv's lock file.
var localPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\b(?:editable|directory|path|file) *= *["']|PROJECT_ROOT}/|root:uri}/)([^"']+)`)
})

// namedFile matches what may be a list of requirements, from which a manifest takes its dependencies.
var namedFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w./-]+\.(?:txt|in|pip)\b`) })

// pip studies pip's arguments, or the words of a requirements file.
func (r *reads) pip(args []string) {
	for i, word := range args {
		isEditable := strings.HasPrefix(word, "--editable=") || i > 0 && slices.Contains([]string{"-e", "--editable"}, args[i-1])
		isList := strings.HasPrefix(word, "--requirement=") || strings.HasPrefix(word, "--constraint=") ||
			i > 0 && slices.Contains([]string{"-r", "-c", "--requirement", "--constraint"}, args[i-1])
		if strings.HasPrefix(word, "-r") || strings.HasPrefix(word, "-c") {
			word, isList = word[2:], true
		}
		word, _, _ = strings.Cut(strings.TrimPrefix(optionValue(word), "file:"), "[")
		word, _, _ = strings.Cut(word, "#")
		for _, path := range r.resolve(word) {
			switch {
			case isList, r.isTracked(path) && filepath.Ext(path) == ".txt":
				r.requirements(path)
			case isEditable:
				r.pythonProject(path)
			case strings.ContainsAny(word, "./"): // any other word is the name of a package
				r.add(path)
				r.pythonProject(path)
			}
		}
	}
}

func (r *reads) requirements(file string) {
	for line := range strings.Lines(r.study(file)) {
		r.addDir(filepath.Dir(file))
		line, _, _ = strings.Cut(" "+line, " #")
		if !strings.Contains(line, "--hash=") || strings.Contains(line, "/") {
			r.pip(strings.Fields(line))
		}
	}
}

// pythonProject studies the project in a directory, and its local dependencies. One that is not editable is copied.
func (r *reads) pythonProject(dir string) {
	if len(r.trackedUnder(dir)) == 0 {
		return
	}
	manifest := r.study(filepath.Join(dir, "pyproject.toml")) + r.study(filepath.Join(dir, "setup.py"))
	for _, name := range namedFile().FindAllString(manifest+r.study(filepath.Join(dir, "setup.cfg")), -1) {
		if path := filepath.Join(dir, name); r.isTracked(path) {
			r.add(path)
		}
	}
	r.unknown = r.unknown || slices.ContainsFunc(compilerSigns, func(sign string) bool { return strings.Contains(manifest, sign) })
	for line := range strings.Lines(manifest + r.study(filepath.Join(dir, "Pipfile")) + r.study(filepath.Join(dir, "uv.lock"))) {
		if strings.Contains(line, "https://") { // most of a lock file
			continue
		}
		for _, found := range localPath().FindAllStringSubmatch(line, -1) {
			path := filepath.Join(dir, found[1])
			if !strings.Contains(line, "editable") && !strings.Contains(line, "develop = true") {
				r.add(path)
			}
			r.pythonProject(path)
		}
	}
}
