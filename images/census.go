package images

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
)

// A census sums up the files of a layer. Taking one reads no file, yet shows one that was lost, cut or rewritten.
type census struct {
	Entries uint64 `json:"entries"` // never 0, since the root counts
	Bytes   uint64 `json:"bytes"`
	Times   uint64 `json:"times"` // the sum of the files' modification times
}

func takeCensus(dir string) (census, error) {
	var c census
	// With the slash, the walk follows the link that a shared layer is.
	err := filepath.WalkDir(dir+"/", func(_ string, entry fs.DirEntry, err error) error {
		c.Entries++
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		c.Bytes += uint64(info.Size())
		c.Times += uint64(info.ModTime().Unix())
		return nil
	})
	return c, err
}

// reusable reports whether a pull may use the stored copy of a layer: only if it is just as it was unpacked.
// A layer whose record has no census was never synced either, and so may be damaged.
func (s *Store) reusable(name string) bool {
	s.mu.Lock()
	record, exists := s.index.Layers[name]
	s.mu.Unlock()
	if !exists || record.Census == (census{}) {
		return false
	}
	now, err := takeCensus(s.LayerDir(name))
	if err != nil || now != record.Census {
		slog.Warn("a stored layer has changed, and is unpacked again", "layer", record.DiffID, "path", s.LayerDir(name))
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intact[name] = true
	return true
}

// inspect looks for lost data in an acquired layer, the first time that a container needs it. It is more lenient than
// reusable, since the image may have no registry: a copy of the store with new times, or a stray file, still runs.
func (s *Store) inspect(name string) {
	s.mu.Lock()
	_, known := s.intact[name]
	want := s.index.Layers[name].Census
	s.mu.Unlock()
	if known || want == (census{}) {
		return
	}
	now, err := takeCensus(s.LayerDir(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return // no verdict: the server may only be out of descriptors
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.intact[name]; !known { // a pull may have replaced the layer meanwhile
		s.intact[name] = err == nil && now.Entries >= want.Entries && now.Bytes >= want.Bytes
	}
}
