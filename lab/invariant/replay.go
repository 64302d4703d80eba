package invariant

import (
	"cmp"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"crib/lab/event"
	"crib/lab/trace"
)

// never stands for the index of an event that has not happened. It compares as later than any other.
const never = math.MaxInt

// exitLost is what the runtime reports of a container that ran when the power went.
const exitLost = 255

// instance is one container in the runtime. Each restart of a pod's container is a new one.
type instance struct {
	id, name, sandbox, podUID string
	image                     string
	hash                      string   // the kubelet's digest of the container's definition
	devices                   []string // CDI names
	mounts                    []string // paths on the node
	cpus                      string

	// Indexes of events. If the node went down under the container, ended is the boot.
	started, ended int
	stopAsked      int // the first call, from any client, to stop or remove it while it ran
	forced         int // the kubelet's first call that would kill it with no grace period
	reported       int // the first reply that told of its end
	removed        int // by the kubelet
	moved          int // to other CPUs

	stops, hooks []*call // the kubelet's
	probeFailed  time.Time
	passes       []pass
	exitCode     int
	byShutdown   bool // it ended while the node was going down
	wasCutOff    bool // the kubelet could not reach the API server at stopAsked
}

func (c *instance) runsAt(index int) bool { return c.started <= index && index < c.ended }
func (c *instance) isRunning() bool       { return c.started != never && c.ended == never }

type sandbox struct {
	podUID  string
	isReady bool
}

// call is a request, with those of its fields that matter here.
type call struct {
	asked, answered int // indexes of events

	PodSandboxID string
	Config       struct {
		Metadata    struct{ Name, UID string }
		Image       struct{ UserSpecifiedImage string }
		Annotations struct {
			Hash string `json:"io.kubernetes.container.hash"`
		}
		CDIDevices []struct{ Name string }
		Mounts     []struct{ HostPath string }
		Linux      struct{ Resources struct{ CpusetCpus string } }
	}
	SandboxConfig struct{ Metadata struct{ UID string } }
	Linux         struct{ CpusetCpus string }
	Cmd           []string
	Timeout       int64 `json:",string"`
}

// replay is what the runtime did, rebuilt from the trace.
type replay struct {
	History
	otherNodes []*replay
	instances  []*instance // those that have started, in that order
	sandboxes  map[string]*sandbox
	pulls      []*call // the kubelet's

	driverCalls []*driverCall

	// down describes each thing that is down now. Its keys are the constants below, and the names of components.
	down        map[string]string
	partitioned map[string]bool // this node, or the one with the control plane
	// The kubelet's last start and reconnection. It may have learnt of an earlier deletion only then.
	kubeletStarted, reconnected time.Time

	byID       map[string]*instance
	calls      map[uint64]*call
	openProbes map[uint64]json.RawMessage // the request of each, by its call

	// A check is for one pod, so it must not read all that the others have done.
	byPodUID    map[string][]*instance
	byPodName   map[podName][]int    // indexes of events
	byKind      map[trace.Kind][]int // the same
	mountErrors []string             // of the KubeletLog
}

type podName struct{ namespace, name string }

const theNode, theKubelet, theRuntime, theConnection = "node", "kubelet", "runtime", "connection"

func newReplay() *replay {
	return &replay{
		sandboxes: map[string]*sandbox{}, down: map[string]string{}, partitioned: map[string]bool{},
		byID: map[string]*instance{}, calls: map[uint64]*call{}, openProbes: map[uint64]json.RawMessage{},
		byPodUID: map[string][]*instance{}, byPodName: map[podName][]int{}, byKind: map[trace.Kind][]int{},
	}
}

// advance takes a later history, and goes on to rebuild the state from the trace's Step events. It does not trust
// replies, which a fault may have replaced.
func (r *replay) advance(history History) {
	if history.KubeletLog != r.KubeletLog {
		r.mountErrors = mountErrorsIn(history.KubeletLog)
	}
	done := len(r.Events)
	r.History = history
	for i := done; i < len(r.Events); i++ {
		e := r.Events[i]
		name := podName{e.Namespace, e.PodName}
		r.byPodName[name], r.byKind[e.Kind] = append(r.byPodName[name], i), append(r.byKind[e.Kind], i)
		switch e.Kind {
		case trace.Call:
			r.addCall(i, e)
		case trace.Reply:
			r.addReply(i, e)
		case trace.Step:
			r.addStep(i, e)
		case trace.Node, trace.Process:
			r.addNodeEvent(i, e)
		}
	}
}

