package images

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"crib/internal/cause"
)

const (
	layersDir = "layers"
	tmpDir    = "tmp" // work in progress, and what is being deleted
)

// Options configure a Store.
type Options struct {
	Dir     string // a folder in the data folder, where what the store cannot use is set aside
	Mirrors []Mirror
	InUse   [][]string // the Layers of each existing container, as if acquired
	Shared  string     // the Dir of another store, whose images this one has too; see shared.go
	Peers   Peers
	Node    Dial // reaches a registry on the node's loopback; may be nil
}

// Store holds images in a directory, which no other process may use. It is safe for concurrent use.
type Store struct {
	dir       string
	shared    string
	peers     Peers
	following following
	mirrors   []Mirror
	node      Dial
	ids       idMap
	limits    limits

	mu     sync.Mutex
	index  index
	refs   map[string]*layerRef // by layer
	intact map[string]bool      // by layer; absent until its files have been looked at
}

// Open opens or creates a store, and cleans up after any crash.
func Open(options Options) (*Store, error) {
	s := &Store{
		dir:     filepath.Clean(options.Dir),
		shared:  options.Shared,
		peers:   options.Peers,
		mirrors: options.Mirrors,
		node:    options.Node,
		limits:  defaultLimits,
		refs:    map[string]*layerRef{},
		intact:  map[string]bool{},
	}
	for _, layers := range options.InUse {
		s.acquireLocked(layers)
	}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("open the image store: %w", err)
	}
	return s, nil
}

func (s *Store) open() (err error) {
	s.ids, err = currentIDMap()
	if err != nil {
		return err
	}
	if err := s.repair(); err != nil {
		return err
	}
	if err := s.shareAll(); err != nil {
		return err
	}
	for _, record := range s.index.Images {
		if err := s.checkUsableLocked(record); err != nil {
			slog.Warn("an image counts as absent", "tags", record.Tags, "reason", err)
		}
	}
	return nil
}

// Find returns the image with a tag, digest, id or unique id prefix.
func (s *Store) Find(ref string) (Image, error) {
	s.followFirst()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.findLocked(ref)
}

func (s *Store) findLocked(ref string) (Image, error) {
	i, err := s.index.lookup(ref)
	if err != nil {
		return Image{}, err
	}
	if err := s.checkUsableLocked(s.index.Images[i]); err != nil {
		return Image{}, fmt.Errorf("image %q: %w", ref, err)
	}
	return s.index.describe(s.index.Images[i]), nil
}

// checkUsableLocked refuses an image that has lost files, or that was unpacked under another id map and so has
// the wrong owners. The image stays on disk, and is usable again if the old map is restored.
func (s *Store) checkUsableLocked(record imageRecord) error {
	for _, name := range record.Layers {
		if intact, known := s.intact[name]; known && !intact {
			return cause.NotFound.Errorf("files are missing or cut short in %s: pull or load it again", s.LayerDir(name))
		}
		if old := s.index.Layers[name].IDMap; old != s.ids.String() {
			return cause.NotFound.Errorf("it was unpacked with other subordinate ids (%s; now %s): pull or load it again",
				old, s.ids)
		}
	}
	return nil
}

// List returns the images, the latest pulled last.
func (s *Store) List() []Image {
	s.followFirst()
	s.mu.Lock()
	defer s.mu.Unlock()
	var images []Image
	for _, record := range s.index.Images {
		if s.checkUsableLocked(record) == nil {
			images = append(images, s.index.describe(record))
		}
	}
	return images
}

// Remove removes an image with all its names. An absent image is no error.
func (s *Store) Remove(ref string) error {
	_, err := s.removeIf(ref, func(imageRecord) bool { return true })
	return err
}

func (s *Store) removeIf(ref string, unwanted func(imageRecord) bool) (removed bool, err error) {
	s.mu.Lock()
	i, err := s.index.lookup(ref)
	removed = err == nil && unwanted(s.index.Images[i])
	if removed {
		s.index.Images = slices.Delete(s.index.Images, i, i+1)
	}
	s.mu.Unlock()
	if errors.Is(err, cause.NotFound) {
		return false, nil
	} else if !removed {
		return false, err
	}

	// Delete the layers before writing the index, so that removal works on a full disk.
	// After a crash in between, repair drops the image because its layers are missing.
	s.collectGarbage()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.index.write(s.dir); err != nil {
		return true, fmt.Errorf("remove image %q: %w", ref, err)
	}
	return true, nil
}

// Acquire finds an image and keeps its layers on disk until Release, even if the image is removed.
func (s *Store) Acquire(ref string) (Image, error) {
	s.mu.Lock()
	image, err := s.findLocked(ref)
	s.acquireLocked(image.Layers)
	s.mu.Unlock()
	if err != nil {
		return Image{}, err
	}
	for _, name := range image.Layers {
		s.inspect(name)
	}
	s.mu.Lock()
	err = s.checkUsableLocked(imageRecord{Layers: image.Layers})
	s.mu.Unlock()
	if err != nil {
		s.Release(image.Layers)
		return Image{}, fmt.Errorf("image %q: %w", ref, err)
	}
	return image, nil
}

// LayerDir returns the directory of one of an image's Layers. All layers have the same parent.
func (s *Store) LayerDir(layer string) string {
	return filepath.Join(s.dir, layersDir, layer)
}

// Usage adds up the layers' records, without touching the disk.
func (s *Store) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.usage(s.dir, nil)
}

func (x index) usage(dir string, except map[string]bool) Usage {
	usage := Usage{Dir: dir}
	for name, layer := range x.Layers {
		if !except[name] {
			usage.Bytes += layer.Bytes
			usage.Inodes += layer.Inodes
		}
	}
	return usage
}
