// Package initproc is init: the short-lived process that sets itself up inside a container,
// and then executes the container's program. Read initproc.go first, then execve.go.
//
// The node starts crib's own binary again, with an argv[0] that selects this package:
//
//	node                                   init
//	clone(2) into the PID namespace  --->
//	a Config                         --->  joins the container, or has package rootfs build its root
//	                                 <---  one byte, which carries any new mount namespace and any terminal
//	                                       drops its privileges
//	                                 <---  a Failure, or end of file as execve(2) closes the socket
//
// For speed, all this happens in a Go init function, before main. Go initialises a package
// as soon as its imports are ready, and this one does without fmt, strings and x/sys, so an
// exec waits for almost none of the binary's other packages. A test guards the imports.
package initproc

import (
	"io"
	"os"
	"runtime"
	"syscall"

	"crib/internal/fdpass"
)

// The values of argv[0] that select this package.
const (
	ExecName   = "crib-exec"
	HolderName = "crib-holder"
)

// The descriptors that init inherits, after its stdio.
const (
	BinaryFD = 3 + iota // crib's binary, read-only: see package sealed
	socketFD            // to the node
	JoinFD              // for an exec, the main process's pidfd; else the template mount namespace
)

func init() {
	switch os.Args[0] {
	case ExecName:
		Main(joinContainer)
	case HolderName:
		runHolder()
	}
}

// Enter moves the calling thread into the container's root.
// If it creates a mount namespace for that, it returns a descriptor of it for the node.
type Enter func(Config) (namespace []int, err error)

// Main is the whole life of init. It executes the program, or else reports why not and exits.
func Main(enter Enter) {
	// Namespaces and credentials belong to a thread, and the program gets those of the one that calls execve(2).
	runtime.LockOSThread()
	socket := os.NewFile(socketFD, "socket")
	err := run(socket, enter)
	reportFailure(socket, err)
	os.Exit(1)
}

// run returns only if it fails.
func run(socket *os.File, enter Enter) error {
	// The container's processes can already see this one in /proc. While it is
	// not dumpable, they cannot open its descriptors there (CVE-2016-9962).
	if err := prctl(syscall.PR_SET_DUMPABLE, 0, 0); err != nil {
		return stepError("become non-dumpable", err)
	}
	// The program must inherit only its stdio, so mark all other descriptors close-on-exec.
	if err := rawSyscall(sysCloseRange, BinaryFD, ^uintptr(0), closeRangeCloexec); err != nil {
		return stepError("close_range", err)
	}
	text, err := io.ReadAll(socket)
	if err != nil {
		return stepError("read the configuration", err)
	}
	config, err := parseConfig(text)
	if err != nil {
		return stepError("read the configuration", err)
	}
	// Go's threads share their root and working directory, and a thread that does may not change its mount namespace.
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return stepError("unshare the root", err)
	}
	if err := offsetClocks(config.TimeOffsets); err != nil {
		return stepError("make a time namespace", err)
	}
	namespace, err := enter(config)
	if err != nil {
		return err
	}
	terminal, err := prepareStdio(config)
	if err != nil {
		return err
	}
	if err := fdpass.Send(socketFD, append(namespace, terminal...)...); err != nil {
		return err
	}
	return execProgram(config)
}

// offsetClocks makes a time namespace, which the program enters at execve(2). That takes Linux 6.2.
func offsetClocks(offsets string) error {
	if offsets == "" {
		return nil
	}
	const newTime = 0x80 // CLONE_NEWTIME
	if err := syscall.Unshare(newTime); err != nil {
		return err
	}
	return os.WriteFile("/proc/self/timens_offsets", []byte(offsets), 0)
}

// joinContainer is the Enter of an exec. Init is in the container's PID namespace already.
func joinContainer(Config) ([]int, error) {
	const namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC |
		syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP
	if err := rawSyscall(sysSetns, JoinFD, namespaces); err != nil {
		return nil, stepError("join the container", err)
	}
	return nil, nil
}
