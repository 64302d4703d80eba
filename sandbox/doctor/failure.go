package doctor

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Step is a part of a sandbox's start that depends on the host.
type Step string

const (
	Kernel     Step = "kernel"
	Namespaces Step = "namespaces" // making them, and being root in them
	IDHelper   Step = "ids"        // newuidmap and newgidmap
	Data       Step = "data"
)

// Failure is an error that knows its step, in a form that can pass between processes.
type Failure struct {
	Step    Step
	Message string
}

func (f Failure) Error() string { return f.Message }

// Failed marks an error, if there is one, as this step's.
func (s Step) Failed(err error) error {
	if err == nil {
		return nil
	}
	return Failure{s, err.Error()}
}

// StepOf returns "" for an error that no step has marked.
func StepOf(err error) Step {
	failure, _ := errors.AsType[Failure](err)
	return failure.Step
}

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
	if strings.Contains(err.Error(), syscall.EMFILE.Error()) { // any step can run out, in any process
		return fatal("descriptors", h.fewDescriptors(), moreDescriptors, raiseDescriptors), true
	}
	step := StepOf(err)
	if step == "" && strings.HasPrefix(err.Error(), "mount /proc:") {
		return fatal("namespaces", "parts of /proc are masked, as in a container, so the kernel refuses a new one",
			"start the container with --security-opt systempaths=unconfined"), true
	}
	// The node's first use of its capabilities, and the one namespace that it makes itself.
	if strings.HasPrefix(err.Error(), "detach from the host's mounts:") || strings.HasPrefix(err.Error(), "create the node network:") {
		step = Namespaces
	}
	switch step {
	case Kernel:
		return fatal("kernel", err.Error(), "install a newer kernel; on WSL2, run \"wsl --update\" in Windows"), true
	case Namespaces:
		return h.whyNoNamespaces(), true
	case IDHelper:
		return h.whyNoIDs(), true
	case Data:
		return fatal("data", err.Error(), "move the data to a local file system, such as ext4, XFS or btrfs, that is not mounted noexec",
			fmt.Sprintf("crib up --data-dir /var/tmp/crib-%d", h.UID)), true
	}
	return fatal("start", err.Error(), "see docs/troubleshooting.md for this text"), false
}

// CheckKernel refuses a release before 5.15, the first long-term one with both
// overlays in a user namespace and mount_setattr(2).
func CheckKernel(release string) error {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 15) {
		return Kernel.Failed(fmt.Errorf("the kernel is Linux %s, and crib needs 5.15 or later", release))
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
