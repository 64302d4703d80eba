package api

import (
	"net/netip"

	"crib/internal/cause"
)

// PodSpec asks for a pod's namespaces.
type PodSpec struct {
	ID, Hostname string
	Name         string // NAMESPACE/NAME, to show to the user
	// These use the node's namespace in place of a new one. NodeNetwork covers the UTS namespace too.
	NodeNetwork, NodeIPC bool
	Sysctls              []Sysctl
	Ports                []Port
	// Network, if set, is the path of a network namespace that another runtime has made. The node only connects that.
	Network string
}

// Sysctl is one kernel setting, named as sysctl(8) names it.
type Sysctl struct{ Name, Value string }

// Port maps a host port to a port of the pod.
type Port struct {
	Protocol  string     // "tcp", "udp" or "sctp"
	HostIP    netip.Addr // may be zero
	Host, Pod uint16
}

// HostPort says where a pod's Port can be reached. An address is zero if it cannot be reached there.
type HostPort struct {
	PodID, PodName string
	Port           Port
	OnNode, OnUser netip.AddrPort
	Problem        *cause.Remote // why it is not everywhere that was asked for
}

// Pod is a running pod.
type Pod struct {
	ID      string
	Address netip.Addr // zero in the node network
	// These are the paths of its namespaces and its /dev/shm, for an OCI spec.
	Network, UTS, IPC, PID string
	SharedMemory           string
}

// Traffic is the counters of a pod's interface.
type Traffic struct {
	RxBytes, RxPackets, RxDropped, RxErrors uint64
	TxBytes, TxPackets, TxDropped, TxErrors uint64
}

// PortForward asks to reach a pod's ports.
type PortForward struct {
	ID    string
	Ports []int32
}
