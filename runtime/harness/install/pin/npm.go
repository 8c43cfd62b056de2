package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/harness/install"
)

type manifest struct {
	Name, Version string
	Bin           map[string]string
	Engines       struct{ Node string }
	Dist          struct{ Integrity string }
}

var errUnpublished = errors.New("the registry does not have it")

func view(spec string) (m manifest, err error) {
	out, err := npm("/", "view", "--json", spec, "name", "version", "bin", "engines", "dist")
	if err == nil {
		err = json.Unmarshal(out, &m)
	} else if bytes.Contains(out, []byte(`"E404"`)) {
		err = errUnpublished
	}
	if err == nil && !strings.HasPrefix(m.Dist.Integrity, "sha512-") {
		err = errors.New("it has no SHA-512")
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", spec, err)
	}
	return m, nil
}

func npm(dir string, args ...string) ([]byte, error) {
	cmd := exec.Command("npm", append(args, "--loglevel=error")...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	return cmd.Output()
}

// A native runtime has a package for each platform, and needs nothing else.
type native struct {
	main, program string
	spec          func(t target, version string) string
	from          func(target) string
}

func (n native) pin(version string) (install.Pin, error) {
	main, err := view(n.main + "@" + version)
	if err != nil {
		return install.Pin{}, err
	}
	pin := install.Pin{Version: main.Version, Program: n.program}
	for _, t := range targets {
		spec := n.spec(t, main.Version)
		if i := slices.IndexFunc(pin.Parts, func(p install.Part) bool { return p.String() == spec }); i >= 0 {
			pin.Parts[i].Platforms = append(pin.Parts[i].Platforms, t.platform())
			continue
		}
		m, err := view(spec)
		if errors.Is(err, errUnpublished) {
			log.Printf("left out for %s: %v", t.platform(), err)
			continue
		} else if err != nil {
			return pin, err
		}
		part := install.Part{Package: m.Name, Version: m.Version, Integrity: m.Dist.Integrity, Platforms: []install.Platform{t.platform()}}
		if n.from != nil {
			part.From = n.from(t)
		}
		pin.Parts = append(pin.Parts, part)
	}
	return pin, nil
}

// A script is JavaScript with a tree of dependencies, less the packages whose
// names begin with harness: a bridge is given our pinned one instead.
type script struct{ main, harness string }

// A locked is an entry of package-lock.json.
type locked struct {
	Name, Version, Integrity   string
	OS, CPU, Libc              []string
	Optional, HasInstallScript bool
	InBundle                   bool
}

func (s script) pin(version string) (install.Pin, error) {
	main, err := view(s.main + "@" + version)
	if err != nil {
		return install.Pin{}, err
	}
	tree, err := resolve(main)
	if err != nil {
		return install.Pin{}, err
	}
	pin := install.Pin{
		Version:   main.Version,
		Program:   path.Clean(slices.Sorted(maps.Values(main.Bin))[0]),
		LeastNode: cmp.Or(strings.TrimPrefix(main.Engines.Node, ">="), "22"),
	}
	for _, dir := range slices.Sorted(maps.Keys(tree)) {
		l := tree[dir]
		if dir == "" || l.InBundle {
			continue
		}
		name := cmp.Or(l.Name, dir[strings.LastIndex(dir, "node_modules/")+len("node_modules/"):])
		platforms := l.platforms()
		// No install script is ever run, so an addon that needs one is useless.
		if s.harness != "" && strings.HasPrefix(name, s.harness) || l.Optional && l.HasInstallScript || len(platforms) == 0 {
			continue
		}
		if len(platforms) == len(targets) {
			platforms = nil
		}
		if !strings.HasPrefix(l.Integrity, "sha512-") {
			return pin, fmt.Errorf("%s has no SHA-512", name)
		}
		// The main package goes at the top.
		if rest, nested := strings.CutPrefix(dir+"/", "node_modules/"+s.main+"/"); nested {
			dir = strings.TrimSuffix(rest, "/")
			if _, clash := tree[dir]; clash && dir != "" {
				return pin, fmt.Errorf("it needs two versions of %s at the top", name)
			}
		}
		pin.Parts = append(pin.Parts, install.Part{Package: name, Version: l.Version, Integrity: l.Integrity, Platforms: platforms, To: dir})
	}
	return pin, nil
}

func resolve(m manifest) (map[string]locked, error) {
	dir, err := os.MkdirTemp("", "pin")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if _, err := npm(dir, "install", "--prefix", dir, "--package-lock-only", "--ignore-scripts", "--no-audit", m.Name+"@"+m.Version); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return nil, err
	}
	var lock struct{ Packages map[string]locked }
	err = json.Unmarshal(text, &lock)
	return lock.Packages, err
}

func (l locked) platforms() (all []install.Platform) {
	allows := func(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }
	for _, t := range targets {
		if allows(l.OS, t.os) && allows(l.CPU, t.cpu()) && allows(l.Libc, either(t.musl, "musl", "glibc")) {
			all = append(all, t.platform())
		}
	}
	return all
}
