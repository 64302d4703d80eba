// Package initproc is the short-lived process that becomes a container's program.
//
// The node starts crib's own binary again under the name Name, and:
//
//	node                                   init
//	clone(2) into the PID namespace  --->
//	Config, as JSON                  --->  builds the root, or joins it for an exec
//	                                 <---  one byte, with any new mount namespace and any terminal
//	                                       gives up its privileges
//	                                 <---  a Failure, or end of file as execve(2) closes the socket
//
// All this happens in this package's init function. Go initialises a package as
// soon as its imports are ready, so with few imports it runs before gRPC and the
// Kubernetes types spend milliseconds on theirs. A test guards the imports.
package initproc

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/sandbox/fdpass"
)

// The values of argv[0] that select this package.
const (
	Name       = "crib-init"
	HolderName = "crib-holder"
)

// The descriptors that init inherits, after its stdio.
const (
	BinaryFD = 3 + iota // crib itself, sealed
	socketFD            // to the node
	joinFD              // the template's mount namespace or, for an exec, a pidfd of the container's first process
)

// Config is what init is to do.
type Config struct {
	Process *specs.Process
	// Root describes the file system to build. An exec has none: it joins the container's.
	Root *Root
	// Seccomp is a compiled filter, or empty for none.
	Seccomp []byte
	// SetGroups is false in a sandbox with a single id, where setgroups(2) is denied.
	SetGroups bool
}

// Root is the part of an OCI spec that describes the file system.
type Root struct {
	specs.Root
	Mounts        []specs.Mount
	Propagation   string
	MaskedPaths   []string
	ReadonlyPaths []string
}

// Failure says why init could not run the program.
type Failure struct {
	Message string
	// BadProcess blames the request: no such program or working directory.
	BadProcess bool
}

// badProcess marks an error for Failure.BadProcess.
type badProcess struct{ error }

func init() {
	switch os.Args[0] {
	case Name:
		// Namespaces and credentials belong to a thread, and execve(2) keeps the caller's.
		runtime.LockOSThread()
		socket := os.NewFile(socketFD, "socket")
		report(socket, run(socket))
		os.Exit(1)
	case HolderName:
		hold()
	}
}

// run returns only if it fails.
func run(socket *os.File) error {
	// The container's processes can already see this one, and its descriptors (CVE-2016-9962).
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("become non-dumpable: %w", err)
	}
	if err := unix.CloseRange(BinaryFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close_range: %w", err)
	}
	var config Config
	if err := json.NewDecoder(socket).Decode(&config); err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	namespace, err := enter(config)
	if err != nil {
		return err
	}
	terminal, err := prepareStdio(config.Process)
	if err != nil {
		return err
	}
	if err := fdpass.Send(socketFD, append(namespace, terminal...)...); err != nil {
		return err
	}
	return become(config)
}

// enter returns the mount namespace, if it made one.
func enter(config Config) ([]int, error) {
	// A thread that shares its root with others may not change its mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return nil, fmt.Errorf("unshare the root: %w", err)
	}
	if config.Root != nil {
		namespace, err := buildRoot(config.Root, config.Process.Cwd)
		return []int{namespace}, err
	}
	const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	if err := unix.Setns(joinFD, namespaces); err != nil {
		return nil, fmt.Errorf("join the container: %w", err)
	}
	return nil, nil
}

func report(socket *os.File, err error) {
	_, bad := errors.AsType[badProcess](err)
	// The node waits for its one byte first. If that has gone already, JSON allows the space.
	_, _ = socket.WriteString(" ")
	_ = json.NewEncoder(socket).Encode(Failure{err.Error(), bad})
}
