package cri

import (
	"context"
	"testing"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

var managed = View{Label: "managed"}

func TestViewLeavesOutOthersPods(t *testing.T) {
	f := newFixture(t)
	manager := *f
	manager.ctx = managed.With(f.ctx)
	events := manager.subscribe()
	labels := map[string]string{managed.Label: ""}
	createLabeled := func(pod string) string {
		config := containerConfig("labeled")
		config.Labels = labels
		id := must(f.tryCreate(pod, config))(t)
		ok(t, f.start(id))
		return id
	}

	other := f.runPod("other")
	f.run(other, "plain")
	createLabeled(other)
	config := podConfig("own")
	config.Labels = labels
	pod := must(f.tryRunPod(config))(t)
	ok(t, f.remove(f.run(pod, "removed")))
	f.run(pod, "plain")
	own := createLabeled(pod)

	events.want(pod, created, started)
	equal(t, "containers in an event", len(events.want(own, created, started).GetContainersStatuses()), 1)
	equal(t, "in view", sorted(manager.listed()), sorted([]string{pod, own}))
	equal(t, "for other clients", len(f.listed()), 6)
}

func TestViewOnlyHidesALoadedImage(t *testing.T) {
	f := newFixture(t)
	service, manager := &Images{store: f.images, runtime: f.Runtime}, managed.With(f.ctx)
	spec := &cri.ImageSpec{Image: imageName}
	count := func(ctx context.Context) int {
		return len(must(service.ListImages(ctx, &cri.ListImagesRequest{}))(t).GetImages())
	}
	isFound := func(ctx context.Context) bool {
		return must(service.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec}))(t).GetImage() != nil
	}

	must(service.RemoveImage(manager, &cri.RemoveImageRequest{Image: spec}))(t)
	equal(t, "found by another client", isFound(f.ctx), true)
	equal(t, "images of the manager and of others", []int{count(manager), count(f.ctx)}, []int{0, 1})
	equal(t, "found by the manager", isFound(manager), true)
	equal(t, "its images after that", count(manager), 1)

	must(service.RemoveImage(f.ctx, &cri.RemoveImageRequest{Image: spec}))(t)
	equal(t, "found after another's removal", isFound(manager), false)
}
