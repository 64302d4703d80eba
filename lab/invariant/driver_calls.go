package invariant

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"

	"crib/lab/trace"
)

// The methods with which a kubelet takes something from a CSI or a DRA driver, and gives it back.
const (
	stage, unstage     = "NodeStageVolume", "NodeUnstageVolume"
	publish, unpublish = "NodePublishVolume", "NodeUnpublishVolume"
	prepare, unprepare = "NodePrepareResources", "NodeUnprepareResources"
)

var undoes = map[string]string{unstage: stage, unpublish: publish, unprepare: prepare}

// holding is something that a driver has made for the kubelet: a staged volume, a published one, or a prepared claim.
type holding struct {
	driver, method string
	id             string // of the volume, or the claim's UID
	path           string // where it is staged or published
}

// driverCall is one of those calls, for one holding. A DRA call may be for several.
type driverCall struct {
	holding
	isRelease       bool
	asked, answered int    // indexes of events; it is never answered if it did not reach the driver
	failure         string // the gRPC code, or "Error" for a claim's own; empty if it has succeeded
	// isDisowned says that a fault has told the kubelet for certain that the call failed, although it did not.
	isDisowned bool

	stagingPath     string   // of a volume to publish, if the driver stages volumes
	namespace, name string   // of a claim
	devices         []string // the CDI names of a claim that has been prepared
}

// uncertain are the codes after which a kubelet cannot know what a driver has done.
// See isFinalError in its csi_client.go.
var uncertain = []string{"Canceled", "DeadlineExceeded", "Unavailable", "ResourceExhausted", "Aborted"}

func (c *driverCall) succeeded() bool { return c.answered != never && c.failure == "" }
func (c *driverCall) isRefused() bool {
	return c.failure != "" && !slices.Contains(uncertain, c.failure)
}

func (r *replay) addDriverCall(i int, e trace.Event) {
	method := cmp.Or(undoes[e.Method], e.Method)
	if e.Caller != trace.Kubelet || method != stage && method != publish && method != prepare {
		return
	}
	var request struct {
		VolumeID, StagingTargetPath, TargetPath string
		Claims                                  []struct{ Namespace, Name, UID string }
	}
	_ = json.Unmarshal(e.Message, &request) // there is none if it was too large for the trace
	add := func(c driverCall) {
		c.driver, c.method, c.isRelease, c.asked, c.answered = e.Plugin, method, method != e.Method, i, never
		r.driverCalls = append(r.driverCalls, &c)
	}
	if request.VolumeID != "" {
		path := cmp.Or(request.TargetPath, request.StagingTargetPath)
		add(driverCall{holding: holding{id: request.VolumeID, path: path}, stagingPath: request.StagingTargetPath})
	}
	for _, claim := range request.Claims {
		add(driverCall{holding: holding{id: claim.UID}, namespace: claim.Namespace, name: claim.Name})
	}
}

// addDriverAnswer takes a Reply, or the Step that has the driver's own answer if a fault has hit the call.
func (r *replay) addDriverAnswer(i int, e trace.Event) {
	request := r.calls[e.Call]
	if e.Plugin == "" || request == nil {
		return
	}
	var reply struct {
		Claims map[string]struct {
			Error   string
			Devices []struct{ CDIDeviceIDs []string }
		}
	}
	_ = json.Unmarshal(e.Message, &reply)
	for _, c := range slices.Backward(r.driverCalls) {
		switch {
		case c.asked < request.asked:
			return
		case c.asked > request.asked:
		case e.Faulted:
			c.isDisowned = c.succeeded() && e.IsFailure() && !slices.Contains(uncertain, e.Code)
		case e.IsFailure():
			c.answered, c.failure = i, e.Code
		case reply.Claims[c.id].Error != "":
			c.answered, c.failure = i, "Error"
		default:
			c.answered = i
			for _, device := range reply.Claims[c.id].Devices {
				c.devices = append(c.devices, device.CDIDeviceIDs...)
			}
			slices.Sort(c.devices)
		}
	}
}

// heldAt returns what the drivers held just before an event, each with the last call that made it.
func (r *replay) heldAt(index int) []*driverCall {
	held := map[holding]*driverCall{}
	for _, c := range r.driverCalls {
		switch {
		case !c.succeeded() || c.answered >= index:
		case c.isRelease:
			delete(held, c.holding)
		default:
			held[c.holding] = c
		}
	}
	return slices.SortedFunc(maps.Values(held), func(a, b *driverCall) int {
		return cmp.Or(a.asked-b.asked, strings.Compare(a.id, b.id))
	})
}

// lastCall returns the last call before an event that is for a holding, and that keep accepts. It may be nil.
func (r *replay) lastCall(of holding, before int, keep func(*driverCall) bool) *driverCall {
	for _, c := range slices.Backward(r.driverCalls) {
		if c.holding == of && c.asked < before && keep(c) {
			return c
		}
	}
	return nil
}

// isLatest reports whether the driver has had no later call for the same holding.
func (r *replay) isLatest(c *driverCall) bool {
	return r.lastCall(c.holding, never, (*driverCall).reachedDriver) == c
}

// reachedDriver reports whether the call may have changed something.
func (c *driverCall) reachedDriver() bool { return c.answered != never }

func (c *driverCall) staged() holding { return holding{c.driver, stage, c.id, c.stagingPath} }

// isFor reports whether a volume is published for a pod, or a claim is one of the pod's.
func (c *driverCall) isFor(pod Pod) bool {
	if c.method != prepare {
		return c.method == publish && slices.Contains(strings.Split(c.path, "/"), pod.UID)
	}
	return pod.Latest().Namespace == c.namespace && pod.ever(func(v *core.Pod) bool {
		is := func(name *string) bool { return name != nil && *name == c.name }
		inSpec := func(c core.PodResourceClaim) bool { return is(c.ResourceClaimName) }
		return slices.ContainsFunc(v.Spec.ResourceClaims, inSpec) ||
			slices.ContainsFunc(v.Status.ResourceClaimStatuses, func(c core.PodResourceClaimStatus) bool {
				return is(c.ResourceClaimName)
			})
	})
}
