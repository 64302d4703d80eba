package relay

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"crib/internal/guard"
)

const (
	// MaxFlows is how many sockets one Flows keeps. At the limit, a new flow evicts the least recently used.
	MaxFlows    = 1024
	idleTimeout = 90 * time.Second
)

// Datagram holds the largest UDP payload.
type Datagram [1 << 16]byte

var datagrams = sync.Pool{New: func() any { return new(Datagram) }}

// Flows relays UDP. Each Key, such as a client's address, is a flow with a socket of its own,
// so the socket on which a reply arrives tells whom it is for.
type Flows[Key comparable] struct {
	Dial    func(Key) (*net.UDPConn, error)
	Reply   func(Key, []byte) // must not keep the bytes
	Refused func(Key)         // a datagram of the flow has met a closed port

	mu    sync.Mutex
	flows map[Key]*flow
}

type flow struct {
	conn     *net.UDPConn
	raw      syscall.RawConn
	lastUsed atomic.Int64 // Unix nanoseconds
}

func (f *flow) touch() {
	now := time.Now()
	f.lastUsed.Store(now.UnixNano())
	_ = f.conn.SetReadDeadline(now.Add(idleTimeout)) // fails only once the flow has ended
}

// Send passes on one datagram, and fails only if the flow cannot be opened.
// It never waits for room: like a router, it drops what does not fit.
func (t *Flows[Key]) Send(key Key, payload []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	f, err := t.openLocked(key)
	if err != nil {
		return err
	}
	f.touch()
	return f.raw.Control(func(fd uintptr) {
		// ECONNREFUSED reports an ICMP error for an earlier datagram. This one was not sent, so try again.
		if _, err := syscall.Write(int(fd), payload); errors.Is(err, syscall.ECONNREFUSED) {
			t.Refused(key)
			_, _ = syscall.Write(int(fd), payload)
		}
	})
}

// Close ends the open flows.
func (t *Flows[Key]) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.flows {
		t.closeLocked(key)
	}
}

func (t *Flows[Key]) openLocked(key Key) (*flow, error) {
	if f := t.flows[key]; f != nil {
		return f, nil
	}
	if len(t.flows) == MaxFlows {
		t.closeLocked(t.leastRecentlyUsedLocked())
	}
	if !Sockets().Take(1) {
		Warn("dropped a datagram", "error", ErrTooMany)
		return nil, ErrTooMany
	}
	f, err := t.dial(key)
	if err != nil {
		Sockets().Return(1)
		return nil, err
	}
	if t.flows == nil {
		t.flows = map[Key]*flow{}
	}
	t.flows[key] = f
	guard.Go(func() { t.relayReplies(key, f) })
	return f, nil
}

func (t *Flows[Key]) dial(key Key) (*flow, error) {
	conn, err := t.Dial(key)
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &flow{conn: conn, raw: raw}, nil
}

func (t *Flows[Key]) leastRecentlyUsedLocked() (oldestKey Key) {
	var oldest *flow
	for key, f := range t.flows {
		if oldest == nil || f.lastUsed.Load() < oldest.lastUsed.Load() {
			oldestKey, oldest = key, f
		}
	}
	return oldestKey
}

func (t *Flows[Key]) closeLocked(key Key) {
	t.flows[key].conn.Close()
	delete(t.flows, key)
	Sockets().Return(1)
}

func (t *Flows[Key]) relayReplies(key Key, f *flow) {
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.flows[key] == f { // the key may belong to a newer flow by now
			t.closeLocked(key)
		}
	}()
	// A buffer is taken from the pool only once the socket is readable, so an idle flow holds none.
	relayOne := func(fd uintptr) bool {
		buffer := datagrams.Get().(*Datagram)
		defer datagrams.Put(buffer)
		n, err := syscall.Read(int(fd), buffer[:])
		switch {
		case err == nil:
			f.touch()
			t.Reply(key, buffer[:n])
		case errors.Is(err, syscall.ECONNREFUSED):
			t.Refused(key)
		}
		return !errors.Is(err, syscall.EAGAIN)
	}
	var err error
	for err == nil {
		err = f.raw.Read(relayOne) // fails when the flow is closed or idle for too long
	}
}
