package ocispec

import (
	"cmp"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

func (b *builder) checkSupported() error {
	legacy := b.security.GetApparmorProfile() //nolint:staticcheck // deprecated, but crictl configs still have it
	switch {
	case b.Config.GetWindows() != nil:
		return unsupported("Windows containers")
	case len(b.Config.GetCDIDevices()) > 0:
		return unsupported("CDI devices")
	case legacy != "" && legacy != "unconfined" && legacy != "runtime/default":
		return unsupported("AppArmor profiles")
	}
	return checkSecurityContext(b.security)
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
	return checkSecurityContext(security)
}

// securityContext is what the security contexts of pods and containers have in common.
type securityContext interface {
	GetApparmor() *cri.SecurityProfile
	GetSelinuxOptions() *cri.SELinuxOption
	GetNamespaceOptions() *cri.NamespaceOption
}

// checkSecurityContext refuses AppArmor profiles, SELinux labels and per-pod user namespaces.
// It accepts AppArmor's RuntimeDefault, since crib's default is no profile.
func checkSecurityContext(security securityContext) error {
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

// unsupported returns an error of kind Invalid. The gRPC code of
// cause.Unsupported would tell a client that the whole call is unimplemented.
func unsupported(feature string) error {
	return cause.Invalid.Errorf("crib does not support %s", feature)
}
