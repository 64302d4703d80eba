package nodeview

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/lab/clock"
)

// shown are the paths that a pod sees too, if Dir has them. The node's usage is only for the kubelet.
var shown = []string{
	BootIDFile, "/proc/cpuinfo", "/proc/meminfo", "/proc/swaps",
	"/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/hugepages",
}

// ShowTo changes the spec of a container, so that it sees the node as the kubelet does.
// It does nothing on a node that has had no kubelet.
func ShowTo(spec *specs.Spec, c clock.Clock) error {
	paths := covered()
	if len(paths) == 0 {
		return nil
	}
	spec.Mounts = withCovers(spec.Mounts, paths)
	if len(spec.Linux.MaskedPaths) == 0 {
		spec.Mounts = slices.Concat(uncovered(spec.Mounts), spec.Mounts)
	}
	if !CanShowUptime() {
		return nil
	}
	offset, err := uptimeOffset(c)
	if err != nil {
		return fmt.Errorf("show the node's uptime: %w", err)
	}
	spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: specs.TimeNamespace})
	spec.Linux.TimeOffsets = map[string]specs.LinuxTimeOffset{
		"boottime": {Secs: offset.Sec, Nanosecs: uint32(offset.Nsec)},
	}
	return nil
}

// covered returns the paths on which to mount the same of Dir.
func covered() (paths []string) {
	for _, path := range shown {
		switch {
		case !exists(Dir + path):
		case exists(path):
			paths = append(paths, path)
		case filepath.Base(path) == "node": // a kernel without NUMA has nothing to mount on
			paths = append(paths, filepath.Dir(path))
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// withCovers covers the paths in the container's own /proc and /sys, and in each volume that has the node's.
func withCovers(mounts []specs.Mount, paths []string) (all []specs.Mount) {
	for _, m := range mounts {
		source := sourceOf(m)
		var covers []specs.Mount
		for _, path := range paths {
			switch {
			case source == "":
			case isWithin(source, path):
				if exists(Dir + source) {
					m.Source = Dir + source
				}
			// With bidirectional propagation, a cover would reach the node's own mounts.
			case isWithin(path, source) && !slices.Contains(m.Options, "rshared"):
				covers = append(covers, specs.Mount{
					Type: "bind", Source: Dir + path, Destination: filepath.Join(m.Destination, strings.TrimPrefix(path, source)),
					Options: []string{"rbind", "ro", "rprivate"},
				})
			}
		}
		all = append(append(all, m), covers...)
	}
	return all
}

// sourceOf returns the path on the node that a mount shows, or "".
func sourceOf(m specs.Mount) string {
	switch m.Type {
	case "proc":
		return "/proc"
	case "sysfs":
		return "/sys"
	case "bind":
		return filepath.Clean(m.Source)
	}
	return ""
}

func isWithin(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// uncovered is for a container that may run containers of its own. In a new user namespace the kernel refuses it a
// proc or a sysfs, unless it has one already with nothing mounted on it. These copies lie out of sight, under its /sys.
func uncovered(mounts []specs.Mount) []specs.Mount {
	if !slices.ContainsFunc(mounts, func(m specs.Mount) bool { return m.Destination == "/sys" }) {
		return nil
	}
	copies := []specs.Mount{{Type: "tmpfs", Source: "tmpfs", Destination: "/sys"}}
	for _, m := range mounts {
		if m.Type == "proc" || m.Type == "sysfs" {
			m.Destination = "/sys/" + m.Type
			copies = append(copies, m)
		}
	}
	return copies
}
