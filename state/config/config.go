// Package config reads, checks, watches and edits config.toml and secrets.toml.
//
// A loaded Config is valid, has its defaults filled in and has one spelling for
// every value. It is never changed, so goroutines may share it.
package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/state/hostname"
)

// Version is the newest schema that this build writes.
const Version = 21

// Defaults, and the values that other packages compare with.
const (
	Local                  = "local" // the id and kind of this machine
	SSH                    = "ssh"
	Bare                   = "bare"
	Guardian               = "guardian"
	Yolo                   = "yolo"
	DefaultImage           = "docker.io/library/node:24-bookworm"
	DefaultWorking         = 6
	DefaultWorkspacePrefix = ".local/share/tmux-mj/workspaces"
)

// The values that a key accepts. Where it has a default, that comes first.
var (
	DetectedKinds  = []string{Bare, "podman", "docker", "containerd", "apple-container"} // the targets that a machine may turn out to have
	TargetKinds    = append(slices.Clip(DetectedKinds), Kubernetes)
	ProfileKinds   = []string{"claude", "codex", "gemini", "kimi", "grok", "muse", "opencode", "dsh", "shell", "command"}
	Permissions    = []string{Guardian, Yolo}
	PullPolicies   = []string{"auto", "always", "newer", "missing", "never"}
	Networks       = []string{"private", "none", "host", Allowlist}
	StorageKinds   = []string{"podman-volume", "container-layer", "host-helper"}
	ReviewTriggers = []string{"off", "push"}
)

// Config is config.toml. It holds nothing that is detected.
type Config struct {
	File     string // which need not exist
	Version  int
	Machines map[string]Machine // always has Local
	Targets  map[string]Target
	Profiles map[string]Profile
	Bundles  map[string]Bundle
	Projects map[string]Project
	GitHub   GitHub
	Review   Review
	Council  Council
	Limits   Limits
	Usage    Usage
	Unused   []Place // keys of Mjolnir's that have no effect here, in file order

	home   string
	source *document
}

// A Machine is this computer, an SSH host, or the namespace of a Kubernetes target.
type Machine struct {
	ID           string
	Kind         string // Local, SSH or Kubernetes
	Host         string
	User         string
	IdentityFile string   // absolute, or empty
	ExtraArgs    []string // they go before ssh's other options

	// WorkspacePrefix is absolute, or relative to the home directory there.
	WorkspacePrefix string

	Cluster Cluster // zero unless Kubernetes
}

// A Target is one engine on one machine.
type Target struct {
	ID          string
	Kind        string // one of TargetKinds
	Machine     string // a key of Config.Machines
	Disabled    bool
	Permissions string // Guardian or Yolo when bare, and always Guardian on Local

	// GitCredentials says whether a container's gateway gets the controller's credentials
	// for its repositories.
	GitCredentials bool
	AllowAllPushes bool // none of them is a request in the inbox

	// The rest is for containers only.
	Image       string
	PullPolicy  string
	Platform    string
	Network     string // "none", "host", Allowlist, or empty for a private one with a way out
	Allow       []hostname.Pattern
	CPUs        float64 // zero is unset
	Memory      int64   // bytes; zero is unset
	Environment Environment
	Storage     Storage // zero unless Podman

	// These are zero unless Kubernetes.
	Cluster Cluster
	Pod     Pod
}

// Storage is what backs a workspace under Podman.
type Storage struct {
	Kind   string // one of StorageKinds
	Root   string
	Helper []string
}

// A Profile is a harness with one account and its settings.
type Profile struct {
	ID          string
	Kind        string // one of ProfileKinds
	Home        string // absolute; empty means the harness's usual one
	Disabled    bool
	Environment Environment
	Args        []string // added to the harness's own
	Command     []string // kind command needs this or ACP; for other kinds it replaces the program
	ACP         []string // the program that speaks ACP

	MuseAutoReview     bool
	ContextWindowBytes int
}

// A Bundle is the repositories of one workspace.
type Bundle struct {
	ID           string
	Primary      string // the id of the repository that the agent starts in
	Repositories []Repository
}

// A Repository has either URL or Local.
type Repository struct {
	ID          string
	URL         string // from `url`, or from `github` as https://github.com/OWNER/NAME.git
	Local       string // a checkout on the controller, read only for its remotes
	Destination string // clean, relative, and inside no other's
}

// A Project holds the settings for a directory or for a bundle.
type Project struct {
	ID     string
	Path   string // absolute
	Bundle string
	Commands
	CarryIgnored     bool
	SendFailedChecks bool               // the agent gets a pull request's failed checks without being asked
	ApprovedHosts    []hostname.Pattern // its containers on an allowlist may reach them
	Clones           string             // the directory for its sessions' clones on bare targets; empty for the default
}

// Commands are shell commands that run in a session's workspace.
type Commands struct {
	Setup string // before the harness, after create and after resume
	Check string // to judge the work

	Prepare       string   // before Setup; it changes only the checkout, so its result can be made ahead
	PrepareInputs []string // globs of the files that its result depends on, besides the usual lock files
}

// GitHub is the [github] table.
type GitHub struct {
	SessionTokenPath string   // absolute, or empty
	EnterpriseHosts  []string // each a scheme and a host in lower case, such as https://github.example.com
}

// Review is the [review] table.
type Review struct {
	Profile string
	Trigger string // one of ReviewTriggers
}

// Council is the [council] table.
type Council struct {
	Eitri string // a profile's id
}

// Limits is the [limits] table.
type Limits struct {
	Working  int // queued work starts while fewer agents are in a turn
	Children ChildLimits
}

// Usage is the [usage] table.
type Usage struct {
	WaitAfterLimit bool // a limited session is not told to go on when its limit resets
}

// NewTarget returns a target with every default, as a detected one has them.
func NewTarget(id, kind, machine string) Target {
	t := Target{ID: id, Kind: kind, Machine: machine, GitCredentials: true}
	if kind == Bare {
		t.Permissions = Guardian
		return t
	}
	t.Image, t.PullPolicy = DefaultImage, PullPolicies[0]
	if kind == "podman" {
		t.Storage.Kind = StorageKinds[0]
	}
	return t
}

// ProjectOf returns the settings for a bundle's id, or for an absolute
// directory those of the nearest project that contains it. Without any it
// returns the zero Project.
func (c *Config) ProjectOf(dirOrBundle string) Project {
	p, _ := c.LocateProject(dirOrBundle)
	return p
}

// LocateProject is ProjectOf, and also returns the project's directory as dirOrBundle spells it, or "".
func (c *Config) LocateProject(dirOrBundle string) (_ Project, dir string) {
	ids := slices.Sorted(maps.Keys(c.Projects))
	for _, id := range ids {
		if p := c.Projects[id]; p.Bundle != "" && p.Bundle == dirOrBundle {
			return p, ""
		}
	}
	for dir, last := filepath.Clean(dirOrBundle), ""; filepath.IsAbs(dir) && dir != last; dir, last = filepath.Dir(dir), dir {
		for _, id := range ids {
			if p := c.Projects[id]; p.Path == dir || sameFile(p.Path, dir) {
				return p, dir
			}
		}
	}
	return Project{}, ""
}

// sameFile reports whether two paths lead to one file, as through a symbolic link or in another case.
func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// contains reports whether the clean path inner is outer or lies below it.
func contains(outer, inner string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}
