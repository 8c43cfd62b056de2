// Package wire declares the calls that the daemon makes of a machine's host
// process. The two are always of one build, so these may change freely.
package wire

import (
	"encoding/json"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/host/engine"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// LinePrefix marks our lines among whatever a login script prints. It needs no quoting in any
// shell.
const LinePrefix = "tmux-mj-says:"

// The calls about the machine.
const (
	Probe        rpc.Method[rpc.None, Survey]              = "probe"
	ProbeEngine  rpc.Method[engine.Kind, engine.Report]    = "probe-engine"
	Diagnose     rpc.Method[rpc.None, []api.Check]         = "diagnose"
	CompletePath rpc.Method[string, []string]              = "complete-path"
	FindDir      rpc.Method[string, string]                = "find-dir"  // its absolute path, without symbolic links
	ReadFile     rpc.Method[string, []byte]                = "read-file" // the first MiB; nothing if there is no such file
	Pull         rpc.Method[PullRequest, engine.ImageInfo] = "pull"
	Smoke        rpc.Method[StartRequest, []string]        = "smoke"      // makes and removes a container, and returns notices
	PutWorker    rpc.Duplex[string, rpc.None]              = "put-worker" // a build of mj-worker, by its SHA-256
)

// The calls about spare volumes, and the build caches that an engine keeps in place of a directory.
const (
	Volumes        rpc.Method[rpc.None, []api.Footprint] = "volumes"
	CollectVolumes rpc.Method[CollectRequest, rpc.None]  = "collect-volumes" // call it after [CollectCaches]
)

// The calls about sessions' environments. [engine.Engine] has their contract.
const (
	Start      rpc.Method[StartRequest, Started] = "start"
	Halt       rpc.Method[Place, rpc.None]       = "halt"
	Remove     rpc.Method[Place, rpc.None]       = "remove"
	Annotate   rpc.Method[Environment, rpc.None] = "annotate"
	Note       rpc.Method[Place, []byte]         = "note"
	List       rpc.Method[string, []Place]       = "list" // takes a Place.Prefix
	DialWorker rpc.Duplex[Place, rpc.None]       = "dial-worker"
)

// The calls about a container's gateway. Halt and Remove end it.
const (
	StartGateway rpc.Method[StartGatewayRequest, rpc.None] = "start-gateway" // in place of one that runs
	DialGateway  rpc.Duplex[Place, rpc.None]               = "dial-gateway"
)

// A StartGatewayRequest holds secrets, and must not be stored or logged.
type StartGatewayRequest struct {
	Place  Place           `json:"place"`
	Config json.RawMessage `json:"config"` // a gateway.Config
}

// ErrNoWorker asks for a PutWorker before the next Start.
const ErrNoWorker rpc.Code = "that build of mj-worker is not on the machine"

// A Survey is what one check of a machine finds.
type Survey struct {
	Platform string          `json:"platform"`
	Hardware string          `json:"hardware"` // the same for every account and alias of one physical host
	Capacity api.Size        `json:"capacity"`
	Used     api.Size        `json:"used"`
	Engines  []engine.Report `json:"engines"`
	Quota    []api.Quota     `json:"quota,omitempty"` // of a namespace, which has no Capacity
}

// A Place is where on a machine a session's worker runs.
type Place struct {
	Engine  engine.Kind `json:"engine"`
	Session string      `json:"session"`
	Prefix  string      `json:"prefix,omitempty"` // the machine's workspace_prefix when a bare session began
}

// A StartRequest leaves it to the host to fill in the Spec's session and worker.
type StartRequest struct {
	Place Place       `json:"place"`
	Spec  engine.Spec `json:"spec"`

	// For a container: the SHA-256 of the mj-worker to run in it, and the
	// project whose build cache it shares.
	Worker  string `json:"worker,omitempty"`
	Project string `json:"project,omitempty"`
	// SpareKey is a hash of all that a spare volume depends on. A new container takes the project's spare that has it.
	SpareKey string `json:"spare_key,omitempty"`

	Port  int   `json:"port,omitempty"`  // the first of the ports that the session has already
	Taken []int `json:"taken,omitempty"` // the first ports of the machine's other sessions
}

// Ports is how many consecutive ports a session has to itself.
const Ports = 10

// Sessions' ports lie above the well-known development ones, and below those that the kernel hands out.
const (
	FirstPort  = 10000
	PortRanges = 2200
)

// Where a container has the caches of its project.
const (
	BuildCache = "/opt/mj/cache"
	Mirrors    = "/opt/mj/mirrors"
	SpareDir   = engine.WorkspaceDir + "/" + protocol.SpareName
)

// An Environment has a note that lets a daemon with no store adopt it.
type Environment struct {
	Place Place           `json:"place"`
	Note  json.RawMessage `json:"note,omitempty"`
}

// Started describes a running worker.
type Started struct {
	StateDir string   `json:"state_dir"`        // as the worker sees it
	Socket   string   `json:"socket,omitempty"` // on the machine, for a bare worker
	Port     int      `json:"port"`
	Notices  []string `json:"notices,omitempty"`
}

// A PullRequest asks an engine to pull an image, if the image's policy says so.
type PullRequest struct {
	Engine engine.Kind     `json:"engine"`
	Image  engine.Image    `json:"image"`
	When   engine.Occasion `json:"when"`
}

// UseSSHAgent makes the host's Git commands use the ssh-agent at a socket from now on.
const UseSSHAgent rpc.Method[string, rpc.None] = "use-ssh-agent"

// SSHAgentVariable holds the path of the ssh-agent's socket.
const SSHAgentVariable = "SSH_AUTH_SOCK"
