package runtimes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/images"
	"crib/lab/clock"
	"crib/lab/nodeview"
	"crib/sandbox/process/cgroup"
)

// runOCI stands where the runtime expects runc or crun. It fits a container to the sandbox as crib's own runtime
// would, and then becomes the real program.
func (s settings) runOCI(args []string) error {
	oci := Of(s.Options).OCI.Path
	isCrun := filepath.Base(oci) == "crun"
	if i := slices.Index(args, "--bundle"); i >= 0 && slices.Contains(args, "create") {
		if err := s.editBundle(args[i+1], isCrun); err != nil {
			return err
		}
	}
	if slices.Contains(args, "update") {
		return s.update(oci, args)
	}
	if !s.Cgroup.Exists() {
		if err := protectCgroups(); err != nil {
			return err
		}
		if isCrun {
			args = append([]string{"--cgroup-manager=disabled"}, args...)
		}
	}
	return fmt.Errorf("run %s: %w", oci, syscall.Exec(oci, append([]string{oci}, args...), os.Environ()))
}

func (s settings) editBundle(dir string, isCrun bool) error {
	path := filepath.Join(dir, "config.json")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal(text, &spec); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	s.dropLimits(spec.Linux.Resources)
	if !s.Cgroup.Exists() {
		spec.Linux.CgroupsPath, spec.Linux.Resources = "", nil
		spec.Mounts = slices.DeleteFunc(spec.Mounts, func(m specs.Mount) bool { return m.Type == "cgroup" })
	}
	bindRenamedDevices(&spec)
	isPause := spec.Annotations[typeAnnotation] == "sandbox"
	if image := spec.Annotations[imageAnnotation]; isPause || strings.HasPrefix(image, images.HostImage) {
		spec.Mounts = append(s.hostMounts(), spec.Mounts...)
	}
	if !isPause {
		if err := nodeview.ShowTo(&spec, clock.Of(s.Layout)); err != nil {
			return err
		}
	}
	if isCrun {
		moveToTop(spec.Mounts)
	} else {
		mountByHook(&spec, filepath.Join(dir, spec.Root.Path))
	}
	text, _ = json.Marshal(spec) // it was decoded from JSON
	return os.WriteFile(path, text, 0o644)
}

// hostMounts are what the built-in image lacks.
func (s settings) hostMounts() (mounts []specs.Mount) {
	for i, path := range s.HostPaths {
		mounts = append(mounts, specs.Mount{
			Type: "bind", Source: hostCopy(i), Destination: path, Options: []string{"rbind", "ro", "nosuid", "rprivate"},
		})
	}
	return mounts
}

// bindRenamedDevices is for a device that has another path in the container than on the node. A user namespace
// may not make device nodes, so runc and crun bind the node's, which they look for only at the same path.
func bindRenamedDevices(spec *specs.Spec) {
	spec.Linux.Devices = slices.DeleteFunc(spec.Linux.Devices, func(device specs.LinuxDevice) (isBound bool) {
		if isDevice(device.Path, device) {
			return false
		}
		_ = filepath.WalkDir("/dev", func(path string, _ fs.DirEntry, _ error) error { // runc reports one that is not found
			if isBound = isDevice(path, device); !isBound {
				return nil
			}
			spec.Mounts = append(spec.Mounts,
				specs.Mount{Type: "bind", Source: path, Destination: device.Path, Options: []string{"bind"}})
			return fs.SkipAll
		})
		return isBound
	})
}

func isDevice(path string, device specs.LinuxDevice) bool {
	var stat unix.Stat_t
	kind := uint32(unix.S_IFCHR)
	if device.Type == "b" {
		kind = unix.S_IFBLK
	}
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == kind &&
		stat.Rdev == unix.Mkdev(uint32(device.Major), uint32(device.Minor))
}

// dropLimits leaves only those that the sandbox can enforce. The runtime goes on reporting the others.
func (s settings) dropLimits(r *specs.LinuxResources) {
	lacks := func(controller string) bool { return !slices.Contains(s.Cgroup.Controllers, controller) }
	if r == nil {
		return
	}
	if r.CPU != nil && (s.Options.InventedCPUs || lacks("cpuset")) {
		r.CPU.Cpus, r.CPU.Mems = "", ""
	}
	if lacks("cpu") {
		r.CPU = nil
	}
	if lacks("memory") {
		r.Memory, r.Unified = nil, nil
	}
}

// update takes the new limits from stdin.
func (s settings) update(oci string, args []string) error {
	var resources specs.LinuxResources
	if err := json.NewDecoder(os.Stdin).Decode(&resources); err != nil || !s.Cgroup.Exists() {
		return err
	}
	s.dropLimits(&resources)
	text, _ := json.Marshal(resources) // it was decoded from JSON
	cmd := exec.Command(oci, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(text), os.Stdout, os.Stderr
	return cmd.Run()
}

// protectCgroups shows the program that this thread executes the host's cgroups read-only, since none is the
// sandbox's. Where the host has both versions it shows only the second, as crun demands.
func protectCgroups() error {
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/sys", "", unix.MS_REC|unix.MS_SLAVE, "")
	}
	if unified := cgroup.Root + "/unified"; err == nil && unix.Access(unified, unix.F_OK) == nil {
		err = unix.Mount(unified, cgroup.Root, "", unix.MS_BIND, "")
	}
	if err == nil {
		err = unix.MountSetattr(unix.AT_FDCWD, cgroup.Root, unix.AT_RECURSIVE,
			&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	if err != nil {
		return fmt.Errorf("make %s read-only: %w", cgroup.Root, err)
	}
	return nil
}

// moveToTop is for the spare proc and sysfs of package nodeview, since crun refuses either below the top of the root.
func moveToTop(mounts []specs.Mount) {
	for i, m := range mounts {
		if (m.Type == "proc" || m.Type == "sysfs") && filepath.Dir(m.Destination) != "/" {
			mounts[i].Destination = "/." + m.Type
		}
	}
}

// mountByHook takes the boot id out of a spec's mounts, since runc refuses any at that place in /proc.
func mountByHook(spec *specs.Spec, root string) {
	i := slices.IndexFunc(spec.Mounts, func(m specs.Mount) bool { return m.Destination == nodeview.BootIDFile })
	if i < 0 {
		return
	}
	hook := specs.Hook{Path: HookName, Args: []string{HookName, spec.Mounts[i].Source, root + nodeview.BootIDFile}}
	spec.Mounts, spec.Hooks = slices.Delete(spec.Mounts, i, i+1), cmp.Or(spec.Hooks, &specs.Hooks{})
	spec.Hooks.CreateContainer = append(spec.Hooks.CreateContainer, hook)
}

// runHook runs in the container's mount namespace, before that has its own root.
func runHook(args []string) error {
	source, target := args[0], args[1]
	err := unix.Mount(source, target, "", unix.MS_BIND, "")
	if err == nil {
		readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE}
		err = unix.MountSetattr(unix.AT_FDCWD, target, 0, readOnly)
	}
	if err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}
