package images

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Peers are the stores of a sandbox's nodes. Each has its own images, and works while the others are down. But a layer
// is on disk once, in the first store, whichever has unpacked it. The others have a link, and the first store keeps the
// layer while there is one.
type Peers struct {
	First string          // the Dir of the first node's store; empty in that one
	Added func() []string // those of the others; may be nil
}

func (p Peers) added() []string {
	if p.Added == nil {
		return nil
	}
	return p.Added()
}

// home is the store that has this one's layers.
func (s *Store) home() string { return cmp.Or(s.peers.First, s.dir) }

// lockPeers keeps the first store from deleting a layer while another makes a link to it.
func (s *Store) lockPeers() (unlock func()) {
	dir, err := os.Open(filepath.Join(s.home(), layersDir))
	if err != nil {
		return func() {} // what follows will report that
	}
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX) // the server has locked a folder of this file system before
	return func() { dir.Close() }
}

// isLinked reports whether another store needs a layer of this one.
func (s *Store) isLinked(layer string) bool {
	return s.peers.First == "" && slices.ContainsFunc(s.peers.added(), func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, layersDir, layer))
		return err == nil
	})
}

// learnOfLayer takes the record of a layer that a peer has unpacked. A pull checks its files, like those of any other.
func (s *Store) learnOfLayer(name string) {
	if !isDirectory(filepath.Join(s.home(), layersDir, name)) {
		return
	}
	for _, dir := range without(append(s.peers.added(), s.home()), []string{s.dir}) {
		other, _ := readIndex(dir) // at worst the layer is unpacked again
		if record, found := other.Layers[name]; found && s.linkLayer(s.home(), name, record) == nil {
			return
		}
	}
}

// following is what a store has seen of the first node's index.
type following struct {
	mu   sync.Mutex
	seen os.FileInfo
}

// followFirst takes the images that have been loaded into the first store, since no pull could bring them.
func (s *Store) followFirst() {
	if s.peers.First == "" {
		return
	}
	f := &s.following
	f.mu.Lock()
	defer f.mu.Unlock()
	now, err := os.Stat(indexPath(s.peers.First))
	if err != nil || os.SameFile(now, f.seen) && now.ModTime().Equal(f.seen.ModTime()) {
		return
	}
	f.seen = now
	_, err = s.share(s.peers.First, func(image imageRecord) bool { return !image.Pulled && !s.has(image) })
	if err != nil {
		slog.Warn("this node lacks an image that has been loaded", "error", err)
	}
}

func (s *Store) has(image imageRecord) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.index.Images, func(own imageRecord) bool {
		return own.ID == image.ID && len(without(image.Tags, own.Tags)) == 0
	})
}
