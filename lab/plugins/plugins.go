// Package plugins gives a kubelet devices, through a real device plugin or a real DRA plugin. Only the
// hardware is pretended: each device is /dev/null under another name.
//
//	           Register                            finds the socket; GetInfo
//	device  ------------->             kubelet  -------------------------->   DRA    --ResourceSlice-->  API
//	plugin  <--ListAndWatch, Allocate--   |     ---NodePrepareResources--->  plugin  <--ResourceClaim-- server
//	   |                                  | CreateContainer, with CDI names    |
//	   |                                  v                                    |
//	   +--writes /var/run/cdi-->       runtime      <--writes /var/run/cdi-----+
//
// Read plugins.go first, then device_plugin.go and dra.go.
package plugins

import (
	"maps"
	"slices"
	"sync"
	"time"

	"crib/internal/cause"
	"crib/internal/usertext"
	"crib/lab/spec"
	"crib/lab/tap"
)

// restartDelay is about what a plugin's container takes to restart. A kubelet that sees
// the new plugin before it has noticed the end of the old one disconnects the new one.
const restartDelay = time.Second

// Node is what the plugins know of the Kubernetes node that they run on.
type Node struct {
	Name       string
	Kubeconfig string // the path of a file, which is absent if the kubelet has no API server
}

// Set is a node's plugins. Each runs from Boot to PowerOff, unless the user has stopped it.
type Set struct {
	plugins map[string]*plugin

	mu   sync.Mutex // held while any plugin starts or stops
	node *Node      // nil except from Boot to PowerOff
}

// New returns plugins that do not run yet. Their devices are spread evenly over the NUMA nodes.
func New(shape spec.Shape, tap tap.Plugins) *Set {
	s := &Set{plugins: map[string]*plugin{}}
	for name, count := range shape.Devices {
		s.plugins[name] = &plugin{kind: KindDevicePlugin, devices: newDevices(name, count, shape.NUMANodes()), tap: tap}
	}
	for name, count := range shape.DRADevices {
		s.plugins[name] = &plugin{kind: KindDRA, devices: newDevices(name, count, shape.NUMANodes()), tap: tap}
	}
	return s
}

// Boot starts the plugins that do not run. Call it before each start of a kubelet, once that has its folder.
func (s *Set) Boot(node Node) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.node = &node
	for _, p := range s.plugins {
		if p.outdated(node) {
			p.stop()
		}
		p.accepted.Store(false)
		if p.keptDown {
			continue
		}
		if err := p.start(node); err != nil {
			return err
		}
	}
	return nil
}

// PowerOff ends the plugins at once. The devices keep their health.
func (s *Set) PowerOff() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.node = nil
	for _, p := range s.plugins {
		p.stop()
	}
}

// Stop ends one plugin, and keeps it down until Start, even through a reboot.
// Like Start and SetHealth, it calls announce first, so that the trace has the cause before its effects.
func (s *Set) Stop(name string, announce func()) error {
	p, err := s.find(name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.keptDown {
		return nil
	}
	announce()
	p.keptDown = true
	if p.end != nil {
		p.stop()
		p.stoppedAt = time.Now()
	}
	return nil
}

// Start undoes Stop, and returns once the plugin listens. Before Boot, it leaves the start to that.
func (s *Set) Start(name string, announce func()) (State, error) {
	p, err := s.find(name)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	stoppedAt := p.stoppedAt
	s.mu.Unlock()
	time.Sleep(restartDelay - time.Since(stoppedAt)) // not under the lock, which a power cut needs at once
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.keptDown {
		announce()
		p.keptDown = false
	}
	if s.node != nil {
		err = p.start(*s.node)
	}
	return p.state(), err
}

// SetHealth changes a device's health. Its plugin reports that to the kubelet.
func (s *Set) SetHealth(name string, index int, healthy bool, announce func()) error {
	p, err := s.find(name)
	if err != nil {
		return err
	}
	return p.devices.setHealth(index, healthy, announce)
}

// Has reports whether one of the plugins has that name.
func (s *Set) Has(name string) bool { return s.plugins[name] != nil }

func (s *Set) find(name string) (*plugin, error) {
	if len(s.plugins) == 0 {
		return nil, cause.NotFound.Errorf("there is no device %.100q: the node has no --device and no --dra-device", name)
	}
	if err := usertext.CheckName("device", name, slices.Sorted(maps.Keys(s.plugins))); err != nil {
		return nil, cause.NotFound.Wrap(err)
	}
	return s.plugins[name], nil
}

// State is how far a plugin has come.
type State string

const (
	Stopped    State = "stopped"    // by the user
	Waiting    State = "waiting"    // it will start with the next kubelet
	Listening  State = "listening"  // but no kubelet has it
	Registered State = "registered" // with the latest kubelet
)

// Status describes one plugin.
type Status struct {
	Name    string   `json:"name"`
	Kind    Kind     `json:"kind"`
	State   State    `json:"state"`
	Problem string   `json:"problem,omitempty"`
	Devices []Device `json:"devices"`
}

// Status lists the plugins by name.
func (s *Set) Status() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []Status{}
	for _, name := range slices.Sorted(maps.Keys(s.plugins)) {
		p := s.plugins[name]
		status := Status{Name: name, Kind: p.kind, State: p.state()}
		status.Devices, _ = p.devices.list()
		if problem := p.problem.Load(); problem != nil {
			status.Problem = *problem
		}
		list = append(list, status)
	}
	return list
}
