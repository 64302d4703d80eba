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
	"crib/lab/invariant"
	"crib/lab/kube"
	"crib/lab/kube/objects"
)

// podHistory has every version of the node's pods, for the invariants.
type podHistory struct {
	mu   sync.Mutex
	pods []invariant.Pod
	err  error // why a kubelet without an API server does not list them now
}

// followPods goes on in the background until ctx ends.
func (r *run) followPods(ctx context.Context) *podHistory {
	h := &podHistory{}
	if r.scenario.Cluster {
		go func() {
			for state, err := range r.objects.Watch(ctx, objects.Ref{Kind: "pods", Fields: "spec.nodeName=" + NodeName}) {
				var list struct{ Items []json.RawMessage }
				_ = json.Unmarshal(state, &list) // the state is empty only with an error
				h.update(list.Items, err)
			}
		}()
		return h
	}
	go func() {
		for ; ctx.Err() == nil; time.Sleep(checkInterval) {
			h.update(kube.KubeletPods.Do(ctx, r.kube, rpc.None{}))
		}
	}()
	return h
}

// update takes all the pods that exist now.
func (h *podHistory) update(items []json.RawMessage, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = err
	if err != nil {
		return
	}
	for i := range h.pods {
		h.pods[i].Gone = true
	}
	for _, item := range items {
		pod := &core.Pod{}
		_ = json.Unmarshal(item, pod) // Kubernetes wrote it
		uid, isMirror := pod.Annotations[core.MirrorPodAnnotationKey]
		if !isMirror {
			uid = string(pod.UID)
		}
		i := slices.IndexFunc(h.pods, func(known invariant.Pod) bool { return known.UID == uid })
		if i < 0 {
			i, h.pods = len(h.pods), append(h.pods, invariant.Pod{UID: uid})
		}
		known := &h.pods[i]
		known.Gone = false
		if len(known.Versions) == 0 || !reflect.DeepEqual(known.Latest(), pod) {
			known.Versions = append(known.Versions, invariant.Version{Pod: pod, Seen: time.Now()})
		}
	}
}

func (h *podHistory) all() ([]invariant.Pod, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.pods), h.err
}
