package relay

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// MaxFlows is how many sockets one Flows keeps. A new flow past it replaces the idlest.
	MaxFlows = 1024
	idleTime = 90 * time.Second
)

// Datagram holds the largest UDP payload.
type Datagram [1 << 16]byte

var datagrams = sync.Pool{New: func() any { return new(Datagram) }}

// Flows relays UDP, with a socket for each Key so that replies find their sender.
type Flows[Key comparable] struct {
	Dial  func(Key) (*net.UDPConn, error)
	Reply func(Key, []byte) // must not keep the bytes

	mu    sync.Mutex
	flows map[Key]*flow
}

type flow struct {
	conn *net.UDPConn
	raw  syscall.RawConn
	used atomic.Int64 // Unix nanoseconds
}

func (f *flow) touch() {
	now := time.Now()
	f.used.Store(now.UnixNano())
	_ = f.conn.SetReadDeadline(now.Add(idleTime)) // fails only once the flow has ended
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
		// A refusal is news of an earlier datagram, and this one has not been sent.
		if _, err := syscall.Write(int(fd), payload); errors.Is(err, syscall.ECONNREFUSED) {
			_, _ = syscall.Write(int(fd), payload)
		}
	})
}

// Close ends the open flows.
func (t *Flows[Key]) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.flows {
		t.endLocked(key)
	}
}

func (t *Flows[Key]) openLocked(key Key) (*flow, error) {
	if f := t.flows[key]; f != nil {
		return f, nil
	}
	conn, err := t.Dial(key)
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		conn.Close()
		return nil, err
	}
	if t.flows == nil {
		t.flows = map[Key]*flow{}
	}
	if len(t.flows) == MaxFlows {
		t.endLocked(t.idlestLocked())
	}
	f := &flow{conn: conn, raw: raw}
	t.flows[key] = f
	go t.passReplies(key, f)
	return f, nil
}

func (t *Flows[Key]) idlestLocked() (idlest Key) {
	var oldest *flow
	for key, f := range t.flows {
		if oldest == nil || f.used.Load() < oldest.used.Load() {
			idlest, oldest = key, f
		}
	}
	return idlest
}

func (t *Flows[Key]) endLocked(key Key) {
	t.flows[key].conn.Close()
	delete(t.flows, key)
}

func (t *Flows[Key]) passReplies(key Key, f *flow) {
	// The buffer is borrowed for each read, so that a waiting flow holds none.
	passOne := func(fd uintptr) bool {
		buffer := datagrams.Get().(*Datagram)
		defer datagrams.Put(buffer)
		n, err := syscall.Read(int(fd), buffer[:])
		if err == nil {
			f.touch()
			t.Reply(key, buffer[:n])
		}
		return !errors.Is(err, syscall.EAGAIN)
	}
	var err error
	for err == nil {
		err = f.raw.Read(passOne)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.flows[key] == f {
		t.endLocked(key)
	}
}
