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

// setMounts lets a volume replace a standard mount, and sorts by depth so that no mount covers a deeper one.
func (b *builder) setMounts() error {
	volumes, err := b.volumes()
	if err != nil {
		return err
	}
	devices, err := b.devices()
	if err != nil {
		return err
	}
	mounts := slices.DeleteFunc(slices.Concat(b.standardMounts(), devices), func(standard specs.Mount) bool {
		return slices.ContainsFunc(volumes, func(volume specs.Mount) bool {
			return volume.Destination == standard.Destination ||
				volume.Destination == "/dev" && strings.HasPrefix(standard.Destination, "/dev/")
		})
	})
	b.spec.Mounts = slices.SortedStableFunc(slices.Values(append(mounts, volumes...)), func(x, y specs.Mount) int {
		return cmp.Compare(strings.Count(x.Destination, "/"), strings.Count(y.Destination, "/"))
	})
	return nil
}

func (b *builder) standardMounts() []specs.Mount {
	fileSystem := func(kind, destination string, options ...string) specs.Mount {
		return specs.Mount{Destination: destination, Type: kind, Source: kind, Options: append(options, "nosuid", "noexec")}
	}
	terminals := []string{"newinstance", "ptmxmode=0666", "mode=0620"}
	if b.IDs.GIDs > ttyGroup {
		terminals = append(terminals, "gid=5")
	}
	mounts := []specs.Mount{
		fileSystem("proc", "/proc", "nodev"),
		fileSystem("sysfs", "/sys", "nodev", roOrRW(!b.security.GetPrivileged())),
		// Not tmpfs's default mode, 1777: in a sticky, world-writable directory the kernel refuses
		// O_CREAT on another user's device, and so a shell's ">/dev/null".
		fileSystem("tmpfs", "/dev", "mode=755", "size=64m"),
		fileSystem("devpts", "/dev/pts", terminals...),
		fileSystem("mqueue", "/dev/mqueue", "nodev"),
		bind(b.Pod.SharedMemory, "/dev/shm"),
	}
	if b.Cgroup.Exists() {
		mounts = append(mounts, fileSystem("cgroup2", "/sys/fs/cgroup", "nodev", roOrRW(!b.security.GetPrivileged())))
	}
	for _, name := range PodFiles {
		mounts = append(mounts, bind(filepath.Join(b.PodFiles, name), path.Join("/etc", name), roOrRW(b.spec.Root.Readonly)))
	}
	for _, hostPath := range b.Image.HostPaths {
		mounts = append(mounts, bind(hostPath, hostPath, "rro", "nosuid"))
	}
	return mounts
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

// The paths to hide and to make read-only if the config lists none. The kubelet sends the same for an ordinary pod.
var (
	defaultMasked = []string{
		"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
		"/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats",
		"/sys/devices/virtual/powercap", "/sys/firmware",
	}
	defaultReadonly = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
)

func (b *builder) setMaskedPaths() error {
	if b.security.GetPrivileged() {
		return nil
	}
	linux := b.spec.Linux
	linux.MaskedPaths = b.security.GetMaskedPaths()
	if len(linux.MaskedPaths) == 0 {
		linux.MaskedPaths = defaultMasked
	}
	linux.ReadonlyPaths = b.security.GetReadonlyPaths()
	if len(linux.ReadonlyPaths) == 0 {
		linux.ReadonlyPaths = defaultReadonly
	}
	return nil
}
