package stream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// sizeDecoder turns the resize stream, a series of JSON objects, into sizes. An object may span several frames.
type sizeDecoder struct {
	sizes   chan Size
	partial []byte
}

func newSizeDecoder() *sizeDecoder {
	return &sizeDecoder{sizes: make(chan Size, 16)}
}

// put never blocks: if the sizes are not read, the oldest are dropped.
func (d *sizeDecoder) put(p []byte) error {
	input := append(d.partial, p...) //nolint:gocritic // d.partial is replaced below
	decoder := json.NewDecoder(bytes.NewReader(input))
	for {
		rest := input[decoder.InputOffset():]
		var size Size
		err := decoder.Decode(&size)
		switch {
		case err == nil:
			d.publish(size)
		case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("read a terminal size: %w", err)
		case len(rest) > maxResizeObject:
			return fmt.Errorf("read a terminal size: it is longer than %d bytes", maxResizeObject)
		default:
			d.partial = bytes.Clone(rest)
			return nil
		}
	}
}

func (d *sizeDecoder) publish(size Size) {
	if len(d.sizes) == cap(d.sizes) {
		select {
		case <-d.sizes:
		default:
		}
	}
	d.sizes <- size
}
