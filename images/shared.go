package images

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"
)

// A store can share the images of another, which it never changes. It copies their records, and
// makes a symbolic link for each layer, so sharing takes no space, and no time for each file.

// shareAll gives a new store every image of the shared one, or of the first node's. A store that has an index keeps
// to that.
func (s *Store) shareAll() error {
	from := cmp.Or(s.peers.First, s.shared)
	_, err := os.Stat(indexPath(s.dir))
	if from == "" || err == nil {
		return nil
	}
	_, err = s.share(from, func(imageRecord) bool { return true })
	return err
}

// pullShared is a pull from the shared store. It returns no image if that has none of the name.
func (s *Store) pullShared(named reference.Named) ([]Image, error) {
	if s.shared == "" {
		return nil, nil
	}
	return s.share(s.shared, func(image imageRecord) bool {
		return slices.Contains(image.Tags, named.String()) || slices.Contains(image.Digests, named.String())
	})
}

// share adds another store's images that are wanted, and fit for use here.
func (s *Store) share(from string, wanted func(imageRecord) bool) ([]Image, error) {
	other, err := readIndex(from)
	if err != nil {
		return nil, fmt.Errorf("share the images in %s: %w", from, err)
	}
	unfit := func(layer string) bool {
		return other.Layers[layer].IDMap != s.ids.String() || !isDirectory(filepath.Join(from, layersDir, layer))
	}
	records := slices.DeleteFunc(other.Images, func(image imageRecord) bool {
		builtIn := len(image.HostPaths) > 0 // every store makes its own
		return builtIn || !wanted(image) || slices.ContainsFunc(image.Layers, unfit)
	})
	if len(records) == 0 {
		return nil, nil
	}
	var layers []string
	for i, image := range records {
		records[i].Hidden = false // that was the other store's collector
		layers = append(layers, image.Layers...)
	}
	s.mu.Lock()
	s.acquireLocked(layers)
	s.mu.Unlock()
	defer s.Release(layers)
	for _, name := range layers {
		if err := s.linkLayer(from, name, other.Layers[name]); err != nil {
			return nil, err
		}
	}
	return s.commit(records)
}

// linkLayer adds a layer of another store, unless this store has it.
func (s *Store) linkLayer(from, name string, record layerRecord) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.lockPeers()()

	if err := s.link(from, name); err != nil {
		return err
	}
	if _, known := s.index.Layers[name]; !known {
		s.index.Layers[name] = record
	}
	return nil
}

// link fails if the layer has gone meanwhile.
func (s *Store) link(from, name string) error {
	if from == s.dir {
		return nil
	}
	target := filepath.Join(from, layersDir, name)
	if _, err := os.Stat(target); err != nil {
		return err
	}
	if from == s.peers.First { // so that the sandbox's data can be moved as a whole
		target, _ = filepath.Rel(filepath.Join(s.dir, layersDir), target) // both are absolute
	}
	if err := os.Symlink(target, s.LayerDir(name)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
