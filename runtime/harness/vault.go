package harness

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"
	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// A vault is where one home keeps its login.
type vault struct {
	loginFile
	home   string
	staged bool
	name   string       // of the file
	item   keychainItem // comes before the file; empty where there is no Keychain
}

// source returns the vault of the user's own home.
func (d *definition) source(p Profile) vault {
	v := vault{loginFile: d.login, home: p.Home, name: filepath.Join(p.Home, d.login.path)}
	if d.login.elsewhere != nil && p.Home == d.userHome() {
		v.name = d.login.elsewhere()
	}
	if hasKeychain && d.login.keychain != nil {
		v.item = keychainItem(d.login.keychain(p.Home))
	}
	return v
}

// copy returns the vault of a staged home.
func (d *definition) copy(home string) vault {
	return vault{loginFile: d.login, home: home, staged: true, name: filepath.Join(home, d.login.path)}
}

// copiesLogin reports whether a seat gets a login of its own. A harness on the
// controller shares the Keychain's instead.
func (d *definition) copiesLogin(s Seat) bool {
	replaced := d.login.replacedBy != "" && environ.List(s.Profile.Env).Get(d.login.replacedBy) != ""
	return d.login.path != "" && !replaced && (!s.local() || d.source(s.Profile).item == "")
}

// file follows the user's own links, which a write must not replace.
func (v vault) file() string {
	if v.staged {
		return v.name
	}
	return physical(v.name)
}

// read returns an empty login if there is none.
func (v vault) read(ctx context.Context) (l login, err error) {
	if v.path == "" {
		return l, nil
	}
	var locked error
	if v.item != "" {
		l.File, locked = v.item.read(ctx)
	}
	if v.staged {
		l.File, _ = readIn(v.home, v.path) // what can't be read is replaced
	} else if len(l.File) == 0 {
		if l.File, err = os.ReadFile(v.file()); errors.Is(err, fs.ErrNotExist) {
			return login{}, locked
		}
	}
	if v.account != nil {
		l.Account = v.account(v.home)
	}
	return l, err
}

func (v vault) write(ctx context.Context, l login) error {
	if v.staged {
		return writeIn(v.home, v.path, l.File)
	}
	if v.item != "" {
		if held, _ := v.item.read(ctx); len(held) > 0 {
			return v.item.write(ctx, l.File)
		}
	}
	if err := os.MkdirAll(filepath.Dir(v.file()), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(v.file(), l.File, 0o600, renameio.WithTempDir(filepath.Dir(v.file())))
}

// accept takes what is newer from an offer. The caller excludes our other writers.
func (v vault) accept(ctx context.Context, offered login, from origin) error {
	held, err := v.read(ctx)
	if err != nil {
		return err
	}
	if merged, changed := v.merge(held, offered, from); changed {
		return v.write(ctx, merged)
	}
	return nil
}

// watch calls changed now and whenever the login may have changed, until ctx
// ends or changed fails.
func (v vault) watch(ctx context.Context, changed func() error) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	files := []string{v.file()}
	if v.item != "" {
		files = append(files, keychainFile())
	}
	for _, name := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), watcher.Add(filepath.Dir(name))); err != nil {
			return err
		}
	}
	for err = changed(); err == nil; {
		select {
		case event := <-watcher.Events:
			if slices.Contains(files, event.Name) && event.Op != fsnotify.Chmod {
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

func (h *Home) serveLogins(s *rpc.Server) {
	watchLoginCall.Handle(s, func(ctx context.Context, p place, send func(login) error) error {
		d, dir, err := h.open(p)
		if err != nil {
			return err
		}
		v := d.copy(dir)
		return v.watch(ctx, func() error {
			held, err := v.read(ctx)
			if err != nil {
				return err
			}
			return send(held)
		})
	})
	offerLoginCall.Handle(s, func(ctx context.Context, o offer) (none rpc.None, err error) {
		d, dir, err := h.open(o.Place)
		if err != nil {
			return none, err
		}
		h.loginMu.Lock()
		defer h.loginMu.Unlock()
		return none, d.copy(dir).accept(ctx, o.Login, fromSource)
	})
}
