package ocispec

import (
	"cmp"
	"regexp"
	"sync"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

// crib is a Linux node with neither AppArmor nor SELinux. There, containerd refuses
// a container that asks for an AppArmor profile, and runs one that has an SELinux label.

func (b *builder) checkSupported() error {
	if wantsAppArmor(b.security) {
		return unsupported("AppArmor profiles")
	}
	if b.Config.GetWindows() != nil {
		b.warn(windowsLeftOut)
	}
	if hasSELinuxLabel(b.security) {
		b.warn(selinuxLeftOut)
	}
	return checkSecurityContext(b.security)
}

const (
	windowsLeftOut = "the settings for Windows are left out"
	selinuxLeftOut = "the SELinux label is left out: the node has no SELinux"
)

// CheckPod refuses a pod that needs what crib does not have.
func CheckPod(config *cri.PodSandboxConfig) error {
	security := config.GetLinux().GetSecurityContext()
	if security.GetRunAsGroup() != nil && security.GetRunAsUser() == nil {
		return cause.Invalid.Errorf("run_as_group needs run_as_user")
	}
	return checkSecurityContext(security)
}

// PodWarnings names what CheckPod accepts, and crib leaves out.
func PodWarnings(config *cri.PodSandboxConfig) (warnings []string) {
	security := config.GetLinux().GetSecurityContext()
	if config.GetWindows() != nil {
		warnings = append(warnings, windowsLeftOut)
	}
	if hasSELinuxLabel(security) {
		warnings = append(warnings, selinuxLeftOut)
	}
	if profile := security.GetApparmor(); profile != nil && profile.GetProfileType() != cri.SecurityProfile_Unconfined {
		warnings = append(warnings, "the AppArmor profile is left out: the node has no AppArmor")
	}
	return warnings
}

func wantsAppArmor(security *cri.LinuxContainerSecurityContext) bool {
	if profile := security.GetApparmor(); profile != nil {
		return profile.GetProfileType() != cri.SecurityProfile_Unconfined
	}
	legacy := security.GetApparmorProfile() //nolint:staticcheck // deprecated, but crictl configs still have it
	return legacy != "" && legacy != "unconfined"
}

// securityContext is what the security contexts of pods and containers have in common.
type securityContext interface {
	GetSelinuxOptions() *cri.SELinuxOption
	GetNamespaceOptions() *cri.NamespaceOption
}

func hasSELinuxLabel(security securityContext) bool {
	label := security.GetSelinuxOptions()
	return cmp.Or(label.GetUser(), label.GetRole(), label.GetType(), label.GetLevel()) != ""
}

// selinuxLevel matches a sensitivity or a range of them, and then any categories or ranges of them.
var selinuxLevel = sync.OnceValue(func() *regexp.Regexp {
	const categories = `c\d{1,4}(\.c\d{1,4})?`
	return regexp.MustCompile(`^s\d(-s\d)?(:` + categories + `(,` + categories + `)*)?$`)
})

// checkSecurityContext refuses a malformed SELinux level, as containerd does on any node, and per-pod user namespaces.
func checkSecurityContext(security securityContext) error {
	level, userns := security.GetSelinuxOptions().GetLevel(), security.GetNamespaceOptions().GetUsernsOptions()
	switch {
	case level != "" && !selinuxLevel().MatchString(level):
		return cause.Invalid.Errorf("the SELinux level %q is not of the form s0 or s0:c1,c2", level)
	case userns != nil && (userns.GetMode() != cri.NamespaceMode_NODE || len(userns.GetUids())+len(userns.GetGids()) > 0):
		return unsupported("per-pod user namespaces (hostUsers: false)")
	}
	return nil
}

// unsupported returns an error of kind Invalid. The gRPC code of
// cause.Unsupported would tell a client that the whole call is unimplemented.
func unsupported(feature string) error {
	return cause.Invalid.Errorf("crib does not support %s", feature)
}
