package rootfs

import (
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// hostMounts says where the host has the two file systems that a user namespace may mount only as the host does.
var hostMounts = map[string]string{"proc": "/proc", "sysfs": "/sys"}

// lockedAttributes returns what a new proc or sysfs must copy from the one at path: how it keeps access times,
// and whether it is read-only. WSL2, for one, has noatime. See mount_too_revealing in Linux's fs/namespace.c.
func lockedAttributes(path string) (attributes uint64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, err
	}
	if stat.Flags&unix.ST_RDONLY != 0 {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	if stat.Flags&unix.ST_NODIRATIME != 0 {
		attributes |= unix.MOUNT_ATTR_NODIRATIME
	}
	switch {
	case stat.Flags&unix.ST_NOATIME != 0:
		attributes |= unix.MOUNT_ATTR_NOATIME
	case stat.Flags&unix.ST_RELATIME == 0:
		attributes |= unix.MOUNT_ATTR_STRICTATIME
	}
	return attributes, nil
}

// MountProc covers /proc with one for the caller's PID namespace. The node calls it for its own.
func MountProc() error {
	proc, err := newDetached(specs.Mount{Type: "proc", Source: "proc", Options: []string{"nosuid", "nodev", "noexec"}})
	if err != nil {
		return err
	}
	defer unix.Close(proc.fd)
	return unix.MoveMount(proc.fd, "", unix.AT_FDCWD, "/proc", unix.MOVE_MOUNT_F_EMPTY_PATH)
}
