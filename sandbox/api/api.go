// Package api is the private protocol of the node: what the server and the
// commands may ask of it, as JSON over HTTP on a unix socket.
package api

import (
	"net/netip"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/net/nodenet"
	"crib/sandbox/layout"
	"crib/sandbox/process/cgroup"
	"crib/sandbox/usage"
	"crib/stream"
)

// None is an empty request or reply.
type None struct{}

// Calls about the sandbox as a whole.
const (
	Info          Call[None, NodeInfo]      = "Info"
	AwaitServer   Call[None, None]          = "AwaitServer"   // unless it is down on request
	RestartServer Call[time.Duration, None] = "RestartServer" // how long it stays down
	SetPodRange   Call[netip.Prefix, None]  = "SetPodRange"
	// Watch first yields every pod and container, then each container whose status changes.
	Watch Feed[None, Update] = "Watch"
)

// Calls that a kubelet or a cluster needs.
const (
	StartKube Call[None, None]      = "StartKube"
	StopKube  Call[None, None]      = "StopKube"
	Bind      Call[Folder, None]    = "Bind" // for as long as the sandbox runs
	Publish   Lease[Publication]    = "Publish"
	Import    Lease[netip.AddrPort] = "Import"
	Borrow    Lease[netip.Addr]     = "Borrow"
)

// Folder makes Source appear at Target, for the node alone.
type Folder struct{ Source, Target string }

// Publication leads from a port of the user's to a port on the node's address.
type Publication struct {
	Protocol string
	Listen   netip.AddrPort
	NodePort uint16
}

// Calls about pods. The node treats stopping or removing what it does not have as done.
const (
	RunPod         Call[PodSpec, Pod]            = "RunPod"
	StopPod        Call[string, []Status]        = "StopPod" // answers with the exits of its containers
	PodTraffic     Call[string, nodenet.Traffic] = "PodTraffic"
	PortForwardURL Call[PortForward, string]     = "PortForwardURL"
)

// Calls about containers.
const (
	CreateContainer Call[ContainerFiles, Container]         = "CreateContainer"
	StartContainer  Call[Start, Status]                     = "StartContainer"
	StopContainer   Call[Stop, Status]                      = "StopContainer"
	ContainerStatus Call[string, Status]                    = "ContainerStatus"
	RemoveContainer Call[string, Status]                    = "RemoveContainer"
	ReopenLog       Call[string, None]                      = "ReopenLog"
	Limit           Call[Limits, None]                      = "Limit"
	Measure         Call[[]string, map[string]usage.Sample] = "Measure" // those that are running
	ExecSync        Call[Exec, ExecResult]                  = "ExecSync"
	ExecURL         Call[Exec, string]                      = "ExecURL"
	AttachURL       Call[Attach, string]                    = "AttachURL"
)

// Options are the user's choices at "crib up". They hold until "crib down".
type Options struct {
	RegistryMirrors   []string
	AllowHostLoopback bool
}

// IDMode says which user and group ids a sandbox has.
type IDMode string

const (
	SubordinateIDs IDMode = "subordinate"
	SingleID       IDMode = "single"
	RootIDs        IDMode = "root" // started by root: every id is the host's own
)

// IDs describes a sandbox's id maps. Inside, ids count from 0 without gaps.
type IDs struct {
	Mode       IDMode
	UIDs, GIDs uint32 // how many
	// WhySingle names what the host lacks, and the fix.
	WhySingle string
}

// Config is what the launcher tells the node.
type Config struct {
	Layout  layout.Layout
	Options Options
	IDs     IDs
	Cgroup  cgroup.Delegation
	Version string
}

// NodeInfo describes a running sandbox.
type NodeInfo struct {
	Config
	StartedAt time.Time
	StreamURL string
	Addresses nodenet.Addresses
}

// Update is one message of Watch.
type Update struct {
	Pods       []Pod
	Containers []Status
}

// PodSpec asks for a pod's namespaces.
type PodSpec struct {
	ID, Hostname string
	// These take the node's namespace in place of a new one. The network brings the hostname along.
	NodeNetwork, NodeIPC bool
	Sysctls              []Sysctl
	Ports                []nodenet.Port
}

// Sysctl is one kernel setting, named as sysctl(8) names it.
type Sysctl struct{ Name, Value string }

// Pod is a running pod. The strings after Address are paths for an OCI spec.
type Pod struct {
	ID                     string
	Address                netip.Addr // zero in the node network
	Network, UTS, IPC, PID string
	SharedMemory           string
}

// ContainerFiles asks for a container's file systems, each a list of layer folders, topmost first.
type ContainerFiles struct {
	ID, PodID string
	Root      []string
	Volumes   [][]string
}

// Container says where those file systems are mounted.
type Container struct {
	Root    string
	Volumes []string
}

// Start runs a created container.
type Start struct {
	ID               string
	Spec             *specs.Spec
	LogPath          string
	Stdin, StdinOnce bool
	// AwaitClient holds the start until a client has attached.
	AwaitClient bool
}

// Stop sends Signal, and SIGKILL after Grace.
type Stop struct {
	ID     string
	Signal int
	Grace  time.Duration
}

// Limits replaces those of a running container.
type Limits struct {
	ID        string
	Resources *specs.LinuxResources
}

// Phase only ever grows, so of two statuses the later is easy to tell.
type Phase int

const (
	Created Phase = iota + 1
	Running
	Exited
)

// Status is a container's state. It is also the node's stored record.
type Status struct {
	ID         string    `json:"id"`
	Phase      Phase     `json:"phase"`
	PID        int       `json:"pid,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	ExitCode   int       `json:"exitCode"`
	OOMKilled  bool      `json:"oomKilled,omitempty"`
	// StartError says why the program never ran.
	StartError string `json:"startError,omitempty"`
	// Lost means that the node ended without seeing the exit. Only the server concludes that.
	Lost bool `json:"-"`
}

// Exec is a command to run in a container. Timeout is for ExecSync, Streams for ExecURL.
type Exec struct {
	ID      string
	Command []string
	Timeout time.Duration
	Streams stream.Streams
}

// ExecResult is the answer to ExecSync.
type ExecResult struct {
	Stdout, Stderr []byte
	ExitCode       int
}

// Attach asks to join a container's stdio.
type Attach struct {
	ID      string
	Streams stream.Streams
	// BeforeStart accepts a container that is only created. See Start.AwaitClient.
	BeforeStart bool
}

// PortForward asks to reach a pod's ports.
type PortForward struct {
	ID    string
	Ports []int32
}
