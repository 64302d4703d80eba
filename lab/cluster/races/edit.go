package races

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/distribution/reference"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"sigs.k8s.io/yaml"

	"crib/cri/client"
	"crib/lab/folder"
	"crib/lab/objects"
	"crib/lab/supervise"
)

// firstContainer returns the first container that matches and has something to change, and its JSON pointer. An app
// container comes before an init container.
func (t target) firstContainer(has func(core.Container) bool) (_ core.Container, pointer string) {
	isMeant := func(c core.Container) bool { return matches(t.container, c.Name) && has(c) }
	if i := slices.IndexFunc(t.pod.Spec.Containers, isMeant); i >= 0 {
		return t.pod.Spec.Containers[i], fmt.Sprint("/spec/containers/", i)
	}
	if i := slices.IndexFunc(t.pod.Spec.InitContainers, isMeant); i >= 0 {
		return t.pod.Spec.InitContainers[i], fmt.Sprint("/spec/initContainers/", i)
	}
	return core.Container{}, ""
}

// editImage keeps to the same image, since no other is known to be there, or to run the pod's command.
func (t target) editImage(ctx context.Context) (supervise.Check, error) {
	c, pointer := t.firstContainer(func(core.Container) bool { return true })
	if pointer == "" {
		return nil, nothing("pod %s has no container %q", t.pod.Name, t.container)
	}
	name, err := t.otherName(ctx, c.Image)
	if err != nil {
		return nil, err
	}
	t.record(fmt.Sprintf("the image of %s/%s becomes %s", t.pod.Name, c.Name, name))
	return patch(ctx, t, "", pointer+"/image", name)
}

// otherName spells an image's name in full. If it is so already, it takes one that the runtime has for the image.
func (t target) otherName(ctx context.Context, image string) (string, error) {
	if named, err := reference.ParseDockerRef(image); err == nil && named.String() != image {
		return named.String(), nil
	}
	runtime, err := client.Dial(t.Info.Layout.CRISocket())
	if err != nil {
		return "", err
	}
	defer runtime.Close()
	status, err := runtime.ImageStatus(ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: image}})
	if err != nil {
		return "", fmt.Errorf("look up %s: %w", image, client.Plain(err))
	}
	found := status.GetImage()
	for _, name := range slices.Concat(found.GetRepoTags(), found.GetRepoDigests(), []string{found.GetId()}) {
		if name != "" && name != image {
			return name, nil
		}
	}
	return "", nothing("the image %s is not there yet", image)
}

// editResources changes a request and its limit together, since a resize must keep the pod's QoS class.
func (t target) editResources(ctx context.Context) (supervise.Check, error) {
	for _, step := range []struct {
		name core.ResourceName
		more string
	}{{core.ResourceMemory, "1Mi"}, {core.ResourceCPU, "10m"}} {
		c, pointer := t.firstContainer(func(c core.Container) bool {
			_, asks := c.Resources.Requests[step.name]
			return asks
		})
		if pointer == "" {
			continue
		}
		resources := c.Resources.DeepCopy()
		for _, list := range []core.ResourceList{resources.Requests, resources.Limits} {
			if amount, isSet := list[step.name]; isSet {
				amount.Add(resource.MustParse(step.more))
				list[step.name] = amount
			}
		}
		t.record(fmt.Sprintf("%s/%s asks for %s more of %s", t.pod.Name, c.Name, step.more, step.name))
		return patch(ctx, t, "resize", pointer+"/resources", resources)
	}
	return nil, nothing("no container %q of pod %s asks for memory or CPU", t.container, t.pod.Name)
}

// patch sets one value in the pod, or in its file.
func patch[T any](ctx context.Context, t target, subresource, pointer string, value T) (supervise.Check, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value T      `json:"value"`
	}
	operations, err := json.Marshal([]operation{{"add", pointer, value}})
	if err != nil {
		return nil, err
	}
	isEdited := t.listed(func(pod *core.Pod) bool {
		return pod != nil && (pod.UID != t.pod.UID || pod.Generation > t.pod.Generation)
	})
	if isStatic(t.pod) {
		return isEdited, t.patchFile(operations)
	}
	err = t.ControlPlane.API.JSONPatch(ctx, t.apiPath("pods", t.pod.Name, subresource), operations)
	if errors.Is(err, objects.ErrNoObject) {
		return nil, nothing("pod %s has gone", t.pod.Name)
	}
	return isEdited, err
}

func (t target) patchFile(operations []byte) error {
	m, err := t.manifest()
	if err != nil {
		return err
	}
	decoded, _ := jsonpatch.DecodePatch(operations) // patch has encoded them
	m.text, _ = yaml.YAMLToJSON(m.text)             // and manifest has read this
	if m.text, err = decoded.Apply(m.text); err != nil {
		return fmt.Errorf("edit %s: %w", m.path, err)
	}
	return m.write()
}

// editConfig adds a key, so that the pod's own values stay as it needs them.
func (t target) editConfig(ctx context.Context) (supervise.Check, error) {
	i := slices.IndexFunc(t.pod.Spec.Volumes, func(v core.Volume) bool { return v.ConfigMap != nil })
	if i < 0 {
		return nil, nothing("pod %s mounts no ConfigMap", t.pod.Name)
	}
	volume, key := t.pod.Spec.Volumes[i], fmt.Sprint("edit-", time.Now().UnixNano())
	t.record("the ConfigMap " + volume.ConfigMap.Name + " gets one more key")
	file := filepath.Join(folder.Of(t.Info.Layout).KubeletRoot(),
		"pods", string(t.pod.UID), "volumes/kubernetes.io~configmap", volume.Name, key)
	isWritten := func(context.Context) bool {
		_, err := os.Stat(file)
		return err == nil
	}
	change := fmt.Appendf(nil, `{"data": {%q: ""}}`, key)
	return isWritten, t.ControlPlane.API.Patch(ctx, t.apiPath("configmaps", volume.ConfigMap.Name), change)
}
