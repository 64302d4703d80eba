package cri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/ocispec"
	"crib/images"
	"crib/internal/cause"
	"crib/internal/record"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// CreateContainer mounts a container's file systems and works out its OCI spec. It starts no process.
func (r *Runtime) CreateContainer(
	ctx context.Context, request *cri.CreateContainerRequest,
) (*cri.CreateContainerResponse, error) {
	config := proto.CloneOf(request.GetConfig()) // a copy, because acquireImages changes it
	if config.GetMetadata().GetName() == "" {
		return nil, cause.Invalid.Errorf("the container's config has no metadata.name")
	}
	if config.GetImage().GetImage() == "" {
		return nil, cause.Invalid.Errorf("the container's config has no image.image")
	}
	p, err := r.pod(request.GetPodSandboxId())
	if err != nil {
		return nil, err
	}
	p.lifecycle.RLock()
	defer p.lifecycle.RUnlock()

	c := newContainer(containerRecord{
		ID: newID(), PodID: p.ID, CreatedAt: time.Now(), Config: message[cri.ContainerConfig]{config},
	}, p)
	c.status = api.Status{ID: c.ID, Phase: api.Created}
	r.mu.Lock()
	err = r.containers.reserve(c.name, c.ID)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}

	// The work runs to its end even if the caller cancels, so that there is a known state to undo.
	detached := context.WithoutCancel(ctx)
	err = r.buildContainer(detached, p, c)
	if err != nil {
		err = errors.Join(err, r.discardContainer(detached, c.ID))
		r.releaseLayers(c)
		r.mu.Lock()
		r.containers.remove(c.name, c.ID)
		r.mu.Unlock()
		return nil, fmt.Errorf("create container %q: %w", config.GetMetadata().GetName(), err)
	}
	r.addContainer(c)
	if ctx.Err() != nil { // see RunPodSandbox
		err := errors.Join(ctx.Err(), r.removeContainer(detached, c))
		return nil, fmt.Errorf("create container %q: %w", config.GetMetadata().GetName(), err)
	}
	return &cri.CreateContainerResponse{ContainerId: c.ID}, nil
}

func (r *Runtime) addContainer(c *container) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.containers.items[c.ID] = c
	r.publishEventLocked(c.PodID, c, created)
	logWarnings("container", c.ID, c.Warnings)
}

// buildContainer fills in c's record, and writes it. The root is mounted before the
// spec is built, because the spec's user is looked up in the image's /etc/passwd.
func (r *Runtime) buildContainer(ctx context.Context, p *pod, c *container) error {
	runningPod, err := r.runningPod(p)
	if err != nil {
		return err
	}
	targetPID, err := r.targetPIDNamespace(c)
	if err != nil {
		return err
	}
	files := api.ContainerFiles{ID: c.ID, PodID: p.ID}
	image, err := r.acquireImages(c, &files)
	if err != nil {
		return err
	}
	dir := r.info.Layout.Container(c.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	mounted, err := api.CreateContainer.Do(ctx, r.node, files)
	if err != nil {
		return err
	}
	c.InventedCPUs = r.info.Options.InventedCPUs
	c.Spec, c.Warnings, err = ocispec.Build(ocispec.Input{
		ID: c.ID, Config: c.config(), Image: image, Files: mounted, TargetPID: targetPID,
		Pod: runningPod, PodConfig: p.config(), Hostname: p.Hostname, PodFiles: r.info.Layout.Pod(p.ID),
		IDs: r.info.IDs, Cgroup: r.info.Cgroup, InventedCPUs: c.InventedCPUs, VolumesDir: filepath.Join(dir, "volumes"),
	})
	if err != nil {
		return err
	}
	if edit := viewOf(ctx).EditSpec; edit != nil {
		if err := edit(c.Spec); err != nil {
			return err
		}
	}
	c.StopSignal, err = ocispec.StopSignal(c.config().GetStopSignal(), image.Config.StopSignal)
	if err != nil {
		return err
	}
	c.ImageID = image.ID
	c.ImageRef = firstOr(image.Digests, image.ID)
	c.ImageName = firstOr(image.Tags, c.config().GetImage().GetImage())
	// A config that names no log still gets one, so that "crictl logs" always works.
	c.LogPath = filepath.Join(dir, "container.log")
	if name := c.config().GetLogPath(); name != "" {
		c.LogPath = filepath.Join(cmp.Or(p.config().GetLogDirectory(), filepath.Join(dir, "logs")), name)
	}
	return record.Write(recordFile(dir), c.containerRecord)
}

// acquireImages acquires the container's image, which it returns, and those of its
// image volumes. It lists the layer folders of each in files.
func (r *Runtime) acquireImages(c *container, files *api.ContainerFiles) (images.Image, error) {
	image, root, err := r.acquireImage(c, c.config().GetImage())
	if err != nil {
		return image, err
	}
	files.Root = root
	for _, m := range c.config().GetMounts() {
		if !ocispec.IsImageVolume(m) {
			continue
		}
		volumeImage, volume, err := r.acquireImage(c, m.GetImage())
		if err != nil {
			return image, fmt.Errorf("mount at %q: %w", m.GetContainerPath(), err)
		}
		m.Image.ImageRef = volumeImage.ID // ContainerStatus reports it
		files.Volumes = append(files.Volumes, volume)
	}
	return image, nil
}

// acquireImage keeps an image's layers on disk until releaseLayers, even if the image is removed.
func (r *Runtime) acquireImage(c *container, spec *cri.ImageSpec) (image images.Image, layerDirs []string, err error) {
	image, err = r.images.Acquire(spec.GetImage())
	if errors.Is(err, cause.NotFound) {
		return image, nil, cause.NotFound.Errorf("%w; pull it first", err)
	}
	if err != nil {
		return image, nil, err
	}
	c.Layers = append(c.Layers, image.Layers)
	for _, layer := range image.Layers {
		layerDirs = append(layerDirs, r.images.LayerDir(layer))
	}
	return image, layerDirs, nil
}

func (r *Runtime) releaseLayers(c *container) {
	for _, layers := range c.Layers {
		r.images.Release(layers)
	}
}

// targetPIDNamespace returns the path of the PID namespace of the container that c
// asks to join, as "kubectl debug --target" does. It is empty if c asks for none.
func (r *Runtime) targetPIDNamespace(c *container) (string, error) {
	modes := c.config().GetLinux().GetSecurityContext().GetNamespaceOptions()
	if modes.GetPid() != cri.NamespaceMode_TARGET {
		return "", nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	target, err := r.containers.find(modes.GetTargetId())
	switch {
	case err != nil:
		return "", fmt.Errorf("target_id: %w", err)
	case target.PodID != c.PodID:
		return "", cause.Invalid.Errorf("the target container %s is in another pod", target.ID)
	case target.status.Phase != api.Running:
		return "", cause.WrongState.Errorf("the target container %s is not running", target.ID)
	default:
		return layout.PIDNamespace(target.ID), nil
	}
}

func firstOr(names []string, otherwise string) string {
	if len(names) == 0 {
		return otherwise
	}
	return names[0]
}
