package cluster

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"crib/lab/node"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/lab/supervise"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Plan is a cluster as the user asks for it, with the programs that have been found for that.
type Plan struct {
	Spec     spec.Spec
	Programs map[string]programs.Program
	Kubelet  node.KubeletOptions // the Spec's, until a restart changes them
	Caller   supervise.Caller
	// Standalone leaves out the control plane.
	Standalone bool
	// APIOnly leaves out the node, and APIFrom borrows the API server of such a sandbox. See lend.go.
	APIOnly bool
	APIFrom *layout.Layout
	// Nodes are those to start besides this one, and Joins is set for each of them. See nodes.go and join.go.
	Nodes []NodePlan
	Joins *api.Addresses // of the first node
	// Where the API server listens, and the range of Service addresses.
	// The start chooses whatever the Spec leaves zero, the port included.
	API      netip.AddrPort
	Services netip.Prefix
}

// background returns the Caller for every component but the kubelet, which keeps its threads, and so its races.
func (p Plan) background() supervise.Caller {
	caller := p.Caller
	if p.APIOnly || p.APIFrom != nil || p.Spec.Time == spec.Fast {
		// Many such programs want to run at once, and then a second thread only costs the time to wake it.
		caller.Env = append([]string{"GOMAXPROCS=1"}, caller.Env...)
	}
	return caller
}

// NewPlan returns the plan of a cluster that runs these programs.
func NewPlan(s spec.Spec, found map[string]programs.Program) Plan {
	return Plan{
		Spec: s, Programs: found, Services: s.Services, API: s.API.AddrPort,
		Kubelet: node.KubeletOptions{
			Program: found[programs.Kubelet], Manifests: s.Manifests, Settings: s.Kubelet, ConfigPatch: s.ConfigPatch,
			Wrap: s.Wrap, Flags: s.KubeletFlags, Files: s.Files,
		},
	}
}

// ChangeKubelet returns a kubelet's options, with those that s gives in place of its own. An empty value clears one.
func ChangeKubelet(ctx context.Context, k node.KubeletOptions, s *spec.Spec) (_ node.KubeletOptions, err error) {
	k.Files = nil // the next kubelet finds them as this one leaves them
	if s.Gives("manifests") {
		k.Manifests = s.Manifests
	}
	if s.Gives("config-patch") {
		k.ConfigPatch = s.ConfigPatch
	}
	if s.Gives("wrap") {
		k.Wrap = s.Wrap
	}
	if s.Gives(spec.AfterDash) {
		k.Flags = s.KubeletFlags
	}
	if s.Gives("binary") {
		k.Program, err = programs.Inspect(ctx, s.Binary)
	}
	return k, err
}

// Unmet returns what a user asks for, and a running cluster does not have.
func (p Plan) Unmet(ctx context.Context, asked *spec.Spec) ([]spec.Difference, error) {
	// This is what the cluster has. Programs, a patch and flags can be asked for in many words, so those
	// options are as in asked if they would come to the same, and otherwise differ.
	s, k := p.Spec, p.Kubelet
	s.Kubernetes, s.BinDir, s.Binary, s.ConfigPatch, s.Gates, s.Flags = "", "", "", "", nil, nil
	s.Manifests, s.Wrap, s.KubeletFlags = k.Manifests, k.Wrap, k.Flags
	s.Services, s.API.AddrPort = p.Services, p.API
	if !asked.Services.IsValid() {
		s.Services = asked.Services
	}
	if !asked.API.IsValid() || asked.API.AddrPort == netip.AddrPortFrom(p.API.Addr(), 0) {
		s.API = asked.API
	}
	if v := p.Programs[programs.APIServer].Version; asked.Kubernetes == "" || v == (programs.Version{}) ||
		v.Is(asked.Kubernetes) {
		s.Kubernetes = asked.Kubernetes
	}
	if comeFrom(asked.BinDir, p.Programs) {
		s.BinDir = asked.BinDir
	}
	if !slices.ContainsFunc(programs.Components, func(name string) bool {
		return len(asked.FlagsOf(name)) > 0 && !slices.Equal(asked.FlagsOf(name), p.Spec.FlagsOf(name))
	}) {
		s.Gates, s.Flags = asked.Gates, asked.Flags
	}
	wanted, err := ChangeKubelet(ctx, k, asked)
	if err == nil && asked.Gives("config-patch") {
		err = wanted.CheckPatch(ctx)
	}
	if wanted.Program == k.Program {
		s.Binary = asked.Binary
	}
	if wanted.PatchSum == k.PatchSum {
		s.ConfigPatch = asked.ConfigPatch
	} else if asked.ConfigPatch == "" {
		s.ConfigPatch = k.ConfigPatch
	}
	return asked.Unmet(&s, spec.Kubernetes), err
}

// comeFrom reports whether those programs that a folder offers are the running ones.
func comeFrom(dir string, running map[string]programs.Program) bool {
	dir, err := spec.ExistingPath(dir)
	for name, program := range running {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && program.Path != path {
			return false
		}
	}
	return err == nil
}
