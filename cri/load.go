package cri

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"crib/internal/aside"
	"crib/internal/cause"
	"crib/internal/record"
	"crib/sandbox/api"
)

// The exit codes that containerd reports in place of a process's own.
const (
	exitCodeStartError = 128
	exitCodeUnknown    = 255 // it ran, and nobody saw it end
)

// load lists what has a good record, and clears away the rest. It reads all records
// before it changes anything, because a record of a newer release must stop it.
func (r *Runtime) load(ctx context.Context, live api.Update) error {
	pods, err := readFolder[podRecord](r.info.Layout.Data, r.info.Layout.Pods())
	if err != nil {
		return err
	}
	containers, err := readFolder[containerRecord](r.info.Layout.Data, r.info.Layout.Containers())
	if err != nil {
		return err
	}
	r.loadPods(pods, live.Pods)
	if err := r.loadContainers(containers, live.Containers); err != nil {
		return err
	}
	r.removeUnlistedFromNode(ctx, live)
	containers.tidy(r.info.Layout.Data)
	pods.tidy(r.info.Layout.Data)
	return r.openImages() // last, because it deletes the layers that no container uses
}

func (r *Runtime) loadPods(stored *folder[podRecord], live []api.Pod) {
	for _, fields := range stored.records {
		p := &pod{podRecord: fields}
		r.pods.items[p.ID] = p
		r.pods.names[p.name()] = p.ID
	}
	for _, running := range live {
		if p, ok := r.pods.items[running.ID]; ok {
			p.running = &running
		}
	}
}

func (r *Runtime) loadContainers(stored *folder[containerRecord], live []api.Status) (err error) {
	for _, fields := range stored.records {
		p := r.pods.items[fields.PodID]
		if p == nil {
			stored.unusable[r.info.Layout.Container(fields.ID)] = "its pod has no record"
			continue
		}
		c := newContainer(fields, p)
		r.containers.items[c.ID] = c
		r.containers.names[c.name] = c.ID
	}
	for _, status := range live {
		if c, ok := r.containers.items[status.ID]; ok {
			c.status = status
		}
	}
	for _, c := range r.containers.items {
		if c.status.Phase != 0 { // this node knows it
			continue
		}
		c.status, err = r.statusFromEarlierNode(c.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

// statusFromEarlierNode returns the last status that an earlier node recorded. If the
// container was running then, it ended with that node, at some time before this one started.
func (r *Runtime) statusFromEarlierNode(id string) (api.Status, error) {
	path := r.info.Layout.ContainerStatus(id)
	status, err := record.Read[api.Status](path)
	switch {
	case errors.Is(err, fs.ErrNotExist): // the first one is written at the start
		return api.Status{ID: id, Phase: api.Created}, nil
	case stopsTheLoad(err):
		return status, err
	case err != nil || status.ID != id:
		setAside(r.info.Layout.Data, path, "it is damaged, so the container's exit code is unknown")
	case status.Phase == api.Exited:
		return status, nil
	}
	status = api.Status{
		ID: id, Phase: api.Exited, ExitCode: exitCodeUnknown, Lost: true,
		StartedAt: status.StartedAt, FinishedAt: r.info.StartedAt,
	}
	r.writeStatus(status) // so that the next node does not move the time of its end
	return status, nil
}

// writeStatus stores the status of a container that the node does not know. The node writes all others.
func (r *Runtime) writeStatus(status api.Status) {
	if err := record.Write(r.info.Layout.ContainerStatus(status.ID), status); err != nil {
		slog.Error("the container's status will not outlive the server", "container", status.ID, "error", err)
	}
}

// removeUnlistedFromNode ends what the node has and no client could name.
func (r *Runtime) removeUnlistedFromNode(ctx context.Context, live api.Update) {
	for _, c := range live.Containers {
		if r.containers.items[c.ID] != nil {
			continue
		}
		if _, err := api.RemoveContainer.Do(ctx, r.node, c.ID); err != nil {
			slog.Error("could not remove a container that has no record", "container", c.ID, "error", err)
		}
	}
	for _, p := range live.Pods {
		if r.pods.items[p.ID] != nil {
			continue
		}
		if _, err := api.StopPod.Do(ctx, r.node, p.ID); err != nil {
			slog.Error("could not stop a pod that has no record", "pod", p.ID, "error", err)
		}
	}
}

// folder is what pods/ or containers/ holds.
type folder[T any] struct {
	records  []T
	halfMade []string          // paths of folders whose record a crash left unwritten, or had already removed
	unusable map[string]string // the reason, by path
}

func readFolder[T interface{ complete(id string) bool }](dataDir, dir string) (*folder[T], error) {
	err := os.MkdirAll(dir, 0o700)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrExist) {
		setAside(dataDir, dir, "it is not a folder")
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	found := &folder[T]{unusable: map[string]string{}}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		stored, err := record.Read[T](recordFile(path))
		switch {
		case err == nil && stored.complete(entry.Name()):
			found.records = append(found.records, stored)
		case stopsTheLoad(err):
			return nil, err
		case !entry.IsDir() || !isID(entry.Name()):
			found.unusable[path] = "crib did not make it"
		case errors.Is(err, fs.ErrNotExist):
			found.halfMade = append(found.halfMade, path)
		default:
			found.unusable[path] = "its record is damaged"
		}
	}
	return found, nil
}

// stopsTheLoad reports whether an error from reading a file says nothing against the file.
func stopsTheLoad(err error) bool {
	return errors.Is(err, record.ErrNewer) || cause.Of(err) == cause.Exhausted
}

// tidy only logs its failures: what it cannot clear away is not listed, and the next server tries again.
func (f *folder[T]) tidy(dataDir string) {
	for _, path := range f.halfMade {
		slog.Warn("discarding what a crash left", "folder", path)
		if err := removeRecordDir(path); err != nil {
			slog.Error("could not discard it", "error", err)
		}
	}
	for path, why := range f.unusable {
		setAside(dataDir, path, why)
	}
}

func setAside(dataDir, path, why string) {
	if err := aside.Move(dataDir, path, why); err != nil {
		slog.Error("an unusable file stays where it is", "error", err)
	}
}
