package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

// References are what a launch's settings need besides the profile's usual files.
type References struct {
	Files    map[string]string // files and directories on this computer, by their names in the staged home
	Withheld []string          // names in the staged home that are not copied, although their directory is
	Programs []Dependency      // that the target must have
	Gaps     []Gap

	guardFiles []string // the files that a guard names, by their names in the checkout or the staged home
}

// A Dependency is a program that the user's set-up runs.
type Dependency struct {
	Program string
	UsedBy  string // a file
	Guard   bool
}

// A Gap is a part of the user's set-up that can't follow to the target.
type Gap struct {
	Text  string
	Guard bool // without it, the agent can do what the user forbids
}

// A Rewrite replaces a path in a file, once the worker knows where the staged home is.
type Rewrite struct {
	File      string `json:"file"` // in the staged home, or with InProject in the checkout
	InProject bool   `json:"in_project,omitempty"`
	Old       string `json:"old"`
	New       string `json:"new"` // absolute, or relative to the staged home
}

const (
	// OutsideDir, in a staged home, holds the files from outside the profile's home, under their absolute paths.
	OutsideDir = "mj-outside"
	// argumentsFile stands for the profile's arguments in a Rewrite.
	argumentsFile = "the profile's args"

	maxReferencedBytes = 16 << 20
)

// systemDirs hold files that belong to a machine, and are never copied.
var systemDirs = strings.Fields("/bin /sbin /usr /lib /etc /dev /proc /sys /nix /snap /opt/homebrew /System /Library /Applications")

// A referrer is a file that may refer to others.
type referrer struct {
	path      string // on this computer
	name      string // in the staged home or the checkout
	inProject bool
	guard     bool // a guard runs it
}

// A referenceFinder follows references from file to file. It runs in the daemon.
type referenceFinder struct {
	References
	def  *Definition
	l    *Launch
	seen map[referrer]bool
}

// findReferences follows all that the settings of l refer to, and adds to l.Rewrites.
func (d *Definition) findReferences(l *Launch) References {
	f := &referenceFinder{References: References{Files: map[string]string{}}, def: d, l: l, seen: map[referrer]bool{}}
	home := l.Profile.Home
	for _, name := range slices.Sorted(maps.Keys(l.Settings)) {
		f.read(referrer{path: filepath.Join(home, name), name: name}, l.Settings[name])
	}
	for _, name := range globAll(home, d.alsoRefer) {
		f.readFile(referrer{path: filepath.Join(home, name), name: name})
	}
	for _, arg := range l.Profile.Args {
		if _, value, ok := strings.Cut(arg, "="); ok && arg[0] == '-' {
			arg = value
		}
		f.follow(referrer{path: filepath.Join(home, argumentsFile), name: argumentsFile}, mention{text: arg, kind: inCommand})
	}
	for _, dir := range d.sharedSkills {
		if !l.Local() || d.movesUserHome {
			f.addSkills(filepath.Join(os.Getenv("HOME"), dir))
		}
	}
	if l.Local() {
		return f.References
	}
	if l.leavesProject() {
		for _, name := range l.Project.Loaded {
			f.readFile(referrer{path: filepath.Join(l.SourceTop, name), name: name, inProject: true})
		}
	}
	for _, file := range d.systemSettings {
		if homefs.Exists(file) {
			f.addGap(true, "%s holds this computer's managed settings, which are not copied", file)
		}
	}
	return f.References
}

func globAll(dir string, globs []string) (names []string) {
	for _, glob := range globs {
		found, _ := doublestar.Glob(os.DirFS(dir), glob, doublestar.WithFilesOnly()) // fails only on a malformed one
		names = append(names, found...)
	}
	return names
}

// addSkills adds the skills of a directory that several harnesses share. The profile's own come first.
func (f *referenceFinder) addSkills(dir string) {
	entries, _ := os.ReadDir(dir) // most users have none
	for _, entry := range entries {
		if name := "skills/" + entry.Name(); !homefs.Exists(filepath.Join(f.l.Profile.Home, name)) {
			f.Files[name] = cmp.Or(f.Files[name], filepath.Join(dir, entry.Name()))
		}
	}
}

func (f *referenceFinder) readFile(from referrer) {
	if data, err := readSmallFile(from.path); err == nil {
		f.read(from, data)
	}
}

func readSmallFile(file string) ([]byte, error) {
	if info, err := os.Stat(file); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > maxReferencedBytes {
		return nil, fmt.Errorf("%s is not a file of at most 16 MiB", file)
	}
	return os.ReadFile(file)
}

