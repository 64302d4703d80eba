package ocispec

import (
	"github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// setNamespaces lists the container's namespaces. In an OCI spec, an entry with a path joins that
// namespace, and one without creates a new one. A type that is not listed is shared with the node.
func (b *builder) setNamespaces() error {
	add := func(kind specs.LinuxNamespaceType, path string) {
		b.spec.Linux.Namespaces = append(b.spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind, Path: path})
	}
	add(specs.MountNamespace, "")
	if !b.security.GetPrivileged() { // a privileged container sees all of the node's cgroups, as on containerd
		add(specs.CgroupNamespace, "")
	}
	add(specs.NetworkNamespace, b.Pod.Network)
	if b.Pod.UTS != "" {
		add(specs.UTSNamespace, b.Pod.UTS)
	}

	own, pods := b.security.GetNamespaceOptions(), b.PodConfig.GetLinux().GetSecurityContext().GetNamespaceOptions()
	if mode := own.GetNetwork(); mode != cri.NamespaceMode_POD && mode != pods.GetNetwork() {
		b.warn("the network mode %v is left out: a container always has its pod's network", mode)
	}
	switch mode := own.GetIpc(); {
	case mode == cri.NamespaceMode_CONTAINER:
		add(specs.IPCNamespace, "")
	case mode != cri.NamespaceMode_NODE && b.Pod.IPC != "":
		add(specs.IPCNamespace, b.Pod.IPC)
	}
	switch mode := own.GetPid(); {
	case mode == cri.NamespaceMode_CONTAINER:
		add(specs.PIDNamespace, "")
	case mode == cri.NamespaceMode_TARGET:
		add(specs.PIDNamespace, b.TargetPID)
	case mode == cri.NamespaceMode_POD && pods.GetPid() != cri.NamespaceMode_NODE:
		add(specs.PIDNamespace, b.Pod.PID)
	}
	return nil
}
