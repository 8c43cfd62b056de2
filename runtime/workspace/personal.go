package workspace

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
)

// returning is what a checkout gets again when it comes back beside its source.
// Filters are not among them, since they often run a script of the checkout's.
var returning = strings.Fields(`remote.*.url remote.*.pushurl remote.*.fetch url.*.* core.sshcommand credential.helper
	user.signingkey commit.gpgsign gpg.format lfs.url`)

// Returning is the RestoreOptions.Personal of a checkout beside p.
func (p Project) Returning() Settings { return slices.Concat(p.Local.only(returning), p.Personal) }

// personalise adds to a checkout that has moved the settings that it lacks, and
// the passwords that scrub took out of its URLs.
func (u *unpacking) personalise(ctx context.Context, personal Settings) error {
	const name = ".git/config"
	if info, err := u.root.Lstat(name); err != nil || !info.Mode().IsRegular() || !u.Moved || len(personal) == 0 {
		return nil
	}
	return u.editConfig(ctx, name, func(had Settings) Settings {
		settings := slices.Clone(had)
		for _, s := range personal {
			if i := slices.Index(had, Setting{s.Key, withoutPassword(s.Value)}); i >= 0 {
				settings[i] = s
			} else if had.get(s.Key) == "" {
				settings = append(settings, s)
				u.dropped = slices.DeleteFunc(u.dropped, func(key string) bool { return key == s.Key })
			}
		}
		return settings
	})
}

// isGitConfig reports whether name is the configuration of a repository or of a submodule.
func isGitConfig(name string) bool {
	dir, base := path.Split("/" + name)
	return (base == "config" || base == "config.worktree") && (strings.HasSuffix(dir, "/.git/") || strings.Contains(dir, "/.git/modules/"))
}

// scrub takes passwords and tokens out of a repository's configuration.
func (u *unpacking) scrub(ctx context.Context, name string) error {
	err := u.editConfig(ctx, name, func(had Settings) (kept Settings) {
		for _, s := range had {
			section, subsection, key := s.parts()
			if section != "credential" && key != "extraheader" && withoutPassword(subsection) == subsection {
				kept = append(kept, Setting{s.Key, withoutPassword(s.Value)})
			}
		}
		return kept
	})
	if _, refused := errors.AsType[*gitError](err); refused { // it only has the name, as a branch may
		return nil
	}
	return err
}

// editConfig leaves the text of the file alone unless its settings change.
func (u *unpacking) editConfig(ctx context.Context, name string, edit func(Settings) Settings) error {
	had, err := u.readConfig(ctx, name)
	if err != nil {
		return err
	}
	if settings := edit(slices.Clone(had)); !slices.Equal(settings, had) {
		return errors.Join(u.root.Remove(name), u.root.WriteFile(name, settings.file(), 0o666))
	}
	return nil
}

// readConfig has Git parse the text alone, with no repository and no includes.
func (u *unpacking) readConfig(ctx context.Context, name string) (Settings, error) {
	text, err := u.root.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return git{dir: "/"}.with("GIT_DIR="+os.DevNull).reading(string(text)).settings(ctx, "--no-includes", "--file", "-")
}
