package images

import (
	"context"
	"io"
	"sync"
)

const (
	bufferSize      = 128 << 10
	buffersPerStage = 8
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A pipeline runs each reader of a chain on its own goroutine. A stage reads
// at most buffersPerStage buffers ahead of the next, which bounds the memory.
type pipeline struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newPipeline(ctx context.Context) *pipeline {
	ctx, cancel := context.WithCancel(ctx)
	return &pipeline{ctx: ctx, cancel: cancel}
}

// stop returns once no stage is reading any more.
func (p *pipeline) stop() {
	p.cancel()
	p.running.Wait()
}

type chunk struct {
	buffer *[bufferSize]byte
	unread []byte
	err    error // returned once unread is empty
}

type stage struct {
	ctx     context.Context
	chunks  chan chunk
	current chunk
}

// add reads source on a goroutine of its own, and returns a reader of the same bytes.
func (p *pipeline) add(source io.Reader) io.Reader {
	s := &stage{ctx: p.ctx, chunks: make(chan chunk, buffersPerStage)}
	p.running.Go(func() {
		for {
			buffer := buffers.Get().(*[bufferSize]byte)
			n, err := fill(buffer[:], source)
			select {
			case s.chunks <- chunk{buffer, buffer[:n], err}:
			case <-p.ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	})
	return s
}

// fill is like io.ReadFull, but returns the source's error unchanged. ReadFull turns
// io.EOF into io.ErrUnexpectedEOF, so a complete stream would look like a truncated one.
func fill(buffer []byte, source io.Reader) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = source.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

func (s *stage) Read(p []byte) (int, error) {
	for len(s.current.unread) == 0 {
		if s.current.err != nil {
			return 0, s.current.err
		}
		if s.current.buffer != nil {
			buffers.Put(s.current.buffer)
		}
		select {
		case s.current = <-s.chunks:
		case <-s.ctx.Done():
			s.current = chunk{err: s.ctx.Err()}
		}
	}
	n := copy(p, s.current.unread)
	s.current.unread = s.current.unread[n:]
	return n, nil
}
