package ocispec

import (
	"cmp"
	"regexp"
	"sync"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

// crib is a Linux node with neither AppArmor nor SELinux. There, containerd runs a container that has an
// SELinux label, and refuses one that asks for an AppArmor profile. crib refuses only a Localhost profile:
// many manifests ask for RuntimeDefault, and run on the production nodes that have AppArmor.

func (b *builder) checkSupported() error {
	switch appArmorProfile(b.security) {
	case cri.SecurityProfile_Unconfined:
	case cri.SecurityProfile_RuntimeDefault:
		b.warn(appArmorLeftOut)
	default:
		return unsupported("AppArmor profiles of type Localhost")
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
	windowsLeftOut  = "the settings for Windows are left out"
	selinuxLeftOut  = "the SELinux label is left out: the node has no SELinux"
	appArmorLeftOut = "the AppArmor profile is left out: the node has no AppArmor"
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
		warnings = append(warnings, appArmorLeftOut)
	}
	return warnings
}

func appArmorProfile(security *cri.LinuxContainerSecurityContext) cri.SecurityProfile_ProfileType {
	if profile := security.GetApparmor(); profile != nil {
		return profile.GetProfileType()
	}
	switch security.GetApparmorProfile() { //nolint:staticcheck // deprecated, but crictl configs still have it
	case "", "unconfined":
		return cri.SecurityProfile_Unconfined
	case "runtime/default":
		return cri.SecurityProfile_RuntimeDefault
	}
	return cri.SecurityProfile_Localhost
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
