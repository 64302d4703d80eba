package runtimes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/distribution/reference"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/images"
	"crib/internal/record"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// pauseImage keeps a pod's namespaces, with no registry. It is the built-in image with another command.
const pauseImage = "crib.internal/pause:latest"

// importer gives the runtime the images that are in crib's store, each when a client first asks for it by name.
// The runtime pulls all others itself.
type importer struct {
	cri      *client.CRI
	store    *images.Store
	registry *registry
	isShared bool // the store has the images of another, which stand in for a pull

	mu       sync.Mutex
	path     string
	imported map[string]string // from a tag to the id that it had in the store
}

func newImporter(conn *client.CRI, store *images.Store, info api.NodeInfo) (_ *importer, err error) {
	i := &importer{cri: conn, store: store, isShared: info.Options.SharedImages != ""}
	i.path = filepath.Join(dataDir(info.Layout), "imported.json")
	i.imported, err = record.Read[map[string]string](i.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, record.ErrTorn) {
		i.imported = map[string]string{}
	} else if err != nil {
		return nil, err
	}
	i.registry, err = startRegistry()
	return i, err
}

// before readies the runtime for a request.
func (i *importer) before(ctx context.Context, request any) error {
	byKubelet := trace.ScopeOf(ctx).Caller == trace.Kubelet
	switch r := request.(type) {
	case *runtimeapi.RunPodSandboxRequest:
		return i.offerBuiltIn(pauseImage)
	case *runtimeapi.PullImageRequest:
		return i.beforePull(tagOf(r.GetImage()))
	case *runtimeapi.ImageStatusRequest:
		return i.bring(ctx, tagOf(r.GetImage()))
	case *runtimeapi.CreateContainerRequest:
		return i.bring(ctx, tagOf(r.GetConfig().GetImage()))
	case *runtimeapi.ListImagesRequest: // a kubelet's would cost each run of a scenario all of the user's images
		if !byKubelet {
			return i.bringAll(ctx)
		}
	case *runtimeapi.RemoveImageRequest: // a kubelet's must not delete what may exist nowhere else
		if !byKubelet {
			return i.remove(ctx, r.GetImage())
		}
	}
	return nil
}

// tagOf returns "" for an id or a digest. An image has other ones in the runtime than it has in the store.
func tagOf(image *runtimeapi.ImageSpec) string {
	named, err := reference.ParseDockerRef(image.GetImage())
	if _, isTag := named.(reference.Tagged); err != nil || !isTag || strings.HasPrefix(image.GetImage(), "sha256:") {
		return ""
	}
	return named.String()
}

// beforePull offers what crib's own runtime would pull without a network.
func (i *importer) beforePull(tag string) error {
	if tag == images.HostImage+":latest" {
		return i.offerBuiltIn(tag)
	}
	if _, err := i.store.Find(tag); err != nil || !i.isShared {
		return nil //nolint:nilerr // the runtime pulls it from its registry
	}
	_, err := i.offer(tag)
	return err
}

func (i *importer) offerBuiltIn(tag string) error {
	if i.registry.has(tag) {
		return nil
	}
	layer, _, err := images.HostLayer()
	if err != nil {
		return err
	}
	config := images.HostConfig()
	if tag == pauseImage { // as PID 1 of a pod, the shell's wait reaps its orphans
		config.Cmd = []string{"/bin/sh", "-c", "while :; do sleep 1000d & wait; done"}
	}
	return i.registry.offer(tag, config, []blob{bytesBlob(layer)})
}

// offer returns the id that the image has in the store. Its layers stay there until this process ends.
func (i *importer) offer(tag string) (id string, _ error) {
	image, err := i.store.Acquire(tag)
	if err != nil {
		return "", err
	}
	var layers []blob
	for _, layer := range slices.Backward(image.Layers) {
		layers = append(layers, func(w io.Writer) error { return i.store.WriteLayer(w, layer) })
	}
	return image.ID, i.registry.offer(tag, image.Config, layers)
}

// bring does nothing if the store lacks the image, or the runtime has it as it is there now.
func (i *importer) bring(ctx context.Context, tag string) error {
	stored, err := i.store.Find(tag)
	if tag == "" || err != nil {
		return nil // the runtime answers for itself
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	image := &runtimeapi.ImageSpec{Image: tag}
	status, err := i.cri.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: image})
	if err != nil || status.GetImage() != nil && i.imported[tag] == stored.ID {
		return err
	}
	id, err := i.offer(tag)
	if err == nil {
		_, err = i.cri.PullImage(ctx, &runtimeapi.PullImageRequest{Image: image})
	}
	if !i.isShared {
		i.registry.withdraw(tag) // so that a client's pull goes to the real registry
	}
	if err != nil {
		return fmt.Errorf("give the runtime the image %s: %w", tag, client.Plain(err))
	}
	i.imported[tag] = id
	return record.Write(i.path, i.imported)
}

func (i *importer) bringAll(ctx context.Context) error {
	for _, image := range i.store.List() {
		for _, tag := range image.Tags {
			if err := i.bring(ctx, tag); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove deletes an image from the store too, or it would come back.
func (i *importer) remove(ctx context.Context, image *runtimeapi.ImageSpec) error {
	status, err := i.cri.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: image})
	for _, tag := range append(status.GetImage().GetRepoTags(), tagOf(image)) {
		if tag != "" {
			err = errors.Join(err, i.store.Remove(tag))
		}
	}
	return err
}
