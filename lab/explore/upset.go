package explore

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"crib/internal/usertext"
	"crib/lab/calls"
	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/nodes"
	"crib/lab/scenario"
	"crib/lab/trace"
)

// Point is one of the kubelet's calls, named so that it is found again in another run.
type Point struct {
	Method    string `json:"method"`
	Pod       string `json:"pod,omitempty"` // a pattern, if the pod's name is generated
	Container string `json:"container,omitempty"`
	Plugin    string `json:"plugin,omitempty"`
	Node      string `json:"node,omitempty"` // a pattern, unless it is the first
	Skip      int    `json:"skip,omitempty"` // how many such calls come before it
}

// changesState lists the methods whose calls are points. An ExecSync counts if it runs a hook, but not a probe.
var changesState = []string{
	"PullImage", "RunPodSandbox", "StopPodSandbox", "RemovePodSandbox", "CreateContainer", "StartContainer",
	"UpdateContainerResources", "ExecSync", "StopContainer", "RemoveContainer",
	"Allocate", "PreStartContainer", "NodePrepareResources", "NodeUnprepareResources",
	"NodeStageVolume", "NodePublishVolume", "NodeExpandVolume", "NodeUnpublishVolume", "NodeUnstageVolume",
}

// anyNode is for a call about a pod, which the scheduler may put elsewhere in the next run.
const anyNode = "*"

// register is the one point that is not a call of the kubelet's.
const register = "Register"

// registers lists those of a registration, which are points too for a user's own driver.
var registers = []string{register, "GetDevicePluginOptions", "GetInfo", "NodeGetInfo", "NotifyRegistrationStatus"}

// pointsOf returns the points of a trace that come after the last hit of an upset, or all if there is none.
func pointsOf(events []trace.Event) (points []Point) {
	seen := map[Point]int{}
	isAdded := func(e trace.Event) bool { return e.Node != "" && e.Node != nodes.First }
	hasNodes := slices.ContainsFunc(events, isAdded)
	for _, e := range events {
		if e.Kind == trace.Fault && e.Rule >= fault.FirstUpsetID {
			points = nil
		}
		// Skip a call that a fault has failed, or whose process it kills: the next upset's rule would not count that
		// call either.
		isPoint := slices.Contains(changesState, e.Method) || slices.Contains(registers, e.Method)
		if e.Kind != trace.Reply || e.Faulted || !isPoint || e.Caller != trace.Kubelet && e.Method != register {
			continue
		}
		point, subject := Point{Method: e.Method, Plugin: e.Plugin}, calls.Named(e.Method).Subject
		if subject != calls.Node {
			point.Pod = trace.RandomEnding().ReplaceAllString(e.PodName, "-?????")
		}
		if hasNodes && subject != calls.Node {
			point.Node = anyNode
		} else if isAdded(e) {
			point.Node = e.Node
		}
		if subject == calls.Container {
			point.Container = e.ContainerName
		}
		skip := seen[point]
		seen[point]++
		isKnown := subject == calls.Node || e.PodName != "" // else it was removed before, and the call changes nothing
		if isKnown && !e.Probe {
			point.Skip = skip
			points = append(points, point)
		}
	}
	return points
}

// The kinds of upset that are not in event.Table.
const (
	failure   = "error"
	lostReply = "lost-reply"
)

// Kinds are the values of --upsets.
var Kinds = kindsWhere(func(event.Row) bool { return true })

// DefaultKinds are those that a search tries without --upsets.
var DefaultKinds = kindsWhere(func(row event.Row) bool { return row.IsDefaultUpset })

// kindsWhere returns the kinds that are not events, and then the events that keep accepts.
func kindsWhere(keep func(event.Row) bool) []string {
	kinds := []string{failure, lostReply}
	for _, row := range event.Table {
		if keep(row) {
			kinds = append(kinds, string(row.Name))
		}
	}
	return kinds
}

// Upset is something that goes wrong at a point.
type Upset struct {
	Point
	Kind   string `json:"kind"`
	Device string `json:"device,omitempty"` // for an event that takes one
	After  bool   `json:"after,omitempty"`  // the call's work is done first
}

