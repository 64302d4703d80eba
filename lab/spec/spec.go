// Package spec is what a user asks for: a sandbox, the node that it shows, and the Kubernetes that runs there.
// Flags, a config file, a scenario, its schema and the manual's table of keys all come from one table of options.
//
// Read spec.go first: a new option is a field and a row there. Then option.go, value.go and compare.go.
package spec

import (
	"encoding/json"
	"net/netip"
	"time"

	"crib/net/nodenet"
)

// Spec has a field for each option. A zero value asks for the default.
type Spec struct {
	Mirrors           []string // each HOST=URL
	AllowHostLoopback bool
	SingleID          bool
	DataDir           string
	Node              Shape
	Runtime           string // "containerd", or the path of one; empty for crib's own

	Kubernetes, BinDir string

	Binary, Manifests, Wrap string
	Kubelet                 json.RawMessage `json:",omitempty"` // a patch to its configuration
	ConfigPatch             string          // a file with another, which wins
	KubeletFlags            []string
	Files                   Files `json:",omitempty"`
	Time                    Time  `json:",omitempty"`

	Gates []Gate
	Flags []ComponentFlag

	Nodes    Nodes
	Without  []string // the add-ons to leave out
	TraceAPI bool     `json:",omitempty"`
	Services netip.Prefix
	API      Address
	Timeout  time.Duration

	// Lines has the options that were given, even if empty, by flag: the line in a file, or 0 for the command line.
	Lines map[string]int
	File  string // the absolute path of the config file that those lines are in, if any
}

// Shape is the computer that the user asks for. What it leaves out is the real machine's.
// It travels in the sandbox's options, so it holds until "crib down". Its JSON is stored, and shown to users.
type Shape struct {
	CPUs      int          `json:"cpus,omitempty"`
	NUMA      int          `json:"numa,omitempty"`
	Threads   int          `json:"threads,omitempty"` // of each core
	Siblings  Siblings     `json:"siblings,omitempty"`
	L3Caches  int          `json:"l3-caches,omitempty"` // of each NUMA node
	Memory    Size         `json:"memory,omitempty"`
	Swap      *Size        `json:"swap,omitempty"`      // 0 hides the machine's
	HugePages map[Size]int `json:"hugepages,omitempty"` // how many pages of each size
	Disk      Size         `json:"disk,omitempty"`
	ImageDisk Size         `json:"image-disk,omitempty"` // 0 keeps the images on Disk
	// Devices are served by a device plugin. A name is an extended resource, such as example.com/gpu.
	Devices map[string]int `json:"devices,omitempty"`
	// DRADevices are served by a DRA plugin. A name is a driver's, such as gpu.example.com.
	DRADevices map[string]int `json:"dra-devices,omitempty"`
}

// Siblings says how the threads of one core are numbered. Without one, they are Apart.
type Siblings string

const (
	Apart    Siblings = "apart"    // every core's first thread comes before any second one
	Adjacent Siblings = "adjacent" // CPUs 0 and 1 are one core
)

// Time says whether the node's time may jump. Without one, it does so only in a scenario's fast-forward.
type Time string

const (
	Real Time = "real"
	Fast Time = "fast"
)

// DefaultTimeout is how long each component may take to start.
const DefaultTimeout = 2 * time.Minute

// AfterDash stands for the kubelet's flags at the end of a command line.
const AfterDash = "--"

