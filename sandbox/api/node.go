package api

import (
	"encoding/json"
	"net/netip"
	"time"

	"crib/sandbox/layout"
)

// Config is what the launcher tells the node.
type Config struct {
	Layout  layout.Layout
	Options Options
	IDs     IDs
	Cgroup  Cgroup
	Version string
	// Address and Pods are set for an added node. The first chooses its own.
	Address netip.Addr   `json:",omitzero"`
	Pods    netip.Prefix `json:",omitzero"`
}

// Options are the user's choices at "crib up". They hold until "crib down".
type Options struct {
	RegistryMirrors   []string
	AllowHostLoopback bool
	// SharedImages is the image store of another sandbox. This one starts with its images, and never changes it.
	SharedImages string `json:",omitempty"`
	// Hostname replaces the one that the sandbox would inherit from the user's machine.
	Hostname string `json:",omitempty"`
	// InventedCPUs says that clients name CPUs and NUMA nodes which need not exist. A cpuset is then only recorded.
	InventedCPUs bool
	// Lab and OtherRuntime are kept for the lab's roles. The runtime does not read them.
	Lab, OtherRuntime json.RawMessage `json:",omitempty"`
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

// Cgroup is the cgroup that the host has delegated to a sandbox, if any.
type Cgroup struct {
	Dir         string // as the host sees it
	Controllers []string
	// WhyNone names what the host lacks, and the fix.
	WhyNone string
}

// Exists reports whether the sandbox has a cgroup.
func (c Cgroup) Exists() bool { return c.Dir != "" }

// NodeInfo describes a running sandbox.
type NodeInfo struct {
	Config
	StartedAt  time.Time // at the last PowerOn, if there was one
	PoweredOff bool
	StreamURL  string
	Addresses  Addresses
}

// Addresses are those of the node network.
type Addresses struct {
	Node, DNS netip.Addr
	Host      netip.Addr // leads to the user's loopback; zero unless that is allowed
	Pods      netip.Prefix
	// ClusterDNS is free for a cluster's DNS server.
	ClusterDNS netip.Addr
}

// Update is one message of Watch.
type Update struct {
	Pods        []Pod
	Containers  []Status
	StoppedPods []string
}

// Folder asks for a bind mount of Source at Target, which only the sandbox sees.
type Folder struct{ Source, Target string }

// Publication leads from a port of the user's to a port on the node's address.
type Publication struct {
	Protocol string
	Listen   netip.AddrPort
	NodePort uint16
}

// NodeStart asks for one more node in a sandbox.
type NodeStart struct {
	Name    string
	Number  int // from 2 to MaxNodes; it decides the node's addresses
	Options Options
}

// NodeStop asks for the end of an added node.
type NodeStop struct {
	Name  string
	Grace time.Duration // for its containers
}
