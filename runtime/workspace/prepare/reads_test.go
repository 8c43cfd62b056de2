package prepare

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAResultDependsOnTheFilesThatTheCommandReads(t *testing.T) {
	type files map[string]string
	const source = "web/index.js"
	for _, test := range []struct {
		script, subdir string
		files          files
		inputs         []string
		read, unread   string
	}{
		{script: "npm ci", files: files{"package.json": `{"scripts": {"build": "tsc", "prepare": "husky", "postinstall": "patch-package"}}`}, read: "patches/a+1.patch .pnpmfile.cjs", unread: source},
		{script: "pnpm install", files: files{"package.json": `{"dependencies": {"a": "file:libs/a", "b": "./b.tgz", "c": "link:web"}}`}, read: "libs/a/x.js b.tgz", unread: source},
		{script: "npm ci", files: files{"package.json": `{"scripts": {"prepare": "npm run build", "build": "tsc"}}`}, read: source},
		{script: "npm ci --ignore-scripts", files: files{"package.json": `{"scripts": {"prepare": "tsc"}}`}, unread: source},
		{script: "yarn", files: files{"package.json": `{"workspaces": ["p/*"]}`, "p/a/package.json": `{"scripts": {"postinstall": "cp x y"}}`}, read: "p/a/x", unread: source},
		{script: "pnpm i", files: files{"pnpm-workspace.yaml": "packages:\n  - p/a\n", "p/a/package.json": `{"scripts": {"install": "node x.js"}}`}, read: source},
		{script: "npm ci", files: files{"fixture/package.json": `{"scripts": {"install": "tsc"}}`}, unread: source},
		{script: "npm --prefix ui ci", files: files{"ui/package.json": `{"scripts": {"install": "cat a"}}`}, read: "ui/a", unread: "ui/b"},
		{script: "cat a", subdir: "web", read: "web/a", unread: source},
		{script: "python3 -m venv .venv && .venv/bin/pip install -r deps/dev.in -e .", files: files{"deps/dev.in": "-r base.in # web\nweb\n./libs/a[x]\n", "deps/base.in": "-c../pins\n"}, read: "deps/dev.in deps/base.in pins libs/a/x.py", unread: source},
		{script: "pip install .", read: source},
		{script: "uv sync", files: files{"uv.lock": "source = { editable = \".\" }\nsource = { directory = \"libs/a\" }\n"}, read: "libs/a/x.py", unread: source},
		{script: "uv sync", files: files{"uv.lock": `source = { editable = "a" }`, "a/pyproject.toml": `build-backend = "maturin"`}, read: "a/lib.rs"},
		{script: "pip install -e .", files: files{"pyproject.toml": `dependencies = {file = ["deps/a.in", "deps/b.in"]}`}, read: "deps/a.in deps/b.in", unread: source},
		{script: "pip install -e .", files: files{"setup.py": `setup(packages=["web"], install_requires=open('deps/a.in').readlines())`}, read: "deps/a.in", unread: source},
		{script: "pip install -e .", files: files{"setup.cfg": "install_requires = file: deps/a.in, deps/b.in\n"}, read: "deps/a.in deps/b.in", unread: source},
		{script: "sh ../deps.sh && pip install -r ../common.txt", read: "../deps.sh ../common.txt", unread: source},
		{script: "npm ci", files: files{"package.json": `{"workspaces": ["web"], "scripts": {"prepare": "is-ci || husky install"}}`, "web/package.json": `{"scripts": {"build": "tsc"}}`}, unread: source + " .husky/pre-commit"},
		{script: "uv sync --locked", files: files{"uv.lock": `source = { editable = "." }`, "pyproject.toml": "readme = \"README.md\"\npackages = [\"web\"]"}, unread: source + " README.md"},
		{script: "composer install", files: files{"composer.json": `{"autoload": {"classmap": ["lib"]}}`}, read: "lib/New.php"},
		{script: "poetry install", files: files{"pyproject.toml": "a = {path = \"a\"}\nw = {path = \"web\", develop = true}"}, read: "a/x.py", unread: source},
		{script: "./bin/deps", files: files{"bin/deps": "#!/usr/bin/env bash\n. \"$(dirname \"$0\")/lib\"\n", "bin/lib": "cat conf/*.ini <list\n"}, read: "bin/deps bin/lib conf/a.ini list", unread: source + " conf/b"},
		{script: "./bin/deps", files: files{"bin/deps": "#!/usr/bin/env python3\n"}, read: source},
		{script: `sh -c 'cat "$FILE"'`, read: source},
		{script: "sh ~/deps.sh && cp $HOME/shop.env .env", files: files{"../deps.sh": "cat list"}, read: "../deps.sh list ../shop.env", unread: source},
		{script: "npm ci && ~/deps && python3 ../gen.py", inputs: []string{"web/*.json"}, files: files{"../deps": "#!/bin/sh\ncat list"}, read: "../deps list ../gen.py", unread: source},
		{script: "pnpm --filter config build", files: files{"pnpm-workspace.yaml": "packages: [p/*]", "p/config/package.json": `{"scripts": {"build": "tsc"}}`}, read: source},
		{script: "npm ci -w docs", files: files{"package.json": `{"scripts": {"ci": "tsc", "docs": "tsc"}}`}, unread: source},
		{script: "pnpm i", files: files{"pnpm-lock.yaml": "  lib@file:p/lib:\n    resolution: {directory: p/lib, type: directory}\n"}, read: "p/lib/x.js", unread: source},
		{script: "pnpm i", subdir: "js/p/a", files: files{"js/pnpm-workspace.yaml": "packages: [p/*]", "js/p/b/package.json": `{"scripts": {"install": "cat x"}}`}, read: "js/p/b/x", unread: source},
		{script: "cd py/a && uv sync", files: files{"py/a/pyproject.toml": "", "py/uv.lock": `source = { directory = "libs/b" }`}, read: "py/libs/b/x.py", unread: source},
		{script: "make deps", read: "Makefile " + source},
		{script: "make deps && node gen.js", inputs: []string{"proto"}, read: "Makefile gen.js proto/a", unread: source},
	} {
		c, dir := newCheckout(t, test.inputs...)
		c.Script, c.Subdir = test.script, test.subdir
		write := func(name, text string) {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
		}
		key := func() string {
			key, err := Key(t.Context(), c, []string{"HOME=" + filepath.Dir(dir)})
			check(t, err)
			return key
		}
		for _, name := range strings.Fields(test.read + " " + test.unread) {
			write(name, "")
		}
		for name, text := range test.files {
			write(name, text)
		}
		sh(t, dir, "git add .")
		for names, want := range map[string]bool{test.read: true, test.unread: false} {
			for _, name := range strings.Fields(names) {
				before := key()
				write(name, test.files[name]+"\n")
				if changed := key() != before; changed != want {
					t.Errorf("%s with %v: want it to depend on %s: %v", test.script, test.files, name, want)
				}
			}
		}
	}
}
