package machine

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"crib/lab/nodeview"
	"crib/sandbox/layout"
)

// The kubelet takes imagefs for dedicated if the mount point that the runtime names is on another device than its own
// folder. So the image disk is an empty tmpfs. Package tap names it in the replies, and statfs has its figures.

// mountImageDisk must come before the kubelet, whose cAdvisor lists the mounts only once. It lasts through reboots.
func mountImageDisk() error {
	if err := os.MkdirAll(nodeview.ImageDisk, 0o755); err != nil {
		return err
	}
	if !onSameDevice(nodeview.ImageDisk, layout.Scratch) {
		return nil // this role replaces one that has died
	}
	if err := unix.Mount("tmpfs", nodeview.ImageDisk, "tmpfs", unix.MS_RDONLY, "mode=755"); err != nil {
		return fmt.Errorf("mount the image disk on %s: %w", nodeview.ImageDisk, err)
	}
	return nil
}

func (m *machine) hasImageDisk() bool { return m.shape.ImageDisk != 0 }

func onSameDevice(a, b string) bool {
	var statA, statB unix.Stat_t
	return unix.Stat(a, &statA) == nil && unix.Stat(b, &statB) == nil && statA.Dev == statB.Dev
}
