package ocispec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"crib/sandbox/disk"
)

// cdiEdits is what a container's CDI devices add to it. Each overrides the config, as in containerd.
type cdiEdits struct {
	env    []string
	gids   []uint32
	mounts []specs.Mount
}

// withMount adds m, in place of any mount at the same destination.
func withMount(mounts []specs.Mount, m specs.Mount) []specs.Mount {
	replaced := func(other specs.Mount) bool { return other.Destination == m.Destination }
	return append(slices.DeleteFunc(mounts, replaced), m)
}

// cdiDeviceNode returns a bind mount, for the reason given at devices.
func (b *builder) cdiDeviceNode(node *cdispec.DeviceNode) (specs.Mount, error) {
	destination, err := containerPath(node.Path)
	if err != nil {
		return specs.Mount{}, err
	}
	source, err := findDeviceNode(node)
	if err != nil {
		return specs.Mount{}, err
	}
	b.checkPermissions(source, node.Permissions)
	if node.UID != nil || node.GID != nil || node.FileMode != nil {
		b.warn("device %s keeps the owner and mode of the host's %s", destination, source)
	}
	return bind(source, destination), nil
}

// findDeviceNode returns the host's path of a device. A spec may give that, or only the device's numbers.
func findDeviceNode(node *cdispec.DeviceNode) (string, error) {
	hostPath := cmp.Or(node.HostPath, node.Path)
	if isDeviceNode(hostPath, node) {
		return hostSource(hostPath)
	}
	if node.Major == 0 {
		return "", fmt.Errorf("the host has no such device at %s", hostPath)
	}
	candidates := slices.Clone(standardDevices)
	for _, m := range devicesBelow("/dev", "/dev") {
		candidates = append(candidates, m.Source)
	}
	for _, path := range candidates {
		if isDeviceNode(path, node) {
			return hostSource(path)
		}
	}
	return "", fmt.Errorf("the host's /dev has no device %d:%d, and only the real root can make one",
		node.Major, node.Minor)
}

// isDeviceNode reports whether path is a device or FIFO with whatever type and numbers node gives.
func isDeviceNode(path string, node *cdispec.DeviceNode) bool {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return false
	}
	types := map[uint32][]string{unix.S_IFCHR: {"", "c", "u"}, unix.S_IFBLK: {"", "b"}, unix.S_IFIFO: {"", "p"}}
	sameNumbers := int64(unix.Major(stat.Rdev)) == node.Major && int64(unix.Minor(stat.Rdev)) == node.Minor
	return slices.Contains(types[stat.Mode&unix.S_IFMT], node.Type) && (node.Major == 0 || sameNumbers)
}

func cdiMount(m *cdispec.Mount) (specs.Mount, error) {
	destination, err := containerPath(m.ContainerPath)
	if err != nil {
		return specs.Mount{}, err
	}
	if m.Type != "bind" && !slices.Contains(m.Options, "bind") && !slices.Contains(m.Options, "rbind") {
		if m.Type == "" {
			return specs.Mount{}, errors.New(`it has neither a type nor the option "bind"`)
		}
		return specs.Mount{Destination: destination, Type: m.Type, Source: m.HostPath, Options: m.Options}, nil
	}
	source, err := hostSource(m.HostPath)
	if err != nil {
		return specs.Mount{}, err
	}
	var options []string
	for _, option := range m.Options {
		switch option {
		case "bind", "rbind", "private", "rprivate": // as every bind mount here is, unless it says otherwise
		case "slave", "shared":
			options = append(options, "r"+option)
		case "ro", "rro", "rw", "nosuid", "nodev", "noexec", "rslave", "rshared":
			options = append(options, option)
		default:
			return specs.Mount{}, unsupported(fmt.Sprintf("the option %q on a bind mount", option))
		}
	}
	if slices.Contains(options, "ro") && disk.IsSystemFolder(source) { // see volumes
		options = append(options, "rro")
	}
	return bind(source, destination, options...), nil
}
