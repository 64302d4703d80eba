package tap

import (
	"cmp"
	"maps"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/server"
	"crib/lab/calls"
	"crib/lab/fault"
	"crib/lab/trace"
)

// faultedStream puts each message of a streamed call under the fault rules, and traces what is then sent.
type faultedStream struct {
	grpc.ServerStream
	tap     serverTap
	targets eventTargets
}

func (s faultedStream) SendMsg(message any) error {
	var target calls.Target
	summary := "a message"
	if event, ok := message.(*cri.ContainerEventResponse); ok {
		target, summary = s.targets.of(event), event.GetContainerEventType().String()
	}
	scope := trace.ScopeOf(s.Context())
	scope.Pod, scope.PodName, scope.Namespace = target.PodID, target.PodName, target.Namespace
	scope.Container, scope.ContainerName, scope.Image = target.ContainerID, target.ContainerName, target.Image
	send := func(message proto.Message) error {
		s.trace(scope, message)
		return s.ServerStream.SendMsg(message)
	}
	if !fault.Active(s.tap.flags) {
		return send(message.(proto.Message))
	}
	call := s.tap.faultCall(s.Context())
	call.Message = summary
	err := fault.InjectMessage(scope.With(s.Context()), s.tap.first, call, message.(proto.Message), send)
	return server.StatusError(err)
}

// trace records one message of a stream. Only container events and a device plugin's lists are news. The rest count as
// polling: the parts of a streamed list, and the health reports that a DRA plugin repeats.
func (s faultedStream) trace(scope trace.Scope, message proto.Message) {
	_, env := s.tap.identify(scope, message)
	isNews := scope.Method == "GetContainerEvents" || scope.Method == "ListAndWatch"
	s.tap.record(trace.Event{
		Kind: trace.Message, From: trace.Server, To: trace.Client, Scope: scope, Polling: !isNews,
	}, message, env)
}

// eventTargets has the containers that a stream's events have listed, by id.
// The event for a container's deletion has only its id, and the runtime has forgotten it by then.
type eventTargets map[string]calls.Target

// of returns what an event is about: a container, or else the pod itself.
func (known eventTargets) of(event *cri.ContainerEventResponse) calls.Target {
	status := event.GetPodSandboxStatus()
	pod := calls.Target{
		PodID: status.GetId(), PodName: status.GetMetadata().GetName(), Namespace: status.GetMetadata().GetNamespace(),
	}
	for _, c := range event.GetContainersStatuses() {
		target := pod
		target.ContainerID, target.ContainerName = c.GetId(), c.GetMetadata().GetName()
		target.Image = calls.ImageName(c.GetImage())
		known[c.GetId()] = target
	}
	id := event.GetContainerId()
	target := cmp.Or(known[id], pod)
	if id != pod.PodID {
		target.ContainerID = id // which is all that is known of one that no event has listed
	}
	if event.GetContainerEventType() == cri.ContainerEventType_CONTAINER_DELETED_EVENT {
		maps.DeleteFunc(known, func(_ string, t calls.Target) bool { return t.ContainerID == id || t.PodID == id })
	}
	return target
}
