package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"crib/internal/cause"
	"crib/internal/lazy"
	"crib/internal/rpc"
	"crib/lab/fault"
	"crib/lab/folder"
	"crib/lab/invariant"
	"crib/lab/machine"
	"crib/lab/scenario/judge"
	"crib/lab/trace"
)

// followInvariants starts to check the invariants in the background. After the last step, call stepsEnded with the end
// of the last step that changed something. It waits for the ruling.
func (r *run) followInvariants(ctx context.Context) (stepsEnded func(lastChange time.Time) judge.Ruling) {
	if len(r.scenario.Invariants) == 0 {
		return func(time.Time) judge.Ruling { return judge.Ruling{} }
	}
	settings := struct{ SyncFrequency meta.Duration }{meta.Duration{Duration: time.Minute}}
	_ = json.Unmarshal(r.scenario.Kubelet, &settings) // the kubelet has accepted them, if there are any
	invariants, pods := judge.NewInvariants(r.scenario, settings.SyncFrequency.Duration, r.meter.since), r.followPods(ctx)
	ended, ruled := make(chan time.Time, 1), make(chan judge.Ruling, 1)
	go func() {
		ruled <- invariants.Follow(ctx, ended, func() judge.Check { return r.check(ctx, pods.refresh()) })
	}()
	return func(lastChange time.Time) judge.Ruling {
		ended <- lastChange
		ruling := <-ruled
		ruling.Line = r.scenario.InvariantsLine
		return ruling
	}
}

func (r *run) check(ctx context.Context, pods knownPods) judge.Check {
	r.meter.since(r.began) // so that it has samples from the time of the steps
	history := r.history(ctx, pods.all)
	driversErr := r.addDrivers(ctx, &history)
	c := judge.Check{
		Breach: invariant.Check(r.scenario.Invariants, history), HasPods: len(pods.all) > 0,
		AsOf: pods.asOf, Away: pods.away, Err: cmp.Or(r.timeline.err(), driversErr),
	}
	for _, e := range history.Events {
		isUpset := e.Kind == trace.Fault || e.Kind == trace.Node || e.Kind == trace.Object && e.From != trace.Client
		if isUpset && e.Time.After(c.LastUpset) {
			c.LastUpset = e.Time
		}
	}
	return c
}

var panicLine = lazy.Regexp(`(?m)^(panic|fatal error): [^\[\n]{1,100}`)

func (r *run) history(ctx context.Context, pods []invariant.Pod) invariant.History {
	h := invariant.History{Events: r.timeline.all(), Pods: pods, FromAPI: r.scenario.Cluster}
	hasCrashed := slices.ContainsFunc(h.Events, func(e trace.Event) bool {
		return e.Action == trace.KubeletEnded && e.Failed
	})
	if hasCrashed || !h.FromAPI { // with no API server, the kubelet's Events are only in its log
		h.KubeletLog = r.kubeletLog()
	}
	if hasCrashed {
		h.Panic = panicLine().FindString(h.KubeletLog)
	}
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	h.Faults, _ = fault.List.Do(ctx, r.node, rpc.None{}) // a sandbox that has stopped has none
	root := folder.Of(r.layout).KubeletRoot()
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
	return h
}

// addDrivers notes the user's drivers that are down. It fails if the invariants cannot see a driver's calls.
func (r *run) addDrivers(ctx context.Context, h *invariant.History) error {
	if !r.scenario.Cluster { // no other has volumes or claims of a driver's
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	all, err := machine.ListDrivers.Do(ctx, r.machine, rpc.None{})
	if errors.Is(err, cause.Denied) {
		return err
	}
	for _, driver := range all {
		if driver.PID == 0 && driver.Type != registration.DevicePlugin {
			h.DriversDown = append(h.DriversDown, driver.Name)
		}
	}
	return nil
}
