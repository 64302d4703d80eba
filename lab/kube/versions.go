package kube

import (
	"fmt"
	"strings"

	"crib/lab/kube/programs"
	"crib/sandbox/layout"
)

// lastRun is the API server or the etcd that last ran on a cluster's data. It is zero if that is unknown.
type lastRun struct {
	Version string `json:"version"`
	Path    string `json:"path"`
}

// update leaves r as it is for a build that reports no version.
func (r *lastRun) update(p programs.Program) {
	if p.Version != (programs.Version{}) {
		*r = lastRun{p.Version.String(), p.Path}
	}
}

// parseVersion reads 1.35, 1.35.2 or v1.35.2. It returns zero for anything else.
func parseVersion(text string) (v programs.Version) {
	if n, _ := fmt.Sscanf(strings.TrimPrefix(text, "v"), "%d.%d.%d", &v.Major, &v.Minor, &v.Patch); n < 2 {
		return programs.Version{}
	}
	return v
}

// stepProblem says why data that one release has written is not safe with another, or returns "".
// Kubernetes and etcd both convert their data from the minor release before, and from no other.
func stepProblem(from, to programs.Version) string {
	switch {
	case from == programs.Version{} || to == programs.Version{}:
		return ""
	case to.Major < from.Major || to.Major == from.Major && to.Minor < from.Minor:
		return fmt.Sprintf("cannot go back to %d.%d", to.Major, to.Minor)
	case to.Major > from.Major || to.Minor > from.Minor+1:
		return fmt.Sprintf("cannot skip to %d.%d: it must run %d.%d first",
			to.Major, to.Minor, from.Major, from.Minor+1)
	}
	return ""
}

// checkVersions refuses the releases that would damage the cluster's data. A zero one is not checked.
func (s savedState) checkVersions(l layout.Layout, kubernetes, etcd programs.Version) error {
	startAfresh := fmt.Sprintf("or delete the cluster with %q, which keeps the images", commandLine(l, "kube reset"))
	if problem := stepProblem(parseVersion(s.Kubernetes.Version), kubernetes); problem != "" {
		return fmt.Errorf("the cluster last ran Kubernetes %s, and %s. Give --version %[1]s, %[3]s",
			s.Kubernetes.Version, problem, startAfresh)
	}
	if problem := stepProblem(parseVersion(s.Etcd.Version), etcd); problem != "" {
		return fmt.Errorf("the cluster last ran etcd %s, and %s. Put that etcd, which was %s, in --bin-dir, %s",
			s.Etcd.Version, problem, s.Etcd.Path, startAfresh)
	}
	return nil
}

// upgrades describes the releases that the plan changes.
func (s savedState) upgrades(plan Plan) (changes []string) {
	note := func(name string, last lastRun, next programs.Version) {
		if last.Version != "" && next != (programs.Version{}) && last.Version != next.String() {
			changes = append(changes, fmt.Sprintf("the cluster moves from %s %s to %s", name, last.Version, next))
		}
	}
	note("Kubernetes", s.Kubernetes, plan.Programs[programs.APIServer].Version)
	note("etcd", s.Etcd, plan.Programs[programs.Etcd].Version)
	return changes
}

// LastVersion returns the Kubernetes that a sandbox's cluster last ran, or zero.
func LastVersion(l layout.Layout) programs.Version {
	saved, _ := FolderOf(l).readState() // the start deals with a damaged file
	return parseVersion(saved.Kubernetes.Version)
}

// CheckVersion refuses a --version that the start would refuse, before it is downloaded.
func CheckVersion(l layout.Layout, version string) error {
	saved, _ := FolderOf(l).readState()
	return saved.checkVersions(l, parseVersion(version), programs.Version{})
}
