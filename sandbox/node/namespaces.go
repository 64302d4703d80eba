package node

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"crib/internal/thread"
	"crib/sandbox/api"
	"crib/sandbox/disk"
	"crib/sandbox/doctor"
	"crib/sandbox/initproc/rootfs"
	"crib/sandbox/layout"
	"crib/sandbox/pod"
	"crib/sandbox/process/cgroup"
)

// prepareNamespaces sets up the mounts in the namespaces that the launcher made. Then it moves
// the calling thread, and no other, into a new network namespace: the node network.
func prepareNamespaces(config api.Config) error {
	// As a slave, the sandbox passes no mount to the host, but still gets the host's new ones, such as a USB disk.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return doctor.Namespaces.Errorf("detach from the host's mounts: %w", err)
	}
	if err := rootfs.MountProc(); err != nil {
		return doctor.MaskedProc.Errorf("mount /proc: %w; if this is a container, parts of its /proc are masked, "+
			"so start it with --security-opt systempaths=unconfined", err)
	}
	if err := cgroup.Mount(config.Cgroup); err != nil {
		return err
	}
	if err := disk.MountRun(); err != nil {
		return fmt.Errorf("make /run writable: %w", err)
	}
	if err := mountDisk(config.Layout); err != nil {
		return err
	}
	if err := os.Mkdir(layout.Scratch, 0o700); err != nil {
		return err
	}
	// A volume can pass mounts to or from a container only if its source is shared.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return fmt.Errorf("share the sandbox's mounts: %w", err)
	}
	if name := config.Options.Hostname; name != "" {
		if err := unix.Sethostname([]byte(name)); err != nil {
			return fmt.Errorf("set the hostname %q: %w", name, err)
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return doctor.Namespaces.Errorf("create the node network: %w", err)
	}
	// Until its execve(2), a child that is started in a container's PID namespace shares the node's
	// memory. Being non-dumpable keeps that container from reading it through /proc or ptrace(2).
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

func mountDisk(l layout.Layout) error {
	if l.Data == "" { // a dry run that has no data folder
		return nil
	}
	err := disk.Mount(l)
	// Start even on a full disk, since the user needs a running sandbox to remove images.
	if errors.Is(err, disk.ErrFull) {
		slog.Warn("the node runs without its disk; make room, then restart the sandbox", "error", err)
		return nil
	}
	if err != nil {
		return doctor.Data.Errorf("mount the node's disk: %w", err)
	}
	return nil
}

// inNodeNetwork calls f on a thread in the node network. A process that f starts is in there too.
func inNodeNetwork(f func() error) error {
	return thread.Pooled(func() error {
		if err := pod.Join(layout.NodeNetwork, unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}
