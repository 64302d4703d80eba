package cri

import (
	"context"
	"slices"
	"syscall"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// metric describes one metric of a pod or container, under the name that cAdvisor gives it.
// If this host cannot supply the value, read returns nothing and the metric is left out.
type metric[Subject any] struct {
	name, help string
	kind       cri.MetricType
	labels     []string // after commonLabels
	read       func(Subject) []reading
}

type reading struct {
	value  uint64
	labels []string
}

var commonLabels = []string{"container", "id", "image", "name", "namespace", "pod"}

func describe[Subject any](metrics []metric[Subject]) (list []*cri.MetricDescriptor) {
	for _, m := range metrics {
		keys := slices.Concat(commonLabels, m.labels)
		list = append(list, &cri.MetricDescriptor{Name: m.name, Help: m.help, LabelKeys: keys})
	}
	return list
}

// collect reads each metric of subject. The values in common are those of commonLabels, in order.
func collect[Subject any](metrics []metric[Subject], subject Subject, common ...string) (list []*cri.Metric) {
	for _, m := range metrics {
		for _, r := range m.read(subject) {
			list = append(list, &cri.Metric{
				Name: m.name, MetricType: m.kind, LabelValues: slices.Concat(common, r.labels), Value: value(r.value),
			})
		}
	}
	return list
}

func (r *Runtime) ListMetricDescriptors(
	context.Context, *cri.ListMetricDescriptorsRequest,
) (*cri.ListMetricDescriptorsResponse, error) {
	descriptors := append(describe(podMetrics()), describe(containerMetrics())...)
	return &cri.ListMetricDescriptorsResponse{Descriptors: descriptors}, nil
}

func (r *Runtime) ListPodSandboxMetrics(
	ctx context.Context, _ *cri.ListPodSandboxMetricsRequest,
) (*cri.ListPodSandboxMetricsResponse, error) {
	metrics, err := r.listMetrics(ctx)
	return &cri.ListPodSandboxMetricsResponse{PodMetrics: metrics}, err
}

func (r *Runtime) StreamPodSandboxMetrics(
	_ *cri.StreamPodSandboxMetricsRequest, stream grpc.ServerStreamingServer[cri.StreamPodSandboxMetricsResponse],
) error {
	metrics, err := r.listMetrics(stream.Context())
	if err != nil {
		return err
	}
	return sendInBatches(metrics, func(batch []*cri.PodSandboxMetrics) error {
		return stream.Send(&cri.StreamPodSandboxMetricsResponse{PodSandboxMetrics: batch})
	})
}

func (r *Runtime) listMetrics(ctx context.Context) (list []*cri.PodSandboxMetrics, err error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(r.info.Layout.Containers(), &disk); err != nil {
		return nil, err
	}
	pods, err := r.measurePods(ctx, nil)
	if err != nil {
		return nil, err
	}
	ofPods, ofContainers := podMetrics(), containerMetrics()
	for _, p := range pods {
		namespace, name := p.config().GetMetadata().GetNamespace(), p.config().GetMetadata().GetName()
		metrics := &cri.PodSandboxMetrics{
			PodSandboxId: p.ID,
			Metrics:      collect(ofPods, p, "", p.ID, "", p.ID, namespace, name),
		}
		for _, m := range p.containers {
			containerName := m.config().GetMetadata().GetName()
			metrics.ContainerMetrics = append(metrics.ContainerMetrics, &cri.ContainerMetrics{
				ContainerId: m.ID,
				Metrics: collect(ofContainers, onDisk{m, &disk},
					containerName, m.ID, m.ImageName, m.ID, namespace, name),
			})
		}
		list = append(list, metrics)
	}
	return list, nil
}
