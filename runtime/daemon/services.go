package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tmux-mj/tmux-mj/runtime/background"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/agent"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/checkouts"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/children"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/comparisons"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/fleet"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/forge"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/housekeeping"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/listing"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/machine"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/plan"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/preferences"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/prepared"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/presence"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/probe"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/pullrequest"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/queue"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/search"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/session"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/terminal"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/usage"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/windows"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/work"
	"github.com/tmux-mj/tmux-mj/runtime/gateway"
	"github.com/tmux-mj/tmux-mj/state/archive"
	"github.com/tmux-mj/tmux-mj/state/dirs"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// services are the parts of a running daemon.
type services struct {
	*session.Manager
	publisher    *windows.Publisher
	listing      listing.Listing
	wizard       plan.Wizard
	terminals    *terminal.Terminals
	pullRequests *pullrequest.PullRequests
	queue        *queue.Service
	searcher     *search.Searcher
	accounts     *usage.Accounts
}

// openServices builds every part, and takes over the sessions in the store.
func openServices(ctx context.Context, d dirs.Dirs, db *store.Store) (*services, error) {
	owner, ownerErr := ownerMark(d)
	gatewayKey, keyErr := readOrCreate(filepath.Join(d.Data, "gateway.key"), rand.Text)
	sockets, socketsErr := d.Sockets()
	stored, storedErr := record.Load(db)
	choices, choicesErr := preferences.Load(db)
	programs, programsErr := machine.FindPrograms()
	mj, mjErr := windows.Self()
	if err := errors.Join(ownerErr, keyErr, socketsErr, storedErr, choicesErr, programsErr, mjErr); err != nil {
		return nil, err
	}
	s, tasks := new(services), background.NewGroup(ctx)
	s.publisher = mj.NewPublisher(func(id string) { s.listing.MarkSeen(id) })
	sessions := registry.New(db, s.publisher)
	machines, err := fleet.Open(tasks, d, probe.Options{Store: db, Programs: programs, Owner: owner, Sockets: sockets, Changed: sessions.AnnounceFleet})
	if err == nil {
		s.accounts, err = usage.Open(db, sessions, machines.Config)
	}
	if err != nil {
		tasks.Cancel()
		return nil, err
	}
	sites := &site.Sites{Fleet: machines, Programs: programs, Archives: archive.Store(filepath.Join(d.Data, "archives")), GatewayKey: gateway.Key(gatewayKey)}
	files := &checkouts.Checkouts{Sites: sites, Fleet: machines, Preferences: choices, Store: db, Tasks: tasks, CacheDir: d.Cache}
	forges := &forge.Hosts{Config: machines.Config}
	files.Comparer = &comparisons.Comparer{Registry: sessions, Checkouts: files}
	s.Manager = session.NewManager(session.Services{
		Registry: sessions, Sites: sites, Checkouts: files, Fleet: machines, Preferences: choices, Archives: sites.Archives, Tasks: tasks,
		Planner: plan.NewPlanner(machines, sessions, choices, files, forges),
		Agents: &agent.Agents{
			Registry: sessions, Sites: sites, Fleet: machines, Tasks: tasks, Mj: mj,
			Changes: agent.ChangeStore(filepath.Join(d.Data, "settings")), CacheDir: d.Cache, RescueDir: filepath.Join(d.Data, "rescued"),
		},
		Windows: &presence.Tracker{Mj: mj, Registry: sessions, Tasks: tasks},
	})
	s.Agents.Planner = s.Planner
	s.Outputs = &prepared.Outputs{
		Registry: sessions, Planner: s.Planner, Sites: sites, Tasks: tasks, CacheDir: d.Cache, Scratch: prepared.ScratchSites(filepath.Join(d.Data, "preparing")),
	}
	s.terminals = &terminal.Terminals{Agents: s.Agents, Checkouts: files}
	s.pullRequests = &pullrequest.PullRequests{Work: work.Work{Manager: s.Manager}, Forges: forges, Send: s.terminals.Send}
	s.Agents.StatusChanged = func(changed *registry.Session, before record.Record) {
		s.accounts.AfterStatus(changed, before)
		s.AfterStatus(changed, before)
		s.pullRequests.AfterStatus(changed, before)
	}
	s.wizard = plan.Wizard{Planner: s.Planner, Profiles: s.accounts.Profiles}
	s.listing = listing.Listing{Registry: sessions, Planner: s.Planner, Profiles: s.accounts.Profiles, Checkouts: files}
	if s.queue, err = queue.Open(db, queue.Daemon{Manager: s.Manager, Listing: s.listing, Terminals: s.terminals, Publisher: s.publisher, Accounts: s.accounts}); err != nil {
		s.close()
		return nil, err
	}
	s.listing.QueueCounts = s.queue.Counts
	s.searcher = search.New(filepath.Join(d.Data, "search.sqlite3"), search.Sources{Registry: sessions, Worker: s.Agents.Worker, Config: machines.Config})
	s.Agents.ServeAgent = (&children.Children{Manager: s.Manager, Listing: s.listing, Terminals: s.terminals}).Serve

	s.TakeOver(ctx, stored)
	s.Outputs.RemoveEarlierScratchSites()
	s.queue.Start()
	s.pullRequests.FollowOpen(stored)
	tasks.Go(s.publisher.Run)
	tasks.Go(s.searcher.Run)
	tasks.Go(usage.Resets{Accounts: s.accounts, Tasks: tasks, Worker: s.Agents.Worker, TakingRoom: s.queue.TakingRoom}.Run)
	tasks.Go(work.Work{Manager: s.Manager}.SettleInterrupted)
	tasks.Go(housekeeping.Disks{Manager: s.Manager}.CollectHourly)
	return s, nil
}

// close waits for every goroutine of the daemon, and leaves every agent running.
func (s *services) close() {
	s.Tasks.Cancel()
	s.Registry.Drain(s.Tasks.Context())
	s.Fleet.Close()
	s.Tasks.Wait()
}

// ownerMark returns the mark on all that this data directory has on any machine. It is
// kept outside the store, to find those things when the store is lost.
func ownerMark(d dirs.Dirs) (string, error) {
	return readOrCreate(filepath.Join(d.Data, "owner"), record.NewID)
}

// readOrCreate returns the line in an owner-only file, and makes that first if it is missing.
func readOrCreate(path string, create func() string) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		line := create()
		return line, renameio.WriteFile(path, []byte(line+"\n"), 0o600)
	}
	return strings.TrimSpace(string(text)), err
}
