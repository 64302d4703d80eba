// Package nodenet assembles the sandbox's network. So far it only declares the API.
package nodenet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
)

const HostName = "host.crib.internal"

var (
	ErrPortTaken   = errors.New("port is taken")
	ErrInvalidPort = errors.New("invalid port")
	ErrNoAddress   = errors.New("no free pod address")
)

type (
	Options struct {
		Namespace, StateDir string
		AllowHostLoopback   bool
	}
	Addresses struct {
		Node, DNS, Host netip.Addr
		Pods            netip.Prefix
	}
	Port struct {
		Protocol  string
		HostIP    netip.Addr
		Host, Pod uint16
	}
	Traffic struct{ RxBytes, RxErrors, TxBytes, TxErrors uint64 }
	Network struct{}
	Link    struct{}
)

var errUnbuilt = errors.ErrUnsupported

func Start(Options) (*Network, error)                        { return nil, errUnbuilt }
func (*Network) Addresses() Addresses                        { return Addresses{} }
func (*Network) Connect(string, []Port) (*Link, error)       { return nil, errUnbuilt }
func (*Network) SetPodRange(netip.Prefix) error              { return errUnbuilt }
func (*Network) Listen(netip.AddrPort) (net.Listener, error) { return nil, errUnbuilt }
func (*Network) Publish(_, _ netip.AddrPort, _ string) (io.Closer, error) {
	return nil, errUnbuilt
}
func (*Link) Address() netip.Addr       { return netip.Addr{} }
func (*Link) Close() error              { return errUnbuilt }
func (*Link) Traffic() (Traffic, error) { return Traffic{}, errUnbuilt }
func DialLoopback(context.Context, string, uint16) (*net.TCPConn, error) {
	return nil, errUnbuilt
}
