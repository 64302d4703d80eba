package cri

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// A View is the part of the runtime that a client manages. It is for one such as a kubelet,
// which stops and deletes whatever it can list and did not ask for. The zero View has everything.
//
// Lists, stats and events leave out what is not in the caller's view. A call that names an id works
// on anything. Nor can a client with a view delete an image that others need: see RemoveImage.
type View struct {
	// Label is a key that each pod and each container in the view has.
	Label string
	// EditSpec, if set, has the last word on the OCI spec of each container that the client creates.
	EditSpec func(*specs.Spec) error
}

type viewKey struct{}

// With returns a context for the calls of a client that has this view.
func (v View) With(ctx context.Context) context.Context { return context.WithValue(ctx, viewKey{}, v) }

func viewOf(ctx context.Context) View {
	v, _ := ctx.Value(viewKey{}).(View)
	return v
}

func (v View) isWhole() bool { return v.Label == "" }

func (v View) hasPod(p *pod) bool {
	_, labeled := p.config().GetLabels()[v.Label]
	return labeled || v.isWhole()
}

// inViewLocked asks for the label on both a container and its pod, since a client can add one to another's pod.
func (r *Runtime) inViewLocked(v View, c *container) bool {
	if v.isWhole() {
		return true
	}
	_, labeled := c.config().GetLabels()[v.Label]
	p, ok := r.pods.items[c.PodID]
	return labeled && ok && v.hasPod(p)
}

// usedOutside reports whether a container that is not in the view has the image, as its root or as a volume.
func (r *Runtime) usedOutside(v View, imageID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.containers.items {
		if c.usesImage(imageID) && !r.inViewLocked(v, c) {
			return true
		}
	}
	return false
}

func (c *container) usesImage(id string) bool {
	for _, m := range c.config().GetMounts() {
		if m.GetImage().GetImageRef() == id {
			return true
		}
	}
	return c.ImageID == id
}
