package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/phrase"
	"github.com/tmux-mj/tmux-mj/state/archive"
)

// RestoreOptions are the options of Restore.
type RestoreOptions struct {
	// CarryIgnored allows ignored files to go to a container or another machine. Without it, they
	// go only to the zone that they came from, or to this computer.
	CarryIgnored bool
	Personal     gitconfig.Settings // settings to add to each checkout that changes zone, unless it has them
	Meta         json.RawMessage    // for the archive that a restore may write
	Sources      []Sources          // for each checkout, or for none

	// Clone makes a new checkout if the archive has no repository for one, because that was lost
	// before its first checkpoint.
	Clone func(checkout int) (protocol.Checkout, error)
	// IsStart means that the archive was made for a new session, and so has only the primary checkout.
	IsStart bool
	// DropConversation leaves the conversation out, also of the archive that the restore writes.
	DropConversation bool
	// Verified means that this operation has just checked every payload of the archive.
	Verified bool
}

// Sources are what a machine may have of a checkout already.
type Sources struct {
	Spare  string
	Nearby protocol.Nearby
}

// sourcesOf returns those for a tree, which are empty unless it is a checkout.
func (o RestoreOptions) sourcesOf(tree string) Sources {
	for i, s := range o.Sources {
		if tree == checkoutTree(i) {
			return s
		}
	}
	return Sources{}
}

// Restored is the result of a restore.
type Restored struct {
	// Archive is now the session's newest archive. Restore writes a new one if the set of withheld
	// files changed, or if it restored an older archive.
	Archive   archive.Ref
	Checkouts []protocol.Checkout // with the archive's Base
	Notices   []string

	// Distrusted means that files from a container or another machine are now on a bare target.
	Distrusted bool
}

// Restore verifies an archive of the same project and then unpacks it. The checkouts must not
// exist, but the conversation's files are overwritten. A tree for which the workspace has no
// directory stays archived. Files from a container or another machine lose their Git hooks and
// unsafe settings when they go to a bare target.
func (w Workspace) Restore(ctx context.Context, from archive.Ref, opts RestoreOptions) (r Restored, err error) {
	var source *archive.Reader
	if opts.Verified {
		source, err = from.OpenUnverified()
	} else {
		source, err = from.Open(ctx)
	}
	if err != nil {
		return r, err
	}
	defer source.Close()
	if opts.DropConversation {
		source.Trees = slices.DeleteFunc(source.Trees, func(t archive.Tree) bool { return t.Name == protocol.ConversationTree })
	}
	var p delivery
	var stays, displaced []string
	moved := false
	treeDirs, err := w.treeDirsToRestore(source.Manifest, opts, &r)
	if err != nil {
		return r, err
	}
	for _, to := range treeDirs {
		t := source.Tree(to.Name)
		if i := slices.IndexFunc(t.Entries, func(e archive.Entry) bool { return isSkipped(to, e) }); i >= 0 {
			return r, fmt.Errorf("%s, beside the checkout, has the name that is needed here: resume the session where it was, and rename that", phrase.Printable(string(t.Entries[i].Path)))
		}
		before := outermost(t.Withheld)
		leaving := t.Zone != w.Zone.String() && w.Zone != localZone
		var configs map[archive.Path][]byte
		var secret map[archive.Path]bool
		if leaving {
			if configs, secret, err = findSecrets(ctx, source, t); err != nil {
				return r, fmt.Errorf("look for passwords in Git's settings: %w", err)
			}
		}
		secretFiles := takeSecretFiles(t, secret)
		displaced = append(displaced, partitionIgnored(t, w.Zone, opts.CarryIgnored)...)
		t.Withheld = append(t.Withheld, secretFiles...)
		stays = append(stays, outermost(t.Withheld)...)
		if len(before) > 0 && w.Zone != localZone { // withheld repositories may be part of the tree again
			if configs, err = findSecretsInRejoined(ctx, source, *t, w.Zone, configs); err != nil {
				return r, fmt.Errorf("look for passwords in the settings of withheld repositories: %w", err)
			}
		}
		moved = moved || !slices.Equal(before, outermost(t.Withheld))
		p.add(source, *t, to, w.Zone == localZone, w.Zone.distrusts(t))
		added := &p.Destinations[len(p.Destinations)-1]
		added.Spare, added.Nearby = opts.sourcesOf(to.Name).Spare, opts.sourcesOf(to.Name).Nearby
		added.Moved = t.Zone != w.Zone.String() || len(before) > 0
		added.Repair = to.Clone && t.Zone == w.Zone.String() && !added.Disarm && string(t.Dir) != to.Dir
		p.replace(configs)
		r.Distrusted = r.Distrusted || added.Disarm && to.Name != protocol.ParentTree && to.Name != protocol.ConversationTree
	}
	p.Personal = opts.Personal
	notices, err := p.deliver(ctx, w.Dial, source)
	if err != nil {
		return r, err
	}
	r.Notices = append(r.Notices, notices...)
	if len(stays) > 0 {
		r.Notices = append(r.Notices, "These ignored files stay archived for the way back: "+phrase.List(stays)+". What the agent has read of them is in its conversation")
	}
	if len(displaced) > 0 {
		r.Notices = append(r.Notices, fmt.Sprintf("These ignored files came back to find their paths in use, and are in %s: %s", protocol.WithheldDir, phrase.List(displaced)))
	}
	if around := source.Tree(protocol.ParentTree); w.ParentDir == "" && around != nil && slices.ContainsFunc(around.Entries, archive.Entry.HasPayload) {
		r.Notices = append(r.Notices, fmt.Sprintf("Files beside the checkout in %s stay archived until the session is in a container or on another machine again", around.Dir))
	}

	// The newest archive must list the withheld files, since the next one copies them from there.
	refs, err := w.Store.List(w.Session)
	if r.Archive = from; err == nil && (moved || len(refs) == 0 || refs[0].Path != from.Path) {
		r.Archive, err = w.Store.Copy(ctx, w.Project, w.Session, source.Manifest, opts.Meta)
	}
	if err != nil {
		return r, fmt.Errorf("make what was restored the session's newest archive: %w", err)
	}
	return r, nil
}

