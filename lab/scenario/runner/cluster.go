package runner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"crib/lab/cluster"
	"crib/lab/folder"
	"crib/lab/objects"
	"crib/lab/programs"
	"crib/lab/scenario"
	"crib/lab/spec"
	"crib/lab/supervise"
)

// startTimeout is how long each component may take to start.
const startTimeout = 2 * time.Minute

// Needs returns the components that a scenario runs.
func Needs(s *scenario.Scenario) []string {
	switch {
	case s.Cluster:
		return programs.Components
	case s.RuntimeOnly:
		return nil
	}
	return []string{programs.Kubelet}
}

// startCluster returns once pods can run.
func (r *run) startCluster(ctx context.Context) (err error) {
	if err := os.WriteFile(r.patchFile(), fmt.Appendf(nil, "%s\n", r.scenario.Kubelet), 0o600); err != nil {
		return err
	}
	plan := r.plan()
	if !r.APIOnly {
		err := plan.PlanNodes(r.layout, func(request programs.Request) (map[string]programs.Program, error) {
			return programs.Find(ctx, request)
		})
		if err != nil {
			return err
		}
	}
	if err := cluster.Start(ctx, r.layout, plan, func(cluster.Step) {}); err != nil {
		return err
	}
	if r.APIOnly {
		return nil
	}
	if r.scenario.Cluster {
		r.objects, err = objects.New(folder.Of(r.layout).Kubeconfig())
		if err != nil {
			return err
		}
	}
	return r.awaitDevices(ctx)
}

// awaitDevices returns once the kubelet has noted each plugin's devices. No scheduler holds a static pod
// back until then, and one that is admitted earlier never gets its device.
func (r *run) awaitDevices(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	path := filepath.Join(folder.Of(r.layout).KubeletRoot(), "device-plugins/kubelet_internal_checkpoint")
	for name := range r.scenario.Node.Devices {
		for ; ; time.Sleep(settleTime) {
			checkpoint, _ := os.ReadFile(path) // it may not be there yet
			if bytes.Contains(checkpoint, []byte(strconv.Quote(name))) {
				break
			}
			if ctx.Err() != nil {
				return fmt.Errorf("wait for the kubelet to register %s: %w", name, ctx.Err())
			}
		}
	}
	return nil
}

func (r *run) plan() cluster.Plan {
	s := r.scenario
	p := cluster.NewPlan(s.Spec, r.Programs)
	// Level 2 is what most clusters run at, and says why the kubelet acts.
	defaults := []spec.ComponentFlag{{Component: programs.Kubelet, Flag: "--v=2"}}
	if !r.Keep { // the data ends with the run, so it need not survive a crash of the computer
		defaults = append(defaults, spec.ComponentFlag{Component: programs.Etcd, Flag: "--unsafe-no-fsync"})
	}
	p.Spec.Flags = slices.Concat(defaults, s.Flags) // the scenario's come later, and win
	// A step's "crib kube restart --config-patch" replaces the scenario's settings, so they go in a file.
	p.Kubelet.Settings, p.Kubelet.ConfigPatch = nil, r.patchFile()
	p.Spec.Time = ""
	if r.Jumps(s) {
		p.Spec.Time = spec.Fast
	}
	p.Standalone, p.APIOnly, p.APIFrom = !s.Cluster, r.APIOnly, r.APIFrom
	p.Caller = supervise.Caller{Dir: r.scratch("work"), Env: r.componentEnv(), Timeout: startTimeout}
	return p
}

func (r *run) patchFile() string { return r.scratch("kubelet-patch.yaml") }
