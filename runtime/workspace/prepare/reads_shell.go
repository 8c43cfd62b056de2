package prepare

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// readNothing are the programs whose result depends on the contents of no file in a checkout.
	readNothing = strings.Fields(`: [ test true false echo printf set unset exit return shift break continue read wait sleep kill umask
		mkdir rmdir rm touch chmod ln mktemp pwd dirname basename readlink realpath date seq ps id uname hostname which type popd
		husky lefthook simple-git-hooks only-allow is-ci playwright cypress venv virtualenv ensurepip`)
	// readArguments are those that read only the usual inputs and what their arguments name.
	readArguments = strings.Fields(`cat cp mv install ls stat cut head tail sed awk grep sort uniq tr wc tee cmp diff jq patch git
		tar unzip gzip gunzip base64 cksum md5sum shasum sha256sum curl wget patch-package prisma`)
	// wrappers run their arguments as a command.
	wrappers = strings.Fields("env exec command time nice npx bunx corepack cross-env")
	shells   = strings.Fields("sh bash dash zsh source .")

	// installVerbs has the subcommands that install packages and build none of the project's own sources.
	installVerbs = map[string]string{
		"uv": "sync venv python", "poetry": "install sync config env", "pdm": "install sync", "pipenv": "install sync",
		"bundle": "install config check", "cargo": "fetch", "go": "download", "mix": "deps.get", "mise": "install",
	}
	// impliedFiles are read by a program that is not told their name.
	impliedFiles = map[string]string{"make": "{GNUmakefile,[Mm]akefile,**/*.mk}", "just": "{,.}[Jj]ustfile", "task": "Taskfile.y*ml", "rake": "Rakefile"}
)

// expanded stands for a part of a word that is not known until the command runs.
const expanded = "\x00"

// shell studies shell code. dir is the directory of the file that holds it.
func (r *reads) shell(code, dir string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(code), "")
	if err != nil {
		r.unknown = true
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			var words []string
			for _, word := range node.Args {
				words = append(words, wordText(word.Parts, dir))
			}
			r.call(words, dir)
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn {
				r.arguments(wordText(node.Word.Parts, dir))
			}
		case *syntax.WordIter:
			for _, word := range node.Items {
				r.addWord(wordText(word.Parts, dir))
			}
		}
		return true
	})
}

// wordText returns a word without its quotes. It knows the usual ways in which a script finds its own directory.
func wordText(parts []syntax.WordPart, dir string) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += part.Value
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += wordText(part.Parts, dir)
		default:
			var code strings.Builder
			_ = syntax.NewPrinter().Print(&code, part) // without it, the part counts as not known
			switch strings.NewReplacer(`"`, "", "{", "", "}", "").Replace(code.String()) {
			case "$(dirname $0)", "$(dirname $BASH_SOURCE[0])":
				text += dir
			case "$PWD", "$(pwd)", "$(git rev-parse --show-toplevel)":
				text += "."
			case "$HOME":
				text += "~"
			default:
				text += expanded
			}
		}
	}
	return text
}

// mayBeAnyFile reports whether a word has a variable in it, and may be a path in a checkout.
func mayBeAnyFile(word string) bool {
	return strings.Contains(word, expanded) && !strings.HasPrefix(word, "/") && !strings.HasPrefix(word, "~") && !strings.Contains(word, "://")
}

func isOption(word string) bool { return strings.HasPrefix(word, "-") }

// optionValue returns what follows the equals sign of an option, and any other word as it is.
func optionValue(word string) string {
	if _, value, found := strings.Cut(word, "="); found && isOption(word) {
		return value
	}
	return word
}

// call studies one simple command.
func (r *reads) call(words []string, dir string) {
	start := slices.IndexFunc(words, func(word string) bool { return !isOption(word) && !strings.Contains(word, "=") })
	if start < 0 {
		return
	}
	program, args := filepath.Base(words[start]), words[start+1:]
	if slices.Contains(readNothing, program) || program == "command" && slices.Contains(args, "-v") {
		return
	}
	r.unknown = r.unknown || slices.ContainsFunc(args, mayBeAnyFile)
	isVerb := func(word string) bool { return slices.Contains(strings.Fields(installVerbs[program]), word) }
	switch {
	case strings.Contains(words[start], "/") && slices.ContainsFunc(r.resolve(words[start]), r.isTracked):
		r.script(words[start], false)
		r.locations(args)
	case program == "cd", program == "pushd":
		r.locations(args)
	case slices.Contains(readArguments, program):
		r.arguments(args...)
	case slices.Contains(wrappers, program), strings.HasPrefix(program, "python") && len(args) > 1 && args[0] == "-m":
		r.call(args, dir)
	case slices.Contains(shells, program):
		r.runShell(args, dir)
	case slices.Contains(nodeManagers, program):
		r.nodeManager(args, dir)
	case program == "pip", program == "pip3", program == "pip-sync", program == "uv" && slices.Contains(args, "pip"):
		r.pip(args)
	case slices.ContainsFunc(args, isVerb) && !slices.Contains(args, "run"), program == "bundle" && len(args) == 0:
		r.locations(args)
		r.unknown = r.unknown || slices.Contains(args, "--no-editable")
		for _, dir := range r.dirs {
			if slices.Contains(pythonManagers, program) {
				r.pythonProject(dir)
			}
		}
	default:
		r.unknown = true
		if strings.Contains(words[start], "/") && slices.ContainsFunc(r.resolve(words[start]), r.isSource) {
			r.script(words[start], false)
		}
		r.locations(args)
		r.addWord(impliedFiles[program])
	}
}

// arguments takes the files that the words name, and those in the directories that they name.
func (r *reads) arguments(words ...string) {
	for _, word := range words {
		r.unknown = r.unknown || mayBeAnyFile(word)
		r.addWord(strings.ReplaceAll(optionValue(word), expanded, "*"))
	}
}

// locations takes the files that the words name. A directory that they name is a place to run in.
func (r *reads) locations(words []string) {
	for _, word := range words {
		r.add(slices.DeleteFunc(r.resolve(optionValue(word)), func(path string) bool { return !r.isSource(path) })...)
		r.enter(optionValue(word))
	}
}

// runShell studies what a shell is given to run.
func (r *reads) runShell(args []string, dir string) {
	switch at := slices.IndexFunc(args, func(word string) bool { return !isOption(word) }); {
	case at < 0: // it reads a pipe
		r.unknown = true
	case at > 0 && strings.HasSuffix(args[at-1], "c"):
		r.shell(args[at], dir)
	case filepath.Base(args[at]) != "activate": // a virtualenv's, which is an output
		r.script(args[at], true)
		r.locations(args[at+1:])
	}
}

// script studies a program of the project's or the user's own. Only a shell script can be understood.
func (r *reads) script(word string, isShell bool) {
	paths := slices.DeleteFunc(r.resolve(word), func(path string) bool { return !isRegular(path) })
	r.unknown = r.unknown || len(paths) == 0
	for _, path := range paths {
		code := r.study(path)
		firstLine, _, _ := strings.Cut(code, "\n")
		namesShell := slices.ContainsFunc(strings.Fields(firstLine), func(word string) bool { return slices.Contains(shells, filepath.Base(word)) })
		if isShell || namesShell || !strings.HasPrefix(code, "#!") {
			r.shell(code, filepath.Dir(path))
		} else {
			r.unknown = true
		}
	}
}
