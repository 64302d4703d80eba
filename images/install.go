package images

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const progressInterval = 100 * time.Millisecond

func (s *Store) installOne(ctx context.Context, p plan, progress func(Progress)) (Image, error) {
	images, err := s.install(ctx, []plan{p}, progress)
	if err != nil {
		return Image{}, err
	}
	return images[0], nil
}

// install stores all of the images or none.
func (s *Store) install(ctx context.Context, plans []plan, progress func(Progress)) ([]Image, error) {
	var records []imageRecord
	for _, p := range plans {
		p.image.Layers = s.layerNames(p.layers)
		s.mu.Lock()
		refs := s.acquireLocked(p.image.Layers)
		s.mu.Unlock()
		defer s.Release(p.image.Layers) // on failure, this deletes the new layers

		if err := s.makeLayers(ctx, p, refs, progress); err != nil {
			return nil, s.explainDiskFull(err)
		}
		records = append(records, p.image)
	}
	images, err := s.commit(records)
	return images, s.explainDiskFull(err)
}

// layerNames names each layer by a hash of all that determines its files: its tar, the layers below, and the id map.
// The names are short because the overlay mount lists them all, and mount(2) takes one page of options.
func (s *Store) layerNames(layers []layerPlan) []string {
	names := make([]string, len(layers))
	sum := sha256.Sum256([]byte(s.ids.String()))
	for i, layer := range layers {
		sum = sha256.Sum256(append(sum[:], layer.diffID.String()...))
		names[i] = base32.StdEncoding.EncodeToString(sum[:15])
	}
	return names
}

// makeLayers unpacks the missing layers in parallel, and adds them to the store lowest first.
func (s *Store) makeLayers(ctx context.Context, p plan, refs []*layerRef, progress func(Progress)) error {
	group, ctx := errgroup.WithContext(ctx)
	slots := semaphore.NewWeighted(parallelLayers)
	lowerReady := make(chan struct{})
	close(lowerReady) // the lowest layer waits for nothing
	for i, layer := range p.layers {
		job := layerJob{layer, p.image.Layers[i], p.image.Layers[:i], refs[i], slots, lowerReady}
		done := make(chan struct{})
		lowerReady = done
		group.Go(func() error {
			if err := s.makeLayer(ctx, job); err != nil {
				return fmt.Errorf("layer %d of %d: %w", i+1, len(p.layers), err)
			}
			close(done)
			return nil
		})
	}
	if progress == nil {
		return group.Wait()
	}

	result := make(chan error, 1)
	go func() { result <- group.Wait() }()
	for {
		reportProgress(p.layers, refs, progress)
		select {
		case <-time.After(progressInterval):
		case err := <-result:
			reportProgress(p.layers, refs, progress)
			return err
		}
	}
}

func reportProgress(layers []layerPlan, refs []*layerRef, progress func(Progress)) {
	for i, layer := range layers {
		// A blob that an image repeats is reported once, and a layer that crib generates has no blob to report.
		first := slices.IndexFunc(layers, func(l layerPlan) bool { return l.digest == layer.digest })
		if first == i && layer.digest.Hex != "" {
			progress(Progress{layer.digest.String(), min(refs[i].fetched.Load(), layer.size), layer.size})
		}
	}
}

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
	s.mu.Lock()
	_, exists := s.index.Layers[job.name]
	s.mu.Unlock()
	if exists {
		job.ref.fetched.Store(job.size)
		return job.awaitLower(ctx)
	}

	u, err := newUnpacker(s.tmpPath(), s.ids, s.limits)
	if err != nil {
		return err
	}
	defer deleteAll(u.root.path)
	if err := job.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	err = job.extract(ctx, u, &job.ref.fetched)
	job.slots.Release(1)
	if err != nil {
		return err
	}
	if err := job.awaitLower(ctx); err != nil {
		return err
	}
	if err := u.finish(s.stackOf(job.lower)); err != nil {
		return err
	}
	u.logWarnings(job.diffID.String())

	s.mu.Lock()
	defer s.mu.Unlock()
	// The directory exists already if index.json lost the layer while a container still used it.
	if err := os.Rename(u.root.path, s.LayerDir(job.name)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	s.index.Layers[job.name] = layerRecord{job.diffID.String(), s.ids.String(), u.diskBytes, u.inodes, u.root.opaque}
	return nil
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

// commit adds the images to index.json, which is the moment when they start to exist.
func (s *Store) commit(records []imageRecord) ([]Image, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.index
	for _, record := range records {
		next = next.with(record)
	}
	if err := next.write(s.dir); err != nil {
		return nil, err
	}
	s.index = next
	var images []Image
	for _, stored := range next.Images {
		if slices.ContainsFunc(records, func(r imageRecord) bool { return r.ID == stored.ID }) {
			images = append(images, next.describe(stored))
		}
	}
	return images, nil
}

func (s *Store) explainDiskFull(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full; free some space or remove images: %w", s.dir, err)
	}
	return err
}
