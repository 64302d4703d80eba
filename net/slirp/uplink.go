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

// bufferSize is the socket buffer size to ask for. The host's net.core.rmem_max and wmem_max cap it.
const bufferSize = 4 << 20

type packetSocket struct {
	fd       int
	capacity int // bytes that it queues before it drops frames
}

// openUplink creates the node's eth0, and returns a socket that reads and writes its frames. That is what
// a tap device does, but this needs no /dev/net/tun: eth0 is one end of a veth pair, and the socket is
// bound to the far end. That end is in a namespace of its own, which only the socket keeps alive.
func openUplink(node *namespace.Net, config Config) (socket packetSocket, err error) {
	err = thread.Disposable(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("create a network namespace: %w", err)
		}
		// The far end keeps a random hardware address, so that the kernel there
		// ignores the gateway's frames. Its index differs from eth0's, or older
		// kernels take up to a second to see the carrier.
		far := netlink.NewVeth(netlink.LinkAttrs{
			Name: "slirp", Index: 1000, MTU: namespace.MTU, Flags: net.FlagUp, TxQLen: -1,
		})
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
		socket, err = openPacketSocket(far.Index)
		return err
	})
	return socket, err
}

func openPacketSocket(linkIndex int) (packetSocket, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return packetSocket{}, fmt.Errorf("open a packet socket: %w", err)
	}
	capacity, err := setUpPacketSocket(fd, linkIndex)
	if err != nil {
		unix.Close(fd)
		return packetSocket{}, fmt.Errorf("set up the packet socket: %w", err)
	}
	return packetSocket{fd: fd, capacity: capacity}, nil
}

func setUpPacketSocket(fd, linkIndex int) (capacity int, err error) {
	// With a virtio header on each frame, large TCP segments pass without being split (packet(7)).
	if err := unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1); err != nil {
		return 0, fmt.Errorf("set PACKET_VNET_HDR: %w", err)
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, bufferSize); err != nil {
		return 0, fmt.Errorf("set SO_RCVBUF: %w", err)
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, bufferSize); err != nil {
		return 0, fmt.Errorf("set SO_SNDBUF: %w", err)
	}
	onlyIPv4 := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP)) // htons
	if err := unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: onlyIPv4, Ifindex: linkIndex}); err != nil {
		return 0, fmt.Errorf("bind: %w", err)
	}
	capacity, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	if err != nil {
		return 0, fmt.Errorf("get SO_RCVBUF: %w", err)
	}
	return capacity, nil
}
