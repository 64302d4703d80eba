// Package launch starts and stops a sandbox from the outside. Read launch.go first. A start goes:
//
//	launcher                                     node
//	takes the lock, which the node keeps
//	enters a cgroup of its own, if it can
//	clone(2) into new namespaces          --->   waits: it has no ids yet
//	writes the id maps
//	api.Config                            --->   sets up, and starts the server in the same way
//	                                      <---   Report
package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/fdpass"
	"crib/internal/guard"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
	"crib/sandbox/initproc/caps"
	"crib/sandbox/layout"
	"crib/sandbox/process/cgroup"
)

// The values of argv[0] that select the long-lived roles.
const (
	NodeName   = "crib-node"
	ServerName = "crib-server"
	AddedName  = "crib-added" // the node, unless it is the first of its sandbox
)

// SocketFD is where the node finds the socket to the launcher.
const SocketFD = 3

// ownNamespaces are those that every node starts in. It makes its network itself.
const ownNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWCGROUP

// waitTimeout bounds the wait for another process to start or stop the sandbox.
const waitTimeout = 30 * time.Second

// ErrRunning is Start's answer when the sandbox is up already.
var ErrRunning = errors.New("the sandbox is already running")

// Start returns the node once the CRI socket answers. An attached node is killed
// when the calling thread ends; any other outlives it, and its terminal. An
// error comes with the doctor's finding.
func Start(ctx context.Context, config api.Config, attached bool) (*exec.Cmd, error) {
	node, err := start(ctx, config, attached)
	if err != nil && !errors.Is(err, ErrRunning) {
		return nil, fmt.Errorf("start sandbox %q: %w", config.Layout.Name, doctor.Explain(err))
	}
	return node, err
}

func start(ctx context.Context, config api.Config, attached bool) (*exec.Cmd, error) {
	if err := doctor.CheckKernel(doctor.Observe().Kernel); err != nil {
		return nil, err
	}
	err := prepareFolders(config.Layout)
	if errors.As(err, new(*fs.PathError)) { // the runtime folder is checked first, so this is the data folder
		return nil, doctor.Data.Wrap(err)
	}
	if err != nil {
		return nil, err
	}
	lock, err := takeLock(ctx, config.Layout)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := config.Layout.Create(); err != nil { // a node that was shutting down has taken its runtime folder along
		return nil, err
	}
	if err := moveLogsToDisk(config.Layout); err != nil {
		return nil, fmt.Errorf("move the logs to the node's disk: %w", err)
	}
	log, err := openLog(config.Layout)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	config.Cgroup = cgroup.Delegate(ctx, config.Layout.Name)
	return spawn(ctx, NodeName, &config, log, attached, lock)
}

// spawn starts a role as root of new namespaces, and waits for its Report. It fills in
// config.IDs. The role inherits the files in keep.
func spawn(
	ctx context.Context, role string, config *api.Config, log *os.File, attached bool, keep ...*os.File,
) (*exec.Cmd, error) {
	ids, err := planIDs(config.IDs)
	if err != nil {
		return nil, err
	}
	config.IDs = ids.IDs
	socket, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	child, err := clone(role, log, attached, append([]*os.File{theirs}, keep...))
	theirs.Close()
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, guard.Func(func() { socket.Close() })) // which ends the wait for the report
	defer stop()
	if err := configure(child.Process.Pid, ids, *config, socket); err != nil {
		_ = child.Process.Kill()
		_ = child.Wait()
		// A user who is not in /etc/passwd may still be known to LDAP, so newuidmap was worth a try.
		// Since it has failed, the user has no account, and gets a single id.
		if errors.Is(err, doctor.IDHelper) && !inPasswd() {
			config.IDs = api.IDs{Mode: api.SingleID, WhySingle: noAccount()}
			return spawn(ctx, role, config, log, attached, keep...)
		}
		return nil, err
	}
	return child, nil
}

func configure(pid int, ids idPlan, config api.Config, socket *os.File) error {
	if err := ids.write(pid); err != nil {
		return err
	}
	if err := cgroup.MoveToLeaf(config.Cgroup, pid); err != nil {
		return err
	}
	if err := json.NewEncoder(socket).Encode(config); err != nil {
		return err
	}
	return AwaitReport(socket)
}

func clone(role string, log *os.File, attached bool, files []*os.File) (*exec.Cmd, error) {
	// Not /proc/self/exe: that would leave the node's executable on a mount of the old
	// namespace, of which package sealed could not make a read-only copy.
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	sys := &syscall.SysProcAttr{
		Setsid: true, Cloneflags: unix.CLONE_NEWUSER | ownNamespaces,
	}
	// The child calls execve(2) before its id maps are written. It is not root at that point, so
	// the kernel would drop every capability that is not ambient.
	for c := range caps.Names {
		sys.AmbientCaps = append(sys.AmbientCaps, uintptr(c))
	}
	if attached {
		sys.Pdeathsig = syscall.SIGKILL
	}
	// Keyrings have no namespace. A new session keyring keeps the user's keys from containers.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// If the host refuses keyctl(2) here, it refuses containers too.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)

	node := &exec.Cmd{
		Path: binary, Args: []string{role}, Dir: "/", Stdout: log, Stderr: log, ExtraFiles: files, SysProcAttr: sys,
	}
	if err := node.Start(); err != nil {
		return nil, doctor.Namespaces.Errorf("create the sandbox's namespaces: %w", err)
	}
	return node, nil
}

// maxOldLog is the size past which a start sets the old log aside.
const maxOldLog = 8 << 20

func openLog(l layout.Layout) (*os.File, error) {
	if info, err := os.Stat(l.Log()); err == nil && info.Size() > maxOldLog {
		if err := os.Rename(l.Log(), l.Log()+".1"); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(l.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
