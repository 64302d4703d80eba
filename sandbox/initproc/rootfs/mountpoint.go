package rootfs

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/sandbox/initproc"
)

// maxMirrored bounds the entries of a mirror, each of which is a mount.
const maxMirrored = 10_000

// makeMountPoint is makeEntry for a parent that may be in a volume, and so read-only or another user's.
func makeMountPoint(parent int, name string, dir bool) error {
	err := makeEntry(parent, name, dir)
	if errors.Is(err, unix.EROFS) {
		err = makeInReadOnly(parent, name, dir)
	}
	denied := errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM)
	if !denied || isSysfs(parent) { // not even the real root can add to sysfs
		return err
	}
	// The real root could have made it, as it does /dev/termination-log when a pod mounts the node's /dev.
	mirror, err := mountMirror(parent)
	if err != nil {
		return fmt.Errorf("%q is missing in a folder that cannot be written: %w", name, err)
	}
	defer unix.Close(mirror)
	if err := makeEntry(mirror, name, dir); err != nil {
		return err
	}
	// What the container wrote to the mirror would never reach the volume.
	return setAttributes(mirror, 0, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// makeInReadOnly writes through a writable copy of parent's mount. That fails if it is read-only on the host too.
func makeInReadOnly(parent int, name string, dir bool) error {
	writable, err := unix.OpenTree(parent, "", unix.AT_EMPTY_PATH|cloneTree)
	if err != nil {
		return err
	}
	defer unix.Close(writable)
	if err := setAttributes(writable, 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return err
	}
	return makeEntry(writable, name, dir)
}

func isSysfs(fd int) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(fd, &stat) == nil && stat.Type == unix.SYSFS_MAGIC
}

// mountMirror covers dir with a tmpfs that has a bind mount of each of its entries, and returns that tmpfs.
// An overlay would not do: in a user namespace it opens no devices, and cannot include the mounts below dir.
func mountMirror(dir int) (int, error) {
	names, err := entryNames(dir)
	if err != nil {
		return -1, err
	}
	mirror, err := newDetached(specs.Mount{Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}})
	if err != nil {
		return -1, err
	}
	// On a shared mount, the mirror would cover the node's folder too. The kernel refuses to put an unbindable one there.
	if err := setAttributes(mirror.fd, 0, unix.MountAttr{Propagation: unix.MS_UNBINDABLE}); err != nil {
		return -1, err
	}
	err = mirror.moveTo(dir)
	if errors.Is(err, unix.EINVAL) {
		return -1, initproc.BadProcess(errors.New("its propagation is bidirectional"))
	}
	if err != nil {
		return -1, err
	}
	if err := setAttributes(mirror.fd, 0, unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return -1, err
	}
	for _, name := range names {
		err := mirrorEntry(dir, mirror.fd, name)
		if err != nil && !errors.Is(err, unix.ENOENT) { // it may have been removed since
			return -1, fmt.Errorf("bind %q: %w", name, err)
		}
	}
	return mirror.fd, nil
}

func entryNames(dir int) ([]string, error) {
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "folder")
	defer file.Close()
	names, err := file.Readdirnames(maxMirrored + 1)
	if len(names) > maxMirrored {
		return nil, initproc.BadProcess(fmt.Errorf("it has over %d entries", maxMirrored))
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return names, err
}

// mirrorEntry reaches the entry through from, a descriptor that still leads to the covered folder.
func mirrorEntry(from, to int, name string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(from, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	// The kernel looks for "pts" beside this device, and finds nothing beside a bind mount of it.
	if name == "ptmx" && stat.Mode&unix.S_IFMT == unix.S_IFCHR {
		return unix.Symlinkat("pts/ptmx", to, name)
	}
	if target, isLink := readLink(from, name); isLink {
		return unix.Symlinkat(target, to, name)
	}
	entry, err := unix.OpenTree(from, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|cloneTree)
	if err != nil {
		return err
	}
	defer unix.Close(entry)
	if err := makeEntry(to, name, isDir(entry)); err != nil {
		return err
	}
	return unix.MoveMount(entry, "", to, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