func (f *referenceFinder) read(from referrer, data []byte) {
	if f.seen[from] {
		return
	}
	f.seen[from] = true
	for _, m := range mentionsIn(from.name, data) {
		m.guard = m.guard || from.guard
		if m.kind != calledProgram {
			f.follow(from, m)
		} else if f.isInstalled(m.text) {
			f.addProgram(from, m)
		}
	}
}

// isInstalled reports whether a command is a program on the user's PATH, or one of the system's. Other paths are followed.
func (f *referenceFinder) isInstalled(command string) bool {
	env := environ.List{"PATH=" + strings.Join([]string{environ.List(f.l.Profile.Env).Get("PATH"), f.l.CallerPath, os.Getenv("PATH")}, ":")}
	_, err := env.LookPath(command, "/")
	return err == nil && (!strings.Contains(command, "/") || isSystemFile(command))
}

// variable returns what a variable holds when the harness is run by hand.
func (f *referenceFinder) variable(name string) string {
	switch {
	case name == f.def.HomeVariable:
		return f.def.homeValue(f.l.Profile.Home)
	case strings.HasSuffix(name, "_PROJECT_DIR"):
		return f.l.Source
	}
	return cmp.Or(environ.List(f.l.Profile.Env).Get(name), os.Getenv(name))
}

// follow finds the file that m names, if any.
func (f *referenceFinder) follow(from referrer, m mention) {
	spelled := m.expand(f.variable)
	if spelled == "" || len(spelled) > 1024 {
		return
	}
	if filepath.IsAbs(spelled) && homefs.Exists(spelled) {
		// On this computer the file is in reach, unless the spelling leads into the staged home.
		if !f.l.Local() || strings.Contains(m.text, f.def.HomeVariable) {
			f.take(from, m, filepath.Clean(spelled), "")
		}
		return
	}
	names, dirs := []string{spelled}, []string{filepath.Dir(from.path), filepath.Dir(homefs.RealPath(from.path))}
	if m.kind == inScript {
		names = besideScript(spelled)
	} else if from.inProject && m.kind != imported {
		dirs = append(dirs, f.l.Source)
	}
	for _, name := range names {
		for _, dir := range dirs {
			file := filepath.Join(dir, name)
			info, err := os.Stat(file)
			if err == nil && (!info.IsDir() || strings.Contains(spelled, "/") && !isWithin(file, dir)) {
				f.take(from, m, file, path.Join(path.Dir(from.name), name))
				return
			}
		}
	}
}

// take sees that a file is there for m. A relative m expects the file under the name beside.
func (f *referenceFinder) take(from referrer, m mention, file, beside string) {
	l := f.l
	if name, ok := relativeTo(l.SourceTop, file); ok && l.leavesProject() && !isWithin(l.Profile.Home, file) && (from.inProject || beside == "") {
		f.readFile(referrer{file, name, true, m.guard}) // the checkout has it
		if m.guard && (m.kind != inScript || isScript(name, nil)) {
			f.guardFiles = append(f.guardFiles, name)
		}
		if beside == "" && !strings.Contains(m.text, "_PROJECT_DIR") {
			f.rewrite(from, m, path.Join(l.Checkout, name))
		}
		return
	}
	name, inHome := relativeTo(l.Profile.Home, file)
	inPlace := !from.inProject && filepath.IsLocal(beside)
	switch {
	case inPlace:
		name = beside
	case l.Local() && !inHome:
		f.rewrite(from, m, file)
		return
	case isSystemFile(file) && !inHome:
		switch _, err := exec.LookPath(file); {
		case m.kind == inScript:
		case err == nil:
			f.addProgram(from, m)
		case isScript(file, nil) || isInstructions(file):
			f.addGap(m.guard, "%s, which %s names, is among this computer's system files, and is not copied", file, from.name)
		}
		return
	case f.isCommitted(from): // which may come from anybody, and so does not choose what leaves this computer
		f.addGap(m.guard, "%s, which the committed %s names, is not copied", file, from.name)
		return
	case !inHome:
		name = OutsideDir + file
	}
	if inHome && f.def.managesFile(name) {
		return
	}
	if f.copy(from, m, referrer{path: file, name: name, guard: m.guard}, inHome) && !inPlace {
		f.rewrite(from, m, name)
	}
}

// managesFile reports whether a name in the home is staged in another way, or never.
func (d *Definition) managesFile(name string) bool {
	return name == "." || name == d.Login.Path || d.Login.Choose != nil && path.Dir(name) == path.Dir(d.Login.Path) ||
		Matches(slices.Concat(d.Settings, d.Conversation), name) || Matches(d.Conversation, name+"/x")
}

