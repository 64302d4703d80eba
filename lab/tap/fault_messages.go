package tap

import (
	"cmp"
	"maps"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/server"
	"crib/lab/fault"
	"crib/lab/tap/methods"
	"crib/lab/trace"
)

// faultedStream puts each message of a streamed call under the fault rules.
type faultedStream struct {
	grpc.ServerStream
	tap     serverTap
	targets eventTargets
}

func (s faultedStream) SendMsg(message any) error {
	var target methods.Target
	summary := "a message"
	if event, ok := message.(*cri.ContainerEventResponse); ok {
		target, summary = s.targets.of(event), event.GetContainerEventType().String()
	}
	if !fault.Active() {
		return s.ServerStream.SendMsg(message)
	}
	scope := trace.ScopeOf(s.Context())
	scope.Pod, scope.PodName = target.PodID, target.PodName
	scope.Container, scope.ContainerName, scope.Image = target.ContainerID, target.ContainerName, target.Image
	call := s.tap.faultCall(s.Context())
	call.Message = summary
	send := func(message proto.Message) error { return s.ServerStream.SendMsg(message) }
	err := fault.InjectMessage(scope.With(s.Context()), s.tap.node, call, message.(proto.Message), send)
	return server.StatusError(err)
}

// eventTargets has the containers that a stream's events have listed, by id.
// The event for a container's deletion has only its id, and the runtime has forgotten it by then.
type eventTargets map[string]methods.Target

// of returns what an event is about: a container, or else the pod itself.
func (known eventTargets) of(event *cri.ContainerEventResponse) methods.Target {
	status := event.GetPodSandboxStatus()
	pod := methods.Target{PodID: status.GetId(), PodName: status.GetMetadata().GetName()}
	for _, c := range event.GetContainersStatuses() {
		target := pod
		target.ContainerID, target.ContainerName = c.GetId(), c.GetMetadata().GetName()
		target.Image = methods.ImageName(c.GetImage())
		known[c.GetId()] = target
	}
	id := event.GetContainerId()
	target := cmp.Or(known[id], pod)
	if id != pod.PodID {
		target.ContainerID = id // which is all that is known of one that no event has listed
	}
	if event.GetContainerEventType() == cri.ContainerEventType_CONTAINER_DELETED_EVENT {
		maps.DeleteFunc(known, func(_ string, t methods.Target) bool { return t.ContainerID == id || t.PodID == id })
	}
	return target
}
