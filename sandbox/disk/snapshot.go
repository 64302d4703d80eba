package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Snapshot lists what a node starts with, so that a reboot can take away what has come since.
type Snapshot struct {
	mounts map[mountKey]bool
	inRun  []string
}

// mountKey needs the path too, because the kernel reuses a mount's id.
type mountKey struct {
	id   int
	path string
}

// TakeSnapshot must come before the first pod.
func TakeSnapshot() (Snapshot, error) {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return Snapshot{}, fmt.Errorf("list the mounts: %w", err)
	}
	s := Snapshot{mounts: map[mountKey]bool{}}
	for _, m := range mounts {
		s.mounts[mountKey{m.ID, m.Mountpoint}] = true
	}
	s.inRun, err = filepath.Glob("/run/*")
	return s, err
}

// Restore removes the mounts, and the entries of /run, that are newer than the snapshot.
// The mounts at the paths in keep stay, but not those below them.
func (s Snapshot) Restore(keep []string) error {
	inRun, err := filepath.Glob("/run/*")
	if err != nil {
		return err
	}
	inRun = slices.DeleteFunc(inRun, func(path string) bool { return slices.Contains(s.inRun, path) || isOwn(path) })
	// The mounts must go first. One may lead to the user's files, which RemoveAll would delete.
	if err := s.unmountNew(keep, slices.Concat(keep, inRun)); err != nil {
		return err
	}
	for _, path := range inRun {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// isOwn reports whether path is in one of crib's folders in /run, whose users go on through a reboot.
func isOwn(path string) bool { return strings.HasPrefix(path, "/run/crib-") }

// unmountNew spares what the host has mounted since the snapshot, such as a USB disk. Such a mount is
// a slave of the host's, and is not in one of nodeFolders, which the host cannot see.
func (s Snapshot) unmountNew(keep, nodeFolders []string) error {
	stays := func(m *mountinfo.Info) (skip, stop bool) {
		path := m.Mountpoint
		onNode := slices.ContainsFunc(nodeFolders, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") })
		fromHost := strings.Contains(m.Optional, "master:") && !onNode
		return fromHost || s.mounts[mountKey{m.ID, path}] || isOwn(path) || slices.Contains(keep, path), false
	}
	for {
		// One unmount can take others with it, so each needs a new list.
		mounts, err := mountinfo.GetMounts(stays)
		if err != nil {
			return fmt.Errorf("list the mounts: %w", err)
		}
		if len(mounts) == 0 {
			return nil
		}
		// No other can hide the one with the shortest path.
		first := slices.MinFunc(mounts, func(a, b *mountinfo.Info) int { return len(a.Mountpoint) - len(b.Mountpoint) })
		if err := detach(first.Mountpoint); err != nil {
			return err
		}
	}
}

func detach(path string) error {
	// If this is a recursive bind, the unmount would otherwise propagate to the mounts that it has copied.
	if err := unix.Mount("", path, "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make %s private: %w", path, err)
	}
	if err := unix.Unmount(path, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount %s: %w", path, err)
	}
	return nil
}
