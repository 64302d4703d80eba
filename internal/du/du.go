// Package du measures a folder as "du -x" does. It has one file.
package du

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Measure adds up the disk blocks and inodes under dir. It counts a hard-linked
// file once, and leaves out what is mounted below dir. A missing dir is empty.
func Measure(dir string) (bytes, inodes uint64) {
	seen := map[uint64]bool{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat unix.Statx_t
		const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
		err := unix.Statx(unix.AT_FDCWD, path, flags, unix.STATX_BASIC_STATS, &stat) // fails for a file just deleted
		mounted := path != dir && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
		if mounted && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			return filepath.SkipDir
		}
		if err == nil && !mounted && !seen[stat.Ino] {
			seen[stat.Ino] = true
			inodes++
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes, inodes
}
