package cri

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"crib/images"
	"crib/internal/record"
	"crib/internal/rpc"
	"crib/sandbox/api"
)

// Open takes stock of the records and of the node, and follows the node from then on.
func Open(ctx context.Context, node *rpc.Client) (*Runtime, *Images, error) {
	info, err := api.Info.Do(ctx, node, rpc.None{})
	if err != nil {
		return nil, nil, err
	}
	r := &Runtime{
		node: node, info: info,
		pods: newIndex[*pod]("pod"), containers: newIndex[*container]("container"), listeners: map[listener]bool{},
	}
	opened := make(chan error)
	go r.follow(ctx, opened)
	if err := <-opened; err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pods.items {
		r.watchOwner(p)
	}
	return r, &Images{store: r.images}, nil
}

// follow ends only with the node, and so with this process.
func (r *Runtime) follow(ctx context.Context, opened chan<- error) {
	for update, err := range api.Watch.Follow(ctx, r.node, rpc.None{}) {
		if opened != nil {
			if err == nil {
				err = r.takeStock(ctx, update)
			}
			opened <- err
			opened = nil
		}
		if err != nil {
			return
		}
		for _, status := range update.Containers {
			r.observe(status)
		}
	}
}

func (r *Runtime) takeStock(ctx context.Context, live api.Update) error {
	if err := r.loadContainers(ctx, live.Containers); err != nil {
		return err
	}
	if err := r.loadPods(ctx, live.Pods); err != nil {
		return err
	}
	return r.openImages()
}

func (r *Runtime) loadPods(ctx context.Context, live []api.Pod) error {
	records, err := load[podRecord](r.info.Layout.Pods(), func(id string) error { return r.discardPod(ctx, id) })
	if err != nil {
		return err
	}
	for _, stored := range records {
		p := &pod{podRecord: stored}
		r.pods.items[p.ID], r.pods.names[p.name()] = p, p.ID
	}
	for _, running := range live {
		if p, ok := r.pods.items[running.ID]; ok {
			p.running = &running
		}
	}
	return nil
}

func (r *Runtime) loadContainers(ctx context.Context, live []api.Status) error {
	records, err := load[containerRecord](r.info.Layout.Containers(), func(id string) error { return r.discardContainer(ctx, id) })
	if err != nil {
		return err
	}
	for _, stored := range records {
		c := &container{containerRecord: stored}
		r.containers.items[c.ID], r.containers.names[c.name()] = c, c.ID
	}
	for _, status := range live {
		if c, ok := r.containers.items[status.ID]; ok {
			c.status = status
		}
	}
	for _, c := range r.containers.items {
		if c.status.Phase == 0 {
			c.status = r.statusFromEarlierNode(c.ID)
		}
	}
	return nil
}

// exitCodeUnknown is reported for a container with neither a process nor an exit record.
const exitCodeUnknown = 255

func (r *Runtime) statusFromEarlierNode(id string) api.Status {
	status, _ := record.Read[api.Status](r.info.Layout.ContainerStatus(id)) // none, if it never started
	if status.Phase != api.Exited {
		status = api.Status{
			ID: id, Phase: api.Exited, StartedAt: status.StartedAt, FinishedAt: r.info.StartedAt, ExitCode: exitCodeUnknown, Lost: true,
		}
	}
	return status
}

// load reads the record in each folder of dir, and discards what is only half there.
func load[T any](dir string, discard func(id string) error) (records []T, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		stored, err := record.Read[T](recordFile(filepath.Join(dir, entry.Name())))
		switch {
		case err == nil:
			records = append(records, stored)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, record.ErrTorn):
			slog.Warn("discarding what a crash left", "reason", err)
			if err := discard(entry.Name()); err != nil {
				slog.Error("could not discard it", "error", err)
			}
		default:
			return nil, err
		}
	}
	return records, nil
}

func (r *Runtime) openImages() (err error) {
	options := images.Options{Dir: r.info.Layout.Images()}
	for _, flag := range r.info.Options.RegistryMirrors {
		mirror, err := images.ParseMirror(flag)
		if err != nil {
			return err
		}
		options.Mirrors = append(options.Mirrors, mirror)
	}
	for _, c := range r.containers.items {
		options.InUse = append(options.InUse, c.Layers...)
	}
	r.images, err = images.Open(options)
	return err
}

// observe takes a status from the node, by way of a reply or of the watch, whichever is first.
func (r *Runtime) observe(status api.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.containers.items[status.ID]
	if !ok || status.Phase <= c.status.Phase {
		return
	}
	before := c.status.Phase
	c.status = status
	if before == api.Created && !status.StartedAt.IsZero() {
		r.announceLocked(c.PodID, c.ID, started)
	}
	if status.Phase == api.Exited {
		r.announceLocked(c.PodID, c.ID, stopped)
	}
}
