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
	// Most pods of a list are as in the one before, so they are recognised by their JSON, and not decoded.
	texts  []string       // the latest of each pod in all
	byText map[string]int // the index of each of those
}

func newPodHistory() *podHistory {
	return &podHistory{again: make(chan struct{}, 1), updated: make(chan struct{}, 1), byText: map[string]int{}}
}

// followPods records each version of the nodes' pods, in the background until ctx ends.
func (r *run) followPods(ctx context.Context) *podHistory {
	h := newPodHistory()
	if r.scenario.Cluster {
		go func() {
			ref := objects.Ref{Kind: "pods", Fields: "spec.nodeName!="}
			for seen, err := range r.objects.Confirmed(ctx, ref, h.again) {
				h.update(seen.AsOf, seen.Items, err)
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
	present := make(map[int]bool, len(items))
	for _, item := range items {
		i, isKnown := h.byText[string(item)]
		if !isKnown {
			i = h.add(item)
		}
		present[i] = true
	}
	for i := range h.all {
		switch pod := &h.all[i]; {
		case present[i]:
			pod.Gone, pod.GoneAt = false, time.Time{}
		case !pod.Gone:
			pod.Gone, pod.GoneAt = true, time.Now()
		}
	}
}

// add records a version of a pod, and returns that pod's index.
func (h *podHistory) add(item json.RawMessage) int {
	pod := &core.Pod{}
	_ = json.Unmarshal(item, pod) // Kubernetes wrote it
	uid, isMirror := pod.Annotations[core.MirrorPodAnnotationKey]
	if !isMirror {
		uid = string(pod.UID)
	}
	i := slices.IndexFunc(h.all, func(known invariant.Pod) bool { return known.UID == uid })
	if i < 0 {
		i, h.all, h.texts = len(h.all), append(h.all, invariant.Pod{UID: uid}), append(h.texts, "")
	}
	if known := &h.all[i]; len(known.Versions) == 0 || !reflect.DeepEqual(known.Latest(), pod) {
		known.Versions = append(known.Versions, invariant.Version{Pod: pod, Seen: time.Now()})
	}
	delete(h.byText, h.texts[i])
	h.texts[i] = string(item)
	h.byText[h.texts[i]] = i
	return i
}
