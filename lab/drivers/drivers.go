// Package drivers leads the calls between a kubelet and a user's own drivers through the tap: device plugins,
// and DRA and CSI drivers. Neither side is changed.
//
//	kubelet --connect(2)--> Connect --the tap--> the driver's socket
//	device plugin --kubelet.sock--> the tap --> the socket that Bind has given the kubelet
//	a CSI sidecar --csi.sock--> the tap --> the driver's socket, set aside
//
// Read drivers.go first, then sockets.go, relay.go and sidecars.go.
package drivers

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"crib/internal/cause"
	"crib/lab/tap"
)

// Set is the drivers that have registered with a node's kubelets.
type Set struct {
	tap     tap.Plugins
	watcher *fsnotify.Watcher // see sidecars.go

	mu           sync.Mutex
	drivers      map[string]Status // by name
	names        map[string]string // by the path of any of a driver's sockets
	relays       map[*relay]bool
	registration net.Listener // at the kubelet's socket for device plugins
}

// Status describes one driver. Its JSON is in "crib node status -o json".
type Status struct {
	Name   string `json:"name"`
	Type   string `json:"type"` // DevicePlugin, DRAPlugin or CSIPlugin
	Socket string `json:"socket"`
	PID    int    `json:"pid,omitempty"` // of the process that listens there, if one does
}

// New returns an empty Set.
func New(t tap.Plugins) *Set {
	return &Set{tap: t, drivers: map[string]Status{}, names: map[string]string{}, relays: map[*relay]bool{}}
}

// learn returns an interceptor for the calls to a socket, which notes each registration.
func (s *Set) learn(socket string) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, pass grpc.UnaryHandler) (any, error) {
		if r, ok := request.(*deviceplugin.RegisterRequest); ok { // the kubelet calls the plugin before it replies
			endpoint := filepath.Join(deviceplugin.DevicePluginPath, r.GetEndpoint())
			s.add(Status{Name: r.GetResourceName(), Type: registration.DevicePlugin, Socket: endpoint}, endpoint)
		}
		reply, err := pass(ctx, request)
		if info, ok := reply.(*registration.PluginInfo); ok {
			endpoint := filepath.Clean(strings.TrimPrefix(info.GetEndpoint(), "unix://"))
			if info.GetEndpoint() == "" {
				endpoint = socket
			}
			s.add(Status{Name: info.GetName(), Type: info.GetType(), Socket: endpoint}, socket)
		}
		return reply, err
	}
}

func (s *Set) add(driver Status, registeredAt string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drivers[driver.Name], s.names[driver.Socket], s.names[registeredAt] = driver, driver.Name, driver.Name
}

// nameAt returns the name of the driver at a socket. Until that has told it, the socket's own must do,
// which by convention is the same.
func (s *Set) nameAt(socket string) (name string, isKnown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name, isKnown = s.names[socket]; !isKnown {
		name = strings.TrimSuffix(strings.TrimSuffix(filepath.Base(socket), ".sock"), "-reg")
	}
	return name, isKnown
}

// Status lists the drivers by name.
func (s *Set) Status() []Status {
	s.mu.Lock()
	all := maps.Clone(s.drivers)
	s.mu.Unlock()
	list := []Status{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		driver := all[name]
		if driver.PID = listenerAt(driver.Socket); driver.PID == os.Getpid() {
			driver.PID = listenerAt(asideOf(driver.Socket))
		}
		list = append(list, driver)
	}
	return list
}

// End sends a driver a signal, and returns once it has ended. It calls announce first, so that the trace has
// the cause before its effects.
func (s *Set) End(ctx context.Context, driver Status, signal unix.Signal, announce func()) error {
	name := driver.Name
	if driver.PID == 0 {
		return cause.WrongState.Errorf("the driver %s is not running: nothing listens at %s", name, driver.Socket)
	}
	process, err := openProcess(driver.PID)
	if err != nil {
		return err
	}
	defer process.Close()
	announce()
	defer context.AfterFunc(ctx, func() { process.Close() })()
	raw, _ := process.SyscallConn()                                                         // it fails only for nil
	_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), signal, nil, 0) }) // it may have ended already
	if awaitEnd(process) != nil {
		return cause.Timeout.Errorf("the driver %s has not ended: %w", name, context.Cause(ctx))
	}
	s.hangUp(name)
	return nil
}

func openProcess(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("open the driver's process: %w", err)
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

// awaitEnd fails if the pidfd is closed first.
func awaitEnd(process *os.File) error {
	raw, _ := process.SyscallConn() // it fails only for nil
	return raw.Read(func(fd uintptr) (hasEnded bool) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}