// copy adds a file to the staged home, unless it can't work there or may hold a secret.
func (f *referenceFinder) copy(from referrer, m mention, to referrer, inHome bool) bool {
	refuse := func(why string) bool {
		// A script also names files that it only writes, or that it protects. A missing data file is no
		// proof that a guard fails.
		if m.kind != inScript {
			f.addGap(m.guard, "%s, which %s names, %s", to.path, from.name, why)
		}
		return false
	}
	if info, err := os.Stat(to.path); err == nil && info.IsDir() {
		if !isCodeDir(to.path, m) && (!inHome || m.kind != wholeValue) {
			return refuse("is a directory, and is not copied")
		}
		f.Files[to.name] = to.path
		return true
	}
	data, err := readSmallFile(to.path)
	_, notProgram := exec.LookPath(to.path)
	isCode := isScript(to.name, data) || isInstructions(to.name) || notProgram == nil
	switch binary := bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0; {
	case f.l.Local() && err == nil:
	case notProgram == nil && (binary || err != nil):
		if !f.l.Target.Container() {
			f.addProgram(from, m) // that machine may have its own
			return false
		}
		m.kind = inCommand
		return refuse("is a program compiled for this computer")
	case err != nil:
		return refuse("is not copied: " + err.Error())
	case isCredentialFile(to.path, isCode):
		if m.guard {
			f.guardFiles = append(f.guardFiles, to.name)
		}
		return refuse("looks like a credential, and stays on this computer")
	case isScript(to.name, data) && !f.l.CarrySecrets && (f.l.Target.Container() || !inHome) && gitconfig.HoldsSecret(data):
		f.Withheld, m.kind = append(f.Withheld, to.name), inCommand
		return refuse("may hold a secret: " + carryHint)
	case isCode, inHome, m.kind == imported, path.Ext(to.name) == ".txt" && m.kind != inScript:
	case m.kind == inScript && !isWithin(filepath.Dir(homefs.RealPath(from.path)), homefs.RealPath(to.path)):
		return false
	case !f.l.CarrySecrets:
		m.kind = inCommand
		return refuse("may hold a secret: " + carryHint)
	}
	f.Files[to.name] = to.path
	if isCode || m.kind != inScript {
		f.read(to, data)
	}
	return true
}

// isCodeDir reports whether dir is a skill, a plugin, a directory of those, or a module that a script imports.
func isCodeDir(dir string, m mention) bool {
	signs := []string{"SKILL.md", "*/SKILL.md", ".claude-plugin", ".codex-plugin"}
	if m.kind == inScript && strings.HasPrefix(m.text, "./") {
		signs = []string{"*.py", "index.js"}
	} else if m.kind == inScript {
		return false
	}
	return slices.ContainsFunc(signs, func(sign string) bool {
		found, _ := fs.Glob(os.DirFS(dir), sign)
		return len(found) > 0
	})
}

func (f *referenceFinder) isCommitted(from referrer) bool {
	_, untracked := f.l.Project.Files[from.name]
	return from.inProject && !untracked
}

func (f *referenceFinder) rewrite(from referrer, m mention, to string) {
	if f.isCommitted(from) {
		f.addGap(m.guard, "%s, which the committed %s names, has another path there", m.text, from.name)
		return
	}
	if strings.Contains(m.text, `\ `) {
		to = strings.ReplaceAll(to, " ", `\ `)
	}
	f.l.Rewrites = append(f.l.Rewrites, Rewrite{from.name, from.inProject, strings.TrimPrefix(m.text, "file://"), to})
}

func (f *referenceFinder) addProgram(from referrer, m mention) {
	program := m.expand(func(name string) string { return map[string]string{"HOME": "~"}[name] })
	if needed := (Dependency{program, from.name, m.guard}); !f.l.Local() && !environ.IsShellBuiltin(program) && !slices.Contains(f.Programs, needed) {
		f.Programs = append(f.Programs, needed)
	}
}

func (r *References) addGap(guard bool, format string, args ...any) {
	if gap := (Gap{fmt.Sprintf(format, args...), guard}); !slices.Contains(r.Gaps, gap) {
		r.Gaps = append(r.Gaps, gap)
	}
}

func isSystemFile(file string) bool {
	return !isWithin(os.Getenv("HOME"), file) && slices.ContainsFunc(systemDirs, func(dir string) bool { return isWithin(dir, file) })
}

// relativeTo returns the name of file in dir, if it is there.
func relativeTo(dir, file string) (string, bool) {
	name, err := filepath.Rel(dir, file)
	return name, dir != "" && err == nil && filepath.IsLocal(name)
}

func isWithin(dir, file string) bool {
	_, ok := relativeTo(dir, file)
	return ok
}

// Matches reports whether name matches one of the globs, in which ** spans directories.
func Matches(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}
