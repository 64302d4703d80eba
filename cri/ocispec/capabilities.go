package ocispec

import (
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
	"crib/sandbox/initproc/caps"
)

// defaultCapabilities are those that Docker and containerd give.
var defaultCapabilities = []string{
	"CAP_AUDIT_WRITE", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_MKNOD",
	"CAP_NET_BIND_SERVICE", "CAP_NET_RAW", "CAP_SETFCAP", "CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_CHROOT",
}

// setCapabilities applies ALL first, so that "drop ALL, add one" leaves that one.
func (b *builder) setCapabilities() error {
	request := b.security.GetCapabilities()
	add, addAll := b.capabilitySet(b.withoutPrefixed(request.GetAddCapabilities()))
	drop, dropAll := b.capabilitySet(b.withoutPrefixed(request.GetDropCapabilities()))
	ambient, ambientAll := b.capabilitySet(request.GetAddAmbientCapabilities())

	everything, set := caps.SetOf(caps.Names), caps.SetOf(defaultCapabilities)
	switch {
	case dropAll:
		set = 0
	case addAll:
		set = everything
	}
	if ambientAll {
		ambient = everything
	}
	set = (set | add | ambient) &^ drop
	if b.security.GetPrivileged() {
		if !b.PodConfig.GetLinux().GetSecurityContext().GetPrivileged() {
			return cause.Invalid.Errorf("a privileged container needs a pod whose security context is privileged too")
		}
		set = everything
	}
	b.spec.Process.Capabilities = &specs.LinuxCapabilities{
		Bounding: set.Names(), Permitted: set.Names(), Effective: set.Names(),
		// An ambient capability must be inheritable. No other is, or a program with
		// inheritable file capabilities could gain it on exec (CVE-2022-24769).
		Inheritable: (ambient & set).Names(),
		Ambient:     (ambient & set).Names(),
	}
	return nil
}

// withoutPrefixed leaves out the names that start with CAP_. containerd puts another
// CAP_ before them, so on a production node such a name neither adds nor drops anything.
func (b *builder) withoutPrefixed(names []string) (kept []string) {
	for _, name := range names {
		if bare, prefixed := strings.CutPrefix(strings.ToUpper(name), "CAP_"); prefixed {
			b.warn("the capability %q is left out, as containerd leaves it out: write %q", name, bare)
		} else {
			kept = append(kept, name)
		}
	}
	return kept
}

// capabilitySet parses names in upper or lower case, with or without CAP_, and reports whether ALL is among them.
func (b *builder) capabilitySet(names []string) (set caps.Set, all bool) {
	for _, name := range names {
		full := "CAP_" + strings.TrimPrefix(strings.ToUpper(name), "CAP_")
		switch {
		case full == "CAP_ALL":
			all = true
		case slices.Contains(caps.Names, full):
			set |= caps.SetOf([]string{full})
		default:
			// Only warn: Kubernetes does not validate these names, and other runtimes run such a pod.
			b.warn("there is no capability %q", name)
		}
	}
	return set, all
}
