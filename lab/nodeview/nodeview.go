// Package nodeview is what a kubelet and its pods see of their node in place of the real computer's:
// a folder of files that stand for some of /proc and /sys, and the time since the node's boot.
//
// Package machine writes the node's shape there. Read nodeview.go first, then container.go.
package nodeview

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/record"
	"crib/lab/clock"
	"crib/sandbox/layout"
)

const (
	// Dir has each file under the path that it stands for. It is in the node's /run, and so ends with the sandbox.
	Dir = layout.Scratch + "/view"
	// BootIDFile is how a program learns that the node has rebooted.
	BootIDFile = "/proc/sys/kernel/random/boot_id"
	// ImageDisk is the mount point of a node's second disk, if it has one. Nothing is kept there.
	ImageDisk = layout.Scratch + "/image-disk"

	bootTimeFile = Dir + "/booted.json"
)

// Boot gives the node another boot id, and starts its uptime from 0.
func Boot(c clock.Clock) error {
	id, err := os.ReadFile("/proc/sys/kernel/random/uuid") // a new one for each read
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(Dir+BootIDFile), 0o755); err != nil {
		return err
	}
	if err := record.Write(bootTimeFile, c.Now()); err != nil {
		return err
	}
	return os.WriteFile(Dir+BootIDFile, id, 0o644)
}

// BootID fails before the first Boot.
func BootID() (string, error) {
	id, err := os.ReadFile(Dir + BootIDFile)
	return strings.TrimSpace(string(id)), err
}

// CanShowUptime reports whether a program enters a new time namespace by execve(2), as it does from Linux 6.2.
// Before that only a process with one thread could, which no Go program is. See time_namespaces(7).
var CanShowUptime = sync.OnceValue(func() bool {
	var host unix.Utsname
	var major, minor int
	_ = unix.Uname(&host) // it fails only for a bad pointer
	_, _ = fmt.Sscanf(unix.ByteSliceToString(host.Release[:]), "%d.%d", &major, &minor)
	return (major > 6 || major == 6 && minor >= 2) && unix.Access("/proc/self/ns/time", unix.F_OK) == nil
})

// uptimeOffset returns what a time namespace must add to the computer's uptime, to show the node's.
func uptimeOffset(c clock.Clock) (unix.Timespec, error) {
	booted, err := record.Read[time.Time](bootTimeFile)
	if err != nil {
		return unix.Timespec{}, err
	}
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return unix.Timespec{}, os.NewSyscallError("clock_gettime", err)
	}
	return unix.NsecToTimespec(int64(max(c.Now().Sub(booted), 0)) - uptime.Nano()), nil
}

// ShowUptime gives the node's uptime to the program that this thread is about to start. The thread must end with that.
func ShowUptime(c clock.Clock) error {
	if !CanShowUptime() {
		return nil
	}
	offset, err := uptimeOffset(c)
	if err == nil {
		err = os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWTIME))
	}
	if err == nil { // /proc/thread-self lacks this file
		path := fmt.Sprintf("/proc/%d/timens_offsets", unix.Gettid())
		err = os.WriteFile(path, fmt.Appendln(nil, "boottime", offset.Sec, offset.Nsec), 0)
	}
	if err != nil {
		return fmt.Errorf("show the node's uptime: %w", err)
	}
	return nil
}
