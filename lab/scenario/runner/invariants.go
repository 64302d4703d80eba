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
	"crib/lab/roles"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
	"crib/lab/trace"
	"crib/sandbox/layout"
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
		var checker invariant.Checker
		ruled <- invariants.Follow(ctx, ended, func() judge.Check { return r.check(ctx, &checker, pods.refresh()) })
	}()
	return func(lastChange time.Time) judge.Ruling {
		ended <- lastChange
		ruling := <-ruled
		ruling.Line = r.scenario.InvariantsLine
		return ruling
	}
}

func (r *run) check(ctx context.Context, checker *invariant.Checker, pods knownPods) judge.Check {
	r.meter.since(r.began) // so that it has samples from the time of the steps
	events := r.timeline.soFar()
	c := judge.Check{AsOf: pods.asOf, Away: pods.away, Err: r.timeline.err()}
	all := invariant.History{Events: events, Pods: pods.all, FromAPI: r.scenario.Cluster, Faults: r.faultRules(ctx)}
	var histories []invariant.History
	for _, l := range append([]layout.Layout{r.layout}, r.layout.AllAdded()...) {
		history := r.complete(l, checker.On(all, cmp.Or(l.Node, NodeName), NodeName))
		c.Err = cmp.Or(c.Err, r.addDrivers(ctx, l, &history))
		histories, c.HasPods = append(histories, history), c.HasPods || len(history.Pods) > 0
	}
	c.Breach = checker.Check(r.scenario.Invariants, histories...)
	for _, e := range events {
		isUpset := e.Kind == trace.Fault || e.Kind == trace.Node || e.Kind == trace.Object && e.From != trace.Client
		if isUpset && e.Time.After(c.LastUpset) {
			c.LastUpset = e.Time
		}
	}
	return c
}

func (r *run) faultRules(ctx context.Context) []fault.State {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	rules, _ := fault.List.Do(ctx, r.node, rpc.None{}) // a sandbox that has stopped has none
	if !slices.ContainsFunc(r.scenario.Steps, func(step scenario.Step) bool { return step.Upset }) {
		return rules
	}
	upsets, _ := fault.ListUpsets.Do(ctx, r.node, rpc.None{})
	return append(rules, upsets...)
}

var panicLine = lazy.Regexp(`(?m)^(panic|fatal error): [^\[\n]{1,100}`)

// complete adds to a node's history what neither the trace nor the API server tells.
func (r *run) complete(l layout.Layout, h invariant.History) invariant.History {
	hasCrashed := slices.ContainsFunc(h.Events, func(e trace.Event) bool {
		return e.Action == trace.KubeletEnded && e.Failed
	})
	// With no API server, the kubelet's Events are only in its log.
	if hasCrashed || !h.FromAPI || slices.Contains(r.scenario.Invariants, invariant.NoRace) {
		h.KubeletLog = kubeletLog(l)
	}
	if hasCrashed {
		h.Panic = panicLine().FindString(h.KubeletLog)
	}
	root := folder.Of(l).KubeletRoot()
	cpus, _ := os.ReadFile(filepath.Join(root, "cpu_manager_state")) // without the file, no CPU is held
	for i, pod := range h.Pods {
		if !pod.Gone {
			continue
		}
		if _, err := os.Stat(filepath.Join(root, "pods", pod.UID, "volumes")); err == nil {
			h.Pods[i].Kept = append(h.Pods[i].Kept, "volumes")
		}
		if bytes.Contains(cpus, []byte(pod.UID)) {
			h.Pods[i].Kept = append(h.Pods[i].Kept, "exclusive CPUs")
		}
	}
	return h
}

// addDrivers notes the user's drivers that are down. It fails if the invariants cannot see a driver's calls.
func (r *run) addDrivers(ctx context.Context, l layout.Layout, h *invariant.History) error {
	if !r.scenario.Cluster { // no other has volumes or claims of a driver's
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	role := rpc.NewClient(roles.Machine.Socket(l))
	defer role.Close()
	all, err := machine.ListDrivers.Do(ctx, role, rpc.None{})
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
