package prepare

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

var (
	nodeManagers   = strings.Fields("npm pnpm yarn bun")
	nodeVerbs      = strings.Fields("ci install i clean-install rebuild fetch config focus")
	installScripts = strings.Fields("preinstall install postinstall prepublish preprepare prepare postprepare")
)

// A nodePackage is a package.json.
type nodePackage struct {
	dir     string
	Scripts map[string]string `json:"scripts"`
}

// nodeManager studies a call of npm or one of its kind.
func (r *reads) nodeManager(args []string, dir string) {
	r.locations(args)
	if at := slices.IndexFunc(args, func(word string) bool { return word == "exec" || word == "dlx" || word == "x" }); at >= 0 {
		r.call(args[at+1:], dir)
		return
	}
	installs := !slices.Contains(args, "run") &&
		(slices.ContainsFunc(args, func(word string) bool { return slices.Contains(nodeVerbs, word) }) || !slices.ContainsFunc(args, func(word string) bool { return !isOption(word) }))
	var scripts []string
	for _, name := range args {
		// A verb that does not come first may be a package's name, as in `pnpm --filter config build`.
		if !installs || !slices.Contains(nodeVerbs, args[0]) && !slices.Contains(nodeVerbs, name) {
			scripts = append(scripts, "pre"+name, name, "post"+name)
		}
	}
	if installs && !slices.Contains(args, "--ignore-scripts") {
		scripts = append(scripts, installScripts...)
	}
	known := installs
	for _, p := range r.nodePackages() {
		for _, name := range scripts {
			code, found := p.Scripts[name]
			if known = known || found; found && r.isFirst(p.dir+" "+name) {
				r.addDir(p.dir)
				r.shell(code, p.dir)
			}
		}
	}
	if !known { // Yarn, pnpm and Bun run a package's program by its name
		r.call(args, dir)
	}
}

// nodePackages returns the packages in the command's directories, their workspaces' members and
// their local dependencies. It takes the files that those name as dependencies or patches.
func (r *reads) nodePackages() (packages []nodePackage) {
	seen := map[string]bool{}
	for queue := slices.Clone(r.dirs); len(queue) > 0; queue = queue[1:] {
		p := nodePackage{dir: queue[0]}
		if seen[p.dir] {
			continue
		}
		seen[p.dir] = true
		manifest := readText(filepath.Join(p.dir, "package.json"))
		var fields map[string]json.RawMessage
		if manifest != "" && (json.Unmarshal([]byte(manifest), &p) != nil || json.Unmarshal([]byte(manifest), &fields) != nil) {
			r.unknown = true
		}
		packages = append(packages, p)
		r.unknown = r.unknown || r.isTracked(filepath.Join(p.dir, "binding.gyp"))
		patches, _ := filepath.Glob(filepath.Join(p.dir, "patches", "*.patch")) // patch-package also applies one that is not tracked yet
		r.files = append(r.files, patches...)
		// pnpm copies the members that are injected, and only its lock file says which those are.
		for _, rest := range strings.Split(readText(filepath.Join(p.dir, "pnpm-lock.yaml")), "resolution: {directory: ")[1:] {
			copied, _, _ := strings.Cut(rest, ", type: ")
			r.add(filepath.Join(p.dir, strings.Trim(copied, `'"`)))
		}

		for _, word := range quotedWords(string(fields["workspaces"]) + " " + readText(filepath.Join(p.dir, "pnpm-workspace.yaml"))) {
			for _, member := range r.matching(p.dir, word+"/package.json") {
				queue = append(queue, filepath.Dir(member))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			for _, word := range quotedWords(string(fields[name])) {
				kind, path, _ := strings.Cut(word, ":")
				if strings.HasSuffix(name, "ependencies") && strings.HasPrefix(word, ".") {
					kind, path = "file", word
				}
				if path = filepath.Join(p.dir, path); kind == "file" { // all but npm copy a directory
					r.add(path)
					queue = append(queue, path)
				}
			}
		}
	}
	return packages
}

// quotedWords splits JSON or YAML into its strings, roughly.
func quotedWords(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("\"'[], \t\r\n", c) })
}
