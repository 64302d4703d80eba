// Package nstest gives a package's tests the rights that its code has in the sandbox.
package nstest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

const insideVariable = "CRIB_TEST_IN_NAMESPACES"

// Main runs the tests as root of a new user namespace that maps one id, with
// mounts of their own and a network that has only loopback. Call it from TestMain.
func Main(m *testing.M) {
	if os.Getenv(insideVariable) == "" {
		exit(rerunInside())
	}
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
		exit(fmt.Errorf("bring up loopback: %w", err))
	}
	os.Exit(m.Run())
}

func rerunInside() error {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return cmd.Run()
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		fmt.Fprintln(os.Stderr, "run the tests in a user namespace:", err)
	}
	os.Exit(1)
}
