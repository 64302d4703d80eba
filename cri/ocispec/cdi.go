package ocispec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"crib/internal/cause"
)

// In the Container Device Interface, a config only names a device, as in example.com/gpu=0. The vendor's spec, a file
// in /etc/cdi or /var/run/cdi, lists the edits that put it in a container: variables, device nodes, mounts and groups.
// The library would apply those for a runtime that can call mknod(2), so here it only finds them.

// findCDIEdits collects the edits, which the later steps apply.
func (b *builder) findCDIEdits() error {
	_, annotated, err := cdi.ParseAnnotations(b.Config.GetAnnotations())
	if err != nil {
		return cause.Invalid.Errorf("the %s annotations: %w", cdi.AnnotationPrefix, err)
	}
	var names []string
	for _, device := range b.Config.GetCDIDevices() {
		names = append(names, device.GetName())
	}
	names = append(names, annotated...)
	if len(names) == 0 {
		return nil
	}
	// Read the specs afresh: a DRA driver writes one just before the container is created.
	cache, err := cdi.NewCache(cdi.WithAutoRefresh(false))
	if err != nil {
		return fmt.Errorf("read the CDI specs: %w", err)
	}
	var applied []*cdispec.ContainerEdits
	for _, name := range names {
		device := cache.GetDevice(name)
		if device == nil {
			return unresolvable(name, cache)
		}
		// A spec's own edits go with any of its devices, once.
		for _, edits := range []*cdispec.ContainerEdits{&device.GetSpec().ContainerEdits, &device.ContainerEdits} {
			if slices.Contains(applied, edits) {
				continue
			}
			applied = append(applied, edits)
			if err := b.addCDIEdits(edits); err != nil {
				return fmt.Errorf("CDI device %s, in %s: %w", name, device.GetSpec().GetPath(), err)
			}
		}
	}
	return nil
}

// unresolvable starts with containerd's words, which people search for. A broken
// spec is reported only here, since it must not stop the devices of another vendor.
func unresolvable(name string, cache *cdi.Cache) error {
	missing := fmt.Errorf("unresolvable CDI devices %s: no valid spec in the node's %s has it",
		name, strings.Join(cdi.DefaultSpecDirs, " or "))
	return cause.WrongState.Wrap(errors.Join(missing, cache.Refresh()))
}

func (b *builder) addCDIEdits(edits *cdispec.ContainerEdits) error {
	switch {
	case len(edits.Hooks) > 0:
		// A hook expects an OCI bundle, and a mount namespace with both the host's files and the container's.
		return unsupported(fmt.Sprintf("OCI hooks (%s %s)", edits.Hooks[0].HookName, edits.Hooks[0].Path))
	case len(edits.NetDevices) > 0:
		return unsupported("netDevices")
	case edits.IntelRdt != nil:
		b.warn("a CDI device's intelRdt is left out: that takes the real root")
	}
	b.cdi.env = append(b.cdi.env, edits.Env...)
	for _, gid := range edits.AdditionalGIDs {
		if gid == 0 { // the CDI specification says to ignore it
			continue
		}
		if err := b.checkID("gid", int64(gid), b.IDs.GIDs); err != nil {
			return err
		}
		b.cdi.gids = append(b.cdi.gids, gid)
	}
	for _, node := range edits.DeviceNodes {
		mount, err := b.cdiDeviceNode(node)
		if err != nil {
			return cause.Invalid.Errorf("device node %q: %w", node.Path, err)
		}
		b.cdi.mounts = withMount(b.cdi.mounts, mount)
	}
	for _, m := range edits.Mounts {
		mount, err := cdiMount(m)
		if err != nil {
			return cause.Invalid.Errorf("mount at %q: %w", m.ContainerPath, err)
		}
		b.cdi.mounts = withMount(b.cdi.mounts, mount)
	}
	return nil
}
