// Package objects is the lab's one client of the API server. It applies and watches objects of any kind, as JSON.
// It stands in for client-go's dynamic client, informers and discovery, which would slow the start of every crib
// process: docs/architecture.md has the figures.
//
// Read objects.go first, then watch.go.
package objects

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"sync"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/cause"
)

// Client talks to one API server. It is safe for concurrent use.
type Client struct {
	name   string // of the server, for errors
	config *rest.Config
	http   *http.Client

	mu        sync.Mutex
	resources []resource // from the latest discovery
}

// New returns a client for the current context of a kubeconfig.
func New(kubeconfig string) (*Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	return For(apiServer, config)
}

const apiServer = "the API server"

// For returns a client of any server, such as the kubelet or etcd, for which Get, OK and Read are of use.
func For(name string, config *rest.Config) (*Client, error) {
	client, err := rest.HTTPClientFor(config)
	return &Client{name: name, config: config, http: client}, err
}

// Handshake reports whether the same server answers at another address, on a new connection.
func (c *Client) Handshake(ctx context.Context, address netip.AddrPort) error {
	config, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return err
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	conn.Close()
	return nil
}

// Header is what says which object a manifest is.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name            string `json:"name"`
		Namespace       string `json:"namespace"`
		UID             string `json:"uid"`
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
	return c.ApplyAt(ctx, r.path(cmp.Or(h.Metadata.Namespace, meta.NamespaceDefault), h.Metadata.Name), manifest)
}

// ApplyAt is Apply for an object, in JSON or YAML, whose API path is known.
func (c *Client) ApplyAt(ctx context.Context, path string, manifest []byte) error {
	const options = "?fieldManager=crib&force=true&fieldValidation=Strict"
	return c.send(ctx, http.MethodPatch, path+options, "application/apply-patch+yaml", manifest)
}

// Get reads the object, or the list, at an API path.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return get[T](ctx, c, path, "application/json")
}

// Read makes one request, and returns the whole reply.
func (c *Client) Read(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	reply, err := c.do(ctx, method, path, http.Header{}, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}

// OK reports whether a GET of path succeeds.
func (c *Client) OK(ctx context.Context, path string) bool {
	_, err := c.Read(ctx, http.MethodGet, path, nil)
	return err == nil
}

// Create adds an object, in JSON or YAML, to the collection at an API path. It leaves one that exists as it is.
func (c *Client) Create(ctx context.Context, path string, manifest []byte) error {
	err := c.send(ctx, http.MethodPost, path, "application/yaml", manifest)
	if errors.Is(err, Refusal{Reason: meta.StatusReasonAlreadyExists}) {
		return nil
	}
	return err
}

// Patch merges JSON into the object at an API path, if there still is one.
func (c *Client) Patch(ctx context.Context, path string, patch []byte) error {
	return ignoreNotFound(c.send(ctx, http.MethodPatch, path, "application/merge-patch+json", patch))
}

// JSONPatch applies a list of operations (RFC 6902) to the object at an API path.
func (c *Client) JSONPatch(ctx context.Context, path string, operations []byte) error {
	return c.send(ctx, http.MethodPatch, path, "application/json-patch+json", operations)
}

// Delete deletes the object at an API path, if there still is one.
func (c *Client) Delete(ctx context.Context, path string) error {
	return ignoreNotFound(c.send(ctx, http.MethodDelete, path, "application/json", nil))
}

func ignoreNotFound(err error) error {
	if errors.Is(err, ErrNoObject) {
		return nil
	}
	return err
}

// send is do, for a request whose reply is of no interest.
func (c *Client) send(ctx context.Context, method, path, contentType string, body []byte) error {
	reply, err := c.do(ctx, method, path, http.Header{"Content-Type": {contentType}}, body)
	if err != nil {
		return err
	}
	return reply.Close()
}

// do returns the body of a reply that is a success.
func (c *Client) do(ctx context.Context, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.config.Host+path, bytes.NewReader(body))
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
	return nil, Refusal{response.StatusCode, status.Reason, cmp.Or(status.Message, response.Status), c.name}
}

// Refusal is a reply that is not a success.
type Refusal struct {
	Code    int
	Reason  meta.StatusReason
	Message string
	server  string
}

func (r Refusal) Error() string { return cmp.Or(r.server, apiServer) + " says: " + r.Message }

// Is reports whether the target is a Refusal for the same reason.
func (r Refusal) Is(target error) bool { return target == Refusal{Reason: r.Reason} }

// ErrNoObject matches the Refusal to find an object.
var ErrNoObject = Refusal{Reason: meta.StatusReasonNotFound}

func get[T any](ctx context.Context, c *Client, path, accept string) (value T, err error) {
	reply, err := c.do(ctx, http.MethodGet, path, http.Header{"Accept": {accept}}, nil)
	if err != nil {
		return value, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&value)
	return value, err
}
