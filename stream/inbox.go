package stream

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

// errStalled means that an inbox stayed full, and unread, for its stallTimeout.
var errStalled = errors.New("input is not being read")

// A chunk holds data[start:end]. Frames are packed into chunks so that many small
// ones cost one write, and an idle inbox holds no memory.
type chunk struct {
	data       [256 << 10]byte
	start, end int
}

var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// inbox buffers one stream of input between the session's reader, which calls
// put, and one consumer, which calls Read or WriteTo.
type inbox struct {
	session      *session
	capacity     int
	stallTimeout time.Duration // zero waits for ever

	readable, writable chan struct{}

	mu       sync.Mutex
	chunks   []*chunk
	size     int       // includes the bytes that the consumer is writing
	progress time.Time // when the consumer last took data, or data came to an empty inbox
	err      error     // what the consumer gets after the last chunk
}

func newInbox(s *session, capacity int, stallTimeout time.Duration) *inbox {
	return &inbox{
		session: s, capacity: capacity, stallTimeout: stallTimeout,
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
	}
}

// put copies p in, waiting while the inbox is full. After end or abort it discards p.
func (b *inbox) put(p []byte) error {
	for {
		p = p[b.fill(p):]
		if len(p) == 0 {
			return nil
		}
		if b.stalled() {
			return errStalled
		}
		b.session.probe()
		select {
		case <-b.writable:
		case <-time.After(probeInterval):
		case <-b.session.ctx.Done():
			return context.Cause(b.session.ctx)
		}
	}
}

// fill takes as much of p as there is room for.
func (b *inbox) fill(p []byte) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return len(p)
	}
	capacity := b.capacity
	if b.session.buffered.Load() >= sessionBuffer {
		capacity = minBuffer
	}
	n := min(len(p), capacity-b.size)
	if n <= 0 {
		return 0
	}
	if b.size == 0 {
		b.progress = time.Now()
	}
	for rest := p[:n]; len(rest) > 0; {
		if len(b.chunks) == 0 || b.chunks[len(b.chunks)-1].full() {
			b.chunks = append(b.chunks, chunkPool.Get().(*chunk))
		}
		last := b.chunks[len(b.chunks)-1]
		copied := copy(last.data[last.end:], rest)
		last.end += copied
		rest = rest[copied:]
	}
	b.growLocked(n)
	notify(b.readable)
	return n
}

func (b *inbox) stalled() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stallTimeout > 0 && time.Since(b.progress) >= b.stallTimeout
}

func (b *inbox) pending() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size > 0
}

// end lets the consumer read what is buffered, and then io.EOF.
func (b *inbox) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = io.EOF
	}
	notify(b.readable)
}

// abort drops what is buffered, and releases both sides. The consumer gets err,
// unless it has read everything up to the end.
func (b *inbox) abort(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil || len(b.chunks) > 0 {
		b.err = err
	}
	b.chunks = nil
	b.growLocked(-b.size)
	notify(b.readable)
	notify(b.writable)
}

func (b *inbox) Read(p []byte) (n int, err error) {
	err = b.consume(func(data []byte) (int, error) {
		n = copy(p, data)
		return n, nil
	})
	return n, err
}

// WriteTo lets io.Copy write straight from the chunks, with no buffer of its own.
func (b *inbox) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil {
		err = b.consume(func(data []byte) (int, error) {
			n, err := w.Write(data)
			total += int64(n)
			return n, err
		})
	}
	if errors.Is(err, io.EOF) {
		return total, nil
	}
	return total, err
}

// consume waits for data and passes it to use, which returns how much it took. use
// runs without the lock. That is safe because fill only writes past the end of that data.
func (b *inbox) consume(use func([]byte) (int, error)) error {
	first, data, err := b.peek()
	if err != nil {
		return err
	}
	n, err := use(data)

	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.chunks) == 0 { // aborted
		return err
	}
	first.start += n
	if first.start == first.end {
		b.chunks[0] = nil
		b.chunks = b.chunks[1:]
		first.start, first.end = 0, 0
		chunkPool.Put(first)
	}
	b.growLocked(-n)
	b.progress = time.Now()
	notify(b.writable)
	return err
}

func (b *inbox) peek() (*chunk, []byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.chunks) == 0 {
		if b.err != nil {
			return nil, nil, b.err
		}
		b.mu.Unlock()
		<-b.readable
		b.mu.Lock()
	}
	first := b.chunks[0]
	return first, first.data[first.start:first.end], nil
}

func (b *inbox) growLocked(n int) {
	b.size += n
	b.session.buffered.Add(int64(n))
}

func (c *chunk) full() bool { return c.end == len(c.data) }

// notify signals c without blocking. Signals that are not yet received merge into one.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
