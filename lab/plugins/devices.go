package plugins

import (
	"slices"
	"strconv"
	"sync"

	"crib/internal/cause"
)

// Device is one piece of pretended hardware.
type Device struct {
	Index    int  `json:"index"`
	NUMANode int  `json:"numaNode"`
	Healthy  bool `json:"healthy"`
}

// devices are all those of one name. They outlast their plugin's restarts, as hardware does.
type devices struct {
	name string

	mu      sync.Mutex
	all     []Device
	changed chan struct{} // closed and replaced at each change
}

func newDevices(name string, count, numaNodes int) *devices {
	d := &devices{name: name, changed: make(chan struct{})}
	for i := range count {
		d.all = append(d.all, Device{Index: i, NUMANode: i * numaNodes / count, Healthy: true})
	}
	return d
}

// list returns the devices as they are now, and a channel that is closed when that is out of date.
func (d *devices) list() ([]Device, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.all), d.changed
}

func (d *devices) setHealth(index int, healthy bool, announce func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if index < 0 || index >= len(d.all) {
		return cause.NotFound.Errorf("%s has no device %d; its indexes are 0 to %d", d.name, index, len(d.all)-1)
	}
	announce()
	d.all[index].Healthy = healthy
	close(d.changed)
	d.changed = make(chan struct{})
	return nil
}

// id is a device's name in Kubernetes, and in CDI.
func (d Device) id() string { return strconv.Itoa(d.Index) }

// find undoes Device.id.
func (d *devices) find(id string) (Device, error) {
	all, _ := d.list()
	i := slices.IndexFunc(all, func(device Device) bool { return device.id() == id })
	if i < 0 {
		return Device{}, cause.NotFound.Errorf("%s has no device %q", d.name, id)
	}
	return all[i], nil
}
