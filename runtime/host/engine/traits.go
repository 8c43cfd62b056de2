package engine

// Traits is one row of the capability matrix. A row holds on this machine and
// over SSH alike.
type Traits struct {
	Kind     Kind
	Title    string // as in a sentence
	Boundary string // what contains the agent

	Container   bool // takes an image, a bundle, attachments and a size
	Overlays    bool // an attachment can be writable
	Volumes     bool // the workspace is a volume, so one can be filled ahead of need
	Storage     bool // takes workspace_storage
	HostNetwork bool // takes network = "host"
	HardMemory  bool // memory once used is not given back, so it can't be overcommitted
	NewerCheck  bool // pull_policy "newer" makes do with its copy when the registry fails
	LatePull    bool // pull_policy "auto" refreshes a moving tag at launch, not hourly
}

// Matrix has a row for each kind, in the order that pickers list them.
var Matrix = []Traits{
	{Kind: Bare, Title: "bare", Boundary: "none"},
	{Kind: Podman, Title: "Podman", Boundary: "rootless container", Container: true, Overlays: true, HostNetwork: true, NewerCheck: true, Volumes: true, Storage: true},
	{Kind: Docker, Title: "Docker", Boundary: "Docker container", Container: true, Overlays: true, HostNetwork: true, Volumes: true},
	{Kind: Containerd, Title: "containerd", Boundary: "containerd container", Container: true, Overlays: true, HostNetwork: true, NewerCheck: true},
	{Kind: Apple, Title: "Apple container", Boundary: "virtual machine", Container: true, HardMemory: true, LatePull: true},
}

// Traits returns k's row of the Matrix, which is zero for an unknown kind.
func (k Kind) Traits() Traits {
	for _, row := range Matrix {
		if row.Kind == k {
			return row
		}
	}
	return Traits{}
}

// The values of Spec.Network.
const (
	PrivateNetwork   = ""
	NoNetwork        = "none"
	HostNetwork      = "host"
	AllowlistNetwork = "allowlist" // to an engine the same as NoNetwork: the only way out is the gateway
)

// The values of Storage.Kind.
const (
	VolumeStorage = "podman-volume"
	LayerStorage  = "container-layer"
	HelperStorage = "host-helper"
)
