package harness

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
)

const carryHint = "set carry_ignored = true for the project to send it"

var (
	credentialDir  = lazyRegexp(`/\.(ssh|aws|gnupg|kube|docker|azure|password-store|config/(gh|gcloud|tmux-mj))/`)
	credentialName = lazyRegexp(`(?i)^(\.?env(rc)?([.-].*)?|.*\.(env|pem|key|p12)|\.(netrc|npmrc|pypirc|pgpass)|id_\w+|auth\.json)$|secret|credential|creds|token|passw|(^|[._-])(api)?keys?([._-]|$)`)
	secretName     = lazyRegexp(`(?i)secret|credential|token($|[^s])|passw|key$|auth|cookie|_(pat|pass|pwd)$|dsn$`)
	secretValue    = lazyRegexp(`://[^/\s:]*:[^/\s]+@|(?i)[?&](\w*(key|token|secret))=`)
	notALiteral    = lazyRegexp(`^(Bearer )?(\$\{?\w+\}?|\{(env|file):.*\})?$`)
	keyFile        = lazyRegexp(`(^|/)(\.env\.local|[^/]*\.(env|pem|key|p12)|(credentials|secrets|token)\.json)$`)
	dotenvEntry    = lazyRegexp(`(?m)^[ \t]*(?:export +)?(\w+) *= *("(?:[^"\\]|\\.)*"|'[^']*'|\S*).*\n?`)
	allowRule      = lazyRegexp(`(?m)^\w+_rule\(pattern.*decision *= *"allow".*\)\r?(\n|\z)`)
	startUpFile    = lazyRegexp(`(?i)^\.(\w*rc|\w*profile|zshenv)$|^\.?(secrets?|credentials?|tokens?|keys|env)\.\w+$`)
)

// isCredentialFile judges by the path alone. Code may have a name such as block-secrets.sh.
func isCredentialFile(file string, isCode bool) bool {
	name := path.Base(file)
	return credentialDir().MatchString(file) || startUpFile().MatchString(name) || !isCode && credentialName().MatchString(name)
}

// variableTables are the settings that hold a program's variables or a request's headers.
var variableTables = []string{"env", "environment", "headers", "http_headers", "set"}

// providerTables are the settings that log the harness in to its model.
var providerTables = []string{"provider", "providers", "model_providers", "model", "models"}

// A secretFinder lists the keys in a settings file whose values may be secrets.
type secretFinder struct {
	def *Definition
	// everyVariable counts all variables and headers, and not only those that look like a credential.
	everyVariable bool
}

