package images

import (
	"crypto/rand"
	"encoding/base32"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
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
	trash := s.discardLocked()
	s.mu.Unlock()
	s.deleteLayers(trash)
}

// discardLocked renames the unused layers into tmp, and returns their new paths for the caller
// to delete. Deleting in place is slow: it would hold the lock, and a crash would leave half a layer.
func (s *Store) discardLocked() (trash []string) {
	inImage := map[string]bool{}
	for _, image := range s.index.Images {
		for _, name := range image.Layers {
			inImage[name] = true
		}
	}
	for name := range s.index.Layers {
		if !inImage[name] && s.refs[name] == nil {
			delete(s.index.Layers, name)
			delete(s.intact, name)
		}
	}
	defer s.lockPeers()()
	names, err := readDirNames(filepath.Join(s.dir, layersDir))
	if err != nil {
		slog.Warn("cannot look for unused layers", "error", err)
	}
	for _, name := range names {
		layer, ok := layerIn(name)
		if !ok || inImage[name] || s.refs[layer] != nil || s.isLinked(layer) {
			continue
		}
		path := s.tmpPath()
		if err := os.Rename(s.LayerDir(name), path); err != nil {
			slog.Warn("cannot discard an unused layer", "error", err)
			continue
		}
		trash = append(trash, path)
	}
	return trash
}

// layerIn returns the layer that an entry of layers/ holds. That is NAME, or NAME.RANDOM for a copy that was replaced.
func layerIn(entry string) (layer string, ok bool) {
	layer, suffix, _ := strings.Cut(entry, ".")
	hash, err := base32.StdEncoding.DecodeString(layer)
	return layer, err == nil && len(hash) == layerNameBytes && suffix == strings.ToUpper(suffix)
}

// deleteLayers first makes sure that they have left layers/ for good, or a power cut could bring back half of one.
func (s *Store) deleteLayers(trash []string) {
	if len(trash) == 0 {
		return
	}
	if err := syncPath(filepath.Join(s.dir, layersDir)); err != nil {
		slog.Warn("cannot sync the image store", "error", err)
	}
	deleteAll(trash...)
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
