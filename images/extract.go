package images

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash"
	"io"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

// extract streams a layer's blob into u and verifies its digests. Downloading, decompressing,
// hashing and writing each have a goroutine, with a few buffers between them.
func (l layerPlan) extract(ctx context.Context, u *unpacker, fetched *atomic.Int64) error {
	if l.size > u.limits.bytes {
		return u.limits.tooLarge()
	}
	stages := newPipeline(ctx)
	body, err := l.open(stages.ctx)
	if err != nil {
		stages.stop()
		return err
	}
	defer body.Close()
	defer stages.stop()

	fetched.Store(0)
	tooLong := cause.Corrupt.Errorf("the blob is longer than its stated %d bytes", l.size)
	blob := &hashingReader{body, newHash(l.digest), fetched, l.size, tooLong}
	decompressed := stages.add(&decompressor{source: stages.add(blob)})
	tar := &hashingReader{decompressed, newHash(l.diffID), new(atomic.Int64), u.limits.bytes, u.limits.tooLarge()}
	if err := u.unpack(stages.add(tar)); err != nil {
		return markCorrupt(ctx, err)
	}
	// The unpacker read to EOF, so every stage has finished and both hashes are complete.
	if got := sumOf(blob.hash, l.digest); l.digest.Hex != "" && got != l.digest {
		return cause.Corrupt.Errorf("its digest is %s, but should be %s", got, l.digest)
	}
	if got := sumOf(tar.hash, l.diffID); got != l.diffID {
		return cause.Corrupt.Errorf("its diff id is %s, but the config says %s", got, l.diffID)
	}
	return nil
}

// unpackArchive unpacks an archive of images, which has no digest to check.
func (u *unpacker) unpackArchive(ctx context.Context, r io.Reader) error {
	stages := newPipeline(ctx)
	defer stages.stop()
	tar := &hashingReader{&decompressor{source: r}, nil, new(atomic.Int64), u.limits.bytes, u.limits.tooLarge()}
	return u.unpack(stages.add(tar))
}

// markCorrupt gives an error the kind Corrupt, unless a cancellation, the network or the disk caused it.
func markCorrupt(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, fromKernel := errors.AsType[unix.Errno](err); fromKernel || kindOf(err) != "" {
		return err
	}
	return cause.Corrupt.Errorf("damaged archive: %w", err)
}

// A hashingReader hashes, counts and limits what is read through it.
type hashingReader struct {
	source  io.Reader
	hash    hash.Hash
	count   *atomic.Int64
	limit   int64
	tooLong error
}

func (m *hashingReader) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	if m.hash != nil {
		m.hash.Write(p[:n])
	}
	if m.count.Add(int64(n)) > m.limit {
		return 0, m.tooLong
	}
	return n, err
}

// A decompressor reads a gzip, zstd or plain stream. It detects the format from the first
// bytes, since archives give no media types and registries give wrong ones.
type decompressor struct {
	source io.Reader
	plain  io.Reader
}

func (f *decompressor) Read(p []byte) (int, error) {
	if f.plain == nil {
		plain, err := decompress(bufio.NewReaderSize(f.source, 64<<10))
		if err != nil {
			return 0, err
		}
		f.plain = plain
	}
	return f.plain.Read(p)
}

func decompress(r *bufio.Reader) (io.Reader, error) {
	start, err := r.Peek(zstd.HeaderMaxSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(start, []byte{0x1f, 0x8b}):
		return gzip.NewReader(r)
	case new(zstd.Header).Decode(start) == nil:
		// With a concurrency of 1 the decoder starts no goroutine, and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return r, nil
}
