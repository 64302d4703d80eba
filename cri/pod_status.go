package cri

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

// pod finds a pod by its id, or by a unique prefix of it.
func (r *Runtime) pod(id string) (*pod, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pods.find(id)
}

func (r *Runtime) runningPod(p *pod) (api.Pod, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.running == nil {
		return api.Pod{}, errPodStopped(p)
	}
	return *p.running, nil
}

func errPodStopped(p *pod) error { return cause.WrongState.Errorf("pod %s is stopped", p.ID) }

func (r *Runtime) PodSandboxStatus(
	_ context.Context, request *cri.PodSandboxStatusRequest,
) (*cri.PodSandboxStatusResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, err := r.pods.find(request.GetPodSandboxId())
	if err != nil {
		return nil, err
	}
	info := podInfo{Config: p.Config, Warnings: p.Warnings}
	if p.running != nil {
		info.NetworkNamespace = p.running.Network
	}
	// The reply can also hold a timestamp and the containers' statuses. containerd leaves both out, and a kubelet
	// with EventedPLEG takes another path if it gets them.
	return &cri.PodSandboxStatusResponse{Status: p.statusLocked(), Info: verbose(request, info)}, nil
}

// podInfo is the verbose part of a status.
type podInfo struct {
	Config           message[cri.PodSandboxConfig] `json:"config"`
	NetworkNamespace string                        `json:"networkNamespace,omitempty"`
	Warnings         []string                      `json:"warnings,omitempty"`
}

func (p *pod) stateLocked() cri.PodSandboxState {
	if p.running == nil {
		return cri.PodSandboxState_SANDBOX_NOTREADY
	}
	return cri.PodSandboxState_SANDBOX_READY
}

func (p *pod) statusLocked() *cri.PodSandboxStatus {
	config := p.config()
	status := &cri.PodSandboxStatus{
		Id: p.ID, Metadata: config.GetMetadata(), State: p.stateLocked(), CreatedAt: p.CreatedAt.UnixNano(),
		Labels: config.GetLabels(), Annotations: config.GetAnnotations(), RuntimeHandler: p.Handler,
		Network: &cri.PodSandboxNetworkStatus{},
		Linux: &cri.LinuxPodSandboxStatus{
			Namespaces: &cri.Namespace{Options: config.GetLinux().GetSecurityContext().GetNamespaceOptions()},
		},
	}
	if p.running != nil && p.running.Address.IsValid() {
		status.Network.Ip = p.running.Address.String()
	}
	return status
}

func (r *Runtime) ListPodSandbox(
	ctx context.Context, request *cri.ListPodSandboxRequest,
) (*cri.ListPodSandboxResponse, error) {
	return &cri.ListPodSandboxResponse{Items: r.listPods(ctx, request.GetFilter())}, nil
}

func (r *Runtime) StreamPodSandboxes(
	request *cri.StreamPodSandboxesRequest, stream grpc.ServerStreamingServer[cri.StreamPodSandboxesResponse],
) error {
	return sendInBatches(r.listPods(stream.Context(), request.GetFilter()), func(batch []*cri.PodSandbox) error {
		return stream.Send(&cri.StreamPodSandboxesResponse{PodSandboxes: batch})
	})
}

func (r *Runtime) listPods(ctx context.Context, filter *cri.PodSandboxFilter) (list []*cri.PodSandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.podsLocked(viewOf(ctx), filter) {
		config := p.config()
		list = append(list, &cri.PodSandbox{
			Id: p.ID, Metadata: config.GetMetadata(), State: p.stateLocked(), CreatedAt: p.CreatedAt.UnixNano(),
			Labels: config.GetLabels(), Annotations: config.GetAnnotations(), RuntimeHandler: p.Handler,
		})
	}
	return list
}

// podsLocked returns the pods in view that pass the filter, oldest first.
func (r *Runtime) podsLocked(view View, filter *cri.PodSandboxFilter) (pods []*pod) {
	for p := range r.pods.matching(filter.GetId()) {
		if (filter.GetState() == nil || filter.GetState().GetState() == p.stateLocked()) &&
			hasLabels(p.config().GetLabels(), filter.GetLabelSelector()) && view.hasPod(p) {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, func(a, b *pod) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return pods
}
