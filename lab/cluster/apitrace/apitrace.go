// Package apitrace adds the API server's lane to the trace: the node's pods as they come and go,
// each change to their status and the node's, and Kubernetes' Events. Read apitrace.go first.
package apitrace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crib/internal/rpc"
	"crib/lab/objects"
	"crib/lab/trace"
)

// maxText bounds what is kept of an Event's message, which can hold a probe's whole output.
const maxText = 1000

// FollowNode publishes in the background until ctx ends. Its watches cost nothing while the cluster is idle.
func FollowNode(ctx context.Context, api *objects.Client, node *rpc.Client, nodeName string) {
	go follow(ctx, api, node, objects.Ref{Kind: "pods", Fields: "spec.nodeName=" + nodeName}, describeObject)
	go follow(ctx, api, node, objects.Ref{Kind: "nodes", Name: nodeName}, describeObject)
}

// FollowEvents does the same for the Events of the whole cluster.
func FollowEvents(ctx context.Context, api *objects.Client, node *rpc.Client) {
	go follow(ctx, api, node, objects.Ref{Kind: "events"}, describeEvent)
}

func follow(
	ctx context.Context, api *objects.Client, node *rpc.Client, ref objects.Ref,
	describe func(objects.Change) []trace.Event,
) {
	for changes := range api.Changes(ctx, ref) {
		var events []trace.Event
		for _, change := range changes {
			events = append(events, describe(change)...)
		}
		if len(events) > 0 {
			trace.Publish(ctx, node, events...)
		}
	}
}

// object is a pod or the node.
type object struct {
	Metadata meta.ObjectMeta
	Status   json.RawMessage
}

// decode returns the zero value for nil. Anything else has come from the API server, as JSON.
func decode[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

func describeObject(change objects.Change) (events []trace.Event) {
	before, after := decode[object](change.Old), decode[object](change.New)
	var scope trace.Scope
	if namespace := cmp.Or(after.Metadata.Namespace, before.Metadata.Namespace); namespace != "" {
		scope = trace.Scope{Namespace: namespace, PodName: cmp.Or(after.Metadata.Name, before.Metadata.Name)}
	}
	tell := func(action, text string) []trace.Event {
		return append(events, trace.Event{
			Kind: trace.Object, From: trace.API, To: trace.Client, Scope: scope, Action: action, Text: text,
		})
	}
	switch {
	case change.New == nil:
		return tell(trace.Deleted, "it is gone from the API")
	case change.Old == nil && scope.PodName == "":
		// Its status follows, since the kubelet may have reported Ready before the watch began.
		events = tell(trace.Added, "the node has registered")
	case change.Old == nil:
		return tell(trace.Added, "it is bound to this node")
	}
	grace := after.Metadata.DeletionGracePeriodSeconds
	if grace != nil && !reflect.DeepEqual(grace, before.Metadata.DeletionGracePeriodSeconds) {
		events = tell(trace.Deleting, fmt.Sprintf("it is to be deleted, with a grace period of %d s", *grace))
	}
	changes := statusChanges(before.Status, after.Status)
	if len(changes) == 0 {
		return events
	}
	scope.Caller = statusWriter(before.Metadata, after.Metadata)
	e := sentBy(scope.Caller)
	e.Kind, e.Scope, e.Action, e.Changes, e.Text = trace.Object, scope, trace.Status, changes, summarise(changes)
	return append(events, e)
}

// sentBy returns an event from the kubelet to the API server, or else one that stays in the control plane.
func sentBy(writer string) trace.Event {
	if writer == trace.Kubelet {
		return trace.Event{From: trace.Client, To: trace.API}
	}
	return trace.Event{From: trace.API, To: trace.API}
}

// statusWriter names the program that wrote a status.
// The API server notes that for each writer, but only to the second.
func statusWriter(before, after meta.ObjectMeta) string {
	var latest meta.ManagedFieldsEntry
	for _, entry := range after.ManagedFields {
		if entry.Subresource != "status" || entry.Time == nil {
			continue
		}
		isNew := !slices.ContainsFunc(before.ManagedFields, func(old meta.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Time.Equal(entry.Time) && old.Subresource == entry.Subresource
		})
		if isNew {
			return entry.Manager
		}
		if latest.Time == nil || latest.Time.Before(entry.Time) {
			latest = entry
		}
	}
	return latest.Manager
}

// describeEvent takes a change to an Event for one more of the same.
func describeEvent(change objects.Change) []trace.Event {
	event := decode[core.Event](change.New)
	about := event.InvolvedObject
	if change.Initial || about.Kind != "Pod" && about.Kind != "Node" { // an initial one may be from the last start
		return nil
	}
	source := cmp.Or(event.Source.Component, event.ReportingController)
	e := sentBy(source)
	e.Kind, e.Caller, e.Action, e.Failed = trace.Notice, source, event.Reason, event.Type == core.EventTypeWarning
	e.Text = fmt.Sprintf("%.*s", maxText, strings.TrimSpace(event.Message))
	e.Node = about.Name
	if about.Kind == "Pod" {
		e.Node = event.Source.Host // none for the control plane's, which is on the first node
		e.Namespace, e.PodName = about.Namespace, about.Name
		_, container, _ := strings.Cut(about.FieldPath, "{") // as in spec.containers{main}
		e.ContainerName = strings.TrimSuffix(container, "}")
	}
	return []trace.Event{e}
}
