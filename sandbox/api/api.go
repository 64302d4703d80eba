// Package api is the node's private protocol: the calls that the server and the
// commands may make, and their data. It has no behaviour; package node answers the calls.
//
// Read api.go first, which lists every call.
package api

import (
	"net/netip"
	"time"

	"crib/internal/rpc"
)

// Calls about the sandbox as a whole.
const (
	Info rpc.Call[rpc.None, NodeInfo] = "Info"
	// AwaitServer returns once the CRI server listens, or at once if it is down on request.
	AwaitServer rpc.Call[rpc.None, rpc.None] = "AwaitServer"
	// RestartServer takes the time for which the server stays down.
	RestartServer rpc.Call[time.Duration, rpc.None] = "RestartServer"
	SetPodRange   rpc.Call[netip.Prefix, rpc.None]  = "SetPodRange"
	// Watch first yields every pod and container, then each container whose status changes, and each pod that stops.
	Watch rpc.Feed[rpc.None, Update] = "Watch"
	// Shell runs a command of the user's on the three files that come with it, and returns its exit code.
	Shell rpc.FileCall[Command, int] = "Shell"
	// ShutDown ends the server for good, and then is InterruptPods for all pods. The caller goes on to launch.Kill.
	ShutDown rpc.Call[time.Duration, int] = "ShutDown"
)

// Calls to a sandbox's first node. An added node answers all the others on a socket of its own.
const (
	// StartNode replaces one of that name that runs. It returns once the CRI socket answers, and the nodes are connected.
	StartNode rpc.Call[NodeStart, rpc.None] = "StartNode"
	// StopNode answers with how many containers have outlasted the grace period. Stopping an unknown node succeeds.
	StopNode rpc.Call[NodeStop, int] = "StopNode"
)

// MaxNodes counts the first.
const MaxNodes = 25

// DefaultGrace is how long containers have to exit in a shutdown, unless the user says otherwise.
const DefaultGrace = 5 * time.Second

// The steps of a reboot, in order. The node's process and network go on, and so does all that it runs but the
// server and the pods.
const (
	// TerminateContainers sends every container SIGTERM, and SIGKILL after the given time.
	TerminateContainers rpc.Call[time.Duration, rpc.None] = "TerminateContainers"
	// PowerOff ends the server, the containers and the pods in one instant. No end goes on record.
	PowerOff rpc.Call[rpc.None, rpc.None] = "PowerOff"
	// ResetMounts removes what has been mounted, or put in /run, since the sandbox started. A Bind stays.
	ResetMounts rpc.Call[rpc.None, rpc.None] = "ResetMounts"
	// PowerOn returns once a new server listens.
	PowerOn rpc.Call[rpc.None, rpc.None] = "PowerOn"
)

// Calls for programs that run on the node beside the pods, such as a kubelet.
const (
	// StartRole runs crib again in the node network, with the given argv[0], unless that role runs already.
	StartRole rpc.Call[string, rpc.None] = "StartRole"
	// StopRole kills a role, and all that it has started.
	StopRole rpc.Call[string, rpc.None] = "StopRole"
	// Bind lasts for as long as the sandbox runs.
	Bind    rpc.Call[Folder, rpc.None] = "Bind"
	Publish rpc.Lease[Publication]     = "Publish"
	// ForwardToUser makes a TCP address of the user's network answer in the node network too.
	// With 0.0.0.0, every address of the node leads to the user's 127.0.0.1.
	ForwardToUser rpc.Lease[netip.AddrPort] = "ForwardToUser"
	// AddAddress gives the node one more address.
	AddAddress rpc.Lease[netip.Addr] = "AddAddress"
)

// Calls about pods. A string is a pod's id, or a URL. Stopping an unknown pod succeeds.
const (
	RunPod rpc.Call[PodSpec, Pod] = "RunPod"
	// StopPod answers with the exits of the pod's containers.
	StopPod        rpc.Call[string, []Status]     = "StopPod"
	PodTraffic     rpc.Call[string, Traffic]      = "PodTraffic"
	HostPorts      rpc.Call[rpc.None, []HostPort] = "HostPorts"
	PortForwardURL rpc.Call[PortForward, string]  = "PortForwardURL"
	// InterruptPods sends each container its stop signal, and answers with how many outlast the grace period.
	InterruptPods rpc.Call[Interruption, int] = "InterruptPods"
)

// Calls about containers. A string is a container's id, or a URL. Stopping or
// removing an unknown container succeeds.
const (
	CreateContainer rpc.Call[ContainerFiles, Container] = "CreateContainer"
	StartContainer  rpc.Call[Start, Status]             = "StartContainer"
	StopContainer   rpc.Call[Stop, Status]              = "StopContainer"
	ContainerStatus rpc.Call[string, Status]            = "ContainerStatus"
	RemoveContainer rpc.Call[string, Status]            = "RemoveContainer"
	ReopenLog       rpc.Call[string, rpc.None]          = "ReopenLog"
	Limit           rpc.Call[Limits, rpc.None]          = "Limit"
	// Measure leaves out the containers that are not running.
	Measure   rpc.Call[[]string, map[string]Usage] = "Measure"
	ExecSync  rpc.OutputCall[Exec, int]            = "ExecSync"
	ExecURL   rpc.Call[Exec, string]               = "ExecURL"
	AttachURL rpc.Call[Attach, string]             = "AttachURL"
)