// Table has every option, in the manual's order. It calls no function, so a start of the program pays nothing for it.
var Table = []Option{
	{
		Flag: "registry-mirror", Key: "registry-mirror", Group: Network, Example: "'*=http://127.0.0.1:5000'",
		Usage: "pull from URL in place of HOST, as `HOST=URL`; * is every host (repeatable)",
		value: func(s *Spec) value { return mirrors(&s.Mirrors) },
	},
	{
		Flag: "allow-host-loopback", Key: "allow-host-loopback", Group: Network, Example: "true",
		Usage: "let pods reach your 127.0.0.1, as " + nodenet.HostName,
		value: func(s *Spec) value { return toggle(&s.AllowHostLoopback) },
	},
	{
		Flag: "single-id", Key: "single-id", Group: Host, Example: "true",
		Usage: "do without subordinate ids and newuidmap; containers run only as their root",
		value: func(s *Spec) value { return toggle(&s.SingleID) },
	},
	{
		Flag: "data-dir", Key: "data-dir", Group: Host, Example: "~/big-disk", lasts: forOneCommand,
		Usage: "keep a new sandbox's data in `DIR`/crib/NAME, until \"crib reset\"",
		value: func(s *Spec) value { return s.path(&s.DataDir, notEmpty) },
	},
	{
		Flag: "runtime", Key: "runtime", Group: Runtime, Example: "containerd",
		Usage: "run pods on this `RUNTIME`: crib, which is the default, containerd, or the path of a containerd",
		value: (*Spec).runtime,
	},
	{
		Flag: "cpus", Key: "cpus", Group: Node, Example: "8",
		Usage: "show the kubelet `N` CPUs, up to 1024", InScenario: "how many CPUs the kubelet sees",
		value: func(s *Spec) value { return scalar(&s.Node.CPUs, parseCount, "integer") },
	},
	{
		Flag: "numa", Key: "numa", Group: Node, Example: "2",
		Usage:      "spread CPUs, memory and devices over `N` NUMA nodes, up to 64",
		InScenario: "how many NUMA nodes they are spread over",
		value:      func(s *Spec) value { return scalar(&s.Node.NUMA, parseCount, "integer") },
	},
	{
		Flag: "threads", Key: "threads", Group: Node, Example: "2",
		Usage: "make each core of `N` of the CPUs, up to 8", InScenario: "how many of the CPUs make one core",
		value: func(s *Spec) value { return scalar(&s.Node.Threads, parseCount, "integer") },
	},
	{
		Flag: "siblings", Key: "siblings", Group: Node, Example: "adjacent",
		Usage:      "`adjacent` numbers the threads of a core in a row; the default is apart",
		InScenario: "adjacent numbers the threads of a core in a row",
		value:      func(s *Spec) value { return choice(&s.Node.Siblings, "numbering", Apart, Adjacent) },
	},
	{
		Flag: "l3-caches", Key: "l3-caches", Group: Node, Example: "2",
		Usage:      "spread each NUMA node's cores over `N` L3 (uncore) caches",
		InScenario: "how many L3 (uncore) caches each NUMA node has",
		value:      func(s *Spec) value { return scalar(&s.Node.L3Caches, parseCount, "integer") },
	},
	{
		Flag: "memory", Key: "memory", Group: Node, Example: "16Gi",
		Usage: "show the kubelet this `SIZE` of memory, such as 256Gi", InScenario: "the node's memory, such as 16Gi",
		value: func(s *Spec) value { return scalar(&s.Node.Memory, parsePositiveSize, "string", "integer") },
	},
	{
		Flag: "swap", Key: "swap", Group: Node, Example: "4Gi",
		Usage: "show the kubelet this `SIZE` of swap; 0 hides yours", InScenario: "the node's swap, such as 4Gi",
		value: func(s *Spec) value { return scalar(&s.Node.Swap, parseOptionalSize, "string", "integer") },
	},
	{
		Flag: "disk", Key: "disk", Group: Node, Example: "10Gi",
		Usage: "show the kubelet a disk of this `SIZE`", InScenario: "the size of the node's disk, such as 10Gi",
		value: func(s *Spec) value { return scalar(&s.Node.Disk, parsePositiveSize, "string", "integer") },
	},
	{
		Flag: "image-disk", Key: "image-disk", Group: Node, Example: "20Gi",
		Usage:      "show the kubelet a second disk of this `SIZE`, for images and containers' layers",
		InScenario: "the size of a second disk, for images and containers' layers",
		value:      func(s *Spec) value { return scalar(&s.Node.ImageDisk, parsePositiveSize, "string", "integer") },
	},
	{
		Flag: "hugepages", Key: "hugepages", Group: Node, Example: "{2Mi: 512}",
		Usage:      "show the kubelet huge pages, as `SIZE=COUNT` (repeatable)",
		InScenario: "huge pages by size, such as {2Mi: 512}",
		value:      func(s *Spec) value { return counts(&s.Node.HugePages, parseSize, "a size", "2Mi", 512) },
	},
	{
		Flag: "device", Key: "devices", Group: Node, Example: "{example.com/gpu: 4}",
		Usage:      "run a device plugin, as `RESOURCE=COUNT` (repeatable)",
		InScenario: "devices of a device plugin, such as {example.com/gpu: 4}",
		value:      func(s *Spec) value { return counts(&s.Node.Devices, asIs, "a name", "example.com/gpu", 4) },
	},
	{
		Flag: "dra-device", Key: "dra-devices", Group: Node, Example: "{gpu.example.com: 4}",
		Usage:      "run a DRA plugin, as `DRIVER=COUNT` (repeatable)",
		InScenario: "devices of a DRA driver, such as {gpu.example.com: 4}",
		value:      func(s *Spec) value { return counts(&s.Node.DRADevices, asIs, "a name", "gpu.example.com", 4) },
	},
	{
		Flag: "version", Key: "kubernetes", Group: Programs, Example: "1.35", lasts: untilReset,
		Usage: "use this Kubernetes `RELEASE`, such as 1.36 or 1.36.2, and download it if need be",
		value: func(s *Spec) value { return release(&s.Kubernetes) },
	},
	{
		Flag: "bin-dir", Key: "bin-dir", Group: Programs, Example: "_output/bin", mustExist: true,
		Usage: "look for the Kubernetes programs in this `DIR` before PATH",
		value: func(s *Spec) value { return s.path(&s.BinDir, asIs) },
	},
	{
		Flag: "binary", Key: "binary", Group: Kubelet, Example: "_output/bin/kubelet", mustExist: true,
		Usage: "run the kubelet at this `PATH`",
		value: func(s *Spec) value { return s.path(&s.Binary, asIs) },
	},
	{
		Flag: "manifests", Key: "manifests", Group: Kubelet, Example: "pods", mustExist: true,
		Usage: "take static pods from this `DIR`",
		value: func(s *Spec) value { return s.path(&s.Manifests, ExistingPath) },
	},
	{
		Flag: "wrap", Key: "wrap", Group: Kubelet, Example: "strace -f -o /tmp/calls",
		Usage: "run the kubelet under this shell `COMMAND`, such as strace or dlv",
		value: func(s *Spec) value { return scalar(&s.Wrap, asIs, "string") },
	},
	{
		Flag: "kubelet", Key: "kubelet", Group: Kubelet, Example: "{maxPods: 20}",
		InScenario: "a patch to the kubelet's configuration, such as {maxPods: 20}",
		value:      func(s *Spec) value { return patch(&s.Kubelet) },
	},
	{
		Flag: "config-patch", Key: "kubelet", Group: Kubelet,
		Usage: "merge this YAML `FILE` over the kubelet's generated configuration",
		value: func(s *Spec) value { return s.path(&s.ConfigPatch, ExistingPath) },
	},
	{
		Flag: "files", Key: "files", Group: Kubelet,
		InScenario: "the text of files by their paths on the node, in place before the kubelet starts",
		value:      func(s *Spec) value { return files(&s.Files) },
	},
	{
		Flag: "time", Key: "time", Group: Speed, Example: "fast",
		Usage:      "`fast` lets the node's time jump while all is idle; the default is real",
		InScenario: "fast lets time jump whenever the node is idle",
		value:      func(s *Spec) value { return choice(&s.Time, "time", Real, Fast) },
	},
	{
		Flag: "feature-gates", Key: "feature-gates", Group: Components, Example: "{EventedPLEG: true}", addsUp: true,
		Usage:      "set gates, as `[COMPONENT:]GATE=true,...`; without a component, for all (repeatable)",
		InScenario: "feature gates for every component, or for one, as in kubelet:EventedPLEG",
		value:      (*Spec).gates,
	},
	{
		Flag: "flag", Key: "flags", Group: Components, Example: "{apiserver: [--v=4], kubelet: [--v=2]}", addsUp: true,
		Usage:      "give a component a flag, as `COMPONENT:--FLAG=VALUE` (repeatable)",
		InScenario: "flags by component, such as {kubelet: [--v=4]}",
		value:      (*Spec).componentFlags,
	},
	{
		Flag: AfterDash, Key: "flags", Group: Kubelet,
		value: func(s *Spec) value { return list(&s.KubeletFlags, one(asIs)) },
	},
	{
		Flag: "nodes", Key: "nodes", Group: Cluster, Example: "{crib: {}, big: {cpus: 64}}", lasts: forOneCommand,
		Usage:      "have `N` nodes of one shape, up to 25: crib, crib-2 and so on",
		InScenario: "a number of nodes with the shape in node, or the shape of each by its name",
		value:      (*Spec).nodes,
	},
	{
		Flag: "without", Key: "without", Group: Cluster, Example: "[metrics]",
		Usage:      "leave these `ADD-ONS` out: " + Storage + ", " + Metrics + ", " + LoadBalancer,
		InScenario: "the add-ons to leave out",
		value:      func(s *Spec) value { return choices(&s.Without, "add-on", Storage, Metrics, LoadBalancer) },
	},
	{
		Flag: "trace-api", Key: "trace-api", Group: Cluster, Example: "true",
		Usage:      "put the kubelet's requests to the API server in the trace, and under the fault rules",
		InScenario: "put the kubelet's requests to the API server in the trace",
		value:      func(s *Spec) value { return toggle(&s.TraceAPI) },
	},
	{
		Flag: "service-cidr", Key: "service-cidr", Group: Cluster, Example: "10.100.0.0/16", lasts: untilReset,
		Usage: "the `RANGE` of Service addresses in a new cluster (default 10.96.0.0/16)",
		value: func(s *Spec) value { return clearable(&s.Services, parseServiceRange) },
	},
	{
		Flag: "api-address", Key: "api-address", Group: Cluster, Example: "192.168.1.10",
		Usage: "publish the API server at this `IP[:PORT]` of yours, besides 127.0.0.1",
		value: func(s *Spec) value { return clearable(&s.API, ParseAddress) },
	},
	{
		Flag: "timeout", Key: "timeout", Group: Cluster, Example: "5m", lasts: forOneCommand,
		Usage: "how long to wait for each component",
		value: func(s *Spec) value { return duration(&s.Timeout) },
	},
}

// The add-ons, as --without names them.
const (
	Storage      = "storage"
	Metrics      = "metrics"
	LoadBalancer = "load-balancer"
)
