package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crib/lab/invariant"
	"crib/lab/kube"
	"crib/lab/trace"
)

const (
	checkInterval = 250 * time.Millisecond
	// quietTime is how long the invariants must hold at the end. It is two rounds of the PLEG.
	quietTime = 2 * time.Second
	// backOffTime covers the kubelet's fixed waits: 10 s each after a failed sync, pull and start, and their jitter.
	backOffTime = 40 * time.Second
)

// checkInvariants follows the steps. It gives the kubelet time to put right what an eventual invariant is about.
func (r *run) checkInvariants(ctx context.Context) error {
	began := time.Now()
	for holdsSince := began; ; time.Sleep(checkInterval) {
		if err := cmp.Or(ctx.Err(), r.timeline.err()); err != nil {
			return fmt.Errorf("check the invariants: %w", err)
		}
		history, away := r.history()
		breach := invariant.Check(r.scenario.Invariants, history)
		switch {
		case breach != nil && !breach.Eventual:
			return breach
		case breach == nil && away == nil && time.Since(holdsSince) >= quietTime:
			return nil
		case breach == nil && away == nil:
			continue
		}
		holdsSince = time.Now()
		// A fault that never ends must not put the verdict off for ever.
		if time.Since(r.lastUpset(history)) < r.patience() && time.Since(began) < 2*r.patience() {
			continue
		}
		if away != nil {
			return fmt.Errorf("check the invariants: list the pods: %w", away)
		}
		return breach
	}
}

// patience is how long a correct kubelet may take. Some things it notices only at a pod's periodic sync.
func (r *run) patience() time.Duration {
	settings := struct{ SyncFrequency meta.Duration }{meta.Duration{Duration: time.Minute}}
	_ = json.Unmarshal(r.scenario.Kubelet, &settings) // the kubelet has accepted them, if there are any
	return backOffTime + settings.SyncFrequency.Duration*3/2
}

// lastUpset is when the kubelet was last given something new to do, or when a pod's grace period ends.
func (r *run) lastUpset(history invariant.History) time.Time {
	times := []time.Time{r.began.Add(time.Duration(r.steps[len(r.steps)-1].At * float64(time.Second)))}
	for _, e := range history.Events {
		if e.Kind == trace.Fault || e.Kind == trace.Node || e.Kind == trace.Object && e.From != trace.Client {
			times = append(times, e.Time)
		}
	}
	for _, pod := range history.Pods {
		if deadline := pod.Latest().DeletionTimestamp; deadline != nil {
			times = append(times, deadline.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

var panicLine = regexp.MustCompile(`(?m)^(panic|fatal error): [^\[\n]{1,100}`)

// history also returns why its pods are out of date, if they are.
func (r *run) history() (invariant.History, error) {
	pods, err := r.pods.all()
	h := invariant.History{Events: r.timeline.all(), Pods: pods, FromAPI: r.scenario.Cluster}
	if slices.ContainsFunc(h.Events, func(e trace.Event) bool { return e.Action == trace.KubeletEnded && e.Failed }) {
		h.Panic = panicLine.FindString(r.kubeletLog())
	}
	root := kube.FolderOf(r.layout).KubeletRoot()
	cpus, _ := os.ReadFile(filepath.Join(root, "cpu_manager_state")) // without the file, no CPU is held
	for i, pod := range pods {
		if !pod.Gone {
			continue
		}
		if _, err := os.Stat(filepath.Join(root, "pods", pod.UID, "volumes")); err == nil {
			pods[i].Kept = append(pods[i].Kept, "volumes")
		}
		if bytes.Contains(cpus, []byte(pod.UID)) {
			pods[i].Kept = append(pods[i].Kept, "exclusive CPUs")
		}
	}
	return h, err
}
