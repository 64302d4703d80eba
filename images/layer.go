package images

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

type layerJob struct {
	layerPlan
	name       string
	lower      []string // lowest first
	ref        *layerRef
	slots      *semaphore.Weighted // limits how many layers of this pull are extracted at once
	lowerReady <-chan struct{}     // closed once all lower layers are in the store
}

func (j layerJob) awaitLower(ctx context.Context) error {
	select {
	case <-j.lowerReady:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// makeLayer returns once the layer and all below it are in the store.
//
// Pulls that need the same layer queue on its lock: the first unpacks it, and the rest find it done.
// If the first fails or is cancelled, the next tries with its own registry and credentials.
// A lock's holder waits only for lower layers, so pulls cannot deadlock.
func (s *Store) makeLayer(ctx context.Context, job layerJob) error {
	if err := job.ref.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer job.ref.lock.Release(1)
	if s.learnOfLayer(job.name); s.reusable(job.name) {
		job.ref.fetched.Store(job.size)
		return job.awaitLower(ctx)
	}

	// Unpack without waiting for the lower layers, on the guess that no entry leads through a link of theirs.
	dir := s.tmpPath()
	defer deleteAll(dir)
	u, err := s.unpackLayer(ctx, job, dir, nil)
	if err != nil {
		return err
	}
	if err := job.awaitLower(ctx); err != nil {
		return err
	}
	lower := s.stackOf(job.lower)
	if u.missedLink(lower) {
		slog.Info("a layer has paths through a lower layer's link, and is fetched again", "layer", job.diffID.String())
		deleteAll(dir)
		u, err = s.unpackLayer(ctx, job, dir, lower)
		if err != nil {
			return err
		}
	}
	if err := u.finish(lower); err != nil {
		return err
	}
	u.logWarnings(job.diffID.String())

	files, err := takeCensus(dir)
	if err != nil {
		return err
	}
	if err := syncTree(ctx, dir, files.Entries); err != nil {
		return err
	}
	return s.publish(dir, job.name, layerRecord{
		DiffID: job.diffID.String(), IDMap: s.ids.String(),
		Bytes: u.diskBytes, Inodes: u.inodes, HidesLower: u.root.opaque, Census: files,
	})
}

func (s *Store) unpackLayer(ctx context.Context, job layerJob, dir string, lower stack) (*unpacker, error) {
	if err := job.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer job.slots.Release(1)
	u, err := newUnpacker(dir, s.ids, s.limits)
	if err != nil {
		return nil, err
	}
	u.lower, u.writeBack = lower, true
	return u, job.extract(ctx, u, &job.ref.fetched)
}

func (s *Store) stackOf(lowestFirst []string) stack {
	s.mu.Lock()
	defer s.mu.Unlock()
	var dirs stack
	for _, name := range s.index.visible(lowestFirst) {
		dirs = append(dirs, s.LayerDir(name))
	}
	return dirs
}

// publish moves a finished layer into layers/.
func (s *Store) publish(dir, name string, record layerRecord) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Layers with no index beside them would look, after a crash, as if the index had been lost.
	if _, err := os.Stat(indexPath(s.dir)); err != nil {
		if err := s.index.write(s.dir); err != nil {
			return err
		}
	}
	defer s.lockPeers()()
	path := filepath.Join(s.home(), layersDir, name)
	err := os.Rename(dir, path)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) { // a shared layer is a link
		_, isKnown := s.index.Layers[name]
		if theirs, _ := takeCensus(path); !isKnown && theirs == record.Census { // a peer was quicker
			err = nil
		} else {
			err = replace(dir, path)
		}
	}
	if err == nil && s.peers.First != "" {
		_ = os.Remove(s.LayerDir(name)) // it may lead to a damaged copy in the shared store
		err = cmp.Or(syncPath(filepath.Dir(path)), s.link(s.home(), name))
	}
	if err != nil {
		return err
	}
	s.index.Layers[name], s.intact[name] = record, true
	return nil
}

// replace puts dir in the place of an older copy of the layer. That one becomes NAME.RANDOM,
// and stays while the layer has users, because a running container may have it mounted.
func replace(dir, layer string) error {
	retired := layer + "." + rand.Text()
	if err := os.Rename(dir, retired); err != nil {
		return err
	}
	err := unix.Renameat2(unix.AT_FDCWD, retired, unix.AT_FDCWD, layer, unix.RENAME_EXCHANGE)
	return os.NewSyscallError("renameat2", err)
}
