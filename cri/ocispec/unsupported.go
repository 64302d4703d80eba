package ocispec

import (
	"cmp"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

func (b *builder) refuseUnsupported() error {
	switch legacy := b.security.GetApparmorProfile(); { //nolint:staticcheck // deprecated, but crictl configs still have it
	case b.Config.GetWindows() != nil:
		return unsupported("Windows containers")
	case len(b.Config.GetCDIDevices()) > 0:
		return unsupported("CDI devices")
	case legacy != "" && legacy != "unconfined" && legacy != "runtime/default":
		return unsupported("AppArmor profiles")
	}
	return refuseConfinement(b.security)
}

// CheckPod refuses a pod that needs what crib does not have.
func CheckPod(config *cri.PodSandboxConfig) error {
	security := config.GetLinux().GetSecurityContext()
	if config.GetWindows() != nil {
		return unsupported("Windows pods")
	}
	if security.GetRunAsGroup() != nil && security.GetRunAsUser() == nil {
		return cause.Invalid.Errorf("run_as_group needs run_as_user")
	}
	return refuseConfinement(security)
}

// confinement is what the security contexts of pods and containers have in common.
type confinement interface {
	GetApparmor() *cri.SecurityProfile
	GetSelinuxOptions() *cri.SELinuxOption
	GetNamespaceOptions() *cri.NamespaceOption
}

// refuseConfinement lets AppArmor's RuntimeDefault pass: this runtime's default is none.
func refuseConfinement(security confinement) error {
	selinux, userns := security.GetSelinuxOptions(), security.GetNamespaceOptions().GetUsernsOptions()
	switch {
	case security.GetApparmor().GetProfileType() == cri.SecurityProfile_Localhost:
		return unsupported("AppArmor profiles")
	case cmp.Or(selinux.GetUser(), selinux.GetRole(), selinux.GetType(), selinux.GetLevel()) != "":
		return unsupported("SELinux labels")
	case userns != nil && (userns.GetMode() != cri.NamespaceMode_NODE || len(userns.GetUids())+len(userns.GetGids()) > 0):
		return unsupported("per-pod user namespaces (hostUsers: false)")
	}
	return nil
}

// unsupported is not cause.Unsupported, whose gRPC code tells a client that the whole call is missing.
func unsupported(feature string) error {
	return cause.Invalid.Errorf("crib does not support %s", feature)
}