func (r *replay) addCall(i int, e trace.Event) {
	if e.Probe {
		r.openProbes[e.Call] = e.Message
	}
	if e.IsRoutine() {
		return
	}
	request := &call{asked: i, answered: never}
	_ = json.Unmarshal(e.Message, request) // there is none if it was too large for the trace
	r.calls[e.Call] = request
	r.addDriverCall(i, e)

	switch e.Method {
	case "StopContainer", "RemoveContainer", "StopPodSandbox", "RemovePodSandbox":
		for _, c := range r.instances {
			if c.id == e.Container || e.Container == "" && c.sandbox == e.Pod {
				r.addStop(c, e, request)
			}
		}
	}
	switch c := r.byID[e.Container]; {
	case e.Caller != trace.Kubelet:
	case e.Method == "PullImage":
		r.pulls = append(r.pulls, request)
	case e.Method == "ExecSync" && c != nil:
		c.hooks = append(c.hooks, request)
	case e.Method == "UpdateContainerResources" && c != nil && cmp.Or(request.Linux.CpusetCpus, c.cpus) != c.cpus:
		c.moved = min(c.moved, i)
	}
}

func (r *replay) addStop(c *instance, e trace.Event, request *call) {
	if c.isRunning() && c.stopAsked == never {
		c.stopAsked, c.wasCutOff = request.asked, r.cutOff() != ""
	}
	switch {
	case e.Caller != trace.Kubelet:
	case e.Method == "StopContainer":
		c.stops = append(c.stops, request)
	case c.isRunning():
		c.forced = min(c.forced, request.asked)
	case e.Method != "StopPodSandbox":
		c.removed = min(c.removed, request.asked)
	}
}

func (r *replay) addReply(i int, e trace.Event) {
	request, c := r.calls[e.Call], r.byID[e.Container]
	if request != nil {
		request.answered = min(request.answered, i)
	}
	r.addDriverAnswer(i, e)
	switch {
	case e.Probe && c != nil:
		r.addProbeReply(c, e)
	case e.IsFailure():
	case e.Method == "ContainerStatus" && c != nil && c.ended < i:
		c.reported = min(c.reported, i)
	case e.Method == "RunPodSandbox" && request != nil: // a pod in the node's namespaces has no Step event
		r.addSandbox(e.Pod, request.Config.Metadata.UID)
	}
}

func (r *replay) addStep(i int, e trace.Event) {
	request, c := cmp.Or(r.calls[e.Call], &call{}), r.byID[e.Container]
	switch {
	case e.Action == trace.Unanswered:
		request.answered = min(request.answered, i)
	case e.Action == trace.Answered:
		r.addDriverAnswer(i, e)
	case e.Action == trace.Namespaces:
		r.addSandbox(e.Pod, request.Config.Metadata.UID)
	case e.Action == trace.Released && r.sandboxes[e.Pod] != nil:
		r.sandboxes[e.Pod].isReady = false
	case e.Action == trace.Mounted && e.Method == "CreateContainer":
		r.addInstance(e, request)
	case e.Action == trace.Started && c != nil:
		c.started = i
		r.instances, r.byPodUID[c.podUID] = append(r.instances, c), append(r.byPodUID[c.podUID], c)
	case e.Action == trace.Exited && c != nil && c.ended == never:
		c.ended, c.exitCode, c.byShutdown = i, *e.ExitCode, r.down[theNode] != ""
	}
}

// addSandbox records a sandbox. One that is already known keeps its state, so a stopped one does not become ready
// again.
func (r *replay) addSandbox(id, podUID string) *sandbox {
	if r.sandboxes[id] == nil {
		r.sandboxes[id] = &sandbox{isReady: true}
	}
	s := r.sandboxes[id]
	s.podUID = cmp.Or(s.podUID, podUID)
	return s
}

// addInstance records a container. If the trace left out the request, it uses what the event itself says.
func (r *replay) addInstance(e trace.Event, request *call) {
	config := request.Config
	c := &instance{
		id: e.Container, name: cmp.Or(config.Metadata.Name, e.ContainerName), sandbox: cmp.Or(request.PodSandboxID, e.Pod),
		image: config.Image.UserSpecifiedImage, hash: config.Annotations.Hash, cpus: config.Linux.Resources.CpusetCpus,
		started: never, ended: never, stopAsked: never, forced: never, reported: never, removed: never, moved: never,
	}
	c.podUID = r.addSandbox(c.sandbox, request.SandboxConfig.Metadata.UID).podUID
	for _, device := range config.CDIDevices {
		c.devices = append(c.devices, device.Name)
	}
	for _, mount := range config.Mounts {
		c.mounts = append(c.mounts, mount.HostPath)
	}
	r.byID[c.id] = c
}

