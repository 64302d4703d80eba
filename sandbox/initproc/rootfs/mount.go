package rootfs

import (
	"fmt"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const cloneTree = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE

// detached is a mount that is ready but not yet anywhere.
type detached struct {
	fd         int
	kernelView bool // proc or sysfs
}

var (
	attributes = map[string]uint64{
		"ro": unix.MOUNT_ATTR_RDONLY, "nosuid": unix.MOUNT_ATTR_NOSUID, "nodev": unix.MOUNT_ATTR_NODEV, "noexec": unix.MOUNT_ATTR_NOEXEC,
		"rw": 0, "rbind": 0,
	}
	propagations = map[string]uint64{"rprivate": unix.MS_PRIVATE, "rslave": unix.MS_SLAVE, "rshared": unix.MS_SHARED}
)

// detach makes the mount that m describes.
func detach(m specs.Mount) (d detached, err error) {
	// A copy of a shared mount would pass on to the node whatever is mounted on it.
	top, all := unix.MountAttr{}, unix.MountAttr{Propagation: unix.MS_PRIVATE}
	var parameters []string
	for _, option := range m.Options {
		if attribute, ok := attributes[option]; ok {
			top.Attr_set |= attribute
		} else if propagation, ok := propagations[option]; ok {
			all.Propagation = propagation
		} else if option == "rro" {
			all.Attr_set |= unix.MOUNT_ATTR_RDONLY
		} else {
			parameters = append(parameters, option)
		}
	}
	if m.Type != "bind" {
		d.kernelView = m.Type == "proc" || m.Type == "sysfs"
		d.fd, err = newFileSystem(m, parameters, int(top.Attr_set))
		return d, err
	}
	if len(parameters) > 0 {
		return d, fmt.Errorf("a bind mount has no option %q", parameters[0])
	}
	if d.fd, err = unix.OpenTree(unix.AT_FDCWD, m.Source, cloneTree); err != nil {
		return d, err
	}
	// Only bits are added. The ones that the host set on the source are locked.
	if err := setAttributes(d.fd, 0, top); err != nil {
		return d, err
	}
	return d, setAttributes(d.fd, unix.AT_RECURSIVE, all)
}

func newFileSystem(m specs.Mount, parameters []string, attributes int) (int, error) {
	context, err := unix.Fsopen(m.Type, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for _, parameter := range append(parameters, "source="+m.Source) {
		if key, value, ok := strings.Cut(parameter, "="); ok {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, fmt.Errorf("option %q: %w", parameter, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}

func setAttributes(mount int, flags uint, attr unix.MountAttr) error {
	if attr == (unix.MountAttr{}) {
		return nil
	}
	return unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH|flags, &attr)
}

func (d detached) moveTo(target int) error {
	return unix.MoveMount(d.fd, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
