package machine

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// hideUnreadableMounts takes from the kubelet each of the host's mounts that would end it. It must follow enter.
//
// The kubelet exits if a line of /proc/mounts does not split into six fields (kubernetes#135554). Docker
// Desktop leaves such a line on WSL2, where the options of /Docker/host have "Program Files" in them.
func hideUnreadableMounts() error {
	for {
		mounts, err := os.ReadFile("/proc/thread-self/mounts")
		if err != nil {
			return err
		}
		point := unreadableMount(string(mounts))
		if point == "" {
			return nil
		}
		if err := hideMount(point); err != nil {
			return fmt.Errorf("the kubelet cannot read the line for %q in /proc/mounts, as when a mount option has a space, "+
				"and crib cannot hide that mount: %w; unmount it", point, err)
		}
		slog.Warn("a mount is hidden from the kubelet, which cannot read its line in /proc/mounts", "path", point)
	}
}

// unreadableMount returns the mount point of the first such line, or "". The kubelet's own mounts do not count.
func unreadableMount(mounts string) string {
	for line := range strings.Lines(mounts) {
		if len(strings.Fields(line)) == 6 {
			continue
		}
		_, rest, _ := strings.Cut(line, " ")
		escaped, _, _ := strings.Cut(rest, " ")
		point := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(escaped)
		if filepath.IsAbs(point) && !strings.HasPrefix(point, "/var/lib/kubelet/") {
			return point
		}
	}
	return ""
}

// hideMount unmounts point, or a folder above it that holds nothing else. A mount of the host's is locked to its parent
// (mount_namespaces(7)), so it can go only with the bind mount that brought it onto the node's disk.
func hideMount(point string) error {
	for {
		err := unmountHere(point)
		if !errors.Is(err, unix.EINVAL) { // it is locked, or no mount point
			return err
		}
		point = filepath.Dir(point)
		entries, err := os.ReadDir(point)
		if err != nil {
			return err
		}
		if len(entries) > 1 {
			return fmt.Errorf("the rest of %s would go with it", point)
		}
	}
}

// unmountHere unmounts a tree in this mount namespace alone.
func unmountHere(point string) error {
	if err := unix.Mount("", point, "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	// An unmount also reaches the peers of the mount above, which is at the nearest folder that is a mount point.
	for dir := filepath.Dir(point); ; dir = filepath.Dir(dir) {
		err := unix.Mount("", dir, "", unix.MS_SLAVE, "")
		if err == nil {
			return unix.Unmount(point, unix.MNT_DETACH)
		}
		if !errors.Is(err, unix.EINVAL) || dir == "/" {
			return err
		}
	}
}
