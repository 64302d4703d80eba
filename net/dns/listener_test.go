package dns

import (
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// starved fails as accept(2) does with no descriptor left, a few times, and then is closed.
type starved struct {
	net.Listener
	calls []time.Time
}

func (s *starved) Addr() net.Addr { return &net.TCPAddr{} }

func (s *starved) Accept() (net.Conn, error) {
	s.calls = append(s.calls, time.Now())
	if len(s.calls) == 3 {
		return nil, net.ErrClosed
	}
	return nil, os.NewSyscallError("accept", syscall.EMFILE)
}

func TestListenerOutlivesEMFILEWithoutSpinning(t *testing.T) {
	var tcp starved
	if _, err := Listener(&tcp).Accept(); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("Accept gave up with %v", err)
	}
	if pause := tcp.calls[1].Sub(tcp.calls[0]); pause < 10*time.Millisecond {
		t.Errorf("it tried again after %v", pause)
	}
}
