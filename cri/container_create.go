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

func (r *Runtime) CreateContainer(ctx context.Context, request *cri.CreateContainerRequest) (*cri.CreateContainerResponse, error) {
	config := proto.CloneOf(request.GetConfig()) // acquireImages adds to it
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

	c := &container{containerRecord: containerRecord{ID: newID(), PodID: p.ID, CreatedAt: time.Now(), Config: message[cri.ContainerConfig]{config}}}
	c.status = api.Status{ID: c.ID, Phase: api.Created}
	r.mu.Lock()
	err = r.containers.reserve(c.name(), c.ID)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}

	detached := context.WithoutCancel(ctx) // as in RunPodSandbox
	if err = cmp.Or(r.buildContainer(detached, p, c), ctx.Err()); err != nil {
		err = errors.Join(err, r.discardContainer(detached, c.ID))
		r.releaseLayers(c)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.containers.remove(c.name(), c.ID)
		return nil, fmt.Errorf("create container %q: %w", config.GetMetadata().GetName(), err)
	}
	r.containers.items[c.ID] = c
	r.announceLocked(p.ID, c.ID, created)
	logWarnings("container", c.ID, c.Warnings)
	return &cri.CreateContainerResponse{ContainerId: c.ID}, nil
}

// buildContainer mounts the root before it writes the spec, which needs the image's /etc/passwd.
func (r *Runtime) buildContainer(ctx context.Context, p *pod, c *container) (err error) {
	in := ocispec.Input{
		ID: c.ID, Config: c.config(), PodConfig: p.config(), IDs: r.info.IDs, Cgroup: r.info.Cgroup,
		Hostname: p.Hostname, PodFiles: r.info.Layout.Pod(p.ID),
	}
	if in.Pod, err = r.runningPod(p); err != nil {
		return err
	}
	if in.TargetPID, err = r.targetNamespace(c); err != nil {
		return err
	}
	files := api.ContainerFiles{ID: c.ID, PodID: p.ID}
	if in.Image, err = r.acquireImages(c, &files); err != nil {
		return err
	}
	dir := r.info.Layout.Container(c.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if in.Files, err = api.CreateContainer.Do(ctx, r.node, files); err != nil {
		return err
	}
	if c.Spec, c.Warnings, err = ocispec.Build(in); err != nil {
		return err
	}
	if c.StopSignal, err = ocispec.StopSignal(c.config().GetStopSignal(), in.Image.Config.StopSignal); err != nil {
		return err
	}
	c.ImageID = in.Image.ID
	c.ImageRef, c.ImageName = firstOr(in.Image.Digests, c.ImageID), firstOr(in.Image.Tags, c.config().GetImage().GetImage())
	// A config that names no log still gets one, so that "crictl logs" always works.
	c.LogPath = filepath.Join(dir, "container.log")
	if name := c.config().GetLogPath(); name != "" {
		c.LogPath = filepath.Join(cmp.Or(p.config().GetLogDirectory(), filepath.Join(dir, "logs")), name)
	}
	return record.Write(recordFile(dir), c.containerRecord)
}

// acquireImages holds the layers of the container's image and image volumes, and lists them in files.
func (r *Runtime) acquireImages(c *container, files *api.ContainerFiles) (images.Image, error) {
	acquire := func(spec *cri.ImageSpec) (image images.Image, dirs []string, err error) {
		if image, err = r.images.Acquire(spec.GetImage()); errors.Is(err, cause.NotFound) {
			return image, nil, cause.NotFound.Errorf("%w; pull it first", err)
		} else if err != nil {
			return image, nil, err
		}
		c.Layers = append(c.Layers, image.Layers)
		for _, layer := range image.Layers {
			dirs = append(dirs, r.images.LayerDir(layer))
		}
		return image, dirs, nil
	}
	image, root, err := acquire(c.config().GetImage())
	if err != nil {
		return image, err
	}
	files.Root = root
	for _, m := range c.config().GetMounts() {
		if ocispec.IsImageVolume(m) {
			mounted, volume, err := acquire(m.GetImage())
			if err != nil {
				return image, fmt.Errorf("mount at %q: %w", m.GetContainerPath(), err)
			}
			m.Image.ImageRef = mounted.ID // for ContainerStatus
			files.Volumes = append(files.Volumes, volume)
		}
	}
	return image, nil
}

func (r *Runtime) releaseLayers(c *container) {
	for _, layers := range c.Layers {
		r.images.Release(layers)
	}
}

func (r *Runtime) targetNamespace(c *container) (string, error) {
	modes := c.config().GetLinux().GetSecurityContext().GetNamespaceOptions()
	if modes.GetPid() != cri.NamespaceMode_TARGET {
		return "", nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch target, err := r.containers.find(modes.GetTargetId()); {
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
