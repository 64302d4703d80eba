package images

import (
	"crypto/rand"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// A layerRef counts the containers and running pulls that use a layer, and so
// keeps it from being garbage collected. The layer need not exist yet.
type layerRef struct {
	count   int
	lock    *semaphore.Weighted // held by the pull that unpacks the layer; unlike a mutex, waiting can be cancelled
	fetched atomic.Int64        // bytes downloaded so far, shared so that waiting pulls report progress too
}

func (s *Store) acquireLocked(layers []string) []*layerRef {
	refs := make([]*layerRef, len(layers))
	for i, name := range layers {
		if s.refs[name] == nil {
			s.refs[name] = &layerRef{lock: semaphore.NewWeighted(1)}
		}
		refs[i] = s.refs[name]
		refs[i].count++
	}
	return refs
}

// Release undoes an Acquire, and deletes the layers that nothing needs any more.
func (s *Store) Release(layers []string) {
	s.mu.Lock()
	for _, name := range layers {
		if ref := s.refs[name]; ref != nil {
			ref.count--
			if ref.count == 0 {
				delete(s.refs, name)
			}
		}
	}
	s.mu.Unlock()
	s.collectGarbage()
}

// collectGarbage deletes the layers that no image, container or pull uses.
func (s *Store) collectGarbage() {
	s.mu.Lock()
	trash := s.discardLocked(slices.Collect(maps.Keys(s.index.Layers)))
	s.mu.Unlock()
	deleteAll(trash...)
}

// discardLocked renames those of layers that are unused into tmp, and returns their new paths for the
// caller to delete. Deleting in place is slow: it would hold the lock, and a crash would leave half a layer.
func (s *Store) discardLocked(layers []string) (trash []string) {
	inImage := map[string]bool{}
	for _, image := range s.index.Images {
		for _, name := range image.Layers {
			inImage[name] = true
		}
	}
	for _, name := range layers {
		if inImage[name] || s.refs[name] != nil {
			continue
		}
		path := s.tmpPath()
		if err := os.Rename(s.LayerDir(name), path); err != nil {
			slog.Warn("cannot discard an unused layer", "error", err)
			continue
		}
		delete(s.index.Layers, name)
		trash = append(trash, path)
	}
	return trash
}

// reconcile repairs what a crash can leave: records of layers that are
// gone, layers that nothing uses, and files in tmp.
func (s *Store) reconcile() error {
	onDisk, err := readDirNames(filepath.Join(s.dir, layersDir))
	if err != nil {
		return err
	}
	maps.DeleteFunc(s.index.Layers, func(name string, _ layerRecord) bool {
		_, found := slices.BinarySearch(onDisk, name)
		return !found
	})
	s.index.Images = slices.DeleteFunc(s.index.Images, func(image imageRecord) bool {
		gone := slices.ContainsFunc(image.Layers, func(name string) bool { return s.index.Layers[name] == layerRecord{} })
		if gone {
			slog.Warn("dropping an image whose layers were deleted", "id", image.ID, "tags", image.Tags)
		}
		return gone
	})
	s.discardLocked(onDisk)

	trash, err := readDirNames(filepath.Join(s.dir, tmpDir))
	for i, name := range trash {
		trash[i] = filepath.Join(s.dir, tmpDir, name)
	}
	go deleteAll(trash...)
	return err
}

func (s *Store) tmpPath() string { return filepath.Join(s.dir, tmpDir, rand.Text()) }

func readDirNames(dir string) (sorted []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		sorted = append(sorted, entry.Name())
	}
	return sorted, err
}

func deleteAll(paths ...string) {
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			slog.Warn("cannot delete unused image files; if they belong to former subordinate ids, only root can",
				"path", path, "error", err)
		}
	}
}
