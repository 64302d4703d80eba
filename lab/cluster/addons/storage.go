package addons

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crib/lab/nodes"
	"crib/lab/objects"
	"crib/sandbox/layout"
)

// VolumeDir is the folder of the node that holds a folder for each volume.
const VolumeDir = "/var/lib/crib/volumes"

const (
	provisioner = "crib.internal/local"
	className   = "standard" // as on kind and minikube, so that manifests written for those find it
	classesPath = "/apis/storage.k8s.io/v1/storageclasses"
	volumesPath = "/api/v1/persistentvolumes"

	// The controller manager puts the first on a claim once it is time to make a volume.
	// The second tells it who will delete one.
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
	// The scheduler names the node of the claim's first pod.
	selectedNodeAnnotation = "volume.kubernetes.io/selected-node"
)

// defaultClass takes a name, a provisioner and a topology.
const defaultClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: %s
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: %s
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: %s
`

// storage makes a folder on a node's disk for each claim, and deletes it with the claim.
type storage struct {
	client *objects.Client
	first  string
	layout layout.Layout
}

// class is the part of a StorageClass that a volume depends on.
type class struct {
	Provisioner   string                             `json:"provisioner"`
	ReclaimPolicy core.PersistentVolumeReclaimPolicy `json:"reclaimPolicy"`
}

func (s storage) start(ctx context.Context, l *loops) error {
	control(ctx, l, s.client, objects.Ref{Kind: "persistentvolumeclaims"}, s.provisionAll)
	control(ctx, l, s.client, objects.Ref{Kind: "persistentvolumes"}, s.deleteReleased)
	manifest := fmt.Appendf(nil, defaultClass, className, provisioner, s.topology())
	if err := s.client.Create(ctx, classesPath, manifest); err != nil {
		return err
	}
	return s.allowNodes(ctx)
}

// topology has the sandbox's own nodes, since crib cannot reach the disk of one that has joined from elsewhere.
func (s storage) topology() string {
	names, _ := json.Marshal(append(nodes.Added(s.layout), s.first)) // they are strings
	return fmt.Sprintf(`[{"matchLabelExpressions": [{"key": %q, "values": %s}]}]`, core.LabelHostname, names)
}

func (s storage) allowNodes(ctx context.Context) error {
	if isOurs, err := s.hasOwnClass(ctx); !isOurs {
		return err
	}
	return s.client.Patch(ctx, classesPath+"/"+className, []byte(`{"allowedTopologies": `+s.topology()+`}`))
}

// remove deletes the class. Volumes stay.
func (s storage) remove(ctx context.Context) error {
	if isOurs, err := s.hasOwnClass(ctx); !isOurs {
		return err
	}
	return s.client.Delete(ctx, classesPath+"/"+className)
}

// hasOwnClass is false if the user has deleted the class, or put one of their own in its place.
func (s storage) hasOwnClass(ctx context.Context) (bool, error) {
	existing, err := objects.Get[class](ctx, s.client, classesPath+"/"+className)
	if errors.Is(err, objects.ErrNoObject) {
		return false, nil
	}
	return existing.Provisioner == provisioner, err
}

// folder returns the path of a volume on a node, as this process on the first one sees it.
func (s storage) folder(node, volume string) string {
	if node == s.first {
		return filepath.Join(VolumeDir, volume)
	}
	return filepath.Join(s.layout.Added(node).Disk(), VolumeDir, volume)
}

func (s storage) provisionAll(ctx context.Context, claims []core.PersistentVolumeClaim) error {
	var failures []error
	for _, claim := range claims {
		if claim.Annotations[provisionerAnnotation] == provisioner && claim.Spec.VolumeName == "" &&
			claim.DeletionTimestamp == nil {
			failures = append(failures, about("claim", claim.Namespace+"/"+claim.Name, s.provision(ctx, claim)))
		}
	}
	return errors.Join(failures...)
}

// provision is safe to repeat. The controller manager binds the claim once it sees the volume.
func (s storage) provision(ctx context.Context, claim core.PersistentVolumeClaim) error {
	switch spec := claim.Spec; {
	case spec.VolumeMode != nil && *spec.VolumeMode == core.PersistentVolumeBlock:
		return errors.New("crib's volumes are folders, and cannot be block devices")
	case spec.DataSource != nil || spec.DataSourceRef != nil || spec.Selector != nil || spec.StorageClassName == nil:
		return errors.New("crib makes only new, empty volumes, for a claim with a storageClassName and no selector")
	}
	class, err := objects.Get[class](ctx, s.client, classesPath+"/"+*claim.Spec.StorageClassName)
	if err != nil {
		return err
	}
	node := claim.Annotations[selectedNodeAnnotation]
	if !slices.Contains(nodes.Added(s.layout), node) {
		node = s.first
	}
	volume := volumeFor(claim, class, node)
	dir := s.folder(node, volume.Name)
	// Any user may write there, because the kubelet does not apply a pod's fsGroup to a hostPath.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o777); err != nil {
		return err
	}
	manifest, err := json.Marshal(volume)
	if err != nil {
		return err
	}
	return s.client.Create(ctx, volumesPath, manifest)
}

func volumeFor(claim core.PersistentVolumeClaim, class class, node string) core.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	onNode := core.NodeSelectorRequirement{
		Key: core.LabelHostname, Operator: core.NodeSelectorOpIn, Values: []string{node},
	}
	return core.PersistentVolume{
		ObjectMeta: meta.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: provisioner}},
		Spec: core.PersistentVolumeSpec{
			Capacity:                      core.ResourceList{core.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			StorageClassName:              *claim.Spec.StorageClassName,
			PersistentVolumeReclaimPolicy: class.ReclaimPolicy,
			ClaimRef: &core.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			PersistentVolumeSource: core.PersistentVolumeSource{
				HostPath: &core.HostPathVolumeSource{Path: filepath.Join(VolumeDir, name), Type: new(core.HostPathDirectory)},
			},
			NodeAffinity: &core.VolumeNodeAffinity{Required: &core.NodeSelector{
				NodeSelectorTerms: []core.NodeSelectorTerm{{MatchExpressions: []core.NodeSelectorRequirement{onNode}}},
			}},
		},
	}
}

func (s storage) deleteReleased(ctx context.Context, volumes []core.PersistentVolume) error {
	var failures []error
	for _, volume := range volumes {
		if volume.Annotations[provisionedByAnnotation] == provisioner && volume.Status.Phase == core.VolumeReleased &&
			volume.Spec.PersistentVolumeReclaimPolicy == core.PersistentVolumeReclaimDelete {
			failures = append(failures, about("volume", volume.Name, s.delete(ctx, volume.Name)))
		}
	}
	return errors.Join(failures...)
}

// delete goes by the volume's name, and not by the path in its spec, which could lead to any of the user's files.
func (s storage) delete(ctx context.Context, name string) error {
	for _, node := range append(nodes.Added(s.layout), s.first) {
		if err := os.RemoveAll(s.folder(node, name)); err != nil {
			return err
		}
	}
	return s.client.Delete(ctx, volumesPath+"/"+name)
}