// treeDirsToRestore returns a directory for each tree of m that the workspace can take. It
// fills in r.Checkouts, and clones those for which m has no repository.
func (w Workspace) treeDirsToRestore(m *archive.Manifest, opts RestoreOptions, r *Restored) (treeDirs []protocol.TreeDir, err error) {
	for i, to := range w.treeDirs() {
		t, found := m.Tree(to.Name), m.Tree(foundTree(to.Name))
		switch {
		case !to.IsCheckout() && t == nil:
		case !to.IsCheckout():
			treeDirs = append(treeDirs, to)
		case hasRepository(t):
			treeDirs, r.Checkouts = append(treeDirs, to), append(r.Checkouts, protocol.Checkout{Dir: to.Dir, Base: t.Base})
		default:
			checkout, err := opts.Clone(i)
			if err != nil {
				return nil, fmt.Errorf("the archive has no repository for %s, and a new checkout could not be made: %w", to.Dir, err)
			}
			if r.Checkouts = append(r.Checkouts, checkout); !opts.IsStart {
				r.Notices = append(r.Notices, "The archive has no repository for "+to.Dir+", so that is a new checkout")
			}
			if found == nil && t != nil {
				t.Name, found = foundTree(to.Name), t
			}
		}
		if found != nil && len(found.Entries)+len(found.Withheld) > 0 {
			dir := filepath.Join(to.Dir, "mj-found-"+m.Created.Format("20060102-150405"))
			treeDirs, r.Notices = append(treeDirs, protocol.TreeDir{Name: found.Name, Dir: dir}), append(r.Notices, "The files that had replaced the checkout are in "+dir)
		}
	}
	return treeDirs, nil
}

// distrusts reports whether any file of a tree was written by an agent that must not be able
// to run commands in z.
func (z Zone) distrusts(t *archive.Tree) bool {
	trusted := []string{localZone.String(), z.String()}
	return !z.Container && (!slices.Contains(trusted, t.Zone) ||
		slices.ContainsFunc(t.Entries, func(e archive.Entry) bool { return e.Zone != "" && !slices.Contains(trusted, e.Zone) }))
}

// Distrusts reports whether a restore of m would bring checkouts from a container or another machine to a bare target.
func (w Workspace) Distrusts(m *archive.Manifest) bool {
	return slices.ContainsFunc(m.Trees, func(t archive.Tree) bool {
		return strings.Contains(t.Name, protocol.CheckoutPrefix) && w.Zone.distrusts(&t)
	})
}

// WithheldFiles lists the ignored files that would go to a zone only with CarryIgnored.
func WithheldFiles(from archive.Ref, to Zone) (names []string, err error) {
	m, err := from.Load()
	if err != nil {
		return nil, err
	}
	for _, t := range m.Trees {
		partitionIgnored(&t, to, false)
		for _, name := range outermost(t.Withheld) {
			names = append(names, phrase.Printable(name))
		}
	}
	return names, nil
}

// outermost returns the paths of the entries that are not inside another of the entries.
func outermost(entries []archive.Entry) (names []string) {
	listed := map[archive.Path]bool{}
	for _, e := range entries {
		if !listed[e.Path.Parent()] && !listed[e.Path] {
			names = append(names, string(e.Path))
		}
		listed[e.Path] = true
	}
	return names
}

// partitionIgnored divides a tree's ignored files between Entries, which go to the zone, and
// Withheld. It returns the files that go to [protocol.WithheldDir] because their paths are in
// use.
func partitionIgnored(t *archive.Tree, to Zone, carry bool) (displaced []string) {
	goes := func(e archive.Entry) bool { return !e.Ignored || carry || to == localZone || e.Zone == to.String() }
	var entries, withheld []archive.Entry
	kinds := map[archive.Path]archive.Kind{".": archive.Dir}
	for _, e := range t.Entries {
		if e.Ignored {
			e.Zone = cmp.Or(e.Zone, t.Zone)
		}
		if goes(e) && kinds[e.Path.Parent()] == archive.Dir {
			entries, kinds[e.Path] = append(entries, e), e.Kind
		} else {
			withheld = append(withheld, e)
		}
	}
	// admit adds e and the directories above it, unless something is in the way.
	var admit func(e archive.Entry) bool
	admit = func(e archive.Entry) bool {
		if kind, taken := kinds[e.Path]; taken {
			return kind == archive.Dir && e.Kind == archive.Dir
		}
		if !admit(archive.Entry{Path: e.Path.Parent(), Kind: archive.Dir, Mode: 0o755}) {
			return false
		}
		entries, kinds[e.Path] = append(entries, e), e.Kind
		return true
	}
	for _, e := range t.Withheld {
		aside := e
		aside.Path = protocol.WithheldDir + "/" + e.Path
		switch {
		case goes(e) && admit(e):
		case goes(e) && admit(aside):
			displaced = append(displaced, string(e.Path))
		default:
			withheld = append(withheld, e)
		}
	}
	slices.SortFunc(entries, func(a, b archive.Entry) int { return cmp.Compare(a.Path, b.Path) })
	t.Entries, t.Withheld = entries, withheld
	return displaced
}
