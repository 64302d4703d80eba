package doctor

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"crib/internal/cause"
)

// The kinds of error that come from the host, each named for the part of a start that failed.
const (
	Kernel     cause.Kind = "kernel"
	Namespaces cause.Kind = "namespaces" // making them, and being root in them
	MaskedProc cause.Kind = "proc"       // mounting a new /proc
	IDHelper   cause.Kind = "ids"        // newuidmap and newgidmap
	Data       cause.Kind = "data"       // the data folder's file system
)

// Explain adds the relevant finding, if there is one, to the error of a start.
func Explain(err error) error {
	finding, known := Observe().diagnose(err)
	switch {
	case !known:
		return err
	case finding.Summary == err.Error():
		return fmt.Errorf("%w%s", err, finding.Advice())
	}
	return fmt.Errorf("%w\n  Why:  %s%s", err, finding.Summary, finding.Advice())
}

func (h Host) diagnose(err error) (_ Finding, known bool) {
	if errors.Is(err, syscall.EMFILE) { // any step can run out, in any process
		return fatal("descriptors", h.fewDescriptors(), moreDescriptors, raiseDescriptors), true
	}
	switch cause.Of(err) {
	case MaskedProc:
		return fatal("namespaces", "parts of /proc are masked, as in a container, so the kernel refuses a new one",
			"start the container with --security-opt systempaths=unconfined"), true
	case Kernel:
		return fatal("kernel", err.Error(), "install a newer kernel; on WSL2, run \"wsl --update\" in Windows"), true
	case Namespaces:
		return h.whyNoNamespaces(), true
	case IDHelper:
		return h.whyNoIDs(), true
	case Data:
		return fatal("data", err.Error(),
			"move the data to a local file system, such as ext4, XFS, btrfs or ZFS 2.2, that is not mounted noexec",
			fmt.Sprintf("crib up --data-dir /var/tmp/crib-%d", h.UID),
			fmt.Sprintf("XDG_DATA_HOME=/var/tmp/crib-%d crib test FILE   # or demo, or explore", h.UID)), true
	}
	return fatal("start", err.Error(), "see docs/troubleshooting.md for this text"), false
}

// CheckKernel refuses a release before 5.15, the first long-term one with both
// overlays in a user namespace and mount_setattr(2).
func CheckKernel(release string) error {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 15) {
		return Kernel.Errorf("the kernel is Linux %s, and crib needs 5.15 or later", release)
	}
	return nil
}

func (h Host) whyNoIDs() Finding {
	const orSingle = "; or go on with a single id, where containers run only as their root"
	if h.status("NoNewPrivs") == "1" {
		return fatal("ids", "newuidmap cannot gain its privileges, because this process has no_new_privs set",
			"start crib from a shell without it"+orSingle, "crib up --single-id")
	}
	return fatal("ids", "newuidmap or newgidmap is installed, but does not map your subordinate ids",
		"reinstall the package uidmap (shadow-utils on Fedora), and check your lines in /etc/subuid and /etc/subgid"+orSingle,
		"crib up --single-id")
}

// status returns one field of proc_pid_status(5).
func (h Host) status(field string) string {
	for line := range strings.Lines(h.read("/proc/self/status")) {
		if value, found := strings.CutPrefix(line, field+":"); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
