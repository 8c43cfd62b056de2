package record

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/site"
	"github.com/tmux-mj/tmux-mj/state/exactjson"
	"github.com/tmux-mj/tmux-mj/state/store"
)

// stored is a record in format 1, which spells the phase as a state and three flags.
type stored struct {
	Record
	State       api.State  `json:"state"`
	Interrupted bool       `json:"interrupted,omitempty"`
	Unborn      bool       `json:"unborn,omitempty"` // it is a fork without its origin's work
	Site        storedSite `json:"site,omitzero"`
	Before      *stored    `json:"before,omitempty"`
}

type storedSite struct {
	site.Site
	Used bool `json:"used,omitempty"` // an agent has run there
}

func toStored(r Record) stored {
	s := stored{Record: r, State: r.Phase.State(), Interrupted: r.Phase == Interrupted, Unborn: r.Phase == Forking, Site: storedSite{r.Site, r.Phase.SiteHoldsWork()}}
	if r.Previous != nil {
		s.Before = new(toStored(*r.Previous))
	}
	return s
}

func (s stored) record() Record {
	r := s.Record
	r.Site, r.Phase = s.Site.Site, s.phase()
	if r.Phase != Destroyed {
		r.DestroyedAt = time.Time{}
	}
	if s.Before != nil && r.Phase == Provisioning {
		r.Previous = new(s.Before.record())
	}
	return r
}

// phase goes by the site first, so that a session with a worker is always listed.
func (s stored) phase() Phase {
	switch hasSite := s.Site.Exists(); {
	case hasSite && !s.Site.Used && s.Unborn:
		return Forking
	case hasSite && !s.Site.Used:
		return Provisioning
	case hasSite && s.State == api.Stopping:
		return Stopping
	case hasSite && s.State == api.Starting:
		return Launching
	case hasSite && s.Interrupted:
		return Interrupted
	case hasSite:
		return Running
	case !s.DestroyedAt.IsZero():
		return Destroyed
	case s.State == api.Failed:
		return Failed
	}
	return Stopped
}

const table store.Table[stored] = "session"

// Load returns every record in the store.
func Load(db *store.Store) ([]Record, error) {
	rows, err := table.All(db)
	if err != nil {
		return nil, fmt.Errorf("load the sessions: %w", err)
	}
	all := make([]Record, 0, len(rows))
	for _, row := range rows {
		all = append(all, row.record())
	}
	return all, nil
}

// Put returns once r is on disk.
func Put(db *store.Store, r Record) error { return table.Put(db, r.ID, toStored(r)) }

// Delete removes a record if it is there.
func Delete(db *store.Store, id string) error { return table.Delete(db, id) }

// Decode reads the result of [Record.Label] or [Record.ArchiveMeta].
func Decode(data []byte) (Record, error) {
	var s stored
	err := exactjson.Unmarshal(data, &s)
	return s.record(), err
}

// Label returns the text that is kept with the session's environment, for `mj recover`.
func (r Record) Label() []byte {
	r.Prompt, r.Steps = "", Steps{}
	return encode(r)
}

// ArchiveMeta returns what an archive says of its session: enough for `mj recover`,
// and nothing that changes from moment to moment.
func (r Record) ArchiveMeta() json.RawMessage {
	return encode(Record{
		Phase: Stopped, Activity: api.Unknown, ID: r.ID, Title: r.Title, Task: r.Task, Created: r.Created, Profile: r.Profile, Harness: r.Harness,
		Target: r.Target, Machine: r.Machine, Project: r.Project, Isolated: r.Isolated, Size: r.Size, Mounts: r.Mounts, AddDirs: r.AddDirs,
		Race: r.Race, Council: r.Council, Model: r.Model, Source: r.Source, Cwd: r.Cwd, Conversation: r.Conversation, Author: r.Author,
		Child: Child{Ancestors: r.Child.Ancestors, Limit: r.Child.Limit, ParentProfile: r.Child.ParentProfile},
	})
}

func encode(r Record) []byte {
	data, _ := exactjson.Marshal(toStored(r)) // a record holds nothing that JSON can't
	return data
}
