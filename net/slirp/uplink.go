package slirp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/internal/thread"
	"crib/net/internal/namespace"
)

// bufferSize is a wish, which the host's net.core.rmem_max and wmem_max cap.
const bufferSize = 4 << 20

type packetSocket struct {
	fd       int
	capacity int // bytes that it queues before it drops frames
}

// openUplink does a tap device's job without /dev/net/tun. The far end of the
// node's eth0 lies in a namespace of its own, which only the socket keeps alive.
func openUplink(node *namespace.Net, config Config) (socket packetSocket, err error) {
	err = thread.Disposable(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("create a network namespace: %w", err)
		}
		// The far end keeps a random hardware address, so that the kernel there
		// ignores the gateway's frames. Its index differs from eth0's, or older
		// kernels take up to a second to see the carrier.
		far := netlink.NewVeth(netlink.LinkAttrs{Name: "slirp", Index: 1000, MTU: namespace.MTU, Flags: net.FlagUp, TxQLen: -1})
		far.PeerName, far.PeerNamespace = "eth0", netlink.NsFd(node.FD())
		far.PeerHardwareAddr = namespace.HardwareAddr(config.Node)
		if err := netlink.LinkAdd(far); errors.Is(err, unix.EOPNOTSUPP) {
			return fmt.Errorf("the kernel has no veth driver (try `sudo modprobe veth`): %w", err)
		} else if err != nil {
			return fmt.Errorf("create a veth pair: %w", err)
		}
		if err := node.Do(func() error { return namespace.Configure(config.Node, config.Gateway) }); err != nil {
			return err
		}
		if err := namespace.AwaitCarrier(far); err != nil {
			return err
		}
		socket, err = listen(far.Index)
		return err
	})
	return socket, err
}

func listen(index int) (packetSocket, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return packetSocket{}, fmt.Errorf("open a packet socket: %w", err)
	}
	onlyIPv4 := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP))
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1), // frames pass unsegmented
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, bufferSize),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, bufferSize),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: onlyIPv4, Ifindex: index}),
	)
	capacity, sizeErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	if err := errors.Join(err, sizeErr); err != nil {
		unix.Close(fd)
		return packetSocket{}, fmt.Errorf("set up the packet socket: %w", err)
	}
	return packetSocket{fd: fd, capacity: capacity}, nil
}
