package rootfs

import (
	"fmt"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// cloneTree makes open_tree(2) return a recursive bind mount.
const cloneTree = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE

// detached is a mount that exists only as a descriptor, until move_mount(2) attaches it somewhere.
type detached struct {
	fd          int
	procOrSysfs bool
}

var (
	attributes = map[string]uint64{
		"ro": unix.MOUNT_ATTR_RDONLY, "nosuid": unix.MOUNT_ATTR_NOSUID,
		"nodev": unix.MOUNT_ATTR_NODEV, "noexec": unix.MOUNT_ATTR_NOEXEC,
		"strictatime": unix.MOUNT_ATTR_STRICTATIME, "rw": 0, "rbind": 0,
	}
	propagations = map[string]uint64{"rprivate": unix.MS_PRIVATE, "rslave": unix.MS_SLAVE, "rshared": unix.MS_SHARED}
)

// newDetached makes the mount that m describes, without attaching it.
func newDetached(m specs.Mount) (d detached, err error) {
	// top applies to the topmost mount, and all to those below it as well. The default is private,
	// since a copy of a shared mount would propagate to the node whatever is mounted on it.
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
	if path, ok := hostMounts[m.Type]; ok {
		locked, err := lockedAttributes(path)
		if err != nil {
			return d, err
		}
		top.Attr_set |= locked
		d.procOrSysfs = true
	}
	if m.Type != "bind" {
		d.fd, err = newFileSystem(m, parameters, int(top.Attr_set))
		return d, err
	}
	if len(parameters) > 0 {
		return d, fmt.Errorf("a bind mount has no option %q", parameters[0])
	}
	d.fd, err = unix.OpenTree(unix.AT_FDCWD, m.Source, cloneTree)
	if err != nil {
		return d, err
	}
	// Attributes are set but never cleared: in a user namespace, the kernel locks those that the host set.
	if err := setAttributes(d.fd, 0, top); err != nil {
		return d, err
	}
	return d, setAttributes(d.fd, unix.AT_RECURSIVE, all)
}

// newFileSystem returns a detached mount of a new file system, such as a tmpfs or proc. See fsopen(2).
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