func (f secretFinder) find(table document, at []string) (keys [][]string) {
	inVariables := len(at) > 0 && slices.Contains(variableTables, at[len(at)-1])
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := append(slices.Clip(at), name)
		switch value := table[name].(type) {
		case map[string]any:
			if len(at) > 0 || f.everyVariable || !slices.Contains(providerTables, name) {
				keys = append(keys, f.find(value, key)...)
			}
			// A server can't start without its address or its arguments, so it is left out whole.
			if serverHoldsSecret(value) {
				keys = append(slices.DeleteFunc(keys, func(inner []string) bool { return hasPrefix(inner, key) }), key)
			}
		case string:
			ownLogin := len(at) == 1 && f.def.isOwnVariable(name)
			if !notALiteral().MatchString(value) && (inVariables && (f.everyVariable || looksSecret(name, value) && !ownLogin) || secretSetting().MatchString(name) && (f.everyVariable || len(at) > 1)) {
				keys = append(keys, key)
			}
		case []any:
			if isCommandKey(name) && serverHoldsSecret(document{"command": value}) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// looksSecret judges a variable or a header by its name, and by the shape of its value.
func looksSecret(name, value string) bool {
	return secretName().MatchString(name) || secretValue().MatchString(value) || gitconfig.HoldsSecret([]byte(value))
}

func (d *Definition) isOwnVariable(name string) bool {
	return slices.ContainsFunc(slices.Concat(d.KeyVariables, d.ownVariables), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// findItems returns, encoded, the items of lists that hold a secret, such as a hook or a rule with a token in its
// command. Such an item would not work without the secret, so it is left out whole.
func (f secretFinder) findItems(doc document) (items []string) {
	doc.removeItems(nil, func(item document, key []string) bool {
		isOwnLogin := !f.everyVariable && slices.Contains(providerTables, key[0])
		if !isOwnLogin && (serverHoldsSecret(item) || len(secretFinder{def: f.def}.find(item, key)) > 0) {
			items = append(items, string(encodeValue(item)))
		}
		return false
	})
	return items
}

var secretSetting = lazyRegexp(`(?i)^(bearer_token|client_?secret|api_?key|password)$`)

// serverHoldsSecret looks at the address and the command of a server or a hook.
func serverHoldsSecret(server document) bool {
	line := server.text("command") + " " + server.text("url")
	holds, afterFlag := secretValue().MatchString(server.text("url")) || line != " " && gitconfig.HoldsSecret([]byte(line)), false
	for _, item := range slices.Concat(server.list("command"), server.list("args")) {
		arg, _ := item.(string)
		name, value, assigned := strings.Cut(arg, "=")
		named := secretName().MatchString(name)
		holds = holds || secretValue().MatchString(arg) || gitconfig.HoldsSecret([]byte(arg)) || named && assigned && !notALiteral().MatchString(value) ||
			afterFlag && !strings.HasPrefix(arg, "-") && !notALiteral().MatchString(arg)
		afterFlag = named && !assigned && strings.HasPrefix(arg, "--")
	}
	return holds
}

func hasPrefix(key, prefix []string) bool {
	return len(key) >= len(prefix) && slices.Equal(key[:len(prefix)], prefix)
}

// withhold removes from a file the secrets that the user's own version of it has, and names them in r.
func (f secretFinder) withhold(r *References, name string, data, own []byte) ([]byte, error) {
	doc, err := parse(name, own)
	if !isDocument(name) || err != nil { // the harness reports a malformed one
		return data, nil
	}
	keys, items := f.find(doc, nil), f.findItems(doc)
	if len(keys)+len(items) == 0 {
		return data, nil
	}
	if doc, err = parse(name, data); err != nil {
		return nil, err
	}
	var names []string
	for _, key := range keys {
		delete(doc.table(key[:len(key)-1]...), key[len(key)-1])
		if i := slices.Index(key, "mcpServers"); i > 0 {
			key = key[i:] // without the directory, which a plan does not know yet
		}
		names = append(names, strings.Join(key, "."))
	}
	if len(names) > 0 {
		r.addGap(false, "%s in %s may be a secret: %s", strings.Join(names, ", "), name, carryHint)
	}
	doc.removeItems(nil, func(item document, key []string) bool {
		holdsSecret := slices.Contains(items, string(encodeValue(item)))
		if holdsSecret {
			isGuard := slices.ContainsFunc(append(slices.Clip(key), item.text("event")), func(word string) bool {
				return slices.Contains(guardEvents, word) || word == "deny" || word == "ask"
			})
			r.addGap(isGuard, "an entry of %s in %s may hold a secret: %s", strings.Join(key, "."), name, carryHint)
		}
		return holdsSecret
	})
	return doc.encode(name)
}

// withholdSecrets keeps the profile's credentials for other services out of a container, and the secrets
// of a project on its machine. own is the profile's settings without what was changed behind a boundary.
func (d *Definition) withholdSecrets(l *Launch, own Launch, r *References) (err error) {
	if l.CarrySecrets {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(own.Settings)) {
		if l.Target.Container() && err == nil {
			l.Settings[name], err = secretFinder{def: d}.withhold(r, name, l.Settings[name], own.Settings[name])
			l.Settings[name] = d.withholdLines(r, name, l.Settings[name], own.Settings)
		}
	}
	if l.Target.Container() && err == nil {
		d.withholdKeyFiles(l, r)
		err = d.withholdFromReferenced(l, r)
	}
	for _, name := range slices.Sorted(maps.Keys(own.ProjectFiles)) {
		file := l.ProjectFiles[name]
		switch isCode := isScript(name, file.Data) || isInstructions(name); {
		case !l.leavesProject() || err != nil:
		case isCredentialFile(name, isCode) || file.OnlyMentioned && !isCode,
			l.Target.Container() && isScript(name, file.Data) && gitconfig.HoldsSecret(file.Data):
			delete(l.ProjectFiles, name)
			r.addGap(slices.Contains(r.guardFiles, name), "the project's %s may hold a secret: %s", name, carryHint)
		default:
			file.Data, err = secretFinder{d, true}.withhold(r, name, file.Data, own.ProjectFiles[name].Data)
			l.ProjectFiles[name] = file
		}
	}
	return err
}

// withholdLines removes the secrets from the settings files that have an entry on each line: a .env, and
// the rules in which Codex notes each command that the user has allowed.
func (d *Definition) withholdLines(r *References, name string, data []byte, own settings) []byte {
	switch path.Ext(name) {
	case ".env":
		return dotenvEntry().ReplaceAllFunc(data, func(entry []byte) []byte {
			found := dotenvEntry().FindStringSubmatch(string(entry))
			if variable := found[1]; looksSecret(variable, found[2]) && !d.isOwnVariable(variable) && !own.providerNames(variable) {
				r.addGap(false, "%s in %s may be a secret: %s", variable, name, carryHint)
				return nil
			}
			return entry
		})
	case ".rules":
		return allowRule().ReplaceAllFunc(data, func(rule []byte) []byte {
			if gitconfig.HoldsSecret(rule) {
				r.addGap(false, "a rule in %s may hold a secret: %s", name, carryHint)
				return nil
			}
			return rule
		})
	}
	return data
}

// providerNames reports whether the settings of a model's provider name a variable.
func (s settings) providerNames(variable string) bool {
	for name, data := range s {
		doc, _ := parse(name, data) // a file of another kind has no providers
		if slices.ContainsFunc(providerTables, func(key string) bool { return bytes.Contains(encodeValue(doc[key]), encodeValue(variable)) }) {
			return true
		}
	}
	return false
}

// withholdKeyFiles leaves out the files of credentials, such as a .env, that lie beside a skill or a hook.
// It looks no deeper than a skill's own directories, since below those are installed packages.
func (d *Definition) withholdKeyFiles(l *Launch, r *References) {
	dirs := maps.Clone(r.Files)
	for _, name := range d.Library {
		dirs[name] = path.Join(l.Profile.Home, name)
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		for _, file := range globAll(dirs[dir], []string{"*", "*/*", "*/*/*"}) {
			if name := dir + "/" + file; keyFile().MatchString(file) {
				r.Withheld = append(r.Withheld, name)
				r.addGap(slices.Contains(r.guardFiles, name), "%s may hold a secret: %s", path.Join(dirs[dir], file), carryHint)
			}
		}
	}
}

// withholdFromReferenced treats the settings files that others name, such as that of --mcp-config, as the profile's own.
func (d *Definition) withholdFromReferenced(l *Launch, r *References) error {
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if !isDocument(name) {
			continue
		}
		data, _ := readSmallFile(r.Files[name]) // it has been read before, unless it is a directory
		rest, err := secretFinder{def: d}.withhold(r, name, data, data)
		if err != nil {
			return err
		} else if !bytes.Equal(rest, data) {
			l.Settings[name] = rest
			delete(r.Files, name)
		}
	}
	return nil
}
