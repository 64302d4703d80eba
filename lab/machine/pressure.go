package machine

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"crib/internal/cause"
	"crib/internal/rpc"
)

// Resource is something that the node can run out of.
type Resource string

const (
	Memory Resource = "memory"
	Disk   Resource = "disk"
	PID    Resource = "pid"
)

// Resources lists them all.
var Resources = []Resource{Memory, Disk, PID}

// These answer with the settings of the kubelet that runs, or nil if none does.
const (
	// AddPressure leaves the kubelet none of a resource, which is below any threshold.
	// Evicting a pod frees none of it, and other pressure stays.
	AddPressure rpc.Call[Resource, *Eviction] = "AddPressure"
	EndPressure rpc.Call[rpc.None, *Eviction] = "EndPressure"
)

// pressureDir is a folder of the view, with a file for each resource under pressure. So pressure outlasts the role.
const pressureDir = "/pressure/"

func (m *machine) addPressure(ctx context.Context, r Resource) (*Eviction, error) {
	if !slices.Contains(Resources, r) {
		return nil, cause.Invalid.Errorf("%q is not a resource; use memory, disk or pid", r)
	}
	if err := CheckUsage(); err != nil {
		return nil, cause.Unsupported.Errorf("pressure cannot work here: %w", err)
	}
	eviction, err := m.eviction()
	if err != nil {
		return nil, cause.WrongState.Errorf("read the kubelet's thresholds: %w", err)
	}
	m.record(ctx, "pressure-"+string(r), "%s pressure begins", r) // first, so that it comes before its effects
	return eviction, m.view.write(pressureDir+string(r), "")
}

func (m *machine) endPressure(ctx context.Context, _ rpc.None) (*Eviction, error) {
	m.record(ctx, "pressure-none", "all pressure ends")
	if err := os.RemoveAll(m.view.file(pressureDir)); err != nil {
		return nil, err
	}
	eviction, err := m.eviction()
	if err != nil {
		slog.Warn("cannot read the kubelet's settings", "error", err)
	}
	return eviction, nil
}

func (m *machine) isUnderPressure(r Resource) bool {
	return exists(m.view.file(pressureDir + string(r)))
}

// pressure lists the resources that are under pressure.
func (m *machine) pressure() []Resource {
	return slices.DeleteFunc(slices.Clone(Resources), func(r Resource) bool { return !m.isUnderPressure(r) })
}

// eviction returns nil if no kubelet runs.
func (m *machine) eviction() (*Eviction, error) {
	kubelet := m.invocation.Load()
	if kubelet == nil {
		return nil, nil
	}
	eviction, err := kubelet.eviction()
	if err != nil {
		return nil, err
	}
	return &eviction, nil
}
