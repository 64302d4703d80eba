package drivers

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/machine/unotify"
	"crib/sandbox/layout"
)

// Each of the kubelet's sockets is non-blocking, and so must be one that takes its place.
const socketType = unix.SOCK_STREAM | unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

// Connect answers a kubelet's connect(2) to a driver's socket. The kubelet gets one end of a pair, with a relay at the
// other. If the driver does not answer, the call goes on to the kernel, whose error the kubelet would have had anyway.
func (s *Set) Connect(call *unotify.Call) error {
	path, err := call.SocketPath()
	if path = filepath.Clean(path); err != nil || !s.isOfDriver(path) {
		return err
	}
	driver, err := dial(path)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	if pid, _ := rpc.PeerPID(driver); pid == os.Getpid() { // the tap listens there already
		return driver.Close()
	}
	kubelet, err := replaceWithPair(call)
	if err != nil {
		driver.Close()
		return err
	}
	s.startRelay(kubelet, int(call.Thread), driver, path)
	return nil
}

// isOfDriver goes by the folders in which a kubelet looks for drivers, and by what those have told it.
func (s *Set) isOfDriver(path string) bool {
	_, isKnown := s.nameAt(path)
	return isKnown || strings.Contains(path, "/plugins_registry/") ||
		strings.HasPrefix(path, deviceplugin.DevicePluginPath)
}

// dial takes a path of any length.
func dial(path string) (*net.UnixConn, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprint("/proc/self/fd/", fd)})
}

// listenerAt returns the pid of the process that listens at a path, or 0.
func listenerAt(path string) int {
	conn, err := dial(path)
	if err != nil {
		return 0
	}
	defer conn.Close()
	pid, _ := rpc.PeerPID(conn)
	return pid
}

func replaceWithPair(call *unotify.Call) (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, socketType, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[1])
	ours := os.NewFile(uintptr(pair[0]), "the kubelet's connection")
	defer ours.Close()
	if err := call.ReturnSocket(pair[1]); err != nil {
		return nil, err
	}
	return net.FileConn(ours)
}

// kubeletSocket is where the kubelet really listens for device plugins.
const kubeletSocket = layout.Scratch + "/kubelet.sock"

// Bind answers the bind(2) with which a kubelet makes its socket for device plugins.
// The kubelet gets one that is bound elsewhere, and the tap listens in its place.
func (s *Set) Bind(call *unotify.Call) error {
	path, err := call.SocketPath()
	if err != nil || path != deviceplugin.KubeletSocket {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.registration != nil { // the last kubelet's, or this one's if a signal has made it repeat the call
		s.registration.Close()
		_ = os.Remove(path)
	}
	theirs, err := listenForKubelet()
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	ours, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return err
	}
	ours.SetUnlinkOnClose(false) // a kubelet leaves its socket behind
	s.registration = ours
	guard.Go(func() { s.relayRegistrations(ours) })
	return call.ReturnSocket(theirs)
}

func listenForKubelet() (fd int, err error) {
	_ = os.Remove(kubeletSocket) // the last kubelet's
	fd, err = unix.Socket(unix.AF_UNIX, socketType, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: kubeletSocket}); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN) // now, since a plugin may come before the kubelet has called listen(2)
	}
	if err != nil {
		unix.Close(fd)
		return 0, &os.PathError{Op: "listen", Path: kubeletSocket, Err: err}
	}
	return fd, nil
}

func (s *Set) relayRegistrations(listener *net.UnixListener) {
	defer listener.Close()
	for {
		plugin, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		kubelet, err := dial(kubeletSocket)
		if err != nil { // the kubelet has ended, so its socket must refuse from now on
			plugin.Close()
			return
		}
		pid, _ := rpc.PeerPID(plugin)
		s.startRelay(plugin, pid, kubelet, deviceplugin.KubeletSocket)
	}
}
