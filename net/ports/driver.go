package ports

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/rootless-containers/rootlesskit/v3/pkg/lowlevelmsgutil"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port/builtin"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port/builtin/msg"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port/builtin/opaque"

	"crib/internal/guard"
	"crib/net/internal/namespace"
)

// driver publishes TCP ports with RootlessKit's builtin port driver. It accepts
// in the user's network, asks a child over a Unix socket for a connection to
// the target, and splices the two.
//
// This type implements the child itself. RootlessKit's child holds a thread for each dial, with no
// timeout, so many connections to a stalled pod could reach Go's thread limit and end the process.
type driver struct {
	parent port.ParentDriver
	node   *namespace.Net
	adding sync.Mutex
}

func startDriver(node *namespace.Net, stateDir string) (*driver, error) {
	// The driver logs every removed port and every refused connection, which is only worth the debug level.
	log := slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug).Writer()
	const keepSourceAddress = false
	parent, err := builtin.NewParentDriver(log, stateDir, keepSourceAddress, "")
	if err != nil {
		return nil, err
	}
	socket := parent.OpaqueForChild()[opaque.SocketPath]
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	d := &driver{parent: parent, node: node}
	guard.Go(func() { acceptAll(listener, d.serve) })
	return d, nil
}

func (d *driver) serve(conn net.Conn) {
	defer conn.Close()
	if err := d.connect(conn.(*net.UnixConn)); err != nil {
		slog.Debug("a published port's target did not answer", "error", err)
	}
}

// connect reads one request from the parent, dials its target, and sends back the socket (SCM_RIGHTS in unix(7)).
func (d *driver) connect(parent *net.UnixConn) error {
	var request msg.Request
	if _, err := lowlevelmsgutil.UnmarshalFromReader(parent, &request); err != nil {
		return err
	}
	address, err := netip.ParseAddr(request.IP)
	if err != nil {
		return err
	}
	target, err := dialTCP(context.Background(), d.node, netip.AddrPortFrom(address, uint16(request.Port)))
	if err != nil {
		return err
	}
	defer target.Close()
	raw, err := target.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	send := func(fd uintptr) { _, _, sendErr = parent.WriteMsgUnix(nil, syscall.UnixRights(int(fd)), nil) }
	if err := raw.Control(send); err != nil {
		return err
	}
	return sendErr
}

func (d *driver) add(f Forward) (stop func() error, err error) {
	ctx := context.Background()
	spec := port.Spec{
		Proto:      f.Protocol,
		ParentIP:   f.Listen.Addr().String(),
		ParentPort: int(f.Listen.Port()),
		ChildIP:    f.Target.Addr().String(),
		ChildPort:  int(f.Target.Port()),
	}
	// The driver's error for a port that it already publishes has no type, so check for that here.
	d.adding.Lock()
	defer d.adding.Unlock()
	published, err := d.parent.ListPorts(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(published, func(s port.Status) bool {
		return s.Spec.ParentIP == spec.ParentIP && s.Spec.ParentPort == spec.ParentPort
	}) {
		return nil, syscall.EADDRINUSE
	}
	status, err := d.parent.AddPort(ctx, spec)
	if err != nil {
		return nil, err
	}
	return func() error { return d.parent.RemovePort(ctx, status.ID) }, nil
}
