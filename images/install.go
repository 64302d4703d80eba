package images

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

const (
	progressInterval = 100 * time.Millisecond
	layerNameBytes   = 15
)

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
		names[i] = base32.StdEncoding.EncodeToString(sum[:layerNameBytes])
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

// commit adds the images to index.json, which is the moment when they start to exist.
func (s *Store) commit(records []imageRecord) ([]Image, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.index
	for _, record := range records {
		next = next.with(record)
	}
	// The index must not reach the disk before the names of its layers.
	if err := syncPath(filepath.Join(s.dir, layersDir)); err != nil {
		return nil, err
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
