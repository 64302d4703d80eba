// Package initproc is the short-lived process that becomes a container's program.
//
// The node starts crib's own binary again, and:
//
//	node                                   init
//	clone(2) into the PID namespace  --->
//	a Config                         --->  joins the container, or has package rootfs build its root
//	                                 <---  one byte, with any new mount namespace and any terminal
//	                                       gives up its privileges
//	                                 <---  a Failure, or end of file as execve(2) closes the socket
//
// All this happens in an init function. Go initialises a package as soon as its
// imports are ready, and this one does without fmt, strings and x/sys, so an exec
// waits for almost none of the binary's other packages. A test guards the imports.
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
	BinaryFD = 3 + iota // crib itself, sealed
	socketFD            // to the node
	JoinFD              // for an exec, a pidfd of the container's first process; else the template's mount namespace
)

func init() {
	switch os.Args[0] {
	case ExecName:
		Main(join)
	case HolderName:
		hold()
	}
}

// Enter moves the calling thread into the container's root. It returns the mount namespace, if it made one.
type Enter func(Config) (namespace []int, err error)

// Main never returns.
func Main(enter Enter) {
	// Namespaces and credentials belong to a thread, and execve(2) keeps the caller's.
	runtime.LockOSThread()
	socket := os.NewFile(socketFD, "socket")
	report(socket, run(socket, enter))
	os.Exit(1)
}

// run returns only if it fails.
func run(socket *os.File, enter Enter) error {
	// The container's processes can already see this one, and its descriptors (CVE-2016-9962).
	if err := prctl(syscall.PR_SET_DUMPABLE, 0, 0); err != nil {
		return failed("become non-dumpable", err)
	}
	if err := call(sysCloseRange, BinaryFD, ^uintptr(0), closeRangeCloexec); err != nil {
		return failed("close_range", err)
	}
	text, err := io.ReadAll(socket)
	if err != nil {
		return failed("read the configuration", err)
	}
	config, err := parseConfig(text)
	if err != nil {
		return failed("read the configuration", err)
	}
	// A thread that shares its root with others may not change its mount namespace.
	if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
		return failed("unshare the root", err)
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
	return become(config)
}

func join(Config) ([]int, error) {
	const namespaces = syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP
	if err := call(sysSetns, JoinFD, namespaces); err != nil {
		return nil, failed("join the container", err)
	}
	return nil, nil
}
