package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A stub stands on the disk for an entry of the host's: an empty folder or file to mount it on, or a link.
// Stubs are kept for the next start. This modification time tells them from what a pod has made,
// and the kernel replaces it as soon as anything is written there.
const stubTime = 1234567890

// IsStub reports whether an entry of the disk is only a stub.
func IsStub(info fs.FileInfo) bool {
	return info.ModTime().Unix() == stubTime && (!info.Mode().IsRegular() || info.Size() == 0)
}

func markStub(path string) error {
	times := []unix.Timespec{{Sec: stubTime}, {Sec: stubTime}}
	if err := unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return &fs.PathError{Op: "utimensat", Path: path, Err: err}
	}
	return nil
}

func makeFolderStub(path string) error {
	err := os.Mkdir(path, 0o755)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return markStub(path)
}

// makeFileStub reports whether there is now a file to mount on. What the node has put there stays.
func makeFileStub(path string) (bool, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return true, nil
	}
	free, err := removeStub(path)
	if !free {
		return false, err
	}
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		return false, err
	}
	return true, markStub(path)
}

// makeLinkStub makes a link, unless the node has put something of its own there.
func makeLinkStub(path, target string) error {
	if old, _ := os.Readlink(path); old == target {
		return nil
	}
	free, err := removeStub(path)
	if !free {
		return err
	}
	if err := os.Symlink(target, path); err != nil {
		return err
	}
	return markStub(path)
}

// removeStub removes path if it is a stub, and reports whether the name is free.
func removeStub(path string) (bool, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil || !IsStub(info) || hasEntries(path) {
		return false, err
	}
	err = os.Remove(path)
	return err == nil, err
}

// removeStaleStubs removes a folder's stubs for what the host no longer has. hosts is sorted by name.
func removeStaleStubs(folder string, hosts []fs.DirEntry) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	byName := func(entry fs.DirEntry, name string) int { return strings.Compare(entry.Name(), name) }
	for _, entry := range entries {
		_, found := slices.BinarySearchFunc(hosts, entry.Name(), byName)
		if found || entry.Name() == filepath.Base(hostEtc) {
			continue
		}
		if _, err := removeStub(filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
