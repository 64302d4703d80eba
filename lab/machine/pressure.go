package machine

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"crib/internal/cause"
	"crib/lab/event"
)

// Resource is something that the node can run out of.
type Resource string

const (
	Memory Resource = "memory"
	Disk   Resource = "disk"
	Images Resource = "images" // the disk that has them, which may be the node's only one
	PID    Resource = "pid"
)

// Resources lists them all.
var Resources = []Resource{Memory, Disk, Images, PID}

// pressureDir is a folder of the view, with a file for each resource under pressure. So pressure outlasts the role.
const pressureDir = "/pressure/"

// addPressure leaves the kubelet none of a resource, which is below any threshold.
// Evicting a pod frees none of it, and other pressure stays.
func (m *machine) addPressure(ctx context.Context, request event.Request) (event.Outcome, error) {
	r := Resource(strings.TrimPrefix(string(request.Do), "pressure-"))
	if err := CheckUsage(); err != nil {
		return event.Outcome{}, cause.Unsupported.Errorf("pressure cannot work here: %w", err)
	}
	eviction, err := m.eviction()
	if err != nil {
		return event.Outcome{}, cause.WrongState.Errorf("read the kubelet's thresholds: %w", err)
	}
	m.record(ctx, request.Do, "%s pressure begins", r) // first, so that it comes before its effects
	outcome := event.Says(`The node is under %s pressure, until "crib node pressure none".`, r)
	signals := r.signals(m.hasImageDisk())
	switch {
	case eviction == nil:
		outcome.Warnings = []string{"no kubelet runs; the next one will find the pressure"}
	case len(eviction.Thresholds(signals)) == 0:
		outcome.Warnings = []string{fmt.Sprintf("the kubelet has no threshold for %s, so it will evict nothing; "+
			"give it one under evictionHard, with --config-patch", strings.Join(signals, " or "))}
	default:
		outcome.Text += fmt.Sprintf("\nThat crosses %s. The kubelet looks every 10 seconds.",
			strings.Join(eviction.Thresholds(signals), " and "))
	}
	return outcome, m.view.write(pressureDir+string(r), "")
}

func (m *machine) endPressure(ctx context.Context, _ event.Request) (event.Outcome, error) {
	m.record(ctx, event.PressureNone, "all pressure ends")
	if err := os.RemoveAll(m.view.file(pressureDir)); err != nil {
		return event.Outcome{}, err
	}
	outcome := event.Says("The node is under no pressure.")
	if eviction, err := m.eviction(); err != nil {
		slog.Warn("cannot read the kubelet's settings", "error", err)
	} else if eviction != nil {
		outcome.Text += fmt.Sprintf("\nThe kubelet keeps a condition for %s more (evictionPressureTransitionPeriod).",
			eviction.Transition)
	}
	return outcome, nil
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
