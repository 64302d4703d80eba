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

// Open rebuilds the server's state from the records on disk and from what the node runs.
// It then follows the node's changes until ctx ends.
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
	go r.watchNode(ctx, opened)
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

// watchNode reads the node's Watch feed. The first update lists all that the node has: watchNode
// loads the state from it, and sends the outcome to opened. Later updates are status changes.
// It never reconnects, because the feed ends only with the node, whose exit ends this process too.
func (r *Runtime) watchNode(ctx context.Context, opened chan<- error) {
	first := true
	for update, err := range api.Watch.Follow(ctx, r.node, rpc.None{}) {
		if first {
			first = false
			if err == nil {
				err = r.load(ctx, update)
			}
			opened <- err
		}
		if err != nil {
			return
		}
		for _, status := range update.Containers {
			r.applyStatus(status)
		}
	}
}

// load takes the containers first, because opening the image store deletes the layers that nothing uses.
func (r *Runtime) load(ctx context.Context, live api.Update) error {
	if err := r.loadContainers(ctx, live.Containers); err != nil {
		return err
	}
	if err := r.loadPods(ctx, live.Pods); err != nil {
		return err
	}
	return r.openImages()
}

func (r *Runtime) loadPods(ctx context.Context, live []api.Pod) error {
	records, err := readRecords[podRecord](ctx, r.info.Layout.Pods(), r.discardPod)
	if err != nil {
		return err
	}
	for _, stored := range records {
		p := &pod{podRecord: stored}
		r.pods.items[p.ID] = p
		r.pods.names[p.name()] = p.ID
	}
	for _, running := range live {
		if p, ok := r.pods.items[running.ID]; ok {
			p.running = &running
		}
	}
	return nil
}

func (r *Runtime) loadContainers(ctx context.Context, live []api.Status) error {
	records, err := readRecords[containerRecord](ctx, r.info.Layout.Containers(), r.discardContainer)
	if err != nil {
		return err
	}
	for _, stored := range records {
		c := &container{containerRecord: stored}
		r.containers.items[c.ID] = c
		r.containers.names[c.name()] = c.ID
	}
	for _, status := range live {
		if c, ok := r.containers.items[status.ID]; ok {
			c.status = status
		}
	}
	for _, c := range r.containers.items {
		if c.status.Phase == 0 { // this node does not know it
			c.status = r.statusFromEarlierNode(c.ID)
		}
	}
	return nil
}

// exitCodeUnknown is reported for a container with neither a process nor an exit record.
const exitCodeUnknown = 255

// statusFromEarlierNode returns the exit that an earlier node recorded. If there is none,
// the container ended with that node, at some time before this one started.
func (r *Runtime) statusFromEarlierNode(id string) api.Status {
	status, _ := record.Read[api.Status](r.info.Layout.ContainerStatus(id)) // missing if it never started
	if status.Phase != api.Exited {
		status = api.Status{
			ID: id, Phase: api.Exited, ExitCode: exitCodeUnknown, Lost: true,
			StartedAt: status.StartedAt, FinishedAt: r.info.StartedAt,
		}
	}
	return status
}

// readRecords reads the record in each folder of dir. A folder whose record is missing or
// incomplete is left over from a crash: its name, which is an id, is passed to discard.
func readRecords[T any](
	ctx context.Context, dir string, discard func(context.Context, string) error,
) (records []T, err error) {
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
			if err := discard(ctx, entry.Name()); err != nil {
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

// applyStatus stores a status from the node, and publishes its events. A status comes both in the
// reply to a call and on the Watch feed, in either order, so one that is not newer is ignored.
func (r *Runtime) applyStatus(status api.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.containers.items[status.ID]
	if !ok || status.Phase <= c.status.Phase {
		return
	}
	before := c.status.Phase
	c.status = status
	if before == api.Created && !status.StartedAt.IsZero() {
		r.publishEventLocked(c.PodID, c.ID, started)
	}
	if status.Phase == api.Exited {
		r.publishEventLocked(c.PodID, c.ID, stopped)
	}
}
