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

// A hold keeps a layer for containers and for pulls under way. The layer need not exist yet.
type hold struct {
	count   int
	turn    *semaphore.Weighted // taken by the pull that is making the layer
	fetched atomic.Int64        // bytes of its blob, for every waiting pull to report
}

func (s *Store) holdLocked(layers []string) []*hold {
	holds := make([]*hold, len(layers))
	for i, name := range layers {
		if s.holds[name] == nil {
			s.holds[name] = &hold{turn: semaphore.NewWeighted(1)}
		}
		holds[i] = s.holds[name]
		holds[i].count++
	}
	return holds
}

// Release undoes an Acquire, and deletes the layers that nothing needs any more.
func (s *Store) Release(layers []string) {
	s.mu.Lock()
	for _, name := range layers {
		if h := s.holds[name]; h != nil {
			if h.count--; h.count == 0 {
				delete(s.holds, name)
			}
		}
	}
	s.mu.Unlock()
	s.collect()
}

// collect deletes the layers that have neither an image nor a hold.
func (s *Store) collect() {
	s.mu.Lock()
	trash := s.discardLocked(slices.Collect(maps.Keys(s.index.Layers)))
	s.mu.Unlock()
	deleteAll(trash...)
}

// discardLocked moves the unneeded ones among layers to tmp, and returns their new
// paths. Deleting is slow, and must neither hold the lock nor leave half a layer in place.
func (s *Store) discardLocked(layers []string) (trash []string) {
	inImage := map[string]bool{}
	for _, image := range s.index.Images {
		for _, name := range image.Layers {
			inImage[name] = true
		}
	}
	for _, name := range layers {
		if inImage[name] || s.holds[name] != nil {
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

// sweep makes the index and the disk agree, as they may not after a crash.
func (s *Store) sweep() error {
	onDisk, err := namesIn(filepath.Join(s.dir, layersDir))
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

	trash, err := namesIn(filepath.Join(s.dir, tmpDir))
	for i, name := range trash {
		trash[i] = filepath.Join(s.dir, tmpDir, name)
	}
	go deleteAll(trash...)
	return err
}

func (s *Store) tmpPath() string { return filepath.Join(s.dir, tmpDir, rand.Text()) }

func namesIn(dir string) (sorted []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		sorted = append(sorted, entry.Name())
	}
	return sorted, err
}

func deleteAll(paths ...string) {
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			slog.Warn("cannot delete unused image files; if they belong to former subordinate ids, only root can", "path", path, "error", err)
		}
	}
}
