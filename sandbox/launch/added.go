package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/fdpass"
	"crib/internal/thread"
	"crib/sandbox/api"
	"crib/sandbox/process/cgroup"
	"crib/sandbox/process/reaper"
	"crib/sandbox/process/sealed"
)

// An added node is a sandbox inside the first node's. It has namespaces of its own, except for that of users.
// So it needs no more ids, the first node can connect it to a network, and it ends when that does.

// addTimeout bounds the start of one, of which a slow host may have many at once.
const addTimeout = 2 * time.Minute

// Nest starts added nodes from inside the first.
type Nest struct {
	binary sealed.Binary
	mounts *os.File // a mount namespace without the first node's disk and pods
}

// NewNest must be called before the first node mounts anything.
func NewNest(binary sealed.Binary) (Nest, error) {
	n := Nest{binary: binary}
	err := thread.Disposable(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("copy the host's mounts: %w", err)
		}
		n.mounts, err = os.Open("/proc/thread-self/ns/mnt")
		return err
	})
	return n, err
}

// Start returns the node once its CRI socket answers. The config has the first node's cgroup.
func (n Nest) Start(config api.Config) (*reaper.Child, error) {
	if err := config.Layout.CheckSockets(); err != nil {
		return nil, err
	}
	if err := prepareFolders(config.Layout); err != nil {
		return nil, err
	}
	socket, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	child, err := n.clone(&config, theirs)
	theirs.Close()
	if err != nil {
		return nil, err
	}

	_ = socket.SetDeadline(time.Now().Add(addTimeout)) // a socket always takes a deadline
	if config.Cgroup.Exists() {
		err = cgroup.OfNode(config.Layout.Node).MoveToLeaf(child.PID)
	}
	if err == nil {
		err = json.NewEncoder(socket).Encode(config)
	}
	if err == nil {
		err = AwaitReport(socket)
	}
	if err != nil {
		child.Signal(syscall.SIGKILL)
		child.Wait()
		return nil, err
	}
	return child, nil
}

// clone gives the node a cgroup of its own, if there are any, and notes that in config.
func (n Nest) clone(config *api.Config, socket *os.File) (child *reaper.Child, err error) {
	log, err := openLog(config.Layout)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	sys := &syscall.SysProcAttr{Cloneflags: ownNamespaces}
	if config.Cgroup.Exists() {
		dir, err := cgroup.CreateForNode(&config.Cgroup, config.Layout.Node)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		sys.UseCgroupFD, sys.CgroupFD = true, int(dir.Fd()) // which becomes the root of its cgroup namespace
	}
	err = thread.Disposable(func() (err error) {
		if err := unix.Unshare(unix.CLONE_FS); err != nil { // a thread that shares its root cannot change that
			return os.NewSyscallError("unshare", err)
		}
		if err := unix.Setns(int(n.mounts.Fd()), unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("setns", err)
		}
		attr := syscall.ProcAttr{Env: os.Environ(), Sys: sys}
		child, err = n.binary.Start(AddedName, [3]*os.File{os.Stdin, log, log}, attr, socket.Fd())
		return err
	})
	return child, err
}
