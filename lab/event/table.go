// Package event is the table of things that can happen to a node, such as a power cut.
//
//	crib node ...  --+
//	a step "do"    --+--> Event --Happen--> the handler, in the role that its Row names
//	a fault's "do" --+
//	a search's upset +
//
// A new event needs a row in table.go, and a handler in that role.
// Read table.go first, then event.go and happen.go.
package event

import (
	"slices"
	"time"

	"crib/lab/roles"
)

// Name is what users type. It is also the event's action in the trace, so it never changes.
type Name string

const (
	KillKubelet     Name = "kill-kubelet"
	RestartRuntime  Name = "restart-runtime"
	Reboot          Name = "reboot"
	PowerCut        Name = "power-cut"
	GracefulReboot  Name = "graceful-reboot"
	Disconnect      Name = "disconnect"
	Reconnect       Name = "reconnect"
	Partition       Name = "partition"
	Clock           Name = "clock"
	FastForward     Name = "fast-forward"
	PressureMemory  Name = "pressure-memory"
	PressureDisk    Name = "pressure-disk"
	PressureImages  Name = "pressure-images"
	PressurePID     Name = "pressure-pid"
	PressureNone    Name = "pressure-none"
	DeviceUnhealthy Name = "device-unhealthy"
	DeviceHealthy   Name = "device-healthy"
	StopPlugin      Name = "stop-plugin"
	StartPlugin     Name = "start-plugin"
	RestartPlugin   Name = "restart-plugin"
	KillPlugin      Name = "kill-plugin"
	KubeStop        Name = "kube-stop"
	KubeStart       Name = "kube-start"
	KubeRestart     Name = "kube-restart"

	Delete        Name = "delete"
	ForceDelete   Name = "force-delete"
	Recreate      Name = "recreate"
	EditImage     Name = "edit-image"
	EditResources Name = "edit-resources"
	EditConfig    Name = "edit-config"
	Exit          Name = "exit"
)

// Row is all that the lab knows of an event, apart from how to carry it out.
type Row struct {
	Name Name
	Help string
	Role roles.Role // which has the handler
	// Takes lists the keys that the event accepts. By, Device and Of are required if listed; the others are optional.
	Takes []Key
	// Undo is the opposite event, which happens when DownFor is over. If it is empty, the handler implements DownFor
	// itself.
	Undo                 Name
	NeedsAPI, NeedsNodes bool

	// EndsKubelet and EndsRuntime say which processes the event ends. A fault rule holds their calls until they are
	// dead.
	EndsKubelet, EndsRuntime bool
	// EndsDriver says that Device may name a user's own driver. In a fault rule it defaults to the one that is called.
	EndsDriver bool
	// NeedsCalls says that the event cannot finish unless CRI calls go on, as in a graceful shutdown. A fault rule
	// must then not hold the call that triggered the event, or the two would deadlock.
	NeedsCalls bool

	// Evicts says that the kubelet may end pods for it.
	Evicts bool

	// Upset has the values, such as DownFor, with which "crib explore" tries the event. Unless --upsets names the
	// event, it is tried only if IsDefaultUpset.
	Upset          Event
	IsDefaultUpset bool
}

// How long the upsets of "crib explore" last: long enough for the kubelet to notice. It checks for pressure every 10
// s.
var (
	briefly      = Event{DownFor: Duration(5 * time.Second)}
	untilEvicted = Event{DownFor: Duration(15 * time.Second)}
)