func (r *replay) addNodeEvent(i int, e trace.Event) {
	component, _, _ := strings.Cut(e.Text, " ")
	switch event.Name(e.Action) {
	case event.Reboot, event.GracefulReboot, trace.PrepareForShutdown, event.PowerCut:
		r.down[theNode] = "the node is down"
	case trace.NodeStopped:
		r.down[theKubelet] = e.Text
		r.boot(i)
	case trace.Boot:
		delete(r.down, theNode)
		r.boot(i)
	case trace.KubeletEnded:
		r.down[theKubelet] = "the kubelet is not running"
	case trace.KubeletStarted:
		delete(r.down, theKubelet)
		r.kubeletStarted = e.Time
	case trace.ServerEnded:
		r.down[theRuntime] = "the runtime is not running"
	case trace.ServerStarted:
		delete(r.down, theRuntime)
	case event.Disconnect:
		r.down[theConnection] = e.Text
	case event.Partition:
		r.partitioned[e.Node] = true
	case event.Reconnect:
		if strings.HasPrefix(e.Text, "the node ") {
			delete(r.partitioned, e.Node)
		} else if e.Node == r.Node {
			delete(r.down, theConnection)
		}
		r.reconnected = e.Time
	case event.KubeStop:
		r.down[component] = e.Text
	case event.KubeStart, event.KubeRestart:
		delete(r.down, component)
	}
}

// cutOff says why the kubelet may be unable to reach the API server.
func (r *replay) cutOff() string {
	if len(r.partitioned) > 0 {
		return "there is a partition"
	}
	return r.down[theConnection]
}

// boot records a boot of the node at event i, which ends all that was still running.
func (r *replay) boot(i int) {
	for _, s := range r.sandboxes {
		s.isReady = false
	}
	for _, c := range r.instances {
		if c.isRunning() {
			c.ended, c.exitCode, c.byShutdown = i, exitLost, true
		}
	}
	for _, request := range r.calls {
		request.answered = min(request.answered, i)
	}
}

// instancesOf returns a pod's containers, in the order that they started.
func (r *replay) instancesOf(pod Pod) []*instance { return slices.Clip(r.byPodUID[pod.UID]) }

// about yields the events that name a pod, with their indexes.
func (r *replay) about(pod Pod) iter.Seq2[int, trace.Event] {
	return r.each(r.byPodName[podName{pod.Latest().Namespace, pod.Latest().Name}])
}

func (r *replay) each(indexes []int) iter.Seq2[int, trace.Event] {
	return func(yield func(int, trace.Event) bool) {
		for _, i := range indexes {
			if !yield(i, r.Events[i]) {
				return
			}
		}
	}
}

// has reports whether something is true of any event of that kind.
func (r *replay) has(kind trace.Kind, is func(trace.Event) bool) bool {
	return slices.ContainsFunc(r.byKind[kind], func(i int) bool { return is(r.Events[i]) })
}

func (r *replay) hasReadySandbox(pod Pod) bool {
	for _, s := range r.sandboxes {
		if s.podUID == pod.UID && s.isReady {
			return true
		}
	}
	return false
}

// timeOf returns the time of an event, or zero for never.
func (r *replay) timeOf(index int) time.Time {
	if index == never {
		return time.Time{}
	}
	return r.Events[index].Time
}

// outlives reports whether a container ran on after its pod had gone, as it does after a forced deletion.
func (r *replay) outlives(c *instance, pod Pod) bool {
	return pod.Gone && (c.isRunning() || !pod.GoneAt.IsZero() && pod.GoneAt.Before(r.timeOf(c.ended)))
}

// noticesOf returns the Kubernetes Events about a pod, with one of these reasons, that came after some time.
func (r *replay) noticesOf(pod Pod, since time.Time, reasons ...string) (notices []trace.Event) {
	for _, e := range r.about(pod) {
		if e.Kind == trace.Notice && slices.Contains(reasons, e.Action) && e.Time.After(since) {
			notices = append(notices, e)
		}
	}
	return notices
}

// breach returns a Breach for a pod, and for one of its containers unless container is "".
func (r *replay) breach(how string, pod Pod, container string, events ...int) *Breach {
	return &Breach{How: how, Pod: pod.Latest().Name, Container: container, Events: r.eventsAt(events)}
}

func (r *replay) eventsAt(indexes []int) (events []trace.Event) {
	slices.Sort(indexes)
	for _, index := range slices.Compact(indexes) {
		if index != never {
			events = append(events, r.Events[index])
		}
	}
	return events
}

// eventualBreach is breach for an eventual invariant. It adds when the breach is due, and what blocks the kubelet.
func (r *replay) eventualBreach(how string, pod Pod, container string, events ...int) *Breach {
	b := r.breach(how, pod, container, events...)
	b.Due, b.Blocked = r.due(pod), r.hindrance(pod)
	return b
}
