// Package ocispec turns a CRI container config into an OCI runtime spec.
//
// What crib cannot honour is refused, or becomes a warning if the container can
// still do its job. No setting is ignored silently.
//
// Read Build in ocispec.go first: it lists the steps, and the other files hold them.
package ocispec

import (
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/images"
	"crib/sandbox/api"
)

// Input is everything that shapes a spec.
type Input struct {
	ID        string
	Config    *cri.ContainerConfig
	PodConfig *cri.PodSandboxConfig
	Image     images.Image
	IDs       api.IDs
	Cgroup    api.Cgroup
	// InventedCPUs leaves the cpuset out. See cpuset.go.
	InventedCPUs bool

	Pod      api.Pod
	Hostname string
	// PodFiles is the directory with the pod's hostname, hosts and resolv.conf.
	PodFiles string
	// Files has the container's root, and one volume for each mount of an image.
	Files api.Container
	// VolumesDir is where Build makes a folder for each VOLUME of the image. The caller removes it.
	VolumesDir string
	// TargetPID is the path of another container's PID namespace, to join if the PID mode is TARGET.
	TargetPID string
}

type builder struct {
	Input
	security *cri.LinuxContainerSecurityContext
	spec     *specs.Spec
	cdi      cdiEdits
	home     string
	warnings []string
}

// Build returns the spec, and a warning for each thing in the config that it leaves out.
func Build(in Input) (*specs.Spec, []string, error) {
	b := &builder{Input: in, security: in.Config.GetLinux().GetSecurityContext()}
	b.spec = &specs.Spec{
		Version: specs.Version,
		Root:    &specs.Root{Path: in.Files.Root, Readonly: b.security.GetReadonlyRootfs()},
		Process: &specs.Process{Terminal: in.Config.GetTty(), NoNewPrivileges: b.security.GetNoNewPrivs()},
		Linux:   &specs.Linux{},
	}
	for _, step := range []func() error{
		b.checkSupported, b.findCDIEdits, b.setCommand, b.setUser, b.setMounts, b.setHome, b.setEnvironment,
		b.setCapabilities, b.setNamespaces, b.setMaskedPaths, b.setSeccomp, b.setResources, b.checkStopSignal,
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	return b.spec, b.warnings, nil
}

func (b *builder) warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}
