package images

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"crib/internal/aside"
	"crib/internal/cause"
)

// repair reads the index, and brings it and the directory into agreement, whatever a crash or a
// desktop has left there. It deletes only crib's own leftovers, and sets all else aside.
func (s *Store) repair() error {
	if err := s.makeDirectories(); err != nil {
		return err
	}
	var err error
	s.index, err = readIndex(s.dir)
	if errors.Is(err, cause.Corrupt) {
		s.setAside(indexPath(s.dir), fmt.Sprintf("%v; pull or load your images again", err))
		s.index = newIndex()
	} else if err != nil {
		return err
	}
	onDisk, err := s.layersOnDisk()
	if err != nil {
		return err
	}
	_, err = os.Stat(indexPath(s.dir))
	own := slices.DeleteFunc(slices.Clone(onDisk), s.isLinked)
	indexLost := err != nil && len(own) > 0
	if indexLost {
		s.setAsideLayers(own)
	}
	dropped := s.dropIncompleteImages(onDisk)
	s.discardLocked()
	if indexLost || dropped {
		if err := s.index.write(s.dir); err != nil { // a full disk must not stop the start
			slog.Warn("cannot write the repaired image index", "error", err)
		}
	}

	trash, err := readDirNames(filepath.Join(s.dir, tmpDir))
	for i, name := range trash {
		trash[i] = filepath.Join(s.dir, tmpDir, name)
	}
	go s.deleteLayers(trash)
	return err
}

func (s *Store) makeDirectories() error {
	for _, dir := range []string{s.dir, filepath.Join(s.dir, layersDir), filepath.Join(s.dir, tmpDir)} {
		if _, err := os.Lstat(dir); err == nil && !isDirectory(dir) {
			s.setAside(dir, "the image store needs a folder of that name")
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	names, err := readDirNames(s.dir)
	for _, name := range without(names, []string{layersDir, tmpDir, indexFile, "lost+found"}) {
		s.setAside(filepath.Join(s.dir, name), "it is no part of the image store")
	}
	return err
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// layersOnDisk lists layers/, and sets aside what is no layer.
func (s *Store) layersOnDisk() (layers []string, err error) {
	names, err := readDirNames(filepath.Join(s.dir, layersDir))
	for _, name := range names {
		if _, ok := layerIn(name); ok && isDirectory(s.LayerDir(name)) {
			layers = append(layers, name)
		} else {
			s.setAside(s.LayerDir(name), "it is not a layer of an image")
		}
	}
	return layers, err
}

// setAsideLayers keeps the layers of a lost index, which the user may yet repair. Those of containers stay in place.
func (s *Store) setAsideLayers(names []string) {
	const why = "index.json was missing or damaged, so these layers belong to no image; pull or load your images again"
	// If this is cut short, the next start finds a stranger in the store, and sets it aside.
	dir := filepath.Join(s.dir, "unlisted-layers")
	if err := os.Mkdir(dir, 0o700); err != nil {
		slog.Warn("cannot keep the layers of a lost index", "error", err)
		return
	}
	for _, name := range names {
		if layer, _ := layerIn(name); s.refs[layer] != nil {
			continue
		}
		if err := os.Rename(s.LayerDir(name), filepath.Join(dir, name)); err != nil {
			slog.Warn("cannot keep a layer of a lost index", "error", err)
		}
	}
	s.setAside(dir, why)
}

// dropIncompleteImages forgets the layers that are gone, and the images that need them.
func (s *Store) dropIncompleteImages(onDisk []string) (dropped bool) {
	maps.DeleteFunc(s.index.Layers, func(name string, _ layerRecord) bool {
		_, found := slices.BinarySearch(onDisk, name)
		return !found
	})
	missing := func(name string) bool { return s.index.Layers[name] == layerRecord{} }
	s.index.Images = slices.DeleteFunc(s.index.Images, func(image imageRecord) bool {
		if len(image.Layers) > 0 && !slices.ContainsFunc(image.Layers, missing) {
			return false
		}
		dropped = true
		note := fmt.Sprintf("dropped the image %q %q, since a layer of it is missing; pull or load it again",
			image.ID, image.Tags)
		slog.Warn(note)
		if err := aside.Note(filepath.Dir(s.dir), note); err != nil {
			slog.Warn("cannot note a dropped image", "error", err)
		}
		return true
	})
	return dropped
}

// setAside only logs a failure: the store works with most strangers left in place.
func (s *Store) setAside(path, why string) {
	if err := aside.Move(filepath.Dir(s.dir), path, why); err != nil {
		slog.Warn("cannot tidy the image store", "error", err)
	}
}
