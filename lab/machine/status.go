package machine

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/drivers"
	"crib/lab/nodeview"
	"crib/lab/plugins"
	"crib/lab/spec"
)

// Inspect returns the state of the machine.
const Inspect rpc.Call[rpc.None, Status] = "Inspect"

// Status is the output of "crib node status -o json". Fields may be added, but never changed.
type Status struct {
	BootID string `json:"bootID"`
	// Capacity is what the kubelet sees: Shape, with the real machine's figures for what that leaves out.
	// It does not tell of that machine's threads and caches.
	Capacity spec.Shape `json:"capacity"`
	Shape    spec.Shape `json:"shape"`

	Plugins []plugins.Status `json:"plugins"`
	Drivers []drivers.Status `json:"drivers"`

	// Usage is missing where the kubelet sees the whole computer's, and WhyNoUsage then gives the reason.
	Usage      *Usage     `json:"usage,omitempty"`
	WhyNoUsage string     `json:"whyNoUsage,omitempty"`
	Pressure   []Resource `json:"pressure"`

	ClockOffsetSeconds float64   `json:"clockOffsetSeconds"` // how far the kubelet's wall clock is ahead
	DisconnectedUntil  time.Time `json:"disconnectedUntil,omitzero"`
	Partitioned        bool      `json:"partitioned,omitempty"`
}

func (m *machine) inspect(context.Context, rpc.None) (status Status, err error) {
	status.Shape = m.shape
	status.Plugins, status.Drivers = m.plugins.Status(), m.usersDrivers()
	status.Capacity, err = m.capacity()
	if err != nil {
		return status, err
	}
	if err := m.inspectUsage(&status); err != nil {
		return status, fmt.Errorf("measure the node's usage: %w", err)
	}
	steps, err := clock.ReadSteps()
	if err != nil {
		return status, err
	}
	status.ClockOffsetSeconds = (steps.Offset() + clock.Of(m.layout).Skip()).Seconds()
	status.DisconnectedUntil, status.Partitioned = m.disconnectedUntil(), m.isPartitioned()
	status.BootID, err = nodeview.BootID()
	return status, err
}

// capacity returns the shape with every figure filled in.
func (m *machine) capacity() (spec.Shape, error) {
	s, err := m.shape.Complete()
	if err != nil || s.Disk != 0 {
		return s, err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(m.layout.Data, &disk); err != nil {
		return s, fmt.Errorf("statfs %s: %w", m.layout.Data, err)
	}
	s.Disk = min(spec.Size(disk.Blocks)*spec.Size(disk.Frsize), spec.MaxSize)
	return s, nil
}
