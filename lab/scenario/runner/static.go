package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/lab/kube/objects"
	"crib/lab/scenario"
)

// listTimeout is how long a kubelet gets to accept or refuse a manifest. One that is upset may do neither.
const listTimeout = 10 * time.Second

// applyStatic writes a static pod's manifest, and returns once the kubelet has read it.
func (r *run) applyStatic(ctx context.Context, object scenario.Object) error {
	name := object.Metadata.Name
	if namespace := object.Metadata.Namespace; namespace != "" && namespace != "default" {
		name = namespace + "_" + name
	}
	// The kubelet must never see half a file, so the manifest is moved into its folder.
	written, path := r.scratch("manifest"), filepath.Join(kube.FolderOf(r.layout).Manifests(), name+".yaml")
	if err := os.WriteFile(written, object.JSON, 0o600); err != nil {
		return err
	}
	logEnd := len(r.kubeletLog())
	if err := os.Rename(written, path); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	ref := objects.Ref{Namespace: cmp.Or(object.Metadata.Namespace, "default"), Name: object.Metadata.Name}
	for ; ; time.Sleep(settleTime) {
		pods, err := r.kubeletPods(ctx, ref)
		if err != nil || len(pods) > 0 {
			return nil // a kubelet that is down reads the manifest when it starts
		}
		// The kubelet refuses a manifest only in its log.
		log := r.kubeletLog()
		for line := range strings.Lines(log[min(logEnd, len(log)):]) {
			if _, why, refused := strings.Cut(line, "err="); refused && strings.Contains(line, "/"+name+".yaml") {
				return fmt.Errorf("the kubelet refuses it: %s", strings.TrimSpace(why))
			}
		}
	}
}

// kubeletPods returns those of the kubelet's own pods that ref names. The kubelet adds the
// node's name to that of a static pod, which ref may leave out.
func (r *run) kubeletPods(ctx context.Context, ref objects.Ref) ([]json.RawMessage, error) {
	pods, err := kube.KubeletPods.Do(ctx, r.kube, rpc.None{})
	pods = slices.DeleteFunc(pods, func(pod json.RawMessage) bool {
		h := objects.HeaderOf(pod)
		return h.Metadata.Namespace != ref.Namespace || ref.Name != "" && !isNamed(h.Metadata.Name, ref.Name)
	})
	slices.SortFunc(pods, func(a, b json.RawMessage) int {
		return cmp.Compare(objects.HeaderOf(a).Metadata.Name, objects.HeaderOf(b).Metadata.Name)
	})
	return pods, err
}

// isNamed reports whether a pod has that name, or is the static pod of that name.
func isNamed(pod, name string) bool { return pod == name || pod == name+"-"+NodeName }
