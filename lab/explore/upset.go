package explore

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"crib/internal/usertext"
	"crib/lab/calls"
	"crib/lab/event"
	"crib/lab/scenario"
	"crib/lab/trace"
)

// Upset is something that goes wrong at a point.
type Upset struct {
	Point
	Kind   string `json:"kind"`
	Device string `json:"device,omitempty"` // for an event that takes one
	Of     string `json:"of,omitempty"`     // for a race, unless it changes the call's own pod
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

func (s *search) upsetsAt(moments []Moment) (upsets []Upset) {
	cribsOwn := s.Scenario.Devices()
	for _, moment := range moments {
		_, isCribs := cribsOwn[moment.Plugin]
		// crib's own plugins register before the first step, when no upset is in place.
		if isCribs && slices.Contains(registers, moment.Method) || s.Plugin != "" && moment.Plugin != s.Plugin {
			continue
		}
		for _, upset := range s.upsets {
			upset.Point = moment.Point
			switch row := event.Name(upset.Kind).Row(); {
			case row.IsRace():
				upsets = append(upsets, upset.racesAt(moment)...)
			case upset.Kind == slow && !hasTimeout(upset.Method):
			case upset.Kind == lostReply && calls.IsQuery(upset.Method): // to the kubelet, that is one more error
			case row.EndsDriver && upset.Device == "" &&
				// A driver can be ended only once crib knows where it listens.
				(moment.Plugin == "" || isCribs || !upset.After && isFirstCall(moment.Point)):
			default:
				upsets = append(upsets, upset)
			}
		}
	}
	return upsets
}

// longestFirst puts first the upsets that fail a call, after which the kubelet backs off for 10 s.
// If those came last, a search would end with the CPUs idle.
func longestFirst(upsets []Upset) []Upset {
	var long, short []Upset
	for _, u := range upsets {
		if slices.Contains([]string{failure, lostReply, slow, string(event.RestartRuntime)}, u.Kind) {
			long = append(long, u)
		} else {
			short = append(short, u)
		}
	}
	return append(long, short...)
}

// hasTimeout reports whether the kubelet ever gives such a call up.
func hasTimeout(method string) bool {
	endless := []string{"PullImage", "ExecSync", "Allocate", "GetDevicePluginOptions", register}
	return !slices.Contains(endless, method) && !calls.IsRequest(method)
}

// racesAt returns the race for each thing that it can change at a moment.
func (u Upset) racesAt(m Moment) (upsets []Upset) {
	pod := cmp.Or(m.Of, m.Pod)
	u.Of = m.Of
	switch kind := event.Name(u.Kind); {
	case pod == "", kind == event.EditResources && !m.Resizable, kind == event.EditConfig && !m.HasConfig,
		m.InAPI == trace.Deleted, m.InAPI == trace.Deleting && (kind == event.Delete || u.After && m.Method == "delete pods"):
		return nil
	case kind != event.Exit:
		return []Upset{u}
	}
	for _, name := range m.Running {
		isDown := m.Method == "StartContainer" && !u.After || m.Method == "StopContainer" && u.After
		if u.Of = pod + "/" + name; name != m.Container || !isDown {
			upsets = append(upsets, u)
		}
	}
	return upsets
}

// checkPlugin refuses a name that none of the points has.
func checkPlugin(name string, moments []Moment) error {
	called := map[string]bool{}
	for _, moment := range moments {
		called[moment.Plugin] = true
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
	what := strings.TrimSuffix(u.Kind+" of "+u.Device+u.Of, " of ")
	text := strings.Join([]string{what, when, u.Method, strings.Trim(u.Pod+"/"+u.Container, "/") + u.Plugin}, " ")
	text = strings.TrimSpace(text)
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
	Hold      bool   `yaml:"hold,omitempty"`
	Delay     string `yaml:"delay,omitempty"`
	Error     string `yaml:"error,omitempty"`
	Do        string `yaml:"do,omitempty"`

	Values map[string]string `yaml:",inline"` // the event's
}

// untilListed is the delay before a race changes a lone kubelet's pod. The invariants know only the pods that have been
// in the kubelet's list, which they read four times a second.
const untilListed = "500ms"

func (u Upset) rule(hasCluster bool) rule {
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
	case slow:
		r.Hold = true
	default:
		row := event.Name(u.Kind).Row()
		if row.IsRace() && row.Name != event.Exit && !hasCluster {
			r.Delay = untilListed
		}
		e := row.Upset
		r.Do, r.Values, e.Device, e.Of = u.Kind, map[string]string{}, u.Device, u.Of
		for _, p := range event.Params {
			if value := p.Get(e); value != "" {
				r.Values[string(p.Key)] = value
			}
		}
	}
	return r
}
