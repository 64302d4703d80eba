package cri

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/sandbox/api"
)

func (r *Runtime) StopPodSandbox(ctx context.Context, request *cri.StopPodSandboxRequest) (*cri.StopPodSandboxResponse, error) {
	p, err := r.pod(request.GetPodSandboxId())
	if err != nil {
		return &cri.StopPodSandboxResponse{}, ignoreNotFound(err)
	}
	p.lifecycle.Lock()
	defer p.lifecycle.Unlock()
	return &cri.StopPodSandboxResponse{}, r.stopPod(context.WithoutCancel(ctx), p)
}

func (r *Runtime) stopPod(ctx context.Context, p *pod) error {
	exits, err := api.StopPod.Do(ctx, r.node, p.ID)
	if err != nil {
		return fmt.Errorf("stop pod %s: %w", p.ID, err)
	}
	for _, status := range exits {
		r.observe(status)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.running != nil {
		p.running = nil
		r.announceLocked(p.ID, p.ID, stopped)
	}
	return nil
}

func (r *Runtime) RemovePodSandbox(ctx context.Context, request *cri.RemovePodSandboxRequest) (*cri.RemovePodSandboxResponse, error) {
	p, err := r.pod(request.GetPodSandboxId())
	if err != nil {
		return &cri.RemovePodSandboxResponse{}, ignoreNotFound(err)
	}
	p.lifecycle.Lock()
	defer p.lifecycle.Unlock()
	return &cri.RemovePodSandboxResponse{}, r.removePod(context.WithoutCancel(ctx), p)
}

// removePod leaves a pod that it cannot remove listed, for another try.
func (r *Runtime) removePod(ctx context.Context, p *pod) error {
	if err := r.stopPod(ctx, p); err != nil {
		return err
	}
	r.mu.Lock()
	containers := r.containersLocked(&cri.ContainerFilter{PodSandboxId: p.ID})
	r.mu.Unlock()
	for _, c := range containers {
		if err := r.removeContainer(ctx, c); err != nil {
			return err
		}
	}
	if err := removeFolder(r.info.Layout.Pod(p.ID)); err != nil {
		return fmt.Errorf("remove pod %s: %w", p.ID, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.announceLocked(p.ID, p.ID, deleted)
	r.pods.remove(p.name(), p.ID)
	return nil
}

// discardPod undoes a pod that was never listed.
func (r *Runtime) discardPod(ctx context.Context, id string) error {
	if _, err := api.StopPod.Do(ctx, r.node, id); err != nil {
		return err
	}
	return removeFolder(r.info.Layout.Pod(id))
}

func removeFolder(dir string) error {
	if err := os.Remove(recordFile(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := os.RemoveAll(dir)
	if errors.Is(err, fs.ErrPermission) { // which the sandbox's root meets only outside its id map
		slog.Warn("files of ids that are no longer yours are left; delete them with sudo rm -r", "folder", dir)
		return nil
	}
	return err
}
