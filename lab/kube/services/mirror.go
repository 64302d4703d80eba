package services

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// reconnectInterval replaces client-go's backoff, which is made for many clients of a remote API
// server. That would leave DNS names stale for up to a minute after this local one restarts.
const reconnectInterval = 500 * time.Millisecond

// source lists and watches one resource in all namespaces.
type source struct {
	*cache.ListWatch
	resource string
}

// IsWatchListSemanticsUnSupported makes a reflector begin with a plain list,
// since an API server on an old etcd cannot stream one.
func (source) IsWatchListSemanticsUnSupported() bool { return true }

// newSources avoids client-go's clientset, which would register every API group
// at the start of every crib process, whether or not it runs a cluster.
func newSources(config *rest.Config) (services, endpointSlices source, err error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(core.AddToScheme, discovery.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return source{}, source{}, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	services, err = newSource(*config, "/api", core.SchemeGroupVersion, "services")
	if err != nil {
		return source{}, source{}, err
	}
	endpointSlices, err = newSource(*config, "/apis", discovery.SchemeGroupVersion, "endpointslices")
	return services, endpointSlices, err
}

func newSource(config rest.Config, path string, version schema.GroupVersion, resource string) (source, error) {
	config.APIPath, config.GroupVersion = path, &version
	client, err := rest.RESTClientFor(&config)
	if err != nil {
		return source{}, err
	}
	return source{cache.NewListWatchFromClient(client, resource, core.NamespaceAll, fields.Everything()), resource}, nil
}

// mirror is a local copy of all the objects of one type, kept current by a client-go reflector.
// It keeps what it last saw while the API server is unreachable.
type mirror[T runtime.Object] struct {
	cache.Store
	onChange   func()
	synced     chan struct{}
	markSynced func()
	failure    atomic.Pointer[error] // the latest error; a successful list clears it
}

func newMirror[T runtime.Object](onChange func()) *mirror[T] {
	synced := make(chan struct{})
	return &mirror[T]{
		Store:      cache.NewStore(cache.MetaNamespaceKeyFunc),
		onChange:   onChange,
		synced:     synced,
		markSynced: sync.OnceFunc(func() { close(synced) }),
	}
}

// watch keeps the mirror current until ctx ends.
func (m *mirror[T]) watch(ctx context.Context, from source) {
	var example T
	reflector := cache.NewReflectorWithOptions(from, example, m, cache.ReflectorOptions{
		Name:    from.resource,
		Backoff: &wait.Backoff{Duration: reconnectInterval},
	})
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := reflector.ListAndWatchWithContext(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		previous := m.failure.Swap(&err)
		if previous == nil { // log an outage once
			slog.Warn("cannot follow the API server; will keep trying", "resource", from.resource, "error", err)
		}
	}, reconnectInterval)
}

func (m *mirror[T]) waitForSync(ctx context.Context) error {
	select {
	case <-m.synced:
		return nil
	case <-ctx.Done():
		if failure := m.failure.Load(); failure != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), *failure)
		}
		return context.Cause(ctx)
	}
}

// all returns the objects in order of namespace and name.
func (m *mirror[T]) all() []T {
	var objects []T
	for _, key := range slices.Sorted(slices.Values(m.ListKeys())) {
		item, _, _ := m.GetByKey(key)
		if object, exists := item.(T); exists {
			objects = append(objects, object)
		}
	}
	return objects
}

func (m *mirror[T]) Add(object any) error {
	defer m.onChange()
	return m.Store.Add(object)
}

func (m *mirror[T]) Update(object any) error {
	defer m.onChange()
	return m.Store.Update(object)
}

func (m *mirror[T]) Delete(object any) error {
	defer m.onChange()
	return m.Store.Delete(object)
}

func (m *mirror[T]) Replace(objects []any, version string) error {
	if err := m.Store.Replace(objects, version); err != nil {
		return err
	}
	m.failure.Store(nil)
	m.onChange()
	m.markSynced()
	return nil
}