// upsetsOf returns each way in which the kinds can upset a scenario's node. They have no Point yet.
func upsetsOf(s *scenario.Scenario, kinds []string) (upsets []Upset) {
	for _, kind := range kinds {
		row, devices := event.Name(kind).Row(), []string{""}
		switch {
		case row.NeedsAPI && !s.Cluster, row.NeedsNodes && len(s.AddedNodes()) == 0:
			continue
		case row.Name == event.KillPlugin: // with no device, it is for the driver that is called
		case row.EndsDriver:
			devices = append(slices.Sorted(maps.Keys(s.Devices())), "")
		case slices.Contains(row.Takes, event.Device):
			devices = slices.Sorted(maps.Keys(s.Devices()))
		}
		for _, device := range devices {
			if kind != lostReply {
				upsets = append(upsets, Upset{Kind: kind, Device: device})
			}
			if kind != failure {
				upsets = append(upsets, Upset{Kind: kind, Device: device, After: true})
			}
		}
	}
	return upsets
}

func (s *search) upsetsAt(points []Point) (upsets []Upset) {
	cribsOwn := s.Scenario.Devices()
	for _, point := range points {
		_, isCribs := cribsOwn[point.Plugin]
		// crib's own plugins register before the first step, when no upset is in place.
		if isCribs && slices.Contains(registers, point.Method) || s.Plugin != "" && point.Plugin != s.Plugin {
			continue
		}
		for _, upset := range s.upsets {
			needsDriver := event.Name(upset.Kind).Row().EndsDriver && upset.Device == ""
			// A driver can be ended only once crib knows where it listens.
			if !needsDriver || point.Plugin != "" && !isCribs && (upset.After || !isFirstCall(point)) {
				upset.Point = point
				upsets = append(upsets, upset)
			}
		}
	}
	return upsets
}

// checkPlugin refuses a name that none of the points has.
func checkPlugin(name string, points []Point) error {
	called := map[string]bool{}
	for _, point := range points {
		called[point.Plugin] = true
	}
	if delete(called, ""); len(called) == 0 {
		return errors.New("--plugin: the kubelet has called no plugin")
	}
	return usertext.CheckName("plugin", name, slices.Sorted(maps.Keys(called)))
}

func isFirstCall(p Point) bool { return p.Method == register || p.Method == "GetInfo" }

func (u Upset) String() string {
	when := "before"
	switch {
	case u.Kind == failure || u.Kind == lostReply:
		when = "at"
	case u.After:
		when = "after"
	}
	what := strings.TrimSuffix(u.Kind+" of "+u.Device, " of ")
	text := strings.Join([]string{what, when, u.Method, strings.Trim(u.Pod+"/"+u.Container, "/") + u.Plugin}, " ")
	if u.Node != "" && u.Node != anyNode {
		text += " on " + u.Node
	}
	if u.Skip > 0 {
		text += fmt.Sprintf(" (call %d)", u.Skip+1)
	}
	return text
}

// rule is a fault rule, with the keys of a scenario.
type rule struct {
	Method    string `yaml:"method"`
	Pod       string `yaml:"pod,omitempty"`
	Container string `yaml:"container,omitempty"`
	Plugin    string `yaml:"plugin,omitempty"`
	Node      string `yaml:"node,omitempty"`
	Caller    string `yaml:"caller,omitempty"`
	Skip      int    `yaml:"skip,omitempty"`
	Times     int    `yaml:"times"`
	After     bool   `yaml:"after,omitempty"`
	Error     string `yaml:"error,omitempty"`
	Do        string `yaml:"do,omitempty"`

	Values map[string]string `yaml:",inline"` // the event's
}

func (u Upset) rule() rule {
	r := rule{
		Method: u.Method, Pod: u.Pod, Container: u.Container, Plugin: u.Plugin, Caller: trace.Kubelet,
		Node: u.Node, Skip: u.Skip, Times: 1, After: u.After,
	}
	if u.Method == register {
		r.Caller = ""
	}
	switch u.Kind {
	case failure:
		r.Error = "Unavailable"
	case lostReply:
		r.Error = "DeadlineExceeded"
	default:
		e := event.Name(u.Kind).Row().Upset
		r.Do, r.Values, e.Device = u.Kind, map[string]string{}, u.Device
		for _, p := range event.Params {
			if value := p.Get(e); value != "" {
				r.Values[string(p.Key)] = value
			}
		}
	}
	return r
}