// Table has every event.
var Table = []Row{
	{
		Name: KillKubelet, Help: "The kubelet gets SIGKILL, and is started again",
		Role: roles.Machine, EndsKubelet: true, IsDefaultUpset: true,
	},
	{
		Name: RestartRuntime, Help: "The CRI server is killed, and is started again. Containers and streams go on.",
		Role: roles.Tap, Takes: []Key{DownFor}, EndsRuntime: true, IsDefaultUpset: true,
	},
	{
		Name: Reboot, Help: "The kubelet ends, the containers get SIGTERM, and the node boots again",
		Role: roles.Machine, Takes: []Key{DownFor, Grace}, EndsKubelet: true, EndsRuntime: true, IsDefaultUpset: true,
	},
	{
		Name: PowerCut, Help: "The kubelet, the runtime and the containers end in one instant, and the node boots again",
		Role: roles.Machine, Takes: []Key{DownFor}, EndsKubelet: true, EndsRuntime: true, IsDefaultUpset: true,
	},
	{
		Name: GracefulReboot, Help: "The kubelet is told of a shutdown, and stops its pods before a reboot",
		Role: roles.Machine, Takes: []Key{DownFor, Grace}, NeedsCalls: true, Evicts: true,
	},
	{
		Name: Disconnect, Help: "The kubelet loses the API server, for a minute by default",
		Role: roles.Machine, Takes: []Key{DownFor}, NeedsAPI: true, Upset: briefly, IsDefaultUpset: true,
	},
	{
		Name: Partition, Help: "The node and its pods are cut off from the other nodes",
		Role: roles.Machine, Takes: []Key{DownFor}, Undo: Reconnect, NeedsAPI: true, NeedsNodes: true,
		Upset: briefly, IsDefaultUpset: true,
	},
	{
		Name: Reconnect, Help: "A disconnection or a partition ends",
		Role: roles.Machine, NeedsAPI: true,
	},
	{
		Name: Clock, Help: "The wall clock of the kubelet and of the runtime steps back or forwards",
		Role: roles.Machine, Takes: []Key{By}, Upset: Event{By: Duration(-time.Hour)},
	},
	{
		Name: FastForward, Help: "Time passes for the whole cluster, as fast as it can",
		Role: roles.Clock, Takes: []Key{By}, NeedsCalls: true, Upset: Event{By: Duration(5 * time.Minute)},
	},
	{
		Name: PressureMemory, Help: "The kubelet finds no memory left",
		Role: roles.Machine, Takes: []Key{DownFor}, Undo: PressureNone, Upset: untilEvicted, Evicts: true,
	},
	{
		Name: PressureDisk, Help: "The kubelet finds no disk left",
		Role: roles.Machine, Takes: []Key{DownFor}, Undo: PressureNone, Upset: untilEvicted, Evicts: true,
	},
	{
		Name: PressureImages, Help: "The kubelet finds no space left on the disk that has the images",
		Role: roles.Machine, Takes: []Key{DownFor}, Undo: PressureNone, Upset: untilEvicted, Evicts: true,
	},
	{
		Name: PressurePID, Help: "The kubelet finds no pids left",
		Role: roles.Machine, Takes: []Key{DownFor}, Undo: PressureNone, Upset: untilEvicted, Evicts: true,
	},
	{
		Name: PressureNone, Help: "All pressure ends",
		Role: roles.Machine,
	},
	{
		Name: DeviceUnhealthy, Help: "A device's plugin reports that it has failed",
		Role: roles.Machine, Takes: []Key{Device, Index, DownFor}, Undo: DeviceHealthy, Upset: briefly,
	},
	{
		Name: DeviceHealthy, Help: "A device's plugin reports that it has recovered",
		Role: roles.Machine, Takes: []Key{Device, Index},
	},
	{
		Name: StopPlugin, Help: "A device's plugin ends, and stays down",
		Role: roles.Machine, Takes: []Key{Device, DownFor}, Undo: StartPlugin, Upset: briefly,
	},
	{
		Name: StartPlugin, Help: "A plugin that was stopped starts again",
		Role: roles.Machine, Takes: []Key{Device},
	},
	{
		Name: RestartPlugin, Help: "A device's plugin ends, and starts again a second later. A driver of yours gets SIGTERM.",
		Role: roles.Machine, Takes: []Key{Device}, EndsDriver: true,
	},
	{
		Name: KillPlugin, Help: "A driver of yours gets SIGKILL. If it is in a pod, the kubelet starts it again.",
		Role: roles.Machine, Takes: []Key{Device}, EndsDriver: true, IsDefaultUpset: true,
	},
	{
		Name: KubeStop, Help: "The kubelet, or another component, gets SIGTERM and stays down",
		Role: roles.Kube, Takes: []Key{Component, DownFor}, Undo: KubeStart, EndsKubelet: true, Upset: briefly,
	},
	{
		Name: KubeStart, Help: "A component that was stopped starts as it last ran",
		Role: roles.Kube, Takes: []Key{Component},
	},
	{
		Name: KubeRestart, Help: "The kubelet, or another component, gets SIGTERM and starts as it last ran",
		Role: roles.Kube, Takes: []Key{Component}, EndsKubelet: true,
	},
	{
		Name: Delete, Help: "A pod is deleted, with its grace period. A static pod's file is removed.",
		Role: roles.Kube, Takes: []Key{Of},
	},
	{
		Name: ForceDelete, Help: "A pod goes from the API server at once",
		Role: roles.Kube, Takes: []Key{Of}, NeedsAPI: true,
	},
	{
		Name: Recreate, Help: "A pod goes at once, and one of the same name comes. A static pod keeps its UID.",
		Role: roles.Kube, Takes: []Key{Of},
	},
	{
		Name: EditImage, Help: "A container's image gets another of its names, so the container must be replaced",
		Role: roles.Kube, Takes: []Key{Of},
	},
	{
		Name: EditResources, Help: "A container asks for a mebibyte more of memory, or else for more CPU",
		Role: roles.Kube, Takes: []Key{Of},
	},
	{
		Name: EditConfig, Help: "A ConfigMap that a pod mounts gets one more key",
		Role: roles.Kube, Takes: []Key{Of}, NeedsAPI: true,
	},
	{
		Name: Exit, Help: "A container's process gets SIGKILL, and not from the runtime",
		Role: roles.Kube, Takes: []Key{Of},
	},
}

// ChangesPods reports whether a workload's pods may rightly end up otherwise than without the event.
func (r Row) ChangesPods() bool { return r.IsRace() || r.Evicts }

// IsRace reports whether the event changes one pod, and returns once the kubelet has seen that. So in a fault rule,
// the change arrives while the call is under way.
func (r Row) IsRace() bool { return slices.Contains(r.Takes, Of) }

// Row returns the event's row in the Table, or the zero Row for an unknown name.
func (n Name) Row() (row Row) {
	if i := slices.IndexFunc(Table, func(r Row) bool { return r.Name == n }); i >= 0 {
		row = Table[i]
	}
	return row
}

// Names returns the name of each row.
func Names() (names []string) {
	for _, row := range Table {
		names = append(names, string(row.Name))
	}
	return names
}
