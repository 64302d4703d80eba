package ocispec

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// ttyGroup is the gid that owns terminals, by a convention that glibc relies on.
const ttyGroup = 5

// PodFiles are the files in Input.PodFiles, which appear in /etc.
var PodFiles = []string{"hostname", "hosts", "resolv.conf"}

// setMounts lists the kernel's file systems and then the bind mounts, as containerd does. So a volume at /sys
// hides the container's own /sys/fs/cgroup, while the pod's /etc/hosts goes on top of a volume at /etc.
func (b *builder) setMounts() error {
	volumes, err := b.volumes()
	if err != nil {
		return err
	}
	for _, m := range b.cdi.mounts {
		volumes = withMount(volumes, m)
	}
	declared, err := b.declaredVolumes(volumes)
	if err != nil {
		return err
	}
	volumes = append(volumes, declared...)
	devices, err := b.devices()
	if err != nil {
		return err
	}
	if len(devices) > 0 && hasMountAt(volumes, "/dev") { // runc makes no device in a /dev that is a bind mount
		b.warn("the devices are left out: the container has only those in its volume at /dev")
		devices = nil
	}
	fileSystems, binds := b.fileSystems(), append(b.standardBinds(), devices...)
	if hasMountAt(volumes, "/dev") {
		fileSystems = slices.DeleteFunc(fileSystems, func(m specs.Mount) bool {
			return strings.HasPrefix(m.Destination, "/dev/")
		})
	} else if b.security.GetPrivileged() {
		binds = append(devicesBelow("/dev", "/dev"), binds...)
	}
	if slices.ContainsFunc(volumes, isNodeDev) {
		// The node's terminals are the user's own, and could not be given to another uid.
		binds = append(binds, b.terminals())
	}
	replaced := func(m specs.Mount) bool { return hasMountAt(volumes, m.Destination) }
	binds = slices.Concat(volumes, slices.DeleteFunc(binds, replaced))
	// Sort by depth, so that no mount covers a deeper one. Of two at the same path, the later is on top.
	slices.SortStableFunc(binds, func(x, y specs.Mount) int {
		return cmp.Compare(strings.Count(x.Destination, "/"), strings.Count(y.Destination, "/"))
	})
	b.spec.Mounts = append(slices.DeleteFunc(fileSystems, replaced), binds...)
	return nil
}

func hasMountAt(mounts []specs.Mount, destination string) bool {
	return slices.ContainsFunc(mounts, func(m specs.Mount) bool { return m.Destination == destination })
}

// isNodeDev reports whether m puts the node's /dev in place of the container's.
func isNodeDev(m specs.Mount) bool { return m.Source == "/dev" && m.Destination == "/dev" }

func (b *builder) fileSystems() []specs.Mount {
	access := roOrRW(!b.security.GetPrivileged())
	mounts := []specs.Mount{
		fileSystem("proc", "/proc", "noexec", "nodev"),
		// Not tmpfs's default mode, 1777: in a sticky, world-writable directory the kernel refuses
		// O_CREAT on another user's device, and so a shell's ">/dev/null".
		fileSystem("tmpfs", "/dev", "strictatime", "mode=755", "size=65536k"),
		b.terminals(),
		fileSystem("mqueue", "/dev/mqueue", "noexec", "nodev"),
		fileSystem("sysfs", "/sys", "noexec", "nodev", access),
	}
	if b.Cgroup.Exists() {
		mounts = append(mounts, fileSystem("cgroup2", "/sys/fs/cgroup", "noexec", "nodev", access))
	}
	return mounts
}

func (b *builder) terminals() specs.Mount {
	m := fileSystem("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620")
	if b.IDs.GIDs > ttyGroup {
		m.Options = append(m.Options, "gid=5")
	}
	return m
}

func (b *builder) standardBinds() []specs.Mount {
	var mounts []specs.Mount
	for _, name := range PodFiles {
		mounts = append(mounts, bind(filepath.Join(b.PodFiles, name), path.Join("/etc", name), roOrRW(b.spec.Root.Readonly)))
	}
	mounts = append(mounts, bind(b.Pod.SharedMemory, "/dev/shm"))
	for _, hostPath := range b.Image.HostPaths {
		mounts = append(mounts, bind(hostPath, hostPath, "rro", "nosuid"))
	}
	return mounts
}

func fileSystem(kind, destination string, options ...string) specs.Mount {
	return specs.Mount{Destination: destination, Type: kind, Source: kind, Options: append(options, "nosuid")}
}

func bind(source, destination string, options ...string) specs.Mount {
	if !slices.Contains(options, "rslave") && !slices.Contains(options, "rshared") {
		options = append(options, "rprivate")
	}
	options = append([]string{"rbind"}, options...)
	return specs.Mount{Destination: destination, Type: "bind", Source: source, Options: options}
}

func roOrRW(readOnly bool) string {
	if readOnly {
		return "ro"
	}
	return "rw"
}

// setMaskedPaths adds no defaults: a kubelet sends its own, and empty lists for "procMount: Unmasked".
func (b *builder) setMaskedPaths() error {
	if !b.security.GetPrivileged() {
		b.spec.Linux.MaskedPaths = b.security.GetMaskedPaths()
		b.spec.Linux.ReadonlyPaths = b.security.GetReadonlyPaths()
	}
	return nil
}
