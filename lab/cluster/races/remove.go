package races

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crib/lab/objects"
	"crib/lab/supervise"
)

func isGone(pod *core.Pod) bool { return pod == nil }

func (t target) delete(ctx context.Context) (supervise.Check, error) {
	if isStatic(t.pod) {
		m, err := t.manifest()
		if err != nil {
			return nil, err
		}
		t.record("the file of pod " + t.pod.Name + " is removed")
		return t.listed(isGone), os.Remove(m.path)
	}
	if t.pod.DeletionTimestamp != nil {
		return nil, nothing("pod %s is being deleted already", t.pod.Name)
	}
	t.record("pod " + t.pod.Name + " is deleted")
	isDeleted := func(pod *core.Pod) bool { return t.isReplacedBy(pod) || pod.DeletionTimestamp != nil }
	return t.listed(isDeleted), t.ControlPlane.API.Delete(ctx, t.apiPath("pods", t.pod.Name))
}

func (t target) isReplacedBy(pod *core.Pod) bool { return pod == nil || pod.UID != t.pod.UID }

func (t target) forceDelete(ctx context.Context) (supervise.Check, error) {
	if isStatic(t.pod) {
		return nil, nothing("pod %s is static, and so has no grace period in the API server", t.pod.Name)
	}
	t.record("pod " + t.pod.Name + " is deleted by force")
	// A finalizer, such as a Job's, keeps the object for a while.
	isForced := func(pod *core.Pod) bool {
		return t.isReplacedBy(pod) || len(pod.Finalizers) > 0 && pod.DeletionGracePeriodSeconds != nil &&
			*pod.DeletionGracePeriodSeconds == 0
	}
	return t.listed(isForced), t.deleteAtOnce(ctx)
}

func (t target) deleteAtOnce(ctx context.Context) error {
	return t.ControlPlane.API.Delete(ctx, t.apiPath("pods", t.pod.Name)+"?gracePeriodSeconds=0")
}

// recreate does what "kubectl replace --force --grace-period=0" does.
func (t target) recreate(ctx context.Context) (supervise.Check, error) {
	if isStatic(t.pod) {
		return t.putBack(ctx)
	}
	old, err := objects.Get[core.Pod](ctx, t.ControlPlane.API, t.apiPath("pods", t.pod.Name))
	switch {
	case errors.Is(err, objects.ErrNoObject):
		return nil, nothing("pod %s has gone", t.pod.Name)
	case err != nil:
		return nil, err
	case len(old.OwnerReferences)+len(old.Finalizers) > 0:
		return nil, nothing("pod %s has an owner or a finalizer, which decides when it is replaced", old.Name)
	}
	old.Spec.NodeName, old.Spec.EphemeralContainers = "", nil
	manifest, err := json.Marshal(core.Pod{
		TypeMeta: old.TypeMeta, Spec: old.Spec,
		ObjectMeta: meta.ObjectMeta{Name: old.Name, Labels: old.Labels, Annotations: old.Annotations},
	})
	if err != nil {
		return nil, err
	}
	t.record("pod " + old.Name + " is deleted by force, and made again")
	if err := t.deleteAtOnce(ctx); err != nil {
		return nil, err
	}
	if err := t.ControlPlane.API.Create(ctx, t.apiPath("pods"), manifest); err != nil {
		return nil, err
	}
	isNew := func(pod *core.Pod) bool { return pod != nil && t.isReplacedBy(pod) }
	// The kubelet lists a new pod well before it does anything for it, so give it time to start this one.
	// It is no fault if it does not: it may rightly wait for the call that is held.
	await(ctx, t.listed(func(pod *core.Pod) bool { return isNew(pod) && pod.Status.Phase != core.PodPending }))
	return t.listed(isNew), nil
}

// putBack removes a static pod's file until the kubelet has seen that. The UID is a digest of the file, so it stays.
func (t target) putBack(ctx context.Context) (supervise.Check, error) {
	m, err := t.manifest()
	if err != nil {
		return nil, err
	}
	t.record("the file of pod " + t.pod.Name + " is removed, and put back")
	if err := os.Remove(m.path); err != nil {
		return nil, err
	}
	wasGone := await(ctx, t.listed(isGone))
	return t.listed(func(pod *core.Pod) bool { return wasGone && pod != nil }), m.write()
}
