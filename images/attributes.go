package images

import (
	"archive/tar"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// attributes are a file's metadata from its tar header.
type attributes struct {
	uid, gid int
	mode     uint32
	symlink  bool // chmod would follow it, so it gets no mode
	modified time.Time
	xattrs   []xattr
}

type xattr struct{ name, value string }

func (u *unpacker) attributesOf(header *tar.Header) *attributes {
	a := &attributes{
		uid:      u.ids.uids.mappedOrRoot(header.Uid),
		gid:      u.ids.gids.mappedOrRoot(header.Gid),
		mode:     uint32(header.Mode & 0o7777),
		symlink:  header.Typeflag == tar.TypeSymlink,
		modified: header.ModTime,
	}
	// An owner outside the id map becomes root. Drop setuid and setgid then, or the program would run as root.
	if a.uid != header.Uid {
		a.mode &^= unix.S_ISUID
	}
	if a.gid != header.Gid && header.Typeflag != tar.TypeDir {
		a.mode &^= unix.S_ISGID
	}
	if a.uid != header.Uid || a.gid != header.Gid {
		u.unmappedOwners++
	}
	for key, value := range header.PAXRecords {
		name, isXattr := strings.CutPrefix(key, "SCHILY.xattr.")
		if isXattr && allowedXattr(name) {
			a.xattrs = append(a.xattrs, xattr{name, value})
		} else if isXattr {
			u.droppedXattrs++
		}
	}
	return a
}

// allowedXattr rejects the xattrs by which an image could control overlayfs or the host's security modules.
func allowedXattr(name string) bool {
	return name == "security.capability" || strings.HasPrefix(name, "system.posix_acl_") ||
		strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.")
}

// apply sets a file's attributes. The owner comes first, since chown(2) clears setuid bits and file capabilities.
func (u *unpacker) apply(path string, a *attributes) error {
	if err := os.Lchown(path, a.uid, a.gid); err != nil {
		return err
	}
	if !a.symlink {
		if err := unix.Chmod(path, a.mode); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	for _, x := range a.xattrs {
		err := unix.Lsetxattr(path, x.name, []byte(x.value), 0)
		// These errors mean that the file system, the type of file or the id map does not allow this xattr.
		if errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EINVAL) {
			u.droppedXattrs++
		} else if err != nil {
			return fmt.Errorf("set xattr %q: %w", x.name, err)
		}
	}
	modified := unix.Timespec{Sec: a.modified.Unix(), Nsec: int64(a.modified.Nanosecond())}
	err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
	return os.NewSyscallError("utimensat", err)
}

// logWarnings logs the owners, devices and xattrs in the layer that could not be kept.
func (u *unpacker) logWarnings(layer string) {
	if u.unmappedOwners > 0 {
		slog.Warn("files whose owner or group is outside the id map were given to root; "+
			"subordinate ids in /etc/subuid and /etc/subgid would keep them",
			"layer", layer, "files", u.unmappedOwners, "idMap", u.ids.String())
	}
	if len(u.devices) > 0 {
		slog.Warn("device nodes were skipped", "layer", layer, "count", len(u.devices))
	}
	if u.droppedXattrs > 0 {
		slog.Warn("extended attributes that are unsafe or cannot be stored were dropped",
			"layer", layer, "count", u.droppedXattrs)
	}
}
