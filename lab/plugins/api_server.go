package plugins

import (
	"context"
	"errors"
	"path/filepath"

	resource "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
)

// apiServer is a client of the API group resource.k8s.io alone.
// Linking client-go's clientset instead would slow the start of every crib process.
type apiServer struct{ client *rest.RESTClient }

func newAPIServer(kubeconfig string) (*apiServer, error) {
	kubeconfig, err := filepath.EvalSymlinks(kubeconfig) // the paths in it are relative to the real file
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := resource.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/apis", &resource.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = 50 // as the kubelet's; the default of 5 would hold up the start of many pods
	client, err := rest.RESTClientFor(config)
	return &apiServer{client}, err
}

// apply creates or updates an object, by a server-side apply.
func (a *apiServer) apply(ctx context.Context, plural, name string, object runtime.Object) error {
	return a.client.Patch(types.ApplyPatchType).Resource(plural).Name(name).
		Param("fieldManager", "crib").Param("force", "true").
		Body(object).SetHeader("Content-Type", string(types.ApplyPatchType)). // Body has set it to JSON
		Do(ctx).Error()
}

func (a *apiServer) watch(ctx context.Context, plural, name string) (watch.Interface, error) {
	return a.client.Get().Resource(plural).Param("watch", "true").Param("fieldSelector", "metadata.name="+name).
		Param("resourceVersion", "0"). // from the cache as it is, which on an old etcd may never learn that it is current
		Watch(ctx)
}

// allocatedDevices returns the scheduler's choice for a claim.
func (a *apiServer) allocatedDevices(
	ctx context.Context, wanted *dra.Claim,
) ([]resource.DeviceRequestAllocationResult, error) {
	var claim resource.ResourceClaim
	request := a.client.Get().Namespace(wanted.GetNamespace()).Resource("resourceclaims").Name(wanted.GetName())
	err := request.Do(ctx).Into(&claim)
	switch {
	case err != nil:
		return nil, err
	case string(claim.UID) != wanted.GetUid():
		return nil, errors.New("it has been replaced by another of the same name")
	case claim.Status.Allocation == nil:
		return nil, errors.New("it is not allocated")
	}
	return claim.Status.Allocation.Devices.Results, nil
}
