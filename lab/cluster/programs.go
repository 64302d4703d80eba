package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"crib/lab/node"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/sandbox/layout"
)

// Finder is programs.Find, with whatever a command shows meanwhile.
type Finder func(programs.Request) (map[string]programs.Program, error)

// Prepare finds or downloads the named components, except a kubelet that the user has given.
// It has the kubelet check its patches, and returns the plan.
func Prepare(ctx context.Context, s spec.Spec, names []string, find Finder) (p Plan, err error) {
	if s.Time == spec.Fast && s.Wrap != "" {
		return p, errors.New("--time fast: a kubelet under --wrap cannot take the node's clock; attach a debugger afterwards")
	}
	var own programs.Program
	if s.Binary != "" {
		if own, err = programs.Inspect(ctx, s.Binary); err != nil {
			return p, err
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == programs.Kubelet })
	}
	var found map[string]programs.Program
	if len(names) > 0 {
		if found, err = find(programs.Request{Names: names, BinDir: s.BinDir, Version: s.Kubernetes}); err != nil {
			return p, err
		}
	}
	p = NewPlan(s, found)
	p.Kubelet.Program = cmp.Or(own, p.Kubelet.Program)
	if err := CheckSettings(ctx, &s, p.Kubelet.Program); err != nil {
		return p, err
	}
	err = p.Kubelet.CheckPatch(ctx)
	return p, err
}

// SettingsError is a mistake in a file's settings for the kubelet.
type SettingsError struct{ error }

func (e SettingsError) Unwrap() error { return e.error }

// CheckSettings has a kubelet read the settings that a file has for it.
func CheckSettings(ctx context.Context, s *spec.Spec, kubelet programs.Program) error {
	if s.Kubelet == nil {
		return nil
	}
	if err := node.CheckSettings(ctx, kubelet.Path, s.Kubelet); err != nil {
		return SettingsError{s.Mistake("kubelet", err)}
	}
	return nil
}

// KeepingRelease returns a Finder with which a sandbox's cluster keeps its release, unless the request chooses another.
// An upgrade cannot be undone, so neither a new default nor a change on PATH may bring one.
func (find Finder) KeepingRelease(ctx context.Context, l layout.Layout) Finder {
	return func(r programs.Request) (map[string]programs.Program, error) {
		if err := CheckVersion(l, r.Version); err != nil {
			return nil, err
		}
		r.Last = LastRun(l)
		last := r.Last.Kubernetes
		inBinDir := func(name string) bool {
			_, err := os.Lstat(filepath.Join(r.BinDir, name))
			return r.BinDir != "" && err == nil
		}
		chosen := r.Version != "" || slices.ContainsFunc(programs.Components[1:], inBinDir)
		if chosen || !last.Supported() || pathHasRelease(ctx, last) {
			return find(r)
		}
		r.Version = last.Official().String()
		found, err := find(r)
		if err != nil {
			return nil, fmt.Errorf("the cluster stays at Kubernetes %s unless --version upgrades it: %w", last, err)
		}
		return found, nil
	}
}

// pathHasRelease reports whether the API server on PATH is of that minor release, or a build that reports none.
func pathHasRelease(ctx context.Context, release programs.Version) bool {
	path, err := exec.LookPath(programs.APIServer)
	if err != nil {
		return false
	}
	program, err := programs.Inspect(ctx, path)
	return err == nil && (program.Version == programs.Version{} || program.Version.Minor == release.Minor)
}
