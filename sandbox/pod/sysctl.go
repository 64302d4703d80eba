package pod

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/thread"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// setSysctls writes from inside the pod, because /proc/sys shows the namespaces of whoever opens it.
func (p *Pod) setSysctls(sysctls []api.Sysctl) error {
	if len(sysctls) == 0 {
		return nil
	}
	return thread.Pooled(func() error {
		for _, sysctl := range sysctls {
			if err := p.setSysctl(sysctl); err != nil {
				return cause.Invalid.Errorf("set sysctl %s=%q: %w", sysctl.Name, sysctl.Value, err)
			}
		}
		return nil
	})
}

func (p *Pod) setSysctl(sysctl api.Sysctl) error {
	file := sysctlFile(sysctl.Name)
	var namespace string
	switch {
	case !filepath.IsLocal(file) || filepath.Clean(file) != file:
		return cause.Invalid.Errorf("not a name")
	case strings.HasPrefix(file, "net/"):
		namespace = p.Network
	case file == "kernel/domainname":
		namespace = p.UTS
	case slices.ContainsFunc(ipcSysctls, func(prefix string) bool { return strings.HasPrefix(file, prefix) }):
		namespace = p.IPC
	default:
		return cause.Invalid.Errorf("it belongs to the whole machine, not to a pod's namespace")
	}
	if namespace == "" || namespace == layout.NodeNetwork {
		return cause.Invalid.Errorf("the pod shares that namespace with the node")
	}
	if err := Join(namespace, 0); err != nil {
		return err
	}
	switch file {
	case "kernel/domainname": // only the host's root may write this file, but the system call works
		return unix.Setdomainname([]byte(sysctl.Value))
	case pingGroups:
		return setPingGroups(sysctl.Value)
	}
	return writeSysctl(file, sysctl.Value)
}

func writeSysctl(file, value string) error {
	return os.WriteFile(filepath.Join("/proc/sys", file), []byte(value), 0)
}

var ipcSysctls = []string{"kernel/shm", "kernel/msg", "kernel/sem", "fs/mqueue/"}

// sysctlFile returns a sysctl's path below /proc/sys.
// As in sysctl.d(5), if the first separator is a dot, then dots and slashes swap.
func sysctlFile(name string) string {
	if i := strings.IndexAny(name, "./"); i < 0 || name[i] == '/' {
		return name
	}
	return strings.NewReplacer(".", "/", "/", ".").Replace(name)
}
