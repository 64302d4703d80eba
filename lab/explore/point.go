package explore

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"crib/lab/calls"
	"crib/lab/fault"
	"crib/lab/nodes"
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

// Moment is a Point, with what a race could change there.
type Moment struct {
	Point
	Of        string   `json:"of,omitempty"`      // the pod that a plugin is called for, which its call does not name
	Running   []string `json:"running,omitempty"` // the pod's containers, at any time during the call
	Resizable bool     `json:"resizable,omitempty"`
	HasConfig bool     `json:"hasConfig,omitempty"` // the pod mounts a ConfigMap
	InAPI     string   `json:"inAPI,omitempty"`     // trace.Deleting or trace.Deleted, once the pod is so
}

// changesState lists the methods whose calls are points. An ExecSync counts if it runs a hook, but not a probe.
var changesState = []string{
	"PullImage", "RunPodSandbox", "StopPodSandbox", "RemovePodSandbox", "CreateContainer", "StartContainer",
	"UpdateContainerResources", "ExecSync", "StopContainer", "RemoveContainer",
	"Allocate", "PreStartContainer", "NodePrepareResources", "NodeUnprepareResources",
	"NodeStageVolume", "NodePublishVolume", "NodeExpandVolume", "NodeUnpublishVolume", "NodeUnstageVolume",
}

// forPods lists the requests to the API server that are points. The others, such as a lease's, come with the clock.
var forPods = []string{
	"patch pods/status", "create pods", "delete pods", "create serviceaccounts/token", "list configmaps", "list secrets",
	"get persistentvolumeclaims", "get persistentvolumes", "get volumeattachments", "get resourceclaims",
	"list pods", "list nodes", "list services", // of a kubelet that starts again
}

// anyNode is for a call about a pod, which the scheduler may put elsewhere in the next run.
const anyNode = "*"

// register is the one point that is not a call of the kubelet's.
const register = "Register"

// registers lists those of a registration, which are points too for a user's own driver.
var registers = []string{register, "GetDevicePluginOptions", "GetInfo", "NodeGetInfo", "NotifyRegistrationStatus"}

// momentsOf returns the points of a trace that come after the last hit of an upset, or all if there is none.
func momentsOf(events []trace.Event) (moments []Moment) {
	hasNodes := slices.ContainsFunc(events, isOfAdded)
	seen, pods, hasBegun := map[Point]int{}, podsOf(events), false
	for i, e := range events {
		pods.follow(e)
		isUpset := e.Kind == trace.Fault && e.Rule >= fault.FirstUpsetID
		if isUpset {
			moments = nil
		}
		// An upset is added with the first step, so it does not count the requests of the node's start.
		hasBegun = hasBegun || isUpset || e.Kind == trace.Object && e.PodName != "" || e.Method == "create pods"
		isPoint := slices.Contains(changesState, e.Method) || slices.Contains(registers, e.Method) ||
			hasBegun && slices.Contains(forPods, e.Method)
		// Skip a call that a fault has failed, or whose process it kills: the next upset's rule would not count that
		// call either.
		if e.Kind != trace.Reply || e.Faulted || !isPoint || e.Caller != trace.Kubelet && e.Method != register {
			continue
		}
		point := pointOf(e, hasNodes)
		skip := seen[point]
		seen[point]++
		// A call about a pod that was removed before changes nothing.
		if isKnown := calls.Named(e.Method).Subject == calls.Node || e.PodName != ""; isKnown && !e.Probe {
			point.Skip = skip
			moments = append(moments, pods.at(point, events, i))
		}
	}
	return moments
}

func isOfAdded(e trace.Event) bool { return e.Node != "" && e.Node != nodes.First }

func pointOf(e trace.Event, hasNodes bool) Point {
	point, subject := Point{Method: e.Method, Plugin: e.Plugin}, calls.Named(e.Method).Subject
	if subject != calls.Node {
		point.Pod = patternOf(e.PodName)
	}
	if hasNodes && subject != calls.Node {
		point.Node = anyNode
	} else if isOfAdded(e) {
		point.Node = e.Node
	}
	if subject == calls.Container {
		point.Container = e.ContainerName
	}
	return point
}

func patternOf(pod string) string { return trace.RandomEnding().ReplaceAllString(pod, "-?????") }

// pods has what a trace tells of each, by name.
type pods map[string]*Moment

func podsOf(events []trace.Event) pods {
	all := pods{}
	for _, e := range events {
		switch {
		case e.Kind != trace.Call:
		case e.Method == "RunPodSandbox":
			var request struct {
				Config struct{ Linux struct{ CgroupParent string } }
			}
			_ = json.Unmarshal(e.Message, &request) // there is none if it was too large for the trace
			parent := request.Config.Linux.CgroupParent
			all.named(e.PodName).Resizable = parent != "" && !strings.Contains(parent, "besteffort")
		case e.Method == "CreateContainer" && bytes.Contains(e.Message, []byte("configmap")):
			all.named(e.PodName).HasConfig = true
		}
	}
	return all
}

func (p pods) named(name string) *Moment {
	if p[name] == nil {
		p[name] = new(Moment)
	}
	return p[name]
}

// follow keeps Running and InAPI up to date.
func (p pods) follow(e trace.Event) {
	switch pod := p.named(e.PodName); {
	case e.Kind == trace.Node && e.Action == trace.Boot:
		for _, pod := range p {
			pod.Running = nil
		}
	case e.Kind == trace.Object && e.Action == trace.Added:
		pod.InAPI = ""
	case e.Kind == trace.Object && e.Action != trace.Status:
		pod.InAPI = e.Action
	case e.Kind == trace.Step && e.Action == trace.Started:
		pod.Running = append(pod.Running, e.ContainerName)
	case e.Kind == trace.Step && e.Action == trace.Exited:
		pod.Running = slices.DeleteFunc(pod.Running, func(name string) bool { return name == e.ContainerName })
	}
}

// at returns the moment of the reply with that index.
func (p pods) at(point Point, events []trace.Event, reply int) Moment {
	e := events[reply]
	name := e.PodName
	if e.Plugin != "" && !slices.Contains(registers, e.Method) {
		name = podServed(events, reply)
	}
	moment := *p.named(name)
	moment.Point, moment.Running = point, slices.Clone(moment.Running)
	if e.Plugin != "" {
		moment.Of = patternOf(name)
	}
	if e.Method == "StopContainer" && !slices.Contains(moment.Running, e.ContainerName) {
		moment.Running = append(moment.Running, e.ContainerName)
	}
	return moment
}

// podServed guesses the pod of a plugin's call: the next to get a sandbox, or for a clean-up the last to lose one.
// After a wrong guess, a race just changes another pod.
func podServed(events []trace.Event, call int) string {
	in, method := slices.All(events[call:]), "RunPodSandbox"
	if strings.HasPrefix(events[call].Method, "NodeUn") {
		in, method = slices.Backward(events[:call]), "StopPodSandbox"
	}
	for _, e := range in {
		if e.Method == method && e.PodName != "" && e.Node == events[call].Node {
			return e.PodName
		}
	}
	return ""
}
