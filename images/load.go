package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"crib/internal/cause"
)

// LoadArchive stores the images in a tar from `docker save` or `podman save`, plain, gzip or zstd.
// It checks ctx only between reads of r, so a caller that cancels should also close r.
func (s *Store) LoadArchive(ctx context.Context, r io.Reader) ([]Image, error) {
	// The table of contents may come last, so the archive has to go to disk first.
	u, err := newUnpacker(s.tmpPath(), s.ids, s.limits)
	if err != nil {
		return nil, fmt.Errorf("load images: %w", s.explainDiskFull(err))
	}
	defer deleteAll(u.root.path)
	if err := u.unpackArchive(ctx, r); err != nil {
		return nil, fmt.Errorf("load images: %w", s.explainDiskFull(markCorrupt(ctx, err)))
	}
	root, err := os.OpenRoot(u.root.path)
	if err != nil {
		return nil, fmt.Errorf("load images: %w", err)
	}
	defer root.Close()
	return s.Load(ctx, root.FS())
}

// Load stores the images in an OCI layout or an unpacked `docker save` archive: all of them or none.
// Give it the FS of an os.Root, so that links cannot lead out of the directory.
func (s *Store) Load(ctx context.Context, source fs.FS) ([]Image, error) {
	plans, err := savedDir{source}.plans(ctx)
	if err != nil {
		return nil, fmt.Errorf("load images: %w", err)
	}
	images, err := s.install(ctx, plans, nil)
	if err != nil {
		return nil, fmt.Errorf("load images: %w", err)
	}
	return images, nil
}

// A savedDir is a directory of saved images: an OCI layout, or an unpacked `docker save` archive.
type savedDir struct{ fs.FS }

// size returns a file's size. It refuses all but regular files, since opening a FIFO would hang.
func (f savedDir) size(name string) (int64, error) {
	info, err := fs.Stat(f.FS, path.Clean(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, cause.NotFound.Errorf("the file %.200q is missing", name)
	case err != nil:
		return 0, cause.Invalid.Errorf("file %.200q: %w", name, err)
	case !info.Mode().IsRegular():
		return 0, cause.Invalid.Errorf("%.200q is not a plain file", name)
	}
	return info.Size(), nil
}

func (f savedDir) open(name string) (io.ReadCloser, error) {
	if _, err := f.size(name); err != nil {
		return nil, err
	}
	return f.Open(path.Clean(name))
}

func (f savedDir) read(name, digest string) ([]byte, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	data, err := readDocument(file, digest)
	if err != nil {
		return nil, fmt.Errorf("file %.200q: %w", name, err)
	}
	return data, nil
}

func readJSON[T any](f savedDir, name string) (T, error) {
	var value T
	data, err := f.read(name, "")
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, cause.Corrupt.Errorf("%s: %w", name, err)
	}
	return value, nil
}
