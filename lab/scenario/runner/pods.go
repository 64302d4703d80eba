package runner

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	core "k8s.io/api/core/v1"

	"crib/internal/rpc"
	"crib/lab/cluster"
	"crib/lab/invariant"
	"crib/lab/objects"
	"crib/lab/scenario/judge"
)

const (
	// pollInterval is the pause between two lists of the pods when there is no API server. A kubelet's own API has no
	// watch.
	pollInterval = 250 * time.Millisecond
	// refreshWait is how long a check of the invariants waits for a new list of the pods.
	refreshWait = time.Second
)

// knownPods has every version of the nodes' pods, for the invariants.
type knownPods struct {
	all  []invariant.Pod
	asOf time.Time // the pods were up to date at this time
	away error     // why they cannot be listed now
}

// podHistory keeps knownPods up to date.
type podHistory struct {
	again, updated chan struct{}

	mu sync.Mutex
	knownPods
}

// followPods records each version of the nodes' pods, in the background until ctx ends.
func (r *run) followPods(ctx context.Context) *podHistory {
	h := &podHistory{again: make(chan struct{}, 1), updated: make(chan struct{}, 1)}
	if r.scenario.Cluster {
		go func() {
			ref := objects.Ref{Kind: "pods", Fields: "spec.nodeName!="}
			for seen, err := range r.objects.Confirmed(ctx, ref, h.again) {
				var list struct{ Items []json.RawMessage }
				_ = json.Unmarshal(seen.State, &list) // the state is empty only with an error
				h.update(seen.AsOf, list.Items, err)
			}
		}()
		return h
	}
	go func() {
		for ctx.Err() == nil {
			asOf := time.Now()
			items, err := cluster.KubeletPods.Do(ctx, r.kube, rpc.None{})
			h.update(asOf, items, err)
			select {
			case <-h.again:
			case <-time.After(pollInterval):
			}
		}
	}()
	return h
}

// refresh asks for a new list, and returns what is known once that has come, or has taken too long.
func (h *podHistory) refresh() knownPods {
	asked, timeout := time.Now(), time.After(refreshWait)
	judge.Nudge(h.again)
	for {
		if known := h.snapshot(); known.away != nil || !known.asOf.Before(asked) {
			return known
		}
		select {
		case <-h.updated:
		case <-timeout:
			return h.snapshot()
		}
	}
}

func (h *podHistory) snapshot() knownPods {
	h.mu.Lock()
	defer h.mu.Unlock()
	return knownPods{slices.Clone(h.all), h.asOf, h.away}
}

// update records a complete list of the pods, so any pod that is not in it has gone.
func (h *podHistory) update(asOf time.Time, items []json.RawMessage, err error) {
	defer judge.Nudge(h.updated)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.away = err; err != nil {
		return
	}
	h.asOf = asOf
	present := map[string]bool{}
	for _, item := range items {
		pod := &core.Pod{}
		_ = json.Unmarshal(item, pod) // Kubernetes wrote it
		uid, isMirror := pod.Annotations[core.MirrorPodAnnotationKey]
		if !isMirror {
			uid = string(pod.UID)
		}
		present[uid] = true
		i := slices.IndexFunc(h.all, func(known invariant.Pod) bool { return known.UID == uid })
		if i < 0 {
			i, h.all = len(h.all), append(h.all, invariant.Pod{UID: uid})
		}
		if known := &h.all[i]; len(known.Versions) == 0 || !reflect.DeepEqual(known.Latest(), pod) {
			known.Versions = append(known.Versions, invariant.Version{Pod: pod, Seen: time.Now()})
		}
	}
	for i := range h.all {
		switch pod := &h.all[i]; {
		case present[pod.UID]:
			pod.Gone, pod.GoneAt = false, time.Time{}
		case !pod.Gone:
			pod.Gone, pod.GoneAt = true, time.Now()
		}
	}
}
