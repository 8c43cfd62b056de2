package login

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"
	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/homefs"
)

// A store is where one home keeps its login.
type store struct {
	harness.LoginFile
	home   string
	staged bool
	name   string       // of the file
	item   keychainItem // comes before the file; empty where there is no Keychain
}

// userStore returns the store of the user's own home.
func userStore(d *harness.Definition, p harness.Profile) store {
	v := store{LoginFile: d.Login, home: p.Home, name: d.LoginPath(p)}
	if harness.HasKeychain && d.Login.Keychain != nil {
		v.item = keychainItem(d.Login.Keychain(p.Home))
	}
	return v
}

// stagedStore returns the store of a staged home.
func stagedStore(d *harness.Definition, home string) store {
	v := store{LoginFile: d.Login, home: home, staged: true}
	v.Path = v.PathIn(home)
	v.name = filepath.Join(home, v.Path)
	return v
}

// copiesLogin reports whether an instance gets a login of its own. A harness on the
// user's Mac shares the Keychain's instead.
func copiesLogin(d *harness.Definition, s harness.Instance) bool {
	replaced := d.Login.TokenVariable != "" && environ.List(s.Profile.Env).Get(d.Login.TokenVariable) != ""
	return d.Login.Path != "" && !replaced && (!s.Local() || userStore(d, s.Profile).item == "")
}

// file follows the user's own links, which a write must not replace.
func (v store) file() string {
	if v.staged {
		return v.name
	}
	return homefs.RealPath(v.name)
}

// read returns an empty login if there is none.
func (v store) read(ctx context.Context) (l harness.Login, err error) {
	if v.Path == "" {
		return l, nil
	}
	var locked error
	if v.item != "" {
		l.File, locked = v.item.read(ctx)
	}
	if v.staged {
		l.File, _ = homefs.Read(v.home, v.Path) // what can't be read is replaced
	} else if len(l.File) == 0 {
		if l.File, err = os.ReadFile(v.file()); errors.Is(err, fs.ErrNotExist) {
			return harness.Login{}, locked
		}
	}
	if v.Account != nil {
		l.Account = v.Account(v.home)
	}
	return l, err
}

// readForCopy leaves out the refresh tokens of a login that could not be written back, since a refresh in
// the copy would log the user out. Such a copy gets each new access token from the user's own harness.
func (v store) readForCopy(ctx context.Context) (l harness.Login, refreshes bool, err error) {
	if l, err = v.read(ctx); err != nil || v.item == "" || v.item.hasRoomFor(l.File) {
		return l, true, err
	}
	if held, _ := v.item.read(ctx); len(held) == 0 { // it is in the file, which has no limit
		return l, true, nil
	}
	l, err = v.WithoutRefreshTokens(l)
	return l, false, err
}

// readKey returns the API key that a login has left in an item of its own, or "".
func (v store) readKey(ctx context.Context) string {
	if v.item == "" || v.KeyItem == nil {
		return ""
	}
	key, _ := keychainItem(v.KeyItem(v.home)).read(ctx) // read reports a locked Keychain
	return string(key)
}

func (v store) write(ctx context.Context, l harness.Login) error {
	if v.staged {
		return homefs.Write(v.home, v.Path, l.File)
	}
	if v.item != "" {
		if held, _ := v.item.read(ctx); len(held) > 0 {
			return v.item.write(ctx, l.File)
		}
	}
	if err := os.MkdirAll(filepath.Dir(v.file()), 0o700); err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	return renameio.WriteFile(v.file(), l.File, 0o600, renameio.WithTempDir(filepath.Dir(v.file())))
}

// accept takes what is newer from an offer. The caller excludes our other writers.
func (v store) accept(ctx context.Context, offered harness.Login, from harness.Origin) error {
	held, err := v.read(ctx)
	if err != nil {
		return err
	}
	if merged, changed := v.Merge(held, offered, from); changed {
		return v.write(ctx, merged)
	}
	return nil
}

// watch calls changed now and whenever the login may have changed, until ctx
// ends or changed fails.
func (v store) watch(ctx context.Context, changed func() error) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch the login: %w", err)
	}
	defer watcher.Close()
	files := []string{v.file()}
	if v.item != "" {
		files = append(files, keychainFile())
	}
	for _, name := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), watcher.Add(filepath.Dir(name))); err != nil {
			return fmt.Errorf("watch %s: %w", name, err)
		}
	}
	for err = changed(); err == nil; {
		select {
		case event := <-watcher.Events:
			isLogin := slices.Contains(files, event.Name) || v.Choose != nil // the settings may choose any file there
			if isLogin && event.Op != fsnotify.Chmod {
				err = changed()
			}
		case <-watcher.Errors: // events were dropped
			err = changed()
		case <-ctx.Done():
			return nil
		}
	}
	return err
}
