// Package objects applies and watches Kubernetes objects of any kind, as JSON. It stands in for client-go's
// dynamic client and discovery, which would slow the start of every crib process.
//
// Read objects.go first, then watch.go.
package objects

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/cause"
)

// Client talks to one API server. It is safe for concurrent use.
type Client struct {
	http   *http.Client
	server string

	mu        sync.Mutex
	resources []resource // from the latest discovery
}

// New returns a client for the current context of a kubeconfig.
func New(kubeconfig string) (*Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	return &Client{http: client, server: config.Host}, err
}

// Header is what says which object a manifest is.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name            string `json:"name"`
		Namespace       string `json:"namespace"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
}

// HeaderOf reads an object that a server has sent, which always has metadata.
func HeaderOf(object json.RawMessage) (h Header) {
	_ = json.Unmarshal(object, &h)
	return h
}

// Apply is a server-side apply, in which a field that the server does not know is an error.
func (c *Client) Apply(ctx context.Context, manifest []byte) error {
	var h Header
	if err := json.Unmarshal(manifest, &h); err != nil {
		return err
	}
	r, err := c.resourceOf(ctx, h.APIVersion, h.Kind)
	if err != nil {
		return err
	}
	path := r.path(cmp.Or(h.Metadata.Namespace, meta.NamespaceDefault), h.Metadata.Name)
	const options = "?fieldManager=crib&force=true&fieldValidation=Strict"
	header := http.Header{"Content-Type": {"application/apply-patch+yaml"}}
	reply, err := c.do(ctx, http.MethodPatch, path+options, header, manifest)
	if err != nil {
		return err
	}
	return reply.Close()
}

// do returns the body of a reply that is a success.
func (c *Client) do(ctx context.Context, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return nil, cause.Unavailable.Wrap(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var status meta.Status
	_ = json.NewDecoder(response.Body).Decode(&status) // without one, the HTTP status must do
	return nil, fmt.Errorf("the API server says: %s", cmp.Or(status.Message, response.Status))
}

func get[T any](ctx context.Context, c *Client, path, accept string) (value T, err error) {
	reply, err := c.do(ctx, http.MethodGet, path, http.Header{"Accept": {accept}}, nil)
	if err != nil {
		return value, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&value)
	return value, err
}
